//! The tower layer, in both its forms, and the reqwest middleware.

use std::sync::{Arc, LazyLock};

use http::{Extensions, Method, Request, Response};
use reqwest::ResponseBuilderExt;
use reqwest_middleware::{ClientBuilder, Middleware, Next};
use retry_runtime::Transient;
use retry_runtime::http::HttpError;
use retry_runtime::reqwest_middleware::RetryMiddleware;
use retry_runtime::tower::RetryLayer;
use tower::{ServiceBuilder, ServiceExt};

use crate::case::{Options, Value};
use crate::server::{ApiError, ApiResult, Client, describe_reply, request};

/// Nothing is sent there: the last middleware answers in place of the network.
const URL: &str = "http://127.0.0.1/";

pub(super) fn fit(options: &mut Options) {
    *options = Options {
        until: false,
        case: None,
        recover: None,
        inner_retries: true,
        attempt_timeout: None,
        within: None,
        cancel: None,
        hedge: None,
        context: false,
        hooks: false,
        fallback: false,
        ..*options
    };
}

/// Binds `$layer` to `$base` with what callers share, and evaluates `$then`. A layer's type shows its options.
macro_rules! sharing {
    ($client:ident, $layer:ident = $base:expr => $then:expr) => {{
        let (options, world) = (&$client.call.options, &$client.world);
        let (breaker, cooldown) = (Arc::clone(&world.breaker), Arc::clone(&world.cooldown));
        let base = if options.budget { $base.budget(Arc::clone(&world.budget)) } else { $base };
        let shared = match (options.breaker, options.cooldown) {
            (false, false) => Err(base),
            (true, false) => Ok(base.breaker(breaker)),
            (false, true) => Ok(base.cooldown(cooldown)),
            (true, true) => Ok(base.breaker(breaker).cooldown(cooldown)),
        };
        match shared {
            Ok($layer) => $then,
            Err($layer) => $then,
        }
    }};
}

async fn send(client: &Client) -> ApiResult {
    request(client.begin_attempt(None), None).await
}

/// The same, with an error status as a reply.
async fn exchange(client: &Client) -> Result<Response<String>, ApiError> {
    let mut reply = Response::builder().url(URL.parse().unwrap()).body(String::new()).unwrap();
    match send(client).await {
        Ok(_) => {}
        Err(ApiError::Http(error)) => {
            (*reply.status_mut(), *reply.headers_mut()) =
                (error.status().unwrap(), error.headers().unwrap().clone());
        }
        Err(error) => return Err(error),
    }
    Ok(reply)
}

fn check_status(status: http::StatusCode, headers: &http::HeaderMap) -> ApiResult {
    if status.is_success() { Ok(Value::Done) } else { Err(HttpError::new(status, headers).into()) }
}

fn method(client: &Client) -> Method {
    if client.call.options.idempotent { Method::PUT } else { Method::POST }
}

pub(super) async fn tower(client: &Client) -> ApiResult {
    let options = &client.call.options;
    let base = || RetryLayer::new(options.policy.policy()).idempotent(options.idempotent);
    macro_rules! call {
        ($base:expr) => {
            sharing!(client, layer = $base => {
                ServiceBuilder::new().layer(layer).service_fn(|()| send(client)).oneshot(()).await
            })
        };
    }
    match options.when {
        Some(errors) => call!(
            base()
                .when(move |error: &ApiError| error.is_one_of(errors))
                .had_no_effect(ApiError::had_no_effect)
        ),
        None => call!(base()),
    }
}

pub(super) async fn tower_http(client: &Client) -> ApiResult {
    let base = || RetryLayer::http(client.call.options.policy.policy());
    let request = Request::builder().method(method(client)).body(()).unwrap();
    macro_rules! call {
        ($base:expr) => {
            sharing!(client, layer = $base => {
                ServiceBuilder::new().layer(layer).service_fn(|_| exchange(client)).oneshot(request).await?
            })
        };
    }
    let reply = match client.call.options.when {
        Some(errors) => call!(
            base()
                .when(move |error: &ApiError| error.is_one_of(errors))
                .had_no_effect(ApiError::had_no_effect)
                .when_reply(move |reply| errors.include(describe_reply(reply)))
        ),
        None => call!(base()),
    };
    check_status(reply.status(), reply.headers())
}

pub(super) async fn reqwest(client: &Client) -> ApiResult {
    #[allow(deprecated, reason = "ring builds without CMake, and nothing here is encrypted")]
    static HTTP: LazyLock<reqwest::Client> = LazyLock::new(|| {
        let _ = tokio_rustls::rustls::crypto::ring::default_provider().install_default();
        reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap()
    });
    let mut base = RetryMiddleware::new(client.call.options.policy.policy());
    if let Some(errors) = client.call.options.when {
        base = base.when_reply(move |reply| errors.include(describe_reply(reply)));
    }
    let retries = sharing!(client, retries = base => retries);
    let http = ClientBuilder::new(HTTP.clone()).with(retries).with(Answers(client.clone())).build();
    match http.request(method(client), URL).send().await {
        Ok(reply) => check_status(reply.status(), reply.headers()),
        Err(reqwest_middleware::Error::Middleware(error)) => {
            Err(ApiError::Refused(error.downcast().unwrap()))
        }
        Err(error) => panic!("{error}"),
    }
}

struct Answers(Client);

#[async_trait::async_trait]
impl Middleware for Answers {
    async fn handle(
        &self,
        _: reqwest::Request,
        _: &mut Extensions,
        _: Next<'_>,
    ) -> reqwest_middleware::Result<reqwest::Response> {
        Ok(exchange(&self.0).await.expect("this driver's scripts have only replies").into())
    }
}
