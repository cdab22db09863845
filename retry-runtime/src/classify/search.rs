//! Looks for the type `T` that `on` names, in an error of type `E`.

use std::error::Error;
use std::fmt::Debug;
use std::io;
use std::marker::PhantomData;

use super::chain::{Chain, Walk};
use super::{Rung, transparent};
use crate::driver::Site;

/// The innermost rung, reached when `E` cannot hold a `T`.
pub struct Search<'a, T, E, C> {
    error: &'a E,
    chain: C,
    wanted: PhantomData<T>,
}

type Fourth<'a, T, E, C> = Rung<Search<'a, T, E, C>>;
type Third<'a, T, E, C> = Rung<Fourth<'a, T, E, C>>;
type Second<'a, T, E, C> = Rung<Third<'a, T, E, C>>;
type First<'a, T, E, C> = Rung<Second<'a, T, E, C>>;

/// Starts a lookup for a `T` in `error`, whose causes are `chain`.
#[inline(always)]
pub fn search<T, E, C>(wanted: PhantomData<T>, error: &E, chain: C) -> First<'_, T, E, C> {
    Rung(Rung(Rung(Rung(Search { error, chain, wanted }))))
}

/// The type that a closure's pattern matches. Inference sees through aliases, imports and generics.
#[inline(always)]
pub fn type_of<T>(_: impl FnOnce(T)) -> PhantomData<T> {
    PhantomData
}

/// `E` is `T`, and may wrap another.
impl<'a, T: Error + 'static> First<'a, T, T, Chain<'a>> {
    #[inline(always)]
    pub fn find(&self, mut test: impl FnMut(&'a T) -> bool) -> Option<&'a T> {
        if test(self.error) { Some(self.error) } else { self.chain.find(test) }
    }
}

/// `E` is `T`.
impl<'a, T, C> Second<'a, T, T, C> {
    #[inline(always)]
    pub fn find(&self, test: impl FnOnce(&'a T) -> bool) -> Option<&'a T> {
        test(self.error).then_some(self.error)
    }

    #[inline(always)]
    pub fn warn_if_hidden(&self, _: &Site) {}
}

impl<'a, T: Error + 'static, E, C: Walk<'a>> Third<'a, T, E, C> {
    #[inline(always)]
    pub fn find(&self, test: impl FnMut(&'a T) -> bool) -> Option<&'a T> {
        self.chain.find(test)
    }
}

impl<'a, T: Error + 'static, E: From<T> + Debug, C: Walk<'a>> Third<'a, T, E, C> {
    #[track_caller]
    pub fn warn_if_hidden(&self, site: &Site) {
        transparent::check::<T>(site.name, self.chain.find::<T>(|_| true).is_some(), self.error);
    }
}

/// A pattern on `io::ErrorKind` stands for an `io::Error` of that kind.
impl<'a, E, C: Walk<'a>> Fourth<'a, io::ErrorKind, E, C> {
    #[inline]
    pub fn find(&self, mut test: impl FnMut(&io::ErrorKind) -> bool) -> Option<&'a io::Error> {
        self.chain.find(|error: &io::Error| test(&error.kind()))
    }
}

impl<'a, E: From<io::Error> + Debug, C: Walk<'a>> Fourth<'a, io::ErrorKind, E, C> {
    #[track_caller]
    pub fn warn_if_hidden(&self, site: &Site) {
        transparent::check::<io::Error>(
            site.name,
            self.chain.find::<io::Error>(|_| true).is_some(),
            self.error,
        );
    }
}

impl<'a, T, E, C> Search<'a, T, E, C> {
    pub fn find(&self, _: impl FnMut(&'a T) -> bool) -> Option<&'a T>
    where
        E: CanHold<T>,
    {
        None
    }

    #[inline(always)]
    pub fn warn_if_hidden(&self, _: &Site) {}
}

/// Implemented for nothing: it only carries the message.
#[diagnostic::on_unimplemented(
    message = "this `on` can never match: the function's error, `{Self}`, cannot be or hold a `{T}`",
    label = "never found in `{Self}`",
    note = "to look inside an error, both types must implement `std::error::Error` (`anyhow::Error` and `Box<dyn Error>` work too)",
    note = "or write `when = |error| …` to test it yourself, or `on = _` to retry every error"
)]
pub trait CanHold<T> {}
