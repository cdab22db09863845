//! Downloads to a file, from local servers that keep cutting the connection.
//!
//! `cargo run --example download`

use std::io::SeekFrom;
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use axum::extract::Path as UrlPath;
use axum::http::Response;
use reqwest::header::{CONTENT_RANGE, ETAG, HeaderMap, HeaderValue, IF_RANGE, RANGE};
use retry_examples::{body, client, serve};
use retry_runtime::http::RequestExt;
use retry_runtime::retrying;
use tokio::io::{AsyncSeekExt, AsyncWriteExt};

async fn download(http: &reqwest::Client, url: &str, path: &Path) -> anyhow::Result<()> {
    let mut file = tokio::fs::File::create(path).await?;
    let (mut length, mut version) = (0, None::<HeaderValue>);
    retrying!(exponential(100ms), foreground, max_attempts = 4, on = transient, context = cx, async || {
        let mut request = http.get(url);
        if let Some(version) = &version {
            request = request.header(RANGE, format!("bytes={length}-")).header(IF_RANGE, version);
        }
        let mut reply = request.send_checked().await?;
        let (resumes, etag) = (reply.status() == 206, reply.headers().get(ETAG));
        if resumes {
            let is_the_rest = etag == version.as_ref() && is_the_rest(reply.headers(), length) == Some(true);
            anyhow::ensure!(is_the_rest, "the server has sent another part, or a part of another version");
        } else {
            // The file has changed, or the server knows no ranges. A weak tag does not promise the same bytes.
            (length, version) = (0, etag.filter(|tag| !tag.as_bytes().starts_with(b"W/")).cloned());
        }
        file.set_len(length).await?;
        file.seek(SeekFrom::Start(length)).await?;
        while let Some(chunk) = reply.chunk().await? {
            file.write_all(&chunk).await?;
            length += chunk.len() as u64;
            // To start again is no progress, or such a server would be asked for ever.
            if resumes {
                cx.progress();
            }
        }
        Ok(file.flush().await?)
    })
    .await
}

/// Whether a partial reply has all the bytes from `start` to the end.
fn is_the_rest(headers: &HeaderMap, start: u64) -> Option<bool> {
    let range = headers.get(CONTENT_RANGE)?.to_str().ok()?;
    let (last, size) = range.strip_prefix(&format!("bytes {start}-"))?.split_once('/')?;
    Some(size.parse::<u64>().ok()?.checked_sub(1) == last.parse().ok())
}

const SIZE: usize = 64 * 1024;

fn contents(version: u8) -> Vec<u8> {
    (0..SIZE).map(|index| (index % 251) as u8 ^ version).collect()
}

/// The requests that the server of the moment has had.
static REQUESTS: AtomicUsize = AtomicUsize::new(0);

/// Sends at most an eighth of the file. What else it does wrong depends on its `kind`.
async fn server(UrlPath(kind): UrlPath<String>, headers: HeaderMap) -> Response<axum::body::Body> {
    let is_late = REQUESTS.fetch_add(1, Relaxed) >= 2;
    let version = if is_late && kind != "flaky" && kind != "stuck" { 2 } else { 1 };
    let etag = format!("{}\"v{version}\"", if kind == "weak" { "W/" } else { "" });
    let is_current = kind == "careless" || headers.get(IF_RANGE).is_none_or(|tag| *tag == etag);
    let range = headers.get(RANGE).and_then(|range| range.to_str().ok()).filter(|_| is_current);
    let start = range.and_then(|range| range.strip_prefix("bytes=")?.strip_suffix('-')?.parse().ok());

    let mut reply = Response::builder().header(ETAG, etag);
    if let Some(start) = start {
        reply = reply.status(206).header(CONTENT_RANGE, format!("bytes {start}-{}/{SIZE}", SIZE - 1));
    }
    let start: usize = start.unwrap_or(0);
    let end = match &*kind {
        "stuck" => (start + SIZE / 8).min(SIZE / 2),
        "weak" if is_late => SIZE,
        _ => (start + SIZE / 8).min(SIZE),
    };
    reply.body(body(vec![contents(version)[start..end].to_vec()], end < SIZE)).unwrap()
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let base = serve(axum::Router::new().route("/{kind}", axum::routing::get(server))).await?;
    let (http, folder) = (client()?, tempfile::tempdir()?);
    for (kind, story, expected) in [
        ("flaky", "A server that cuts the connection after every 8 KiB", Some(1)),
        ("changing", "One whose file changes half-way", Some(2)),
        ("weak", "One whose tag is weak, so that nothing can be resumed", Some(2)),
        ("careless", "One whose file changes, and that ignores `If-Range`", None),
        ("stuck", "One that gets no further than half-way", None),
    ] {
        REQUESTS.store(0, Relaxed);
        let path = folder.path().join(kind);
        let result = download(&http, &format!("{base}/{kind}"), &path).await;
        match &result {
            Ok(()) => println!("{story}:\n=> done after {REQUESTS:?} requests\n"),
            Err(error) => println!("{story}:\n=> gave up after {REQUESTS:?} requests: {error}\n"),
        }
        let saved = result.and_then(|()| Ok(std::fs::read(&path)?)).ok();
        anyhow::ensure!(saved == expected.map(contents), "the file is not one whole version");
    }
    Ok(())
}

#[tokio::test]
async fn a_download_is_safe_to_repeat() {
    retry_runtime::testing::rehearse(async || {
        let base = serve(axum::Router::new().route("/{kind}", axum::routing::get(server))).await?;
        let file = tempfile::NamedTempFile::new()?;
        download(&client()?, &format!("{base}/flaky"), file.path()).await?;
        assert!(std::fs::read(&file)? == contents(1));
        anyhow::Ok(())
    })
    .await;
}
