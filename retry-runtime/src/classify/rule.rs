//! A function's `on`, as a value.

use core::marker::PhantomData;
use core::ops::Deref;

use super::chain::ErrorObject;
use super::link::Start;
use super::{Link, Probe, Reading};
use crate::Transient;

/// Whether `on` matches `error`.
#[inline(always)]
pub fn is_match<E>(error: &E, on: impl Matches<E>, reading: &mut Reading) -> bool {
    on.matches(error, reading)
}

/// One alternative of `on`, or a pair of them.
pub trait Matches<E>: Sized {
    /// Whether `error` matches. If it does, what the matching cause says of itself is added to
    /// `classification`.
    ///
    /// This takes `self` by value. A borrowed `self` would have to be in memory, and the optimiser could not
    /// remove its function pointers.
    fn matches(self, error: &E, reading: &mut Reading) -> bool;
}

/// Matches every error, for `on = _`.
pub struct Every;

impl<E> Matches<E> for Every {
    #[inline(always)]
    fn matches(self, _: &E, _: &mut Reading) -> bool {
        true
    }
}

/// A condition on the error itself.
pub struct Test<F>(pub(super) F);

impl<E, F: FnMut(&E, &Reading) -> bool> Matches<E> for Test<F> {
    #[inline(always)]
    fn matches(mut self, error: &E, reading: &mut Reading) -> bool {
        (self.0)(error, reading)
    }
}

impl<E, A: Matches<E>, B: Matches<E>> Matches<E> for (A, B) {
    #[inline(always)]
    fn matches(self, error: &E, reading: &mut Reading) -> bool {
        self.0.matches(error, reading) || self.1.matches(error, reading)
    }
}

/// The test of `on = Type`.
#[inline(always)]
pub fn any<T>(_: &T, _: &Reading) -> bool {
    true
}

/// The test of `on = transient(Type)`.
#[inline(always)]
pub fn is_transient(error: &dyn Transient, reading: &Reading) -> bool {
    reading.finds_transient(error)
}

/// Matches what is transient. It stands for a bare `transient`, and for the rule of a function with no `on`.
pub struct IsTransient<E> {
    ask: fn(&E, Start<E>, &mut Reading) -> bool,
    start: Start<E>,
}

impl<E> IsTransient<E> {
    /// Asks the error itself.
    #[inline(always)]
    pub(crate) fn itself() -> Self
    where
        E: Transient,
    {
        Self { ask: |error, _, reading| ask(error, reading), start: |_| Link::NONE }
    }

    /// Asks the outermost known error in the chain that begins at `start`.
    #[inline(always)]
    pub(crate) fn outermost(start: Start<E>) -> Self {
        Self {
            ask: |error, start, reading| start(error).outermost().is_some_and(|cause| ask(cause, reading)),
            start,
        }
    }
}

/// Asks whether `error` is transient. The user's rule has pointed at this error, so its claim to have had no
/// effect is believed.
#[inline(always)]
fn ask(error: &(impl Transient + ?Sized), reading: &mut Reading) -> bool {
    let is_transient = reading.finds_transient(error);
    reading.no_effect = reading.no_effect || is_transient && error.had_no_effect();
    is_transient
}

impl<E> Matches<E> for IsTransient<E> {
    #[inline(always)]
    fn matches(self, error: &E, reading: &mut Reading) -> bool {
        (self.ask)(error, self.start, reading)
    }
}

/// Stands for the error that a wrapper such as `anyhow::Error` holds.
pub struct Wrapped<E>(PhantomData<E>);

// Chooses which error a bare `transient` asks. A wrapper gives the same answer with and without the feature
// that gives it the trait.
ladder! {
    impl[E] Probe<E> where [E: Transient] {
        fn to_ask(self) -> Probe<E> { self }
    }
    AsksWrapped[E] for Probe<E> where [E: Deref<Target: ErrorObject>] {
        fn to_ask(self) -> Probe<Wrapped<E>> { Probe::NEW }
    }
    CannotSay[E] for Probe<E> where [] {
        fn to_ask(&self) -> Probe<E> { *self }
    }
}
