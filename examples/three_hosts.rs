//! A service over three hosts with a breaker each, which answers within two seconds.
//!
//! `cargo run --example three_hosts`

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use anyhow::ensure;
use axum::extract::State;
use axum::http::StatusCode;
use axum::routing::get;
use metrics_util::debugging::{DebugValue, DebuggingRecorder};
use retry_examples::{client, serve, show_retries};
use retry_runtime::http::{HttpError, RequestExt};
use retry_runtime::{Breaker, Transient, retry, within};

struct Host {
    url: String,
    breaker: Breaker,
}

struct Stock {
    http: reqwest::Client,
    hosts: [Host; 3],
    archive_url: String,
}

impl Stock {
    fn new(http: reqwest::Client, urls: [String; 3], archive_url: String) -> Self {
        let hosts = urls.map(|url| Host { breaker: Breaker::new().named(&url), url });
        Self { http, hosts, archive_url }
    }

    /// One attempt asks each host in turn, so the call waits only once all have failed.
    #[retry(exponential(50ms), foreground, jitter, max_attempts = 3, fallback = async |_, _| self.archived().await)]
    async fn count(&self) -> Result<String, HttpError> {
        for host in &self.hosts[..2] {
            match self.ask(host).await {
                Err(error) if error.is_transient() => {}
                result => return result,
            }
        }
        self.ask(&self.hosts[2]).await
    }

    /// With `foreground`, an open breaker refuses the call at once.
    #[retry(fixed(1ms), foreground, max_attempts = 1, attempt_timeout = 500ms, breaker = &host.breaker)]
    async fn ask(&self, host: &Host) -> Result<String, HttpError> {
        Ok(self.http.get(&host.url).send_checked().await?.text().await?)
    }

    async fn archived(&self) -> Result<String, HttpError> {
        Ok(self.http.get(&self.archive_url).send_checked().await?.text().await?)
    }
}

async fn handler(State(stock): State<Arc<Stock>>) -> Result<String, StatusCode> {
    // `within` ends the retries in time for the fallback. Only `timeout` interrupts that, or any other plain code.
    let count = within(Duration::from_millis(1500), stock.count());
    let count = tokio::time::timeout(Duration::from_secs(2), count).await;
    count.map_err(|_| StatusCode::GATEWAY_TIMEOUT)?.map_err(|_| StatusCode::BAD_GATEWAY)
}

static REQUESTS_TO_SICK_HOST: AtomicUsize = AtomicUsize::new(0);
static ARE_ALL_DOWN: AtomicBool = AtomicBool::new(false);

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    show_retries();
    let recorder = DebuggingRecorder::new();
    let metrics = recorder.snapshotter();
    recorder.install()?;

    let sick = async || (REQUESTS_TO_SICK_HOST.fetch_add(1, Relaxed), StatusCode::SERVICE_UNAVAILABLE).1;
    let well =
        async || if ARE_ALL_DOWN.load(Relaxed) { Err(StatusCode::SERVICE_UNAVAILABLE) } else { Ok("7") };
    let host = async |route| serve(axum::Router::new().route("/", route)).await;
    let urls = [host(get(sick)).await?, host(get(well)).await?, host(get(well)).await?];
    let archive = host(get(std::future::pending::<()>)).await?;
    let stock = Arc::new(Stock::new(client()?, urls.clone(), archive));
    let service = serve(axum::Router::new().route("/", get(handler)).with_state(stock)).await?;

    println!("The first host is down:");
    for _ in 0..9 {
        ensure!(client()?.get(&service).send().await?.text().await? == "7");
    }
    let recorded = metrics.snapshot().into_vec();
    let value = |wanted: &str, labels: &[&str]| {
        let has_labels =
            |key: &metrics::Key| key.labels().map(metrics::Label::value).eq(labels.iter().copied());
        match recorded.iter().find(|(key, ..)| key.key().name() == wanted && has_labels(key.key())) {
            Some((.., DebugValue::Counter(count))) => *count as f64,
            Some((.., DebugValue::Gauge(level))) => level.0,
            _ => 0.0,
        }
    };
    let error_ratio = |name| {
        let failed = value("retry_calls_total", &[name, "gave_up"]);
        failed / (failed + value("retry_calls_total", &[name, "success"]))
    };
    println!(
        "=> the error ratio is {} at the hosts, and {} for users\n",
        error_ratio("ask"),
        error_ratio("count")
    );
    ensure!((error_ratio("ask"), error_ratio("count")) == (0.5, 0.0));
    ensure!(value("retry_breaker_open", &[&urls[0]]) == 1.0 && REQUESTS_TO_SICK_HOST.load(Relaxed) == 5);
    let waits = value("retry_retries_total", &["count"]) + value("retry_holds_total", &["ask", "breaker"]);
    ensure!(waits == 0.0, "a request has waited");

    println!("All are down, and the fallback never answers:");
    ARE_ALL_DOWN.store(true, Relaxed);
    let status = client()?.get(&service).send().await?.status();
    println!("=> {status}");
    ensure!(status == StatusCode::GATEWAY_TIMEOUT);
    Ok(())
}

#[tokio::test]
async fn counting_is_safe_to_repeat() {
    retry_runtime::testing::rehearse(async || {
        let sick = serve(axum::Router::new().fallback(StatusCode::SERVICE_UNAVAILABLE)).await?;
        let well = serve(axum::Router::new().fallback("7")).await?;
        let stock = Stock::new(client()?, [sick.clone(), well.clone(), well], sick);
        assert_eq!(handler(State(Arc::new(stock))).await, Ok("7".into()));
        anyhow::Ok(())
    })
    .await;
}
