//! What an error type can tell, by the traits that it has.

use core::error::Error;
use core::fmt::{Debug, Display};
use core::marker::PhantomData;
use core::ops::Deref;
#[cfg(not(target_os = "none"))]
use std::io;

use super::chain::{AsError, ErrorObject, Start};
use super::rule::{ByStatus, Test};
use super::search::{NoChain, Search, Sources, Whole};
use super::{ErrorText, Met, Reading, Same, Signs, known};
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

/// How to read an `E`. No option has a say in it, so a failure means the same whatever `on` names.
pub struct Reader<E> {
    own: fn(&E) -> Option<Reading>,
    causes: Start<E>,
}

impl<E> Reader<E> {
    /// An error that speaks for itself gives its own hint and effect. Any other has those of a known cause.
    #[inline(always)]
    pub fn read(self, error: &E) -> Reading {
        let cause = || (self.causes)(error).map(known::read).unwrap_or_default();
        match (self.own)(error) {
            Some(own) if own.signs.kind.is_some() => own,
            Some(own) => Reading { signs: own.signs.or(cause().signs), ..own },
            None => cause(),
        }
    }

    /// What a field tells the error that holds it.
    #[inline(always)]
    pub fn signs(self, error: &E) -> Signs {
        self.read(error).signs
    }
}

ladder! {
    impl[E] Probe<E> where [E: Transient] {
        fn reader(self, causes: Start<E>) -> Reader<E> { Reader { own: |error| Some(Reading::of(error)), causes } }
    }
    SilentReader[E] for Probe<E> where [] {
        fn reader(self, causes: Start<E>) -> Reader<E> { Reader { own: |_| None, causes } }
    }
}

// Where to look for a known cause. Only a trait object is downcast itself, since any other `E` may borrow without
// the macro seeing it.
ladder! {
    impl[E] Probe<E> where [E: Deref<Target: ErrorObject>] {
        fn causes(self) -> Start<E> { |error| Some(E::deref(error).as_error()) }
    }
    ErrorCauses[E] for Probe<E> where [E: Error] {
        fn causes(self) -> Start<E> { E::source }
    }
    NoCauses[E] for Probe<E> where [] {
        fn causes(&self) -> Start<E> { |_| None }
    }
}

// The same where even a trait object may borrow.
ladder! {
    impl[E] Probe<E> where [E: Error] {
        fn borrowed_causes(self) -> Start<E> { E::source }
    }
    BorrowedCauses[E] for Probe<E> where [] {
        fn borrowed_causes(self) -> Start<E> { |_| None }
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
