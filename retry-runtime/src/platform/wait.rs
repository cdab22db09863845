//! Sleeping, and racing a future against a timer.

use core::pin::Pin;
use core::task::{Context, Poll};
use core::time::Duration;

#[cfg(feature = "testing")]
use super::skip::Skippable;
#[cfg(not(feature = "testing"))]
type Skippable<F> = F;

#[cfg(not(any(feature = "tokio", all(target_family = "wasm", target_os = "unknown"))))]
pub use super::absent::sleep;
#[cfg(any(target_os = "none", all(target_family = "wasm", target_os = "unknown")))]
pub use super::absent::sleep_blocking;

/// A wait between attempts on the default timer.
#[cfg(any(feature = "tokio", all(target_family = "wasm", target_os = "unknown")))]
pub(crate) type Sleep = Skippable<super::host::Timer>;

/// Starts one. It is the timer's own future, and so costs what a hand loop's does.
#[cfg(any(feature = "tokio", all(target_family = "wasm", target_os = "unknown")))]
#[inline(always)]
pub fn sleep(wait: Duration) -> Sleep {
    sleep_by(wait, super::host::timer)
}

/// Waits between attempts by putting the thread to sleep.
#[cfg(not(any(target_os = "none", all(target_family = "wasm", target_os = "unknown"))))]
pub fn sleep_blocking(wait: Duration) {
    #[cfg(feature = "testing")]
    if super::skip::skip_blocking(wait) {
        return;
    }
    super::host::block(wait);
}

/// Races an attempt against the default timer.
#[cfg(all(target_family = "wasm", target_os = "unknown"))]
pub fn timeout<F: Future>(limit: Duration, attempt: F) -> Timeout<super::host::Timer, F> {
    timeout_by(super::host::timer(limit), attempt)
}

/// Waits between attempts on `timer`, unless a test skips the wait.
#[inline(always)]
pub fn sleep_by<F: IntoFuture>(
    wait: Duration,
    timer: impl FnOnce(Duration) -> F,
) -> Skippable<F::IntoFuture> {
    #[cfg(feature = "testing")]
    return Skippable::new(wait, |wait| timer(wait).into_future());
    #[cfg(not(feature = "testing"))]
    timer(wait).into_future()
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

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let this = self.project();
        // First, since a busy attempt may use up tokio's budget, without which its timer stays pending.
        let has_fired = this.timer.poll(cx).is_ready();
        match this.attempt.poll(cx) {
            Poll::Pending if has_fired => Poll::Ready(Err(())),
            output => output.map(Ok),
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
