//! A 409 that answers a repeat under an idempotency key means that the first request is still running.

use retry_runtime::http::{HttpError, RequestExt, ResponseExt};
use retry_runtime::reqwest_middleware::RetryMiddleware;
use retry_runtime::testing::skip_waits;
use retry_runtime::tower::RetryLayer;
use retry_runtime::{Context, Policy, retry};
use tower::{ServiceBuilder, ServiceExt};

use crate::support::http_server::{client, serve, status};

const POLICY: Policy = Policy::network().build();

fn post(url: &str, key: Option<&str>) -> reqwest::RequestBuilder {
    let request = client().post(url);
    key.into_iter().fold(request, |request, key| request.header("Idempotency-Key", key))
}

async fn send_key_of(context: &Context, url: &str, has_key: bool) -> Result<(), HttpError> {
    let key = has_key.then(|| context.idempotency_key().to_string());
    post(url, key.as_deref()).send().await?.check_status().map(drop)
}

#[retry(network, context = cx)]
async fn by_context(url: &str, has_key: bool) -> Result<(), HttpError> {
    send_key_of(cx, url, has_key).await
}

#[retry(network, on = transient, on_retry = |_, _| ())]
async fn by_send_checked(url: &str, key: Option<&str>) -> anyhow::Result<()> {
    Ok(post(url, key).send_checked().await.map(drop)?)
}

/// Whether each driver succeeds against a server that gives `statuses` in turn.
async fn successes(statuses: [u16; 3], key: Option<&str>) -> [bool; 5] {
    let server = || {
        let mut statuses = statuses.into_iter();
        serve(move |_| status(statuses.next().unwrap()))
    };
    let urls = [server().await, server().await, server().await, server().await, server().await];
    let layered =
        reqwest_middleware::ClientBuilder::new(client()).with(RetryMiddleware::new(POLICY).idempotent(true));
    let service = ServiceBuilder::new().layer(RetryLayer::http(POLICY).idempotent(true)).service_fn(
        async |request: http::Request<String>| {
            client().execute(request.try_into()?).await.map(http::Response::from)
        },
    );
    let request =
        key.into_iter().fold(http::Request::post(&urls[4]), |it, key| it.header("Idempotency-Key", key));
    let url = &urls[2];
    let run =
        POLICY.runner().run_with_context(|cx| async move { send_key_of(&cx, url, key.is_some()).await });
    let all = async {
        [
            by_context(&urls[0], key.is_some()).await.is_ok(),
            by_send_checked(&urls[1], key).await.is_ok(),
            run.await.is_ok(),
            layered.build().execute(post(&urls[3], key).build().unwrap()).await.unwrap().status() == 200,
            service.oneshot(request.body(String::new()).unwrap()).await.unwrap().status() == 200,
        ]
    };
    skip_waits(all).await.0
}

#[tokio::test]
async fn it_is_transient_only_for_a_repeat_under_a_key() {
    assert_eq!(successes([504, 409, 200], Some("k")).await, [true; 5]);
    assert_eq!(successes([504, 409, 200], None).await, [false; 5]);
    assert_eq!(successes([409, 200, 200], Some("k")).await, [false; 5]);
}

#[tokio::test]
async fn a_key_in_the_body_counts_and_when_still_decides() {
    #[retry(network, on = transient(HttpError), when = |error| goes_on || error.status().unwrap() != 409)]
    async fn pay(url: &str, goes_on: bool) -> Result<(), HttpError> {
        client().post(url).header("Idempotency-Key", "k").send().await?.check_status().map(drop)
    }

    for goes_on in [true, false] {
        let mut statuses = [504, 409, 200].into_iter();
        let url = serve(move |_| status(statuses.next().unwrap())).await;
        assert_eq!(skip_waits(pay(&url, goes_on)).await.0.is_ok(), goes_on);
    }
}
