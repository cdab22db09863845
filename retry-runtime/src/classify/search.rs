//! Looks for the type `T` that `on` names, in an error of type `E`.

use core::error::Error;
use core::fmt::Debug;
use core::marker::PhantomData;
use core::panic::Location;
#[cfg(not(target_os = "none"))]
use std::io;

use super::chain::{self, Start};
use super::rule::Matches;
use super::{Met, Probe, Reading, Same};
use crate::Transient;

type Find<E, T, Found> = for<'a> fn(&'a E, Start<E>, &mut dyn FnMut(&T) -> bool) -> Option<&'a Found>;
type Describe<E> = fn(&E) -> &dyn Debug;

/// A chain that starts at the error itself.
pub struct Whole;
/// A chain that starts at the error's source.
pub struct Sources;
/// The chain of a type that is no error.
pub struct NoChain;

/// A chain with something to walk.
pub trait HasLinks {}
impl HasLinks for Whole {}
impl HasLinks for Sources {}

/// A search for a `T` that has not chosen its way yet.
pub struct Search<E, T, Chain> {
    start: Start<E>,
    types: PhantomData<(T, Chain)>,
}

impl<E, T, Chain> Search<E, T, Chain> {
    #[inline(always)]
    pub(super) fn new(_: PhantomData<T>, start: Start<E>) -> Self {
        Self { start, types: PhantomData }
    }
}

/// The type that a closure's pattern matches. Inference sees through aliases, imports and generics.
#[inline(always)]
pub fn type_of<T>(_: impl FnOnce(T)) -> PhantomData<T> {
    PhantomData
}

/// Matches an `E` in which a `T` passes the test `F`. `Holder` is [`Met`], or `E` where that can never be.
pub struct Finder<E, T, Found, F, Holder = Met> {
    find: Find<E, T, Found>,
    start: Start<E>,
    test: F,
    facts: fn(&Found, &mut Reading),
    #[cfg_attr(target_os = "none", allow(dead_code, reason = "there is nowhere to print a warning"))]
    hidden: Option<(Describe<E>, &'static Location<'static>)>,
    holder: PhantomData<Holder>,
}

impl<E, T, Found, F, Holder> Finder<E, T, Found, F, Holder> {
    #[inline(always)]
    fn new(start: Start<E>, test: F, find: Find<E, T, Found>) -> Self {
        Self { find, start, test, facts: |_, _| {}, hidden: None, holder: PhantomData }
    }

    /// The probe for what it finds.
    pub fn probe(self) -> Probe<Found> {
        Probe::NEW
    }
}

ladder! {
    // `E` is `T`, and may wrap another.
    impl[E, T] Search<E, T, Whole> where [E: Same<T>, T: Error + 'static] {
        fn find[F: FnMut(&T) -> bool](self, test: F) -> Finder<E, T, T, F> {
            Finder::new(self.start, test, |error: &E, start, test| {
                if test(error.same()) { Some(error.same()) } else { chain::find(start(error), test) }
            })
        }
    }
    Itself[E, T, C] for Search<E, T, C> where [E: Same<T>] {
        fn find[F: FnMut(&T) -> bool](self, test: F) -> Finder<E, T, T, F> {
            Finder::new(|_| None, test, |error: &E, _, test| Some(error.same()).filter(|found| test(found)))
        }
    }
    InChain[E, T, C] for Search<E, T, C> where [C: HasLinks, T: Error + 'static] {
        fn find[F: FnMut(&T) -> bool](&self, test: F) -> Finder<E, T, T, F> {
            Finder::new(self.start, test, |error, start, test| chain::find(start(error), test))
        }
    }
    // A pattern on `io::ErrorKind` stands for an `io::Error` of that kind.
    #[cfg(not(target_os = "none"))]
    OfKind[E, C] for Search<E, io::ErrorKind, C> where [C: HasLinks] {
        fn find[F: FnMut(&io::ErrorKind) -> bool](&self, test: F) -> Finder<E, io::ErrorKind, io::Error, F> {
            Finder::new(self.start, test, |error, start, test| {
                chain::find(start(error), &mut |found: &io::Error| test(&found.kind()))
            })
        }
    }
    Nowhere[E, T, C] for Search<E, T, C> where [] {
        fn find[F: FnMut(&T) -> bool](&mut self, test: F) -> Finder<E, T, T, F, E> {
            Finder::new(|_| None, test, |_, _, _| None)
        }
    }
}

// Follows the hints of what is found, if it has any.
ladder! {
    impl[E, T, Found, F, Holder] Finder<E, T, Found, F, Holder> where [Found: Transient] {
        fn with_facts(self) -> Self { Self { facts: |found, reading| *reading = reading.or(Reading::of(found)), ..self } }
    }
    NoFacts[E, T, Found, F, Holder] for Finder<E, T, Found, F, Holder> where [] {
        fn with_facts(self) -> Self { self }
    }
}

// Only an `E` that converts from the wanted type can be hiding one behind `#[error(transparent)]`.
ladder! {
    impl[E, T, Found, F, Holder] Finder<E, T, Found, F, Holder> where [E: From<Found> + Debug] {
        #[track_caller]
        fn with_warning(self) -> Self { Self { hidden: Some((|error| error, Location::caller())), ..self } }
    }
    NoWarning[E, T, Found, F, Holder] for Finder<E, T, Found, F, Holder> where [] {
        fn with_warning(self) -> Self { self }
    }
}

impl<E, T, Found, F: FnMut(&T) -> bool, Holder> Matches<E> for Finder<E, T, Found, F, Holder> {
    #[inline(always)]
    fn matches(self, error: &E, reading: &mut Reading) -> Result<(), Self> {
        let mut test = self.test;
        match (self.find)(error, self.start, &mut test) {
            Some(found) => {
                (self.facts)(found, reading);
                Ok(())
            }
            None => Err(Self { test, ..self }),
        }
    }

    #[cfg(not(target_os = "none"))]
    fn warn_if_hidden(&self, error: &E, name: &'static str) {
        if let Some((describe, place)) =
            self.hidden.filter(|_| (self.find)(error, self.start, &mut |_| true).is_none())
        {
            super::transparent::check(
                name,
                place,
                core::any::type_name::<Found>(),
                describe(error),
                (self.start)(error),
            );
        }
    }
}
