//! Helpers with which generated code hands the function's arguments to each attempt.

mod advice;
pub(crate) mod readers;

use core::marker::PhantomData;

pub use advice::*;
pub use readers::{Pointee, Reader};
pub use requirements::*;

/// The traits that compile errors name.
pub(crate) mod requirements {
    use crate::generated::seal::Seal;

    /// An argument that each attempt needs a copy of.
    #[diagnostic::on_unimplemented(
        message = "each attempt needs its own copy of this argument, but `{Self}` is not `Clone`",
        label = "declared `mut`, given away by the body, or named in `clone(…)`",
        note = "make the type `Clone`, or make the value in the body, as by opening a file from its path",
        note = "or, if the body does not give it away, share it with `keep(…)` or a reference. Changes then carry over, so rewind a file or a reader at the start of the body",
        note = "if the body takes only a part of it, clone that part there, and name the argument in `keep(…)`",
        note = "for a field that is a `&mut`, write `&mut *owner.field`"
    )]
    pub trait CloneForEachAttempt: Sized {
        #[doc(hidden)]
        const SEAL: Seal;
        #[doc(hidden)]
        fn fresh(&self) -> Self;
    }

    #[diagnostic::do_not_recommend]
    impl<T: Clone> CloneForEachAttempt for T {
        const SEAL: Seal = Seal;

        #[inline(always)]
        fn fresh(&self) -> Self {
            self.clone()
        }
    }

    /// A `self` that the body gives away.
    #[diagnostic::on_unimplemented(
        message = "the body gives `self` away, so a second attempt would not have it",
        label = "`self` is never cloned for you",
        note = "take `&self` or `&mut self`; or, if the type is `Clone`, write `self.clone()` where the body gives it away"
    )]
    pub trait SurvivesAnAttempt {
        #[doc(hidden)]
        const SEAL: Seal;
        #[doc(hidden)]
        #[inline(always)]
        fn check(&self) {}
    }

    #[diagnostic::do_not_recommend]
    impl<T: Copy> SurvivesAnAttempt for T {
        const SEAL: Seal = Seal;
    }
}

/// A reference to a field that the body gives away.
pub struct FieldRef<'a, T>(pub &'a T);

impl<T> FieldRef<'_, T> {
    /// Clones the field. This is a method because the compiler would coerce a function's argument to fit the
    /// type that is expected of the result.
    #[inline(always)]
    pub fn cloned(self) -> T
    where
        T: CloneForEachAttempt,
    {
        self.0.fresh()
    }
}

/// A clone on its way into an attempt. It is not `Copy`, so the attempt takes it by value.
pub struct OwnedClone<T>(pub T);

impl<T> OwnedClone<T> {
    /// Returns the clone.
    #[inline(always)]
    pub fn unpack(self) -> T {
        self.0
    }
}

/// Hands an attempt its clone of a converted argument as an `impl Into<T>`, so that the body infers types as
/// it did before.
#[inline(always)]
pub fn as_into<T>(value: T) -> impl Into<T> {
    value
}

/// A shared borrow that lasts until it is dropped. It holds no reference, so it is `Send` for any argument.
pub struct ReadOnly<'a>(PhantomData<&'a ()>);

impl Drop for ReadOnly<'_> {
    #[inline(always)]
    fn drop(&mut self) {}
}

/// Stops the body from changing an argument that the macro has made `mut` only so that the attempt can
/// capture it uniquely.
#[inline(always)]
pub fn read_only<T>(_: &T) -> ReadOnly<'_> {
    ReadOnly(PhantomData)
}
