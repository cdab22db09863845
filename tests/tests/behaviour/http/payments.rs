//! A payment is made once, with an idempotency key or with `idempotent = false`.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex};

use reqwest::{Method, RequestBuilder};
use retry_runtime::http::{HttpError, RequestExt, ResponseExt};
use retry_runtime::testing::skip_waits;
use retry_runtime::{Transient, retry};
use retry_tests::Flaky;
use tokio::net::TcpListener;

use crate::support::http_server::{Reply, client, serve, status};

#[tokio::test]
async fn a_payment_whose_reply_is_lost_is_not_sent_again() {
    #[retry(network, idempotent = false)]
    async fn pay(url: &str) -> Result<(), HttpError> {
        client().post(url).send_checked().await.map(drop)
    }

    // Throttled once, which is safe to repeat. Then applied, with no reply.
    let server = Flaky::failing(1);
    let url = serve(|_| if server.count().is_err() { status(429) } else { Reply::Nothing }).await;
    skip_waits(pay(&url)).await.0.unwrap_err();
    assert_eq!(server.calls(), 2);
}

#[tokio::test]
async fn a_write_that_may_have_worked_is_not_repeated_when_the_next_request_is_turned_away() {
    #[retry(network, max_attempts = 3, idempotent = false,
            recover(on = status(401), with = async { Ok::<_, HttpError>(()) }, no_effect))]
    async fn both(first: &RequestBuilder, second: &str) -> Result<(), HttpError> {
        let _ = first.try_clone().unwrap().send_checked().await;
        client().post(second).send_checked().await.map(drop)
    }

    // A status of 0 stands for a reply that is lost.
    for (method, first, second, requests) in [
        (Method::POST, 200, 429, 1),
        (Method::DELETE, 200, 429, 1),
        (Method::POST, 303, 429, 1),
        (Method::POST, 500, 429, 1),
        (Method::POST, 0, 429, 1),
        (Method::POST, 0, 401, 1),
        (Method::POST, 404, 429, 3),
        (Method::POST, 429, 429, 3),
        (Method::GET, 200, 429, 3),
        (Method::GET, 0, 401, 2),
    ] {
        let charges = Flaky::down();
        let reply = move || if first == 0 { Reply::Nothing } else { status(first) };
        let charge = serve(move |_| (charges.count(), reply()).1).await;
        // A key makes no difference, since the function has said that it is not safe to repeat.
        let charge = client().request(method.clone(), charge).header("Idempotency-Key", "a");
        skip_waits(both(&charge, &serve(move |_| status(second)).await)).await.0.unwrap_err();
        assert_eq!(charges.calls(), requests, "{method} {first}, and then {second}");
    }
}

#[tokio::test]
async fn a_write_that_is_dropped_on_its_way_is_not_repeated() {
    #[retry(network, max_attempts = 3, idempotent = false)]
    async fn both(silent: &TcpListener, limited: &str) -> Result<(), HttpError> {
        let charge = client().post(format!("http://{}", silent.local_addr().unwrap())).send_checked();
        tokio::try_join!(charge, client().post(limited).send_checked()).map(drop)
    }

    let silent = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let (_, report) = skip_waits(both(&silent, &serve(|_| status(429)).await)).await;
    assert!(report.waits().is_empty());
}

#[tokio::test]
async fn a_promise_of_no_effect_covers_the_write_that_has_failed() {
    #[derive(Debug, thiserror::Error, Transient)]
    #[error("overloaded")]
    #[transient(no_effect)]
    struct Overloaded(#[source] Option<HttpError>);

    #[retry(network, max_attempts = 3, idempotent = false)]
    async fn marked(url: &str, keeps_cause: bool) -> Result<(), Overloaded> {
        let sent = client().post(url).send_checked().await;
        sent.map(drop).map_err(|error| Overloaded(keeps_cause.then_some(error)))
    }

    #[retry(network, max_attempts = 1, idempotent = false,
            recover(on = status(503), with = async { Ok::<_, HttpError>(()) }, no_effect))]
    async fn recovered(url: &str) -> Result<(), HttpError> {
        client().post(url).send_checked().await.map(drop)
    }

    let server = Flaky::down();
    let url = serve(move |_| (server.count(), status(503)).1).await;
    skip_waits(marked(&url, false)).await.0.unwrap_err();
    skip_waits(marked(&url, true)).await.0.unwrap_err();
    skip_waits(recovered(&url)).await.0.unwrap_err();
    assert_eq!(server.calls(), 3 + 3 + 2);
}

#[tokio::test]
async fn a_promise_of_no_effect_covers_neither_a_redirect_nor_another_request() {
    #[derive(Debug, Transient)]
    #[transient(no_effect)]
    struct Limited;

    #[retry(network, max_attempts = 3, idempotent = false)]
    async fn pay(url: &str, then: Option<&str>) -> Result<(), Limited> {
        let mut result = client().post(url).send_checked().await;
        if let Some(other) = then {
            result = client().get(other).send_checked().await;
        }
        result.map(drop).map_err(|_| Limited)
    }

    let limited = serve(|_| status(429)).await;
    for (reply, then) in [(303, None), (500, Some(&*limited))] {
        let charges = Flaky::down();
        let url = serve(move |_| (charges.count(), status(reply)).1).await;
        skip_waits(pay(&url, then)).await.0.unwrap_err();
        assert_eq!(charges.calls(), 1, "{reply}");
    }
}

#[tokio::test]
async fn with_the_idempotency_key_a_thousand_payments_are_each_applied_once() {
    #[retry(network, max_attempts = 30, context = cx)]
    async fn pay(client: &reqwest::Client, url: &str, payment: u32) -> Result<String, HttpError> {
        let request =
            client.post(url).header("payment", payment).header("key", cx.idempotency_key().to_string());
        Ok(request.send().await?.check_status()?.text().await?)
    }

    let (charges, repeats) = (Arc::new(Mutex::new(HashMap::<String, u32>::new())), Flaky::down());
    let (ledger, mut keys, mut rng) = (Arc::clone(&charges), HashSet::new(), fastrand::Rng::with_seed(7));
    let url = serve(move |head| {
        let header = |name| head.lines().find_map(|line| line.strip_prefix(name)).unwrap().to_owned();
        if rng.u8(..10) == 0 {
            return status(503);
        }
        if keys.insert(header("key: ")) {
            *ledger.lock().unwrap().entry(header("payment: ")).or_default() += 1;
        } else {
            let _ = repeats.count();
        }
        match rng.u8(..10) {
            0 => Reply::Nothing,
            1 => Reply::HalfBody { reset: true },
            2 => status(502),
            _ => status(200),
        }
    });
    let (url, client) = (url.await, client());
    for payment in 0..1000 {
        skip_waits(pay(&client, &url, payment)).await.0.unwrap();
    }
    assert_eq!(*charges.lock().unwrap(), (0..1000).map(|payment| (payment.to_string(), 1)).collect());
    assert!(repeats.calls() > 200, "many payments reached the server again");
}
