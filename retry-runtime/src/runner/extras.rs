//! The options that change a runner's type, so that one without them asks nothing more of its value.

use std::convert::Infallible;
use std::pin::Pin;
use std::time::Duration;

pub(super) type Boxed<'a, T> = Pin<Box<dyn Future<Output = T> + Send + 'a>>;

/// A runner's `until`, or `()`.
pub trait Readiness<T> {
    /// A value that is not ready.
    type Unready;

    fn check(&mut self, value: T) -> Result<T, Self::Unready>;
    fn settle_for(value: Self::Unready) -> T;
}

impl<T> Readiness<T> for () {
    type Unready = Infallible;

    fn check(&mut self, value: T) -> Result<T, Infallible> {
        Ok(value)
    }

    fn settle_for(value: Infallible) -> T {
        match value {}
    }
}

/// The test that [`Runner::until`](super::Runner::until) was given.
pub struct Until<'a, T>(pub(super) Box<dyn FnMut(&T) -> bool + Send + 'a>);

impl<T> Readiness<T> for Until<'_, T> {
    type Unready = T;

    fn check(&mut self, value: T) -> Result<T, T> {
        if (self.0)(&value) { Ok(value) } else { Err(value) }
    }

    fn settle_for(value: T) -> T {
        value
    }
}

/// A runner's `sleep`, or `()`.
#[diagnostic::on_unimplemented(
    message = "this runner needs a timer, and retry-runtime's `tokio` feature is off",
    note = "turn the feature on, or call `.sleep(your_sleep)` on the runner"
)]
pub trait Timer {
    type Sleep: Future;

    fn after(&self, wait: Duration) -> Self::Sleep;
}

#[cfg(feature = "tokio")]
impl Timer for () {
    type Sleep = tokio::time::Sleep;

    fn after(&self, wait: Duration) -> Self::Sleep {
        crate::platform::timer(wait)
    }
}

/// The function that [`Runner::sleep`](super::Runner::sleep) was given.
pub struct Sleep<F>(pub(super) F);

impl<F: Fn(Duration) -> S, S: IntoFuture> Timer for Sleep<F> {
    type Sleep = S::IntoFuture;

    fn after(&self, wait: Duration) -> Self::Sleep {
        (self.0)(wait).into_future()
    }
}
