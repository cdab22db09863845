//! A function's `on`, as a value.

use core::marker::PhantomData;
use core::ops::Deref;

use super::chain::ErrorObject;
use super::link::Start;
use super::{Classification, Link, TypeTag};
use crate::Transient;

/// Whether `on` matches `error`.
#[inline(always)]
pub fn is_match<E>(error: &E, on: impl Matches<E>, classification: &mut Classification) -> bool {
    on.matches(error, classification)
}

/// One alternative of `on`, or a pair of them.
pub trait Matches<E>: Sized {
    /// Whether `error` matches. If it does, what the matching cause says of itself is added to
    /// `classification`.
    ///
    /// This takes `self` by value. A borrowed `self` would have to be in memory, and the optimiser could not
    /// remove its function pointers.
    fn matches(self, error: &E, classification: &mut Classification) -> bool;
}

/// Matches every error, for `on = _`.
pub struct Every;

impl<E> Matches<E> for Every {
    #[inline(always)]
    fn matches(self, _: &E, _: &mut Classification) -> bool {
        true
    }
}

/// A condition on the error itself.
pub struct Predicate<F>(pub(super) F);

impl<E, F: FnMut(&E, &Classification) -> bool> Matches<E> for Predicate<F> {
    #[inline(always)]
    fn matches(mut self, error: &E, classification: &mut Classification) -> bool {
        (self.0)(error, classification)
    }
}

impl<E, A: Matches<E>, B: Matches<E>> Matches<E> for (A, B) {
    #[inline(always)]
    fn matches(self, error: &E, classification: &mut Classification) -> bool {
        self.0.matches(error, classification) || self.1.matches(error, classification)
    }
}

/// The test of `on = Type`.
#[inline(always)]
pub fn any<T>(_: &T, _: &Classification) -> bool {
    true
}

/// The test of `on = transient(Type)`.
#[inline(always)]
pub fn is_transient(error: &dyn Transient, classification: &Classification) -> bool {
    classification.finds_transient(error)
}

/// Matches what is transient. It stands for a bare `transient`, and for the rule of a function with no `on`.
pub struct IsTransient<E> {
    ask: fn(&E, Start<E>, &mut Classification) -> bool,
    start: Start<E>,
}

impl<E> IsTransient<E> {
    /// Asks the error itself.
    #[inline(always)]
    pub(crate) fn itself() -> Self
    where
        E: Transient,
    {
        Self { ask: |error, _, classification| ask(error, classification), start: |_| Link::NONE }
    }

    /// Asks the outermost known error in the chain that begins at `start`.
    #[inline(always)]
    pub(crate) fn outermost(start: Start<E>) -> Self {
        Self {
            ask: |error, start, classification| {
                start(error).outermost().is_some_and(|cause| ask(cause, classification))
            },
            start,
        }
    }
}

/// Asks whether `error` is transient. The user's rule has pointed at this error, so its claim to have had no
/// effect is believed.
#[inline(always)]
fn ask(error: &(impl Transient + ?Sized), classification: &mut Classification) -> bool {
    let is_transient = classification.finds_transient(error);
    classification.no_effect = classification.no_effect || is_transient && error.had_no_effect();
    is_transient
}

impl<E> Matches<E> for IsTransient<E> {
    #[inline(always)]
    fn matches(self, error: &E, classification: &mut Classification) -> bool {
        (self.ask)(error, self.start, classification)
    }
}

/// Stands for the error that a wrapper such as `anyhow::Error` holds.
pub struct Wrapped<E>(PhantomData<E>);

// Chooses which error a bare `transient` asks. A wrapper gives the same answer with and without the feature
// that gives it the trait.
ladder! {
    impl[E] TypeTag<E> where [E: Transient] {
        fn to_ask(self) -> TypeTag<E> { self }
    }
    AsksWrapped[E] for TypeTag<E> where [E: Deref<Target: ErrorObject>] {
        fn to_ask(self) -> TypeTag<Wrapped<E>> { TypeTag::NEW }
    }
    CannotSay[E] for TypeTag<E> where [] {
        fn to_ask(&self) -> TypeTag<E> { *self }
    }
}
