//! Waits that a test skips.

use std::cell::RefCell;
use std::time::Duration;

tokio::task_local! {
    static SKIPPED: RefCell<Vec<Duration>>;
}

/// Runs `future` with its waits skipped, and lists them.
pub(crate) async fn in_future<F: Future>(future: F) -> (F::Output, Vec<Duration>) {
    let mut scope = std::pin::pin!(SKIPPED.scope(RefCell::default(), future));
    let output = scope.as_mut().await;
    (output, scope.take_value().unwrap_or_default().into_inner())
}

/// Notes `wait` and returns `true` if it is to be skipped.
pub(super) fn skip(wait: Duration) -> bool {
    SKIPPED.try_with(|waits| waits.borrow_mut().push(wait)).is_ok()
}

/// How far skipping has moved this future's clock ahead.
pub(super) fn skipped() -> Duration {
    SKIPPED.try_with(|waits| waits.borrow().iter().sum()).unwrap_or_default()
}
