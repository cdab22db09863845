//! Helpers with which `retrying!` carries the type of a block's result to the code that needs it.

use core::marker::PhantomData;

use crate::outcome::ResultOrWorkResult;

/// Stands for the type of a block's result, which may have no name.
pub struct BlockOutput<R>(PhantomData<fn(R) -> R>);

impl<R> BlockOutput<R> {
    /// The only value of this type.
    pub const NEW: Self = Self(PhantomData);

    /// Returns `result`, which tells the compiler that it has the type `R`.
    #[inline(always)]
    pub fn is(&self, result: R) -> R {
        result
    }

    /// Returns `body`. `_ask` is never called. It needs the error's type, so that a missing type is reported
    /// in one place.
    #[inline(always)]
    pub fn of_future<F: Future<Output = R>>(&self, body: F, _ask: impl FnOnce(&R::Error)) -> F
    where
        R: ResultOrWorkResult,
    {
        body
    }

    /// Like `of_future`, but for a body that blocks.
    #[inline(always)]
    pub fn of_closure<F: FnOnce() -> R>(&self, body: F, _ask: impl FnOnce(&R::Error)) -> F
    where
        R: ResultOrWorkResult,
    {
        body
    }

    /// Gives the type `R` to a `return` that is never taken.
    #[inline(always)]
    pub fn nothing(&self) -> Option<R> {
        None
    }

    /// Returns a marker of the type, for a conversion.
    #[inline(always)]
    pub fn marker(&self) -> PhantomData<R> {
        PhantomData
    }
}

/// Every type has this. Calling its method makes the compiler insist on knowing the type.
pub trait KnownType {
    /// Does nothing.
    fn __retry_is_known(&self) {}
}

impl<T> KnownType for T {}
