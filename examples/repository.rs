//! A data layer that retries, and a terminal view that only watches it.
//!
//! `cargo run --example repository`
//!
//! Press Enter during a wait to retry now.

use std::io::{IsTerminal, Write};
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Duration;

use axum::http::HeaderMap;
use axum::routing::{get, post};
use reqwest::StatusCode;
use retry_examples::{client, serve};
use retry_runtime::http::{HttpError, RequestExt};
use retry_runtime::{Control, Status, Transient, retry};
use tokio::time::{Instant, timeout};

/// The one place that knows which errors pass, how to renew a token and how long to wait.
struct Articles {
    client: reqwest::Client,
    server: String,
    token: String,
    control: Control,
}

fn is_expired(error: &HttpError) -> bool {
    error.status() == Some(StatusCode::UNAUTHORIZED)
}

impl Articles {
    #[retry(
        exponential(500ms), foreground, max_attempts = 6,
        when = |error| error.is_transient() || is_expired(error),
        on_retry = async |error, _| if is_expired(error) { self.renew_token().await },
        control = &self.control,
    )]
    async fn latest(&mut self) -> Result<String, HttpError> {
        let request = self.client.get(format!("{}/articles", self.server)).bearer_auth(&self.token);
        Ok(request.send_checked().await?.text().await?)
    }

    /// If this fails, the next attempt gets 401 again and comes back here.
    async fn renew_token(&mut self) {
        let request = self.client.post(format!("{}/token", self.server));
        if let Ok(token) = async { request.send().await?.error_for_status()?.text().await }.await {
            self.token = token;
        }
    }
}

/// Draws the status until the call ends. It has no loop of attempts and no timer but its own redraw.
async fn view(control: &Control) -> std::io::Result<()> {
    let (mut changes, mut out, mut shown) = (control.watch(), std::io::stdout(), String::new());
    loop {
        let (line, is_over) = match *changes.borrow_and_update() {
            Status::Waiting { attempt, until, .. } => {
                let left = (until - Instant::now()).as_secs_f64().ceil();
                (
                    format!("Attempt {attempt} failed. Trying again in {left}s; press Enter to retry now."),
                    false,
                )
            }
            Status::Succeeded => ("Loaded.".into(), true),
            Status::Failed { reason, .. } => (format!("Gave up: {reason}."), true),
            Status::Cancelled => ("Cancelled.".into(), true),
            _ => ("Loading…".into(), false),
        };
        if line != shown {
            if out.is_terminal() { write!(out, "\r\x1b[K{line}") } else { writeln!(out, "{line}") }?;
            out.flush()?;
            shown = line;
        }
        if is_over {
            return writeln!(out);
        }
        let _ = timeout(Duration::from_millis(100), changes.changed()).await;
    }
}

static CALLS: AtomicU32 = AtomicU32::new(0);

async fn articles(headers: HeaderMap) -> Result<&'static str, StatusCode> {
    if headers.get("authorization").is_none_or(|token| token != "Bearer fresh") {
        return Err(StatusCode::UNAUTHORIZED);
    }
    if CALLS.fetch_add(1, Relaxed) < 3 {
        Err(StatusCode::SERVICE_UNAVAILABLE)
    } else {
        Ok("Why retries need jitter")
    }
}

async fn start(control: Control) -> anyhow::Result<Articles> {
    let routes = axum::Router::new().route("/articles", get(articles)).route("/token", post("fresh"));
    Ok(Articles { client: client()?, server: serve(routes).await?, token: "expired".into(), control })
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let control = Control::new();
    let mut articles = start(control.clone()).await?;

    let button = control.clone();
    std::thread::spawn(move || {
        std::io::stdin().lines().map_while(Result::ok).for_each(|_| button.retry_now())
    });

    let (latest, drawn) = tokio::join!(articles.latest(), view(&control));
    drawn?;
    println!("Latest article: {} (with the token {:?})", latest?, articles.token);
    Ok(())
}

#[tokio::test]
async fn loading_is_safe_to_repeat() {
    retry_runtime::testing::rehearse(async || {
        CALLS.store(0, Relaxed);
        assert_eq!(start(Control::new()).await?.latest().await?, "Why retries need jitter");
        anyhow::Ok(())
    })
    .await;
}
