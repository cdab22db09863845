//! A POST that the macro cannot see is noticed when it is sent.

use std::pin::pin;

use futures_util::StreamExt;
use reqwest::{Method, RequestBuilder};
use reqwest_middleware::ClientBuilder;
use retry_runtime::http::{HttpError, RequestExt, ResponseExt};
use retry_runtime::reqwest_middleware::RetryMiddleware;
use retry_runtime::testing::skip_waits;
use retry_runtime::tower::RetryLayer;
use retry_runtime::{Policy, retry, retrying};
use retry_tests::{Flaky, millis, secs};
use tower::{Layer, ServiceExt, service_fn};

use crate::support::http_server::{Reply, client, serve, status};

const POLICY: Policy = Policy::fixed(millis(10)).foreground().max_attempts(3).build();

async fn send(request: &RequestBuilder) -> Result<(), HttpError> {
    request.try_clone().unwrap().send_checked().await.map(drop)
}

/// How many requests `call` makes to a server that always gives this status. A status of 0 is a lost reply.
async fn requests<T>(code: u16, call: impl AsyncFnOnce(String) -> T) -> usize {
    let server = Flaky::failing(0);
    let url =
        serve(move |_| if server.count().is_ok() && code == 0 { Reply::Nothing } else { status(code) }).await;
    skip_waits(call(url)).await;
    server.calls()
}

#[tokio::test]
async fn a_post_in_another_function_is_not_repeated_if_it_may_have_worked() {
    #[retry(policy = POLICY)]
    async fn then_fails(request: &RequestBuilder) -> Result<(), HttpError> {
        let _ = send(request).await;
        Err(HttpError::new(reqwest::StatusCode::TOO_MANY_REQUESTS, &Default::default()))
    }

    for (method, code, expected) in [
        (Method::POST, 0, 1),
        (Method::POST, 200, 1),
        (Method::POST, 503, 1),
        (Method::PATCH, 503, 1),
        (Method::POST, 404, 3),
        (Method::POST, 429, 3),
        (Method::PUT, 0, 3),
        (Method::GET, 0, 3),
    ] {
        let request = |url| client().request(method.clone(), url);
        assert_eq!(
            requests(code, async |url| then_fails(&request(url)).await).await,
            expected,
            "{method} {code}"
        );
        let through_middleware = async |url| {
            let retries =
                RetryMiddleware::new(Policy::fixed(millis(10)).foreground().max_attempts(1).build());
            let http = ClientBuilder::new(client()).with(retries).build();
            let attempt = || async {
                let _ = http.execute(request(String::clone(&url)).build().unwrap()).await;
                Err::<(), _>(std::io::Error::from(std::io::ErrorKind::ConnectionRefused))
            };
            POLICY.run(attempt).await
        };
        assert_eq!(requests(code, through_middleware).await, expected, "{method} {code}");
    }
}

#[tokio::test]
async fn a_post_is_repeated_under_a_key_or_by_options_that_show_it_is_meant() {
    macro_rules! posts {
        ($code:literal $($options:tt)*) => {
            requests($code, async |url| {
                let request = client().post(url);
                retrying!(policy = POLICY $($options)*, async || -> Result<(), HttpError> { send(&request).await }).await
            })
            .await
        };
    }

    assert_eq!(posts!(503), 1);
    assert_eq!(posts!(503, on = transient), 1);
    assert_eq!(posts!(503, idempotent = true), 3);
    assert_eq!(posts!(503, on = status(503)), 3);
    assert_eq!(posts!(503, when = |_| true), 3);
    assert_eq!(posts!(200, until = |_| false), 3);

    #[retry(policy = POLICY, context = cx)]
    async fn with_key_in_the_query(url: &str) -> Result<(), HttpError> {
        send_with(url, cx).await
    }

    async fn send_with(url: &str, cx: &retry_runtime::Context) -> Result<(), HttpError> {
        send(&client().post(format!("{url}?key={}", cx.idempotency_key()))).await
    }

    assert_eq!(requests(503, async |url| with_key_in_the_query(&url).await).await, 3);
    let with_header = async |url| {
        let request = client().post(url).header("Idempotency-Key", "7");
        POLICY.run(|| send(&request)).await
    };
    assert_eq!(requests(503, with_header).await, 3);
}

/// How many requests `call` makes when it is given `send_checked`, and when it is given a middleware.
async fn by_each_sender<T>(call: impl AsyncFn(&str, Sender) -> T) -> [usize; 2] {
    [
        requests(503, async |url| call(&url, Sender::Checked).await).await,
        requests(503, async |url| call(&url, Sender::Middleware).await).await,
    ]
}

#[derive(Clone, Copy)]
enum Sender {
    Checked,
    Middleware,
}

impl Sender {
    async fn send(self, request: RequestBuilder) -> Result<(), HttpError> {
        let Self::Middleware = self else { return send(&request).await };
        let once = Policy::fixed(millis(10)).foreground().max_attempts(1).build();
        let http = ClientBuilder::new(client()).with(RetryMiddleware::new(once)).build();
        http.execute(request.build().unwrap()).await.unwrap().check_status().map(drop)
    }
}

fn post(url: &str) -> RequestBuilder {
    client().post(url)
}

fn with_query(request: RequestBuilder, query: &str) -> RequestBuilder {
    post(&format!("{}?{query}", request.build().unwrap().url()))
}

type AddKey = fn(RequestBuilder, String) -> RequestBuilder;

#[tokio::test]
async fn a_named_key_covers_only_a_request_that_has_one() {
    #[retry(policy = POLICY)]
    async fn pay(url: &str, sender: Sender, add: AddKey, idempotency_key: &str) -> Result<(), HttpError> {
        sender.send(add(client().post(url), idempotency_key.to_owned())).await
    }

    #[retry(policy = POLICY)]
    async fn with_no_key(url: &str, sender: Sender, add: AddKey) -> Result<(), HttpError> {
        sender.send(add(post(url), String::from("new"))).await
    }

    let cases: [(AddKey, usize); 28] = [
        (|request, _| with_query(request, "idempotency_key=+"), 1),
        (|request, _| request.body("idempotency_key=%20%C2%A0"), 1),
        (|request, _| request.body(r#"{"idempotency_key":"\n\u0020"}"#), 1),
        (|request, _| request.body(format!("a={}&idempotency_key=%20", "a".repeat(64 * 1024 - 21))), 1),
        (|request, _| request.body(r#"{"idempotency_key_ttl":60}"#), 1),
        (|request, _| request.body("send it with idempotency_key=a"), 1),
        (|request, _| request.body("idempotency_key=%2Ba"), 3),
        (|request, key| request.body(format!(r#"{{"IdempotencyToken":"{key}"}}"#)), 3),
        (|request, _| request.header("Idempotency-Key", " "), 1),
        (|request, _| request.header("Idempotency-Expiry", "60"), 1),
        (|request, _| request.body(r#"{"idempotency_key":null,"idempotency_ttl":60}"#), 1),
        (|request, _| request.body(r#"{"text":"a=1&idempotency_key=b"}"#), 1),
        (|request, _| request.body(r#"{"text":"{\"idempotency_key\":7}"}"#), 1),
        (|request, _| request.body("idempotency_key=\n"), 1),
        (|request, _| with_query(request, "next=/hook?idempotency_key=a"), 1),
        (|request, _| with_query(request, "idempotency_key=#top"), 1),
        (|request, _| request.body(r#"{"idempotency_key":-7}"#), 3),
        (|request, key| request.body(format!("payment%5Bidempotency_key%5D={key}")), 3),
        (|request, _| request, 1),
        (|request, _| request.header("X-Idempotency-Key", ""), 1),
        (|request, _| request.body(r#"{"idempotency_key":null,"cents":5}"#), 1),
        (|request, _| request.body(r#"{"idempotency_key": ""}"#), 1),
        (|request, _| request.body("idempotency_key=&cents=5"), 1),
        (|request, _| request.body(r#"{"title":"On idempotency","text":"a"}"#), 1),
        (|request, key| request.header("X-Idempotency-Key", key), 3),
        (|request, key| request.body(format!(r#"{{"idempotencyKey": "{key}"}}"#)), 3),
        (|request, key| request.body(format!("cents=5&idempotency_key={key}")), 3),
        (|request, key| with_query(request, &format!("IdempotencyToken={key}")), 3),
    ];
    for (case, (add, expected)) in cases.into_iter().enumerate() {
        assert_eq!(
            by_each_sender(async |url, by| pay(url, by, add, "k").await).await,
            [expected; 2],
            "{case}"
        );
        // Such a key may be made anew for each request, so it does not speak for a function that shows none.
        assert_eq!(by_each_sender(async |url, by| with_no_key(url, by, add).await).await, [1; 2], "{case}");
    }
}

#[tokio::test]
async fn the_key_of_a_context_covers_only_a_request_that_holds_it() {
    #[retry(policy = POLICY, context = cx)]
    async fn pay(url: &str, sender: Sender, add: AddKey) -> Result<(), HttpError> {
        let key = cx.idempotency_key().to_string();
        // Another call on this thread asks for its own key before this one goes on.
        let other = POLICY.runner().run_with_context(async |cx| Ok::<_, HttpError>(cx.idempotency_key()));
        tokio::spawn(other).await.unwrap()?;
        sender.send(add(client().post(url), key)).await
    }

    let cases: [(AddKey, usize); 5] = [
        (|request, _| request, 1),
        (|request, _| request.body(r#"{"order":"67e55044-10b1-426f-9247-bb680e5fe0c8"}"#), 1),
        (|request, key| request.header("X-Request-Id", format!("pay-{key}")), 3),
        (|request, key| request.body(format!("<Token>{}</Token>", key.to_uppercase())), 3),
        (|request, key| with_query(request, &key.replace('-', "")), 3),
    ];
    for (case, (add, expected)) in cases.into_iter().enumerate() {
        assert_eq!(by_each_sender(async |url, by| pay(url, by, add).await).await, [expected; 2], "{case}");
    }
}

#[tokio::test]
async fn a_key_counts_while_its_own_attempt_runs_and_only_then() {
    #[retry(policy = POLICY, context = cx)]
    async fn make_key() -> Result<String, HttpError> {
        Ok(cx.idempotency_key().to_string())
    }

    #[retry(policy = POLICY)]
    async fn refund(url: &str, payment: &str, idempotency_key: Option<&str>) -> Result<(), HttpError> {
        send(&post(url).body([payment, idempotency_key.unwrap_or_default()].join(" "))).await
    }

    assert_eq!(requests(503, async |url| refund(&url, &make_key().await?, None).await).await, 1);

    #[retry(policy = POLICY, context = cx)]
    async fn pay(url: &str) -> Result<(), HttpError> {
        let key = cx.idempotency_key().to_string();
        retrying!(policy = POLICY, idempotent = true, async || make_key().await).await?;
        send(&post(url).header("X-Request-Id", key)).await
    }

    assert_eq!(requests(503, async |url| pay(&url).await).await, 3);
}

#[tokio::test]
async fn a_context_that_has_outlived_its_call_gives_no_key() {
    #[retry(policy = POLICY, context = cx)]
    async fn quote(url: &str, old: &retry_runtime::Context) -> Result<(), HttpError> {
        cx.idempotency_key();
        send(&post(url).body(old.idempotency_key().to_string())).await
    }

    let old = POLICY.runner().run_with_context(async |cx| Ok::<_, HttpError>(cx)).await.unwrap();
    assert_eq!(requests(503, async |url| quote(&url, &old).await).await, 1);
}

#[tokio::test]
async fn a_tower_layer_looks_for_the_key_too() {
    #[retry(policy = POLICY, context = cx)]
    async fn pay(calls: &Flaky, header: Option<&str>) -> Result<(), HttpError> {
        let key = cx.idempotency_key().to_string();
        let request = header.into_iter().fold(http::Request::builder(), |it, name| it.header(name, &key));
        let server = service_fn(|_: http::Request<()>| {
            calls.count().unwrap();
            std::future::ready(Ok::<_, HttpError>(http::Response::builder().status(503).body(()).unwrap()))
        });
        let layer = RetryLayer::http(Policy::fixed(millis(10)).foreground().max_attempts(1).build());
        let reply = layer.layer(server).oneshot(request.method("POST").body(()).unwrap()).await.unwrap();
        reply.check_status().map(drop)
    }

    for (header, expected) in [(None, 1), (Some("X-Request-Id"), 3)] {
        let calls = Flaky::failing(0);
        skip_waits(pay(calls, header)).await.0.unwrap_err();
        assert_eq!(calls.calls(), expected);
    }
}

#[tokio::test]
async fn a_body_that_asks_about_earlier_effects_may_repeat_any_post() {
    #[retry(policy = POLICY, context = cx)]
    async fn pay(url: &str, sender: Sender) -> Result<(), HttpError> {
        let body = format!("{}", cx.may_have_had_effect());
        sender.send(post(url).body(body)).await
    }

    assert_eq!(by_each_sender(pay).await, [3; 2]);
}

#[tokio::test]
async fn a_runner_goes_by_the_same_options() {
    let post = |url: &str| client().post(url).send_checked();
    assert_eq!(requests(503, async |url| POLICY.run(|| post(&url)).await).await, 1);
    assert_eq!(requests(503, async |url| POLICY.runner().idempotent(true).run(|| post(&url)).await).await, 3);
    assert_eq!(requests(503, async |url| POLICY.runner().when(|_| true).run(|| post(&url)).await).await, 3);
    assert_eq!(requests(200, async |url| POLICY.runner().until(|_| false).run(|| post(&url)).await).await, 3);
    let connection = Policy::fixed(secs(10)).max_attempts(3).reset_after(secs(60)).build();
    assert_eq!(requests(503, async |url| connection.run(|| post(&url)).await).await, 3);
    let stream = async |url: String| {
        let open =
            |()| async { post(&url).await.map(|_| futures_util::stream::empty::<Result<(), HttpError>>()) };
        pin!(POLICY.stream((), open, |(), ()| ())).count().await
    };
    assert_eq!(requests(503, stream).await, 3);
}

#[tokio::test]
async fn naming_its_errors_does_not_let_a_function_repeat_a_post_for_a_timeout_or_a_hedge() {
    let (url, attempts) = (serve(|_| status(200)).await, Flaky::failing(0));
    let post = async || {
        attempts.count().unwrap();
        send(&client().post(&url)).await
    };
    // This timer fires as soon as the attempt has to wait.
    let at_once = |_| std::future::ready(());
    let hedged =
        retrying!(policy = POLICY, on = status(429), hedge = 1s, sleep = at_once, async || post().await);
    hedged.await.unwrap();
    assert_eq!(attempts.calls(), 1);
    let timed =
        retrying!(policy = POLICY, on = status(429), attempt_timeout = 1s, sleep = at_once, async || post()
            .await);
    timed.await.unwrap_err();
    assert_eq!(attempts.calls(), 2);
}
