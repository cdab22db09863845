//! Pays three times at a server that takes the money and then answers too late.
//!
//! `cargo run --example payment`

use std::collections::HashSet;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::extract::State;
use axum::http::HeaderMap;
use reqwest::RequestBuilder;
use retry_examples::{client, serve, show_retries};
use retry_runtime::http::{HttpError, RequestExt};
use retry_runtime::retry;

async fn send(request: RequestBuilder) -> Result<String, HttpError> {
    Ok(request.send_checked().await?.text().await?)
}

/// Wrong: the server cannot tell a retry from a second payment. It compiles only since it claims to be idempotent.
#[retry(fixed(100ms), foreground, attempt_timeout = 500ms, idempotent = true)]
async fn pay_blindly(client: &reqwest::Client, url: &str) -> Result<String, HttpError> {
    send(client.post(url)).await
}

/// Safe with no help from the server, but the caller does not learn what happened.
#[retry(fixed(100ms), foreground, attempt_timeout = 500ms, idempotent = false)]
async fn pay_at_most_once(client: &reqwest::Client, url: &str) -> Result<String, HttpError> {
    send(client.post(url)).await
}

/// Best, where the server remembers keys: every attempt of one call has the same.
#[retry(fixed(100ms), foreground, attempt_timeout = 500ms, context = cx)]
async fn pay_with_key(client: &reqwest::Client, url: &str) -> Result<String, HttpError> {
    send(client.post(url).header("Idempotency-Key", cx.idempotency_key().to_string())).await
}

#[derive(Default)]
struct Ledger {
    requests: u32,
    charges: u32,
    keys: HashSet<Vec<u8>>,
}

async fn charge(State(ledger): State<Arc<Mutex<Ledger>>>, headers: HeaderMap) -> &'static str {
    let is_first = {
        let mut ledger = ledger.lock().unwrap();
        if headers.get("Idempotency-Key").is_none_or(|key| ledger.keys.insert(key.as_bytes().to_vec())) {
            ledger.charges += 1;
        }
        ledger.requests += 1;
        ledger.requests == 1
    };
    if is_first {
        tokio::time::sleep(Duration::from_secs(60)).await;
    }
    "paid"
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    show_retries();
    let ledger = Arc::<Mutex<Ledger>>::default();
    let url = serve(axum::Router::new().fallback(charge).with_state(Arc::clone(&ledger))).await?;
    let client = client()?;
    let report = |result: Result<String, HttpError>| {
        let Ledger { requests, charges, .. } = std::mem::take(&mut *ledger.lock().unwrap());
        println!(
            "=> {}; requests: {requests}, charges: {charges}\n",
            result.unwrap_or_else(|error| error.to_string())
        );
    };

    println!("With a false `idempotent = true`:");
    report(pay_blindly(&client, &url).await);
    println!("With `idempotent = false`:");
    report(pay_at_most_once(&client, &url).await);
    println!("With an idempotency key:");
    report(pay_with_key(&client, &url).await);
    Ok(())
}

#[cfg(test)]
mod tests {
    use retry_runtime::testing::rehearse;

    use super::*;

    async fn rehearse_payment(pay: impl AsyncFn(&reqwest::Client, &str) -> Result<String, HttpError>) {
        rehearse(async || {
            // Only a ledger's first request is slow.
            let ledger = Arc::new(Mutex::new(Ledger { requests: 1, ..Ledger::default() }));
            let url = serve(axum::Router::new().fallback(charge).with_state(Arc::clone(&ledger))).await?;
            pay(&client()?, &url).await?;
            assert_eq!(ledger.lock().unwrap().charges, 1);
            anyhow::Ok(())
        })
        .await;
    }

    #[tokio::test]
    async fn a_payment_with_a_key_is_safe_to_repeat() {
        rehearse_payment(pay_with_key).await;
    }

    #[tokio::test]
    #[should_panic = "`pay_blindly` is not safe to repeat"]
    async fn a_blind_one_is_found_out() {
        rehearse_payment(pay_blindly).await;
    }
}
