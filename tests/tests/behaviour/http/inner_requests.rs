//! A POST that the macro cannot see is noticed when it is sent.

use std::pin::pin;

use futures_util::StreamExt;
use reqwest::{Method, RequestBuilder};
use reqwest_middleware::ClientBuilder;
use retry_runtime::http::{HttpError, RequestExt};
use retry_runtime::reqwest_middleware::RetryMiddleware;
use retry_runtime::testing::skip_waits;
use retry_runtime::{Policy, retry, retrying};
use retry_tests::{Flaky, millis, secs};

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
