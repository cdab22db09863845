//! What the tests share.

pub(crate) mod network;
pub(crate) mod postgres;
pub(crate) mod process;

use std::time::{Duration, Instant};

use retry_runtime::testing::skip_waits;

/// How often the preset `network` retries a failure that lasts.
pub(crate) const ALL_RETRIES: usize = 7;

/// A limit that only a test that has failed will reach.
pub(crate) const PATIENCE: Duration = Duration::from_secs(60);

/// The result of a call whose waits are skipped, and how often it was retried.
pub(crate) async fn counted<T>(call: impl Future<Output = T>) -> (T, usize) {
    let (result, report) = skip_waits(call).await;
    (result, report.waits().len())
}

/// Waits until `is_done`.
pub(crate) async fn eventually(mut is_done: impl AsyncFnMut() -> bool) {
    let start = Instant::now();
    while !is_done().await {
        assert!(start.elapsed() < PATIENCE, "the condition did not come true in {PATIENCE:?}");
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
}
