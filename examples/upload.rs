//! Uploads to a local server that answers 503 twice, and to a path that it forbids.
//!
//! `cargo run --example upload`

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Duration;

use axum::routing::put;
use reqwest::{Client, StatusCode};
use retry_examples::{client, serve, show_retries};
use retry_runtime::http::{HttpError, RequestExt};
use retry_runtime::testing::skip_waits;
use retry_runtime::{Transient, retry};

#[derive(Debug, thiserror::Error)]
#[error("the server is unwell: {0}")]
struct TransientHttpError(#[source] HttpError);

/// The derive lets `on` look into the variants.
#[derive(Debug, thiserror::Error, Transient)]
enum UploadError {
    #[error(transparent)]
    Unwell(#[from] TransientHttpError),
    #[error("the upload failed: {0}")]
    Failed(HttpError),
}

async fn send(client: &Client, url: &str, payload: &[u8]) -> Result<StatusCode, UploadError> {
    match client.put(url).body(payload.to_vec()).timeout(Duration::from_secs(60)).send_checked().await {
        Ok(reply) => Ok(reply.status()),
        Err(error) if error.is_transient() => Err(TransientHttpError(error).into()),
        Err(error) => Err(UploadError::Failed(error)),
    }
}

/// Uploads for someone who is waiting.
#[retry(exponential(200ms), foreground, max_attempts = 5, on = TransientHttpError)]
async fn upload_now(client: &Client, url: &str, payload: &[u8]) -> Result<StatusCode, UploadError> {
    send(client, url, payload).await
}

/// Uploads in the background.
#[retry(exponential(30s), max_attempts = 8, on = TransientHttpError)]
async fn upload(client: &Client, url: &str, payload: &[u8]) -> Result<StatusCode, UploadError> {
    send(client, url, payload).await
}

async fn flaky() -> StatusCode {
    static CALLS: AtomicU32 = AtomicU32::new(0);
    match CALLS.fetch_add(1, Relaxed) {
        0 | 1 => StatusCode::SERVICE_UNAVAILABLE,
        _ => StatusCode::OK,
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
    let result = upload_now(&client, &format!("{server}/forbidden"), b"hello").await;
    println!("=> {:?}", result.map_err(|error| error.to_string()));

    println!("\nA server that stays down, with the waits skipped:");
    let (result, report) = skip_waits(upload(&client, &format!("{server}/down"), b"hello")).await;
    println!("=> {:?}", result.map_err(|error| error.to_string()));
    println!("waits: {:?}, {:?} in all", report.waits(), report.total());
    Ok(())
}

#[tokio::test]
async fn an_upload_is_safe_to_repeat() {
    retry_runtime::testing::rehearse(async || {
        let stored = std::sync::Arc::new(std::sync::Mutex::new(String::new()));
        let file = stored.clone();
        let url = serve(axum::Router::new().fallback(async move |body| *file.lock().unwrap() = body)).await?;
        upload_now(&client()?, &url, b"hello").await?;
        upload(&client()?, &url, b"hello again").await?;
        anyhow::ensure!(*stored.lock().unwrap() == "hello again");
        anyhow::Ok(())
    })
    .await;
}
