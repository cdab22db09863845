//! Chooses how to print, classify and search an error, by the traits that its type has.

use core::error::Error;
use core::fmt::{Debug, Display};
use core::marker::PhantomData;
use core::ops::Deref;
#[cfg(not(target_os = "none"))]
use std::io;

use super::chain::{AsError, ErrorObject};
use super::link::Start;
use super::rule::Predicate;
use super::search::{NoChain, Opaque, Search, Sources, Whole};
use super::{Classification, ErrorText, Link, Same, Satisfied};
use crate::{Transient, WorkResult};

/// Stands for the type `E` in a method lookup, so that no value of it is needed.
pub struct TypeTag<E>(PhantomData<fn(&E)>);

impl<E> Clone for TypeTag<E> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<E> Copy for TypeTag<E> {}

/// Returns the tag for the type of a value.
#[inline(always)]
pub fn type_tag<E>(_: &E) -> TypeTag<E> {
    TypeTag::NEW
}

/// A function that says how to print an `E`.
pub(crate) type TextOf<E> = fn(&E) -> ErrorText<'_>;

impl<E> TypeTag<E> {
    pub(crate) const NEW: Self = Self(PhantomData);

    /// Prints nothing.
    #[inline(always)]
    pub fn no_text(self) -> TextOf<E> {
        |_| ErrorText::Absent
    }

    /// Matches the errors that pass `test`.
    #[inline(always)]
    pub fn test<F: FnMut(&E, &Classification) -> bool>(self, test: F) -> Predicate<F> {
        Predicate(test)
    }
}

ladder! {
    impl[E] TypeTag<E> where [E: Display] {
        fn text(self) -> TextOf<E> { |error| ErrorText::Display(error) }
    }
    DebugText[E] for TypeTag<E> where [E: Debug] {
        fn text(self) -> TextOf<E> { |error| ErrorText::Debug(error) }
    }
    NoText[E] for TypeTag<E> where [] {
        fn text(&self) -> TextOf<E> { self.no_text() }
    }
}

/// A type that only holds another error, as `anyhow::Error` and `Box<dyn Error>` do.
///
/// The attribute ignores a wrapper's own `Transient`. So it behaves the same with and without the feature
/// that adds that trait.
pub trait Wrapper {}

/// Classifies an `E`. It does not depend on any option, so a failure means the same whatever `on` names.
pub struct Classifier<E> {
    own: fn(&E) -> Option<&dyn Transient>,
    start: Start<E>,
}

impl<E> Classifier<E> {
    /// Classifies `error`. One that implements `Transient` gives its own hint and effect. Any other gives
    /// only the hint of a known cause.
    ///
    /// A cause that had no effect is not enough to repeat a write, unless `on` names that cause.
    #[inline(always)]
    pub fn classify(self, error: &E) -> Classification {
        match (self.own)(error) {
            Some(own) => Classification::of_link(own, (self.start)(error)),
            None => Classification::of_causes((self.start)(error)),
        }
    }

    /// Whether the error, or else its outermost known cause, says that it had no effect.
    pub fn says_no_effect(self, error: &E) -> bool {
        self.link(error).outermost().is_some_and(Transient::had_no_effect)
    }

    /// Returns a field as a link in the chain of the error that holds it.
    #[inline(always)]
    pub fn link(self, error: &E) -> Link<'_> {
        (self.start)(error).with((self.own)(error))
    }
}

ladder! {
    impl[E] TypeTag<E> where [E: Wrapper] {
        fn classifier(self, start: Start<E>) -> Classifier<E> { Classifier { own: |_| None, start } }
    }
    OwnClassifier[E] for TypeTag<E> where [E: Transient] {
        fn classifier(self, start: Start<E>) -> Classifier<E> { Classifier { own: |error| Some(error), start } }
    }
    SilentClassifier[E] for TypeTag<E> where [] {
        fn classifier(&self, start: Start<E>) -> Classifier<E> { Classifier { own: |_| None, start } }
    }
}

// Chooses where to look for a known cause. Only a trait object is downcast itself, because any other `E` may
// borrow without the macro seeing that. The third rung is for `Arc<anyhow::Error>`.
ladder! {
    impl[E] TypeTag<E> where [E: Deref<Target: ErrorObject>] {
        fn causes(self) -> Start<E> { |error| Link::at(E::deref(error).as_error()) }
    }
    ErrorCauses[E] for TypeTag<E> where [E: Error] {
        fn causes(self) -> Start<E> { after }
    }
    SharedCauses[E] for TypeTag<E> where [E: Deref<Target: Deref<Target: ErrorObject>>] {
        fn causes(&self) -> Start<E> { |error| Link::at(E::deref(error).deref().as_error()) }
    }
    NoCauses[E] for TypeTag<E> where [] {
        fn causes(&mut self) -> Start<E> { |_| Link::NONE }
    }
}

// Like `causes`, but for an error type that borrows, so that even a trait object cannot be downcast.
ladder! {
    impl[E] TypeTag<E> where [E: Error] {
        fn borrowed_causes(self) -> Start<E> { after }
    }
    BorrowedCauses[E] for TypeTag<E> where [] {
        fn borrowed_causes(self) -> Start<E> { |_| Link::NONE }
    }
}

#[inline(always)]
fn after(error: &impl Error) -> Link<'_> {
    Link::before(error.source())
}

/// A type that has `Transient`, but never says of itself that it had no effect.
pub trait NeverKnows {}
impl NeverKnows for WorkResult {}
impl<E: Wrapper> NeverKnows for E {}

// Gives `Satisfied` if `E` can say that it had no effect. Otherwise it passes on the answer for the types
// that were asked before.
ladder! {
    impl[E] TypeTag<E> where [E: NeverKnows] {
        fn knowledge[Before](self, before: TypeTag<Before>) -> TypeTag<Before> { before }
    }
    Knows[E] for TypeTag<E> where [E: Transient] {
        fn knowledge[Before](self, _before: TypeTag<Before>) -> TypeTag<Satisfied> { TypeTag::NEW }
    }
    KnowsNot[E] for TypeTag<E> where [] {
        fn knowledge[Before](&self, before: TypeTag<Before>) -> TypeTag<Before> { before }
    }
}

// Starts to look for a `T`. The first rung is for `anyhow::Error`, `Box<dyn Error>` and other pointers.
ladder! {
    impl[E] TypeTag<E> where [E: Deref<Target: AsError>] {
        fn search[T](self, wanted: PhantomData<T>) -> Search<E, T, Whole, Opaque<E::Target>> {
            Search::new(wanted, |error: &E| Link::at(E::deref(error).as_error()))
        }
    }
    ErrorSearch[E] for TypeTag<E> where [E: Error + 'static] {
        fn search[T](self, wanted: PhantomData<T>) -> Search<E, T, Whole, Opaque<E>> {
            Search::new(wanted, |error| Link::at(error))
        }
    }
    BareSearch[E] for TypeTag<E> where [] {
        fn search[T](&self, wanted: PhantomData<T>) -> Search<E, T, NoChain, Opaque<E>> {
            Search::new(wanted, |_| Link::NONE)
        }
    }
}

// Like `search`, but for an `E` that may borrow and so cannot be downcast. Method lookup ignores lifetimes,
// so the macro chooses between the two.
ladder! {
    impl[E] TypeTag<E> where [E: Deref<Target: AsError>] {
        fn search_sources[T](self, wanted: PhantomData<T>) -> Search<E, T, Whole, Opaque<E::Target>> {
            self.search(wanted)
        }
    }
    #[cfg(not(target_os = "none"))]
    IoSources[E] for TypeTag<E> where [E: Same<io::Error>] {
        fn search_sources[T](self, wanted: PhantomData<T>) -> Search<E, T, Whole, Opaque<E>> {
            Search::new(wanted, |error: &E| Link::at(error.same()))
        }
    }
    ErrorSources[E] for TypeTag<E> where [E: Error] {
        fn search_sources[T](&self, wanted: PhantomData<T>) -> Search<E, T, Sources, Opaque<E>> {
            Search::new(wanted, after)
        }
    }
    NoSources[E] for TypeTag<E> where [] {
        fn search_sources[T](&mut self, wanted: PhantomData<T>) -> Search<E, T, NoChain, Opaque<E>> {
            Search::new(wanted, |_| Link::NONE)
        }
    }
}
