//! `within` and `inner_retries`: limits on the calls inside a call.

use core::time::Duration;

use crate::platform::{Scope, Scoped};

const INNER: Scope = Scope { is_inner: true, ..Scope::NONE };

/// Gives the retrying calls that `future` awaits a deadline, `time` from now.
///
/// They start no wait that would end past it, and their `attempt_timeout` and
/// [`remaining`](crate::Context::remaining) end with it. Each still makes its first attempt, and returns its real
/// error. Of several deadlines the earliest holds. It does not cross `spawn`, and does not itself interrupt
/// `future`.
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
pub fn within<F: IntoFuture>(time: Duration, future: F) -> impl Future<Output = F::Output> + use<F> {
    Scope::within(time, false).around(future.into_future())
}

/// The same for a blocking call.
pub fn within_blocking<T>(time: Duration, call: impl FnOnce() -> T) -> T {
    Scope::within(time, true).enter(call)
}

/// Runs `attempt` so that annotated functions inside it make one attempt each.
pub fn without_inner_retries<F: Future>(attempt: F) -> Scoped<F> {
    INNER.around(attempt)
}

/// The same for a blocking attempt.
pub fn without_inner_retries_blocking<T>(attempt: impl FnOnce() -> T) -> T {
    INNER.enter(attempt)
}
