//! The options that change a runner's type. A runner without them puts no bounds on the types that they would
//! need.

use std::convert::Infallible;
use std::future::{Pending, pending};
use std::ops::ControlFlow::{self, Break, Continue};
use std::pin::Pin;
use std::time::Duration;

use crate::GiveUpInfo;

pub(super) type Inspect<'a, T, Answer> = Box<dyn FnMut(&T) -> Answer + Send + 'a>;
pub(super) type Boxed<'a, T> = Pin<Box<dyn Future<Output = T> + Send + 'a>>;
type PollHint = Option<Duration>;

/// A runner's `until`, or `()`.
pub trait Readiness<T> {
    /// Whether the value is a stream, with which the attempt goes on.
    const OPENS_STREAM: bool = false;

    /// A value that is not ready.
    type Unready;

    /// Returns `None` if `value` is ready, and otherwise the hint from `poll_after`.
    fn hint_if_unready(&mut self, value: &T) -> Option<PollHint>;
    fn check(&mut self, value: T) -> ControlFlow<T, (Self::Unready, PollHint)>;
    fn settle_for(value: Self::Unready) -> T;
}

impl<T> Readiness<T> for () {
    type Unready = Infallible;

    fn hint_if_unready(&mut self, _: &T) -> Option<PollHint> {
        None
    }

    fn check(&mut self, value: T) -> ControlFlow<T, (Infallible, PollHint)> {
        Break(value)
    }

    fn settle_for(value: Infallible) -> T {
        match value {}
    }
}

/// What [`Runner::until`](super::Runner::until) and `poll_after` were given.
pub struct Until<'a, T> {
    pub(super) is_ready: Inspect<'a, T, bool>,
    pub(super) poll_after: Option<Inspect<'a, T, Option<Duration>>>,
}

impl<T> Readiness<T> for Until<'_, T> {
    type Unready = T;

    fn hint_if_unready(&mut self, value: &T) -> Option<PollHint> {
        (!(self.is_ready)(value)).then(|| self.poll_after.as_mut().and_then(|hint| hint(value)))
    }

    fn check(&mut self, value: T) -> ControlFlow<T, (T, PollHint)> {
        match self.hint_if_unready(&value) {
            Some(hint) => Continue((value, hint)),
            None => Break(value),
        }
    }

    fn settle_for(value: T) -> T {
        value
    }
}

/// A runner's `fallback`, or `()`.
pub trait MaybeFallback<E, R> {
    type Answer: Future<Output = R>;

    const IS_THERE: bool;

    fn answer(self, error: E, info: GiveUpInfo) -> Self::Answer;
}

impl<E, R> MaybeFallback<E, R> for () {
    type Answer = Pending<R>;

    const IS_THERE: bool = false;

    fn answer(self, _: E, _: GiveUpInfo) -> Pending<R> {
        pending()
    }
}

/// The function that [`Runner::fallback`](super::Runner::fallback) was given.
pub struct Fallback<F>(pub(super) F);

impl<E, F: FnOnce(E, GiveUpInfo) -> A, A: Future> MaybeFallback<E, A::Output> for Fallback<F> {
    type Answer = A;

    const IS_THERE: bool = true;

    fn answer(self, error: E, info: GiveUpInfo) -> A {
        (self.0)(error, info)
    }
}

/// A runner's `sleep`, or `()`.
#[diagnostic::on_unimplemented(
    message = "this runner needs a timer, and retry-runtime's `tokio` feature is off",
    note = "turn the feature on, or call `.sleep(your_sleep)` on the runner"
)]
pub trait MakeTimer {
    type Sleep: Future;

    fn after(&self, wait: Duration) -> Self::Sleep;
}

#[cfg(feature = "tokio")]
impl MakeTimer for () {
    type Sleep = crate::platform::Timer;

    fn after(&self, wait: Duration) -> Self::Sleep {
        crate::platform::timer(wait)
    }
}

/// The function that [`Runner::sleep`](super::Runner::sleep) was given.
pub struct SleepFn<F>(pub(super) F);

impl<F: Fn(Duration) -> S, S: IntoFuture> MakeTimer for SleepFn<F> {
    type Sleep = S::IntoFuture;

    fn after(&self, wait: Duration) -> Self::Sleep {
        (self.0)(wait).into_future()
    }
}
