//! The tower layer, in both its forms, and the reqwest middleware.

use std::sync::{Arc, LazyLock};

use http::{Extensions, Method, Request, Response};
use reqwest::ResponseBuilderExt;
use reqwest_middleware::{ClientBuilder, Middleware, Next};
use retry_runtime::Transient;
use retry_runtime::http::{Failed, HttpError};
use retry_runtime::reqwest_middleware::RetryMiddleware;
use retry_runtime::tower::RetryLayer;
use tower::{Layer, ServiceExt, service_fn};

use crate::case::{Error, Errors, Options, Value};
use crate::server::{ApiError, ApiResult, Client, describe_reply, on_give_up, on_retry, request};

/// Nothing is sent there: the last middleware answers in place of the network.
const URL: &str = "http://127.0.0.1/";

pub(super) fn fit(options: &mut Options) {
    *options = Options {
        until: false,
        inner_retries: true,
        within: None,
        cancel: None,
        hedge: None,
        context: false,
        fallback: false,
        map_err: false,
        ..*options
    };
}

/// Whether it has an option that middleware takes from `Runner`. The tower layer then runs other code.
fn has_runner_options(options: &Options) -> bool {
    options.hooks || options.case.is_some() || options.recover.is_some() || options.attempt_timeout.is_some()
}

/// Gives `$base` those options. `$describe` puts its client's error in the model's terms, and `$recover` is a `with`.
macro_rules! with_runner_options {
    ($client:ident, $base:expr, $describe:expr, $recover:expr) => {{
        let options = &$client.call.options;
        let is_one_of =
            |errors: Errors| move |failed: Failed<'_, _>| errors.include(describe(failed, $describe));
        let has_hooks = options.hooks;
        let mut base = $base
            .on_retry(move |_, info| _ = has_hooks.then(|| on_retry(info)))
            .on_give_up(move |_, info| _ = has_hooks.then(|| on_give_up(info)));
        if let Some((errors, policy)) = options.case {
            base = base.case(is_one_of(errors), policy.policy());
        }
        for recover in options.recover.iter().flat_map(|recover| vec![*recover; recover.times as usize]) {
            let client = $client.clone();
            base = base.recover(is_one_of(recover.on), move || $recover(client.clone()));
            base = if recover.no_effect { base.no_effect() } else { base };
        }
        options.attempt_timeout.into_iter().fold(base, |base, limit| base.attempt_timeout(limit))
    }};
}

fn describe<E>(failed: Failed<'_, E>, describe_error: fn(&E) -> Error) -> Error {
    match failed {
        Failed::Reply(reply) => describe_reply(reply),
        Failed::Error(error) => describe_error(error),
        Failed::TimedOut(timed_out) => Error::TimedOut { after: timed_out.after() },
        _ => unreachable!("only `on_give_up` sees any other"),
    }
}

async fn recover(client: Client) -> ApiResult {
    client.recover().await
}

/// Calls a tower service through `$base`, with all the options of `$client`.
macro_rules! through {
    ($client:ident, $base:expr, $serve:expr, $request:expr) => {{
        let client = $client.clone();
        let service = service_fn(move |_| $serve(client.clone()));
        if has_runner_options(&$client.call.options) {
            let base = with_runner_options!($client, $base, ApiError::describe, recover);
            sharing!($client, layer = base => layer.layer(service).oneshot($request).await)
        } else {
            let base = $base;
            sharing!($client, layer = base => layer.layer(service).oneshot($request).await)
        }
    }};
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

async fn send(client: Client) -> ApiResult {
    request(client.begin_attempt(None), None).await
}

/// The same, with an error status as a reply.
async fn exchange(client: Client) -> Result<Response<String>, ApiError> {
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
    match options.when {
        Some(errors) => {
            let base = base().when(move |error: &ApiError| error.is_one_of(errors));
            through!(client, base.had_no_effect(ApiError::had_no_effect), send, ())
        }
        None => through!(client, base(), send, ()),
    }
}

pub(super) async fn tower_http(client: &Client) -> ApiResult {
    let base = || RetryLayer::http(client.call.options.policy.policy());
    let request = Request::builder().method(method(client)).body(()).unwrap();
    let reply = match client.call.options.when {
        Some(errors) => {
            let base = base()
                .when(move |error: &ApiError| error.is_one_of(errors))
                .had_no_effect(ApiError::had_no_effect)
                .when_reply(move |reply| errors.include(describe_reply(reply)));
            through!(client, base, exchange, request)?
        }
        None => through!(client, base(), exchange, request)?,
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
    let recover = async |client| recover(client).await.map_err(anyhow::Error::from);
    let describe_error = |error: &reqwest_middleware::Error| match error {
        reqwest_middleware::Error::Middleware(error) => error.downcast_ref::<ApiError>().unwrap().describe(),
        error => panic!("{error}"),
    };
    if let Some(errors) = client.call.options.when {
        base = base.when_reply(move |reply| errors.include(describe_reply(reply)));
        base = base.when(move |error| errors.include(describe_error(error)));
    }
    let base = with_runner_options!(client, base, describe_error, recover);
    let retries = sharing!(client, retries = base => retries);
    let http = ClientBuilder::new(HTTP.clone()).with(retries).with(Answers(client.clone())).build();
    match http.request(method(client), URL).send().await {
        Ok(reply) => check_status(reply.status(), reply.headers()),
        Err(reqwest_middleware::Error::Middleware(error)) => {
            let refused = error.downcast().map(ApiError::Refused);
            Err(refused
                .or_else(|it| it.downcast().map(ApiError::TimedOut))
                .or_else(|it| it.downcast())
                .unwrap())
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
        Ok(exchange(self.0.clone()).await.expect("this driver's scripts have only replies").into())
    }
}
