//! Waiting between attempts, and the things that end a wait early.

use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::task::{Context, Poll, Waker};
use std::time::Duration;

/// How long `wait` really takes: itself, or no time inside `testing::skip_waits`.
#[inline(always)]
pub fn real_wait(wait: Duration) -> Duration {
    #[cfg(feature = "testing")]
    if crate::testing::skip(wait) {
        return Duration::ZERO;
    }
    wait
}

/// Waits on tokio's timer. It returns tokio's own future, so a waiting call is no larger than a hand loop.
#[cfg(feature = "tokio")]
#[inline(always)]
pub fn sleep(wait: Duration) -> tokio::time::Sleep {
    tokio::time::sleep(real_wait(wait))
}

/// Stands in for the timer, to explain its absence.
#[cfg(not(feature = "tokio"))]
pub async fn sleep(_: impl TokioFeature) {}

/// Implemented for nothing: it only carries the message.
#[cfg(not(feature = "tokio"))]
#[diagnostic::on_unimplemented(
    message = "this function needs a timer, and retry-runtime's `tokio` feature is off",
    note = "turn the feature on; or, without `attempt_timeout`, write `sleep = your_sleep` or `blocking`"
)]
pub trait TokioFeature {}

/// Waits by putting the thread to sleep.
pub fn sleep_blocking(wait: Duration) {
    std::thread::sleep(real_wait(wait));
}

/// Whether `cancel` has finished. After `true` it must not be polled again.
pub fn has_fired(cancel: Pin<&mut (impl Future + ?Sized)>) -> bool {
    cancel.poll(&mut Context::from_waker(Waker::noop())).is_ready()
}

/// The output of `work`, or `None` if `stop` finishes first. On a tie, `stop` wins.
pub async fn unless<T>(stop: impl Future, work: impl Future<Output = T>) -> Option<T> {
    let (mut stop, mut work) = (pin!(stop), pin!(work));
    poll_fn(|cx| {
        if stop.as_mut().poll(cx).is_ready() { Poll::Ready(None) } else { work.as_mut().poll(cx).map(Some) }
    })
    .await
}
