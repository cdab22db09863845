//! Follows a stream of events through clean closes, expired tokens and an outage of 60 hours, on a paused clock.
//!
//! `cargo run --example event_stream`

use std::io;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{OnceLock, RwLock};
use std::time::Duration;

use axum::extract::Path;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use futures_util::{AsyncBufReadExt, Stream, StreamExt, TryStreamExt};
use retry_examples::{body, client, serve};
use retry_runtime::Policy;
use retry_runtime::http::{HttpError, RequestExt};
use tokio::time::Instant;

struct Feed {
    http: reqwest::Client,
    base: String,
    token: RwLock<String>,
}

impl Feed {
    fn events(&self, after: u64) -> impl Stream<Item = anyhow::Result<u64>> {
        let is_expired = |error: &anyhow::Error| {
            error.downcast_ref().and_then(HttpError::status).is_some_and(|status| status == 401)
        };
        let runner = Policy::reconnect().build().runner().reopen().recover(is_expired, || self.log_in());
        runner.stream(after, |cursor| self.open(cursor), |cursor, event| *cursor = *event)
    }

    async fn open(&self, after: u64) -> anyhow::Result<impl Stream<Item = anyhow::Result<u64>> + use<>> {
        let url = format!("{}/events/{after}", self.base);
        let request = self.http.get(url).bearer_auth(self.token.read().unwrap());
        let reply = request.send_checked().await?;
        let lines = reply.bytes_stream().map_err(io::Error::other).into_async_read().lines();
        Ok(lines.map(|line| Ok(line?.parse()?)))
    }

    async fn log_in(&self) -> anyhow::Result<()> {
        let token = self.http.get(format!("{}/token", self.base)).send_checked().await?.text().await?;
        *self.token.write().unwrap() = token;
        Ok(())
    }
}

const OUTAGE: Duration = Duration::from_secs(60 * 3600);
static OUTAGE_BEGAN: OnceLock<Instant> = OnceLock::new();
static TOKENS: AtomicU64 = AtomicU64::new(0);
static REQUESTS: AtomicU64 = AtomicU64::new(0);

/// A token lasts for 20 events, and each connection for 5. Every other one breaks off in the middle of an event.
async fn events(Path(after): Path<u64>, headers: HeaderMap) -> Response {
    REQUESTS.fetch_add(1, Relaxed);
    if after >= 50 && OUTAGE_BEGAN.get_or_init(Instant::now).elapsed() < OUTAGE {
        return StatusCode::SERVICE_UNAVAILABLE.into_response();
    }
    if headers["authorization"] != format!("Bearer {}", after / 20 + 1) {
        return StatusCode::UNAUTHORIZED.into_response();
    }
    let breaks_off = after % 10 == 5;
    let lines = (after + 1..=after + 5).map(|event| format!("{event}\n").into_bytes());
    body(lines.chain(breaks_off.then(|| b"9".to_vec())).collect(), breaks_off).into_response()
}

async fn start() -> anyhow::Result<Feed> {
    let token = async || (TOKENS.fetch_add(1, Relaxed) + 1).to_string();
    let base =
        serve(axum::Router::new().route("/events/{after}", get(events)).route("/token", get(token))).await?;
    Ok(Feed { http: client()?, base, token: RwLock::new("none".into()) })
}

#[tokio::main(flavor = "current_thread", start_paused = true)]
async fn main() -> anyhow::Result<()> {
    let (feed, start) = (start().await?, Instant::now());

    let seen: Vec<_> = feed.events(0).take(100).try_collect().await?;
    let hours = start.elapsed().as_secs() / 3600;
    println!("{} events in {hours} hours, for {REQUESTS:?} requests and {TOKENS:?} tokens", seen.len());
    anyhow::ensure!(seen.into_iter().eq(1..=100), "an event was lost, or came twice");
    anyhow::ensure!((hours, TOKENS.load(Relaxed)) == (60, 5));
    Ok(())
}

#[tokio::test]
async fn no_event_comes_twice() {
    retry_runtime::testing::rehearse(async || {
        TOKENS.store(0, Relaxed);
        let seen: Vec<_> = start().await?.events(0).take(25).try_collect().await?;
        assert!(seen.into_iter().eq(1..=25));
        anyhow::Ok(())
    })
    .await;
}
