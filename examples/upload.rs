//! Uploads to a local server that answers 503 twice, and to a path that it forbids.
//!
//! `cargo run --example upload`

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use axum::routing::put;
use reqwest::{Client, StatusCode};
use retry_examples::{client, serve, show_retries};
use retry_runtime::retry;
use retry_runtime::testing::skip_waits;

#[derive(Debug, thiserror::Error)]
#[error("HTTP {0}")]
struct TransientHttpError(StatusCode);

#[derive(Debug, thiserror::Error)]
enum UploadError {
    #[error("the server is unwell: {0}")]
    Unwell(#[from] TransientHttpError),
    #[error("the server refused: HTTP {0}")]
    Refused(StatusCode),
    #[error("the request failed: {0}")]
    Request(#[from] reqwest::Error),
}

async fn send(client: &Client, url: &str, payload: &[u8]) -> Result<String, UploadError> {
    let reply = client.put(url).body(payload.to_vec()).send().await?;
    match reply.status() {
        status if status.is_server_error() => Err(TransientHttpError(status).into()),
        status if status.is_client_error() => Err(UploadError::Refused(status)),
        _ => Ok(reply.text().await?),
    }
}

/// Uploads for someone who is waiting.
#[retry(exponential(200ms), foreground, max_attempts = 5, on = TransientHttpError)]
async fn upload_now(client: &Client, url: &str, payload: &[u8]) -> Result<String, UploadError> {
    send(client, url, payload).await
}

/// Uploads in the background.
#[retry(exponential(30s), max_attempts = 8, on = TransientHttpError)]
async fn upload(client: &Client, url: &str, payload: &[u8]) -> Result<String, UploadError> {
    send(client, url, payload).await
}

async fn flaky(payload: String) -> (StatusCode, String) {
    static CALLS: AtomicU32 = AtomicU32::new(0);
    match CALLS.fetch_add(1, Relaxed) {
        0 | 1 => (StatusCode::SERVICE_UNAVAILABLE, String::new()),
        _ => (StatusCode::OK, format!("stored {} bytes", payload.len())),
    }
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    show_retries();
    let routes = axum::Router::new()
        .route("/flaky", put(flaky))
        .route("/forbidden", put(StatusCode::FORBIDDEN))
        .route("/down", put(StatusCode::SERVICE_UNAVAILABLE));
    let (server, client) = (serve(routes).await?, client()?);

    println!("503, 503 and then 200, with real waits:");
    println!("=> {}", upload_now(&client, &format!("{server}/flaky"), b"hello").await?);

    println!("\n403, which is not retried:");
    println!("=> {:?}", upload_now(&client, &format!("{server}/forbidden"), b"hello").await);

    println!("\nA server that stays down, with the waits skipped:");
    let (result, report) = skip_waits(upload(&client, &format!("{server}/down"), b"hello")).await;
    println!("=> {result:?}\nwaits: {:?}, {:?} in all", report.waits(), report.total());
    Ok(())
}
