//! What an error type can tell, by the traits that it has.

use core::error::Error;
use core::fmt::{Debug, Display};
use core::marker::PhantomData;
use core::ops::Deref;
#[cfg(not(target_os = "none"))]
use std::io;

use super::chain::{AsError, ErrorObject};
use super::rule::{ByStatus, Every, EveryWithHint, Rule, Test};
use super::search::{NoChain, Search, Sources, Whole};
use super::verdict::Wanted;
use super::{ErrorText, Met, Same, Verdict};
use crate::{Transient, WorkResult};

/// Stands for the type `E` in a lookup.
pub struct Probe<E>(PhantomData<fn(&E)>);

impl<E> Clone for Probe<E> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<E> Copy for Probe<E> {}

/// The probe for the type of a value.
#[inline(always)]
pub fn probe<E>(_: &E) -> Probe<E> {
    Probe::NEW
}

/// How to print an `E`.
pub(crate) type Text<E> = fn(&E) -> ErrorText<'_>;

impl<E> Probe<E> {
    pub(crate) const NEW: Self = Self(PhantomData);

    /// Prints nothing.
    #[inline(always)]
    pub fn no_text(self) -> Text<E> {
        |_| ErrorText::Absent
    }

    /// Matches the errors that pass `test`.
    #[inline(always)]
    pub fn test<F: FnMut(&E) -> bool>(self, test: F) -> Test<F> {
        Test(test)
    }
}

ladder! {
    impl[E] Probe<E> where [E: Display] {
        fn text(self) -> Text<E> { |error| ErrorText::Display(error) }
    }
    DebugText[E] for Probe<E> where [E: Debug] {
        fn text(self) -> Text<E> { |error| ErrorText::Debug(error) }
    }
    NoText[E] for Probe<E> where [] {
        fn text(&self) -> Text<E> { self.no_text() }
    }
}

// Retries what `on` matches, and follows whatever `E` says of itself.
ladder! {
    impl[E] Probe<E> where [E: Same<WorkResult>] {
        fn rule[On](self, on: On) -> Rule<E, On> {
            Rule { on, facts: |error| {
                let wanted = if error.same().is_transient() { Wanted::No } else { Wanted::Never };
                Verdict { wanted, ..Verdict::default() }
            } }
        }
    }
    TransientRule[E] for Probe<E> where [E: Transient] {
        fn rule[On](self, on: On) -> Rule<E, On> { Rule { on, facts: Verdict::facts_of } }
    }
    PlainRule[E] for Probe<E> where [] {
        fn rule[On](&self, on: On) -> Rule<E, On> { Rule { on, facts: |_| Verdict::default() } }
    }
}

// Matches every error. Unless `E` speaks for itself, the hint is that of a known error inside it. Only a trait
// object is downcast itself, since any other `E` may borrow without the macro seeing it.
ladder! {
    impl[E] Probe<E> where [E: Transient] {
        fn every(self) -> Every { Every }
    }
    EveryObject[E] for Probe<E> where [E: Deref<Target: ErrorObject>] {
        fn every(self) -> EveryWithHint<E> { EveryWithHint(|error| Some(E::deref(error).as_error())) }
    }
    EveryError[E] for Probe<E> where [E: Error] {
        fn every(&self) -> EveryWithHint<E> { EveryWithHint(E::source) }
    }
    EveryBare[E] for Probe<E> where [] {
        fn every(&mut self) -> Every { Every }
    }
}

// The same where even a trait object may borrow.
ladder! {
    impl[E] Probe<E> where [E: Transient] {
        fn every_borrowing(self) -> Every { Every }
    }
    EveryErrorBorrowing[E] for Probe<E> where [E: Error] {
        fn every_borrowing(self) -> EveryWithHint<E> { EveryWithHint(E::source) }
    }
    EveryBareBorrowing[E] for Probe<E> where [] {
        fn every_borrowing(&self) -> Every { Every }
    }
}

ladder! {
    impl[E] Probe<E> where [E: Transient] {
        fn by_status[F: Fn(u16) -> bool, Causes](self, test: F, causes: Causes) -> ByStatus<E, F, Causes> {
            ByStatus { status: E::__retry_status, test, causes }
        }
    }
    NoStatus[E] for Probe<E> where [] {
        fn by_status[F: Fn(u16) -> bool, Causes](self, test: F, causes: Causes) -> ByStatus<E, F, Causes> {
            ByStatus { status: |_| None, test, causes }
        }
    }
}

// `Met` if `E` can say that it had no effect, which a `WorkResult` never does. Otherwise what came before.
ladder! {
    impl[E] Probe<E> where [E: Same<WorkResult>] {
        fn knowledge[Before](self, before: Probe<Before>) -> Probe<Before> { before }
    }
    Knows[E] for Probe<E> where [E: Transient] {
        fn knowledge[Before](self, _before: Probe<Before>) -> Probe<Met> { Probe::NEW }
    }
    KnowsNot[E] for Probe<E> where [] {
        fn knowledge[Before](&self, before: Probe<Before>) -> Probe<Before> { before }
    }
}

// Starts to look for a `T`. The first rung is for `anyhow::Error`, `Box<dyn Error>` and other pointers.
ladder! {
    impl[E] Probe<E> where [E: Deref<Target: AsError>] {
        fn search[T](self, wanted: PhantomData<T>) -> Search<E, T, Whole> {
            Search::new(wanted, |error: &E| Some(E::deref(error).as_error()))
        }
    }
    ErrorSearch[E] for Probe<E> where [E: Error + 'static] {
        fn search[T](self, wanted: PhantomData<T>) -> Search<E, T, Whole> {
            Search::new(wanted, |error| Some(error))
        }
    }
    BareSearch[E] for Probe<E> where [] {
        fn search[T](&self, wanted: PhantomData<T>) -> Search<E, T, NoChain> {
            Search::new(wanted, |_| None)
        }
    }
}

// The same where `E` may borrow, and so cannot be downcast. Lookup ignores lifetimes, so the macro chooses.
ladder! {
    impl[E] Probe<E> where [E: Deref<Target: AsError>] {
        fn search_sources[T](self, wanted: PhantomData<T>) -> Search<E, T, Whole> { self.search(wanted) }
    }
    #[cfg(not(target_os = "none"))]
    IoSources[E] for Probe<E> where [E: Same<io::Error>] {
        fn search_sources[T](self, wanted: PhantomData<T>) -> Search<E, T, Whole> {
            Search::new(wanted, |error: &E| Some(error.same()))
        }
    }
    ErrorSources[E] for Probe<E> where [E: Error] {
        fn search_sources[T](&self, wanted: PhantomData<T>) -> Search<E, T, Sources> {
            Search::new(wanted, E::source)
        }
    }
    NoSources[E] for Probe<E> where [] {
        fn search_sources[T](&mut self, wanted: PhantomData<T>) -> Search<E, T, NoChain> {
            Search::new(wanted, |_| None)
        }
    }
}
