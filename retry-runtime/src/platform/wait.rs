//! Sleeps between attempts, in a way that a test can skip.

use core::time::Duration;

#[cfg(feature = "testing")]
use crate::testing::clock::Skippable;
#[cfg(not(feature = "testing"))]
type Skippable<F> = F;

#[cfg(not(any(feature = "tokio", all(target_family = "wasm", target_os = "unknown"))))]
pub use super::absent::sleep;
#[cfg(any(target_os = "none", all(target_family = "wasm", target_os = "unknown")))]
pub use super::absent::sleep_blocking;

/// A wait between attempts on the default timer.
#[cfg(any(feature = "tokio", all(target_family = "wasm", target_os = "unknown")))]
pub(crate) type Sleep = Skippable<super::host::Wait>;

/// Starts a wait. This returns the timer's own future, and so costs what a hand-written loop does.
#[cfg(any(feature = "tokio", all(target_family = "wasm", target_os = "unknown")))]
#[inline(always)]
pub fn sleep(wait: Duration) -> Sleep {
    sleep_by(wait, super::host::wait)
}

/// Waits between attempts by putting the thread to sleep.
#[cfg(not(any(target_os = "none", all(target_family = "wasm", target_os = "unknown"))))]
pub fn sleep_blocking(wait: Duration) {
    #[cfg(feature = "testing")]
    if crate::testing::clock::skip_blocking(wait) {
        return;
    }
    super::host::block(wait);
}

/// A waker that unparks this thread.
#[cfg(not(target_os = "none"))]
pub(crate) fn thread_waker() -> std::task::Waker {
    struct Unpark(std::thread::Thread);

    impl std::task::Wake for Unpark {
        fn wake(self: std::sync::Arc<Self>) {
            self.0.unpark();
        }
    }

    std::sync::Arc::new(Unpark(std::thread::current())).into()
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

/// The output of `work`, or `None` if `stop` finishes first. On a tie, `stop` wins.
#[cfg(feature = "tokio")]
pub(crate) async fn unless<T>(stop: impl Future, work: impl Future<Output = T>) -> Option<T> {
    let (mut stop, mut work) = (std::pin::pin!(stop), std::pin::pin!(work));
    std::future::poll_fn(|cx| {
        use std::task::Poll;
        if stop.as_mut().poll(cx).is_ready() { Poll::Ready(None) } else { work.as_mut().poll(cx).map(Some) }
    })
    .await
}
