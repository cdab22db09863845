//! A payment is made once, with an idempotency key or with `idempotent = false`.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex};

use retry_runtime::http::{HttpError, RequestExt, ResponseExt};
use retry_runtime::retry;
use retry_runtime::testing::skip_waits;
use retry_tests::Flaky;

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
async fn a_write_that_has_worked_is_not_repeated_when_the_next_request_is_turned_away() {
    #[retry(network, max_attempts = 3, idempotent = false)]
    async fn both(first: reqwest::Method, charge: &str, limited: &str) -> Result<(), HttpError> {
        client().request(first, charge).send_checked().await?;
        client().post(limited).send_checked().await.map(drop)
    }

    for (first, requests) in [(reqwest::Method::POST, 1), (reqwest::Method::GET, 3)] {
        let charges = Flaky::down();
        let charge = serve(|_| (charges.count(), status(200)).1).await;
        skip_waits(both(first, &charge, &serve(|_| status(429)).await)).await.0.unwrap_err();
        assert_eq!(charges.calls(), requests);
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
