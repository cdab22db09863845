//! Real clients against real servers: reqwest with the middleware, and hyper with the layer.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, HttpBody};
use http::{Extensions, Method, Request};
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::{Client, Error as HyperError};
use hyper_util::rt::TokioExecutor;
use reqwest_middleware::{ClientBuilder, ClientWithMiddleware, Error, Middleware, Next};
use retry_runtime::http::HttpError;
use retry_runtime::reqwest_middleware::RetryMiddleware;
use retry_runtime::testing::skip_waits;
use retry_runtime::tower::RetryLayer;
use retry_runtime::{Breaker, BreakerState, Cooldown, GiveUp, Policy, Refused, Transient, within};
use retry_tests::log::logged;
use retry_tests::{NO_WAITS, secs};
use tokio::net::{TcpListener, TcpSocket};
use tower::{BoxError, Layer, ServiceBuilder, ServiceExt};

use super::server::{BUSY, LIMITED, OK, Reply, Server, client};

const POLICY: Policy = Policy::linear(secs(1)).foreground().max_attempts(3).build();

fn with(retries: RetryMiddleware) -> ClientWithMiddleware {
    ClientBuilder::new(client()).with(retries).build()
}

fn hyper<B: HttpBody<Data: Send> + Send>() -> Client<HttpConnector, B> {
    Client::builder(TokioExecutor::new()).build_http()
}

fn get(url: &str) -> Request<String> {
    Request::get(url).body(String::new()).unwrap()
}

/// Sends one request through each middleware, and gives the status or `None` for an error, and the waits. Both
/// must agree.
async fn through_both(
    urls: [&str; 2],
    method: &Method,
    key: Option<&str>,
    middleware: RetryMiddleware,
    layer: RetryLayer<retry_runtime::tower::Http>,
) -> (Option<u16>, Vec<Duration>) {
    let request = |url| {
        let request = Request::builder().method(method).uri(url);
        key.iter()
            .fold(request, |request, key| request.header("Idempotency-Key", *key))
            .body("order".to_owned())
    };
    let (reply, report) =
        skip_waits(with(middleware).execute(request(urls[0]).unwrap().try_into().unwrap())).await;
    let by_reqwest = (reply.ok().map(|reply| reply.status().as_u16()), report.waits().to_vec());

    let layer = layer.when(|_| true).had_no_effect(HyperError::is_connect);
    let (reply, report) = skip_waits(layer.layer(hyper()).oneshot(request(urls[1]).unwrap())).await;
    assert_eq!(by_reqwest, (reply.ok().map(|reply| reply.status().as_u16()), report.waits().to_vec()));
    by_reqwest
}

/// The same against servers with these replies, which must get the whole request each time.
async fn exchange_by(
    method: Method,
    key: Option<&str>,
    replies: &[Reply],
    middleware: RetryMiddleware,
    layer: RetryLayer<retry_runtime::tower::Http>,
) -> (u16, Vec<u64>) {
    let servers = [Server::start(replies).await, Server::start(replies).await];
    let (status, waits) =
        through_both([&servers[0].url, &servers[1].url], &method, key, middleware, layer).await;
    for server in servers {
        assert_eq!(server.requests(), waits.len() + 1);
        for (headers, body) in server.seen() {
            assert_eq!(
                (headers.get("idempotency-key").map(|key| key.to_str().unwrap()), &*body),
                (key, "order")
            );
        }
    }
    (status.unwrap(), waits.iter().map(Duration::as_secs).collect())
}

async fn exchange(method: Method, key: Option<&str>, replies: &[Reply]) -> (u16, Vec<u64>) {
    exchange_by(method, key, replies, RetryMiddleware::new(POLICY), RetryLayer::http(POLICY)).await
}

#[tokio::test]
async fn status_and_headers_decide() {
    let put = async |replies| exchange(Method::PUT, None, replies).await;
    assert_eq!(put(&[BUSY, LIMITED, OK]).await, (200, vec![1, 2]));
    assert_eq!(put(&[BUSY]).await, (503, vec![1, 2]));
    assert_eq!(put(&[(404, &[]), OK]).await, (404, vec![]));
    assert_eq!(put(&[(429, &[("retry-after", "7")]), OK]).await, (200, vec![7]));
    assert_eq!(put(&[(503, &[("retry-after", "3600")]), OK]).await, (503, vec![]));
    assert_eq!(put(&[(500, &[("x-should-retry", "false")]), OK]).await, (500, vec![]));
    assert_eq!(put(&[(202, &[("x-should-retry", "true"), ("retry-after", "1")])]).await, (202, vec![]));
}

#[tokio::test]
async fn a_write_is_repeated_only_with_a_key_or_after_no_effect() {
    for method in [Method::POST, Method::PATCH, Method::from_bytes(b"LOCK").unwrap()] {
        assert_eq!(exchange(method.clone(), None, &[BUSY, OK]).await, (503, vec![]));
        assert_eq!(exchange(method.clone(), Some(""), &[BUSY, OK]).await, (503, vec![]));
        assert_eq!(exchange(method.clone(), None, &[LIMITED, BUSY, OK]).await, (503, vec![1]));
        assert_eq!(exchange(method, Some("k1"), &[BUSY, BUSY, OK]).await, (200, vec![1, 2]));
    }
}

#[tokio::test]
async fn idempotent_overrides_the_request() {
    for (method, idempotent, expected) in [(Method::POST, true, 200), (Method::PUT, false, 503)] {
        let (middleware, layer) = (
            RetryMiddleware::new(POLICY).idempotent(idempotent),
            RetryLayer::http(POLICY).idempotent(idempotent),
        );
        assert_eq!(exchange_by(method, None, &[BUSY, OK], middleware, layer).await.0, expected);
    }
}

#[tokio::test]
async fn when_reply_chooses_the_replies_and_keeps_the_other_rules() {
    let test = |reply: &HttpError| reply.status().is_some_and(|status| status == 409);
    let replies: &[Reply] = &[(409, &[("retry-after", "5")]), BUSY, OK];
    for (method, expected) in [(Method::PUT, (503, vec![5])), (Method::POST, (409, vec![]))] {
        let (middleware, layer) =
            (RetryMiddleware::new(POLICY).when_reply(test), RetryLayer::http(POLICY).when_reply(test));
        assert_eq!(exchange_by(method, None, replies, middleware, layer).await, expected);
    }
}

#[tokio::test]
async fn a_write_is_repeated_after_a_refused_connection_but_not_a_lost_one() {
    let refusing = TcpSocket::new_v4().unwrap();
    refusing.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let hanging_up = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let [refuses, hangs_up] = [refusing.local_addr(), hanging_up.local_addr()]
        .map(|address| format!("http://{}/", address.unwrap()));
    tokio::spawn(async move {
        while let Ok((stream, _)) = hanging_up.accept().await {
            stream.peek(&mut [0]).await.unwrap();
        }
    });
    for (url, method, retries) in
        [(&refuses, Method::POST, 2), (&hangs_up, Method::POST, 0), (&hangs_up, Method::PUT, 2)]
    {
        let (status, waits) =
            through_both([url, url], &method, None, RetryMiddleware::new(POLICY), RetryLayer::http(POLICY))
                .await;
        assert_eq!((status, waits.len()), (None, retries), "{method} {url}");
    }
}

#[tokio::test]
async fn giving_up_returns_the_last_reply_whole_and_says_why() {
    let server = Server::start(&[(529, &[("x-request-id", "r")])]).await;
    let ((reply, _), events) =
        logged(skip_waits(with(RetryMiddleware::new(POLICY)).get(&server.url).send())).await;
    let reply = reply.unwrap();
    assert_eq!(reply.headers()["x-request-id"], "r");
    assert_eq!(reply.text().await.unwrap(), "3");
    assert!(events[2].contains("name=\"reqwest\"") && events[2].ends_with("error=HTTP 529"), "{events:#?}");
}

#[tokio::test]
async fn a_write_that_was_redirected_has_had_its_effect() {
    let client = with(RetryMiddleware::new(POLICY));
    let server = Server::start(&[(303, &[("location", "/receipt")]), LIMITED, OK]).await;
    let (reply, report) = skip_waits(client.post(&server.url).send()).await;
    assert_eq!((reply.unwrap().status().as_u16(), report.waits()), (429, &NO_WAITS[..]));

    // A fragment is no sign of one.
    let server = Server::start(&[LIMITED, OK]).await;
    assert_eq!(
        skip_waits(client.post(format!("{}?a=b#c", server.url)).send()).await.0.unwrap().status(),
        200
    );
}

#[tokio::test]
async fn a_streaming_body_is_sent_once() {
    let stream = || futures_util::stream::iter(["str", "eam"].map(Ok::<_, io::Error>));
    // Each attempt would count as the first, if there could be another.
    let policy = Policy::fixed(secs(1)).foreground().reset_after(Duration::from_millis(1)).build();
    let server = Server::start(&[LIMITED, LIMITED, LIMITED, OK]).await;

    let client = with(RetryMiddleware::new(policy).idempotent(true));
    let reply = client.put(&server.url).body(reqwest::Body::wrap_stream(stream())).send().await;
    assert_eq!(reply.unwrap().status(), 429);

    let service = RetryLayer::http(policy)
        .when(|_| true)
        .clone_body(|body: &Body| body.is_end_stream().then(Body::empty))
        .layer(hyper());
    let put = |body| skip_waits(service.clone().oneshot(Request::put(&server.url).body(body).unwrap()));
    assert_eq!(put(Body::from_stream(stream())).await.0.unwrap().status(), 429);
    assert_eq!(put(Body::empty()).await.0.unwrap().status(), 200);
    assert_eq!(
        server.seen().into_iter().map(|(_, body)| body).collect::<Vec<_>>(),
        ["stream", "stream", "", ""]
    );
}

#[tokio::test]
async fn two_clients_share_a_breaker() {
    let (server, breaker) =
        (Server::start(&[BUSY]).await, Arc::new(Breaker::new().after_failures(2).open_for(secs(3600))));
    let client = with(RetryMiddleware::new(POLICY).breaker(Arc::clone(&breaker)));
    assert_eq!(skip_waits(client.get(&server.url).send()).await.0.unwrap().status(), 503);
    assert_eq!(breaker.state(), BreakerState::Open);

    let Err(Error::Middleware(error)) = client.get(&server.url).send().await else { panic!("it was sent") };
    assert_eq!(error.downcast_ref::<Refused>().unwrap().reason(), GiveUp::BreakerOpen);
    let service = ServiceBuilder::new()
        .layer(RetryLayer::http(POLICY).when(|_: &BoxError| true).breaker(breaker))
        .timeout(secs(60))
        .service(hyper());
    let error = service.oneshot(get(&server.url)).await.unwrap_err();
    assert!(error.downcast_ref::<Refused>().unwrap().had_no_effect());
    assert_eq!(server.requests(), 2);
}

#[tokio::test]
async fn one_request_s_hint_holds_the_next() {
    static COOLDOWN: Cooldown = Cooldown::new();
    let server = Server::start(&[(429, &[("retry-after", "50")]), OK]).await;
    let client = with(RetryMiddleware::new(POLICY).cooldown(&COOLDOWN));
    assert_eq!(within(secs(5), client.get(&server.url).send()).await.unwrap().status(), 429);
    let (reply, report) = skip_waits(client.get(&server.url).send()).await;
    assert_eq!((reply.unwrap().status().as_u16(), server.requests()), (200, 2));
    assert!(!report.waits().is_empty());
}

/// Fails with a 503 from elsewhere, as a middleware that fetches tokens might.
struct NoToken;

#[async_trait::async_trait]
impl Middleware for NoToken {
    async fn handle(
        &self,
        _: reqwest::Request,
        _: &mut Extensions,
        _: Next<'_>,
    ) -> Result<reqwest::Response, Error> {
        let headers = http::HeaderMap::from_iter([(http::header::RETRY_AFTER, 9.into())]);
        Err(Error::middleware(HttpError::new(http::StatusCode::SERVICE_UNAVAILABLE, &headers)))
    }
}

#[tokio::test]
async fn another_middleware_s_error_is_retried_only_on_request() {
    let retries = RetryMiddleware::new(POLICY);
    for (retries, waits) in
        [(retries.clone(), &NO_WAITS[..]), (retries.when(Error::is_middleware), &[secs(9); 2])]
    {
        let client = ClientBuilder::new(client()).with(retries).with(NoToken).build();
        let (reply, report) = skip_waits(client.get("http://127.0.0.1/").send()).await;
        assert_eq!((reply.is_err(), report.waits()), (true, waits));
    }
}
