//! Sleeping, and racing a future against a timer.

use core::pin::Pin;
use core::task::{Context, Poll};
use core::time::Duration;

#[cfg(feature = "testing")]
use super::skip::Skippable;
#[cfg(not(feature = "testing"))]
type Skippable<F> = F;

/// A wait between attempts on the default timer.
#[cfg(any(feature = "tokio", all(target_family = "wasm", target_os = "unknown")))]
pub(crate) type Sleep = Skippable<super::host::Timer>;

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
