//! Sleeping, and racing a future against a timer.

use std::task::Poll;
use std::time::Duration;

/// The default timer, which no test skips. Waits return its own future, and so cost what a hand loop's do.
#[cfg(feature = "tokio")]
pub use tokio::time::{sleep as timer, timeout};

/// Waits between attempts on the user's `timer`, or not at all inside `testing::skip_waits`.
#[inline(always)]
pub fn sleep_by<F>(wait: Duration, timer: impl FnOnce(Duration) -> F) -> F {
    #[cfg(feature = "testing")]
    let wait = if super::skip::skip(wait) { Duration::ZERO } else { wait };
    timer(wait)
}

/// The same on the default timer.
#[cfg(feature = "tokio")]
#[inline(always)]
pub fn sleep(wait: Duration) -> tokio::time::Sleep {
    sleep_by(wait, timer)
}

/// The same by putting the thread to sleep.
pub fn sleep_blocking(wait: Duration) {
    sleep_by(wait, std::thread::sleep);
}

#[cfg(not(feature = "tokio"))]
pub use absent::{sleep, sleep as timer, timeout};

/// Stand-ins for the default timer, to explain its absence.
#[cfg(not(feature = "tokio"))]
#[allow(missing_docs, reason = "no call to them compiles")]
mod absent {
    #[diagnostic::on_unimplemented(
        message = "this function needs a timer, and retry-runtime's `tokio` feature is off",
        note = "turn the feature on, or write `sleep = your_sleep` or `blocking`"
    )]
    pub trait TokioFeature {}

    pub async fn sleep(_: impl TokioFeature) {}

    pub async fn timeout<F: Future>(_: impl TokioFeature, attempt: F) -> Result<F::Output, ()> {
        Ok(attempt.await)
    }
}

pin_project_lite::pin_project! {
    /// An `async fn` would store the attempt twice.
    pub struct Timeout<T, F> {
        #[pin]
        timer: T,
        #[pin]
        attempt: F,
    }
}

/// The output of `attempt`, or an error if `timer` finishes first. On a tie, `attempt` wins.
pub fn timeout_by<T: IntoFuture, F: Future>(timer: T, attempt: F) -> Timeout<T::IntoFuture, F> {
    Timeout { timer: timer.into_future(), attempt }
}

impl<T: Future, F: Future> Future for Timeout<T, F> {
    type Output = Result<F::Output, ()>;

    fn poll(self: std::pin::Pin<&mut Self>, cx: &mut std::task::Context<'_>) -> Poll<Self::Output> {
        let this = self.project();
        match this.attempt.poll(cx) {
            Poll::Pending => this.timer.poll(cx).map(|_| Err(())),
            ready => ready.map(Ok),
        }
    }
}

/// The output of `work`, or `None` if `stop` finishes first. On a tie, `stop` wins.
#[cfg(feature = "tokio")]
pub(crate) async fn unless<T>(stop: impl Future, work: impl Future<Output = T>) -> Option<T> {
    let (mut stop, mut work) = (std::pin::pin!(stop), std::pin::pin!(work));
    std::future::poll_fn(|cx| {
        if stop.as_mut().poll(cx).is_ready() { Poll::Ready(None) } else { work.as_mut().poll(cx).map(Some) }
    })
    .await
}
