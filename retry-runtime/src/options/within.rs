//! The option and the function `within`: a deadline for a call and for the calls inside it.

use core::pin::Pin;
use core::task::{Context, Poll};
use core::time::Duration;

use crate::platform::{Moment, scope};

/// Gives the retrying calls that `future` awaits a deadline, `time` from now.
///
/// They start no wait that would end past it, and their `attempt_timeout` and
/// [`remaining`](crate::Context::remaining) end with it. Each call still makes its first attempt, and returns
/// its real error. The exception is a call with `idempotent = false` and `attempt_timeout` that has no time
/// left, which is not begun.
///
/// Of several deadlines the earliest holds, but one inside a `recover`'s `with` replaces those outside. The
/// deadline does not cross `spawn`, and does not itself interrupt `future`.
///
/// ```
/// use retry_runtime::{retry, within};
/// use std::{io, time::Duration};
///
/// #[retry(network)]
/// async fn price() -> io::Result<u32> {
///     Err(io::ErrorKind::ConnectionRefused.into())
/// }
///
/// # #[tokio::main(flavor = "current_thread")] async fn main() {
/// // A wait of 30s does not fit, so the error comes at once.
/// assert!(within(Duration::from_secs(2), price()).await.is_err());
/// # }
/// ```
#[inline]
pub fn within<F: IntoFuture>(time: Duration, future: F) -> impl Future<Output = F::Output> + use<F> {
    Within::new(Some(Moment::after(time, false)), future.into_future())
}

/// Like [`within`], but for a blocking call.
pub fn within_blocking<T>(time: Duration, call: impl FnOnce() -> T) -> T {
    let _inside = scope::DeadlineGuard::enter(Moment::after(time, true));
    call()
}

pin_project_lite::pin_project! {
    /// The future of [`within`]. It is written by hand because an `async fn` would store the inner future
    /// twice.
    pub(crate) struct Within<F> {
        deadline: Option<Moment>,
        #[pin]
        future: F,
    }
}

impl<F> Within<F> {
    #[inline]
    pub(crate) fn new(deadline: Option<Moment>, future: F) -> Self {
        Self { deadline, future }
    }
}

impl<F: Future> Future for Within<F> {
    type Output = F::Output;

    #[inline(always)]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<F::Output> {
        let this = self.project();
        let _inside = this.deadline.map(scope::DeadlineGuard::enter);
        this.future.poll(cx)
    }
}
