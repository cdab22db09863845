//! Resumes a download from a local server that keeps cutting the connection.
//!
//! `cargo run --example download`

use std::io;
use std::sync::LazyLock;
use std::time::Duration;

use axum::body::Body;
use axum::http::{HeaderMap, Response, StatusCode, header};
use axum::routing::get;
use futures_util::{StreamExt, stream};
use indicatif::{ProgressBar, ProgressStyle};
use retry_examples::{client, serve};
use retry_runtime::http::{HttpError, RequestExt};
use retry_runtime::retry;

/// What has arrived so far.
#[derive(Default)]
struct Download {
    bytes: Vec<u8>,
    /// The version that those bytes belong to.
    etag: Option<header::HeaderValue>,
}

/// Three attempts are enough for any number of cuts, since each that gets further counts as the first.
#[retry(
    exponential(100ms), foreground, max_attempts = 3, context = cx,
    on_retry = |_, info| bar.set_message(format!("cut off, resuming in {:?}", info.wait()))
)]
async fn download(
    client: &reqwest::Client,
    url: &str,
    file: &mut Download,
    bar: &ProgressBar,
) -> Result<(), HttpError> {
    let (mut request, had) = (client.get(url), file.bytes.len());
    if let Some(etag) = &file.etag {
        request = request.header(header::RANGE, format!("bytes={had}-")).header(header::IF_RANGE, etag);
    }
    let mut reply = request.send_checked().await?;
    // A server sends the whole file if it has changed, or if it knows no ranges. Starting again is no progress,
    // or such a server would be asked for ever.
    let is_resumed = reply.status() == StatusCode::PARTIAL_CONTENT;
    if !is_resumed {
        *file = Download { bytes: Vec::new(), etag: reply.headers().get(header::ETAG).cloned() };
    }
    if let Some(rest) = reply.content_length() {
        bar.set_length(file.bytes.len() as u64 + rest);
    }
    bar.set_message("");
    while let Some(chunk) = reply.chunk().await? {
        file.bytes.extend_from_slice(&chunk);
        bar.set_position(file.bytes.len() as u64);
        if is_resumed {
            cx.progress();
        }
    }
    Ok(())
}

const CHUNK: usize = 16 * 1024;
const VERSION: &str = "\"v1\"";
static FILE: LazyLock<Vec<u8>> = LazyLock::new(|| (0..64 * CHUNK).map(|_| fastrand::u8(..)).collect());

/// Sends at most 6 chunks of the range that is asked for, and nothing from `stuck_at` on.
fn cutting(headers: &HeaderMap, stuck_at: usize) -> Response<Body> {
    let is_current = headers.get(header::IF_RANGE).is_none_or(|version| version == VERSION);
    let range = headers.get(header::RANGE).and_then(|range| range.to_str().ok()).filter(|_| is_current);
    let start = range.and_then(|range| range.strip_prefix("bytes=")?.strip_suffix('-')?.parse().ok());
    let start: Option<usize> = start.filter(|start| *start < FILE.len());

    let mut reply = Response::builder().header(header::ETAG, VERSION);
    if let Some(start) = start {
        let range = format!("bytes {start}-{}/{}", FILE.len() - 1, FILE.len());
        reply = reply.status(StatusCode::PARTIAL_CONTENT).header(header::CONTENT_RANGE, range);
    }
    let start = start.unwrap_or(0);
    let chunks = FILE[start..stuck_at.max(start)].chunks(CHUNK).take(6).map(Ok);
    let body = stream::iter(chunks.chain([Err(io::Error::other("cut"))])).then(async |chunk| {
        tokio::time::sleep(Duration::from_millis(15)).await;
        chunk
    });
    reply.header(header::CONTENT_LENGTH, FILE.len() - start).body(Body::from_stream(body)).unwrap()
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let routes = axum::Router::new()
        .route("/flaky", get(async |headers: HeaderMap| cutting(&headers, FILE.len())))
        .route("/stuck", get(async |headers: HeaderMap| cutting(&headers, FILE.len() / 2)));
    let (client, base) = (client()?, serve(routes).await?);
    let style = ProgressStyle::with_template("{bar:40} {bytes}/{total_bytes} {msg}")?;

    for (path, story) in [
        ("flaky", "A server that cuts the connection after every 96 KiB"),
        ("stuck", "One that also gets no further than half-way"),
    ] {
        println!("{story}:");
        let (mut file, bar) = (Download::default(), ProgressBar::no_length().with_style(style.clone()));
        let result = download(&client, &format!("{base}/{path}"), &mut file, &bar).await;
        bar.abandon_with_message("");
        match result {
            Ok(()) => {
                anyhow::ensure!(file.bytes == *FILE, "the file is damaged");
                println!("=> all {} bytes, intact\n", file.bytes.len());
            }
            Err(error) => println!("=> gave up with {} bytes: {error}\n", file.bytes.len()),
        }
    }
    Ok(())
}
