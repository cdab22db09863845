//! How an attempt takes a part of an argument.
//!
//! Where the answer depends on a type, an inherent method gives it for the types that it fits, and a trait in
//! [`fallbacks`] for the rest.

use core::convert::Infallible;
use core::marker::PhantomData;
use core::ops::Deref;

use super::CloneForEachAttempt;

/// A reference to a field.
pub struct Part<R>(pub R);

impl<T> Part<&T> {
    /// A method, since a function's argument would be coerced to fit the type that is expected of its result.
    #[inline(always)]
    pub fn cloned(self) -> T
    where
        T: CloneForEachAttempt,
    {
        self.0.fresh()
    }
}

impl<T: Copy> Part<&T> {
    /// The field, for a `move` closure.
    #[inline(always)]
    pub fn copied(self) -> T {
        *self.0
    }
}

impl<T: Deref> Part<&T> {
    /// A `move` closure takes the whole of a pointer, whichever fields it names.
    #[inline(always)]
    pub fn pointer(self) -> NeedsTheWhole {
        NeedsTheWhole
    }
}

/// Keeps a set of fields from being `Copy`.
pub struct NeedsTheWhole;

/// An argument, and the fields of it that a `move` closure names.
pub struct Captured<'a, T, Fields>(pub &'a T, pub Fields);

impl<T, Fields: Copy> Captured<'_, T, Fields> {
    /// What the closure reads its fields from.
    #[inline(always)]
    pub fn taken(self) -> Fields {
        self.1
    }
}

/// What a decoy returns. It is chosen only if the field's own method borrows.
pub struct Borrows;

/// A reference to a field, and what a method gave when it was looked up on the field's type.
pub struct Probed<R, Answer>(R, PhantomData<Answer>);

impl<R> Probed<R, Borrows> {
    /// What the method is called on.
    #[inline(always)]
    pub fn receiver(self) -> R {
        self.0
    }
}

/// An argument of a call that is never made.
pub fn unknown<T>(never: Infallible) -> T {
    match never {}
}

/// These are known to be consumed, and their generic methods could not be probed without real arguments.
macro_rules! consumed {
    ($([$($generic:ident),*] $ty:ty;)*) => {$(
        impl<'a, $($generic),*> Part<&'a $ty> {
            /// Skips the probe.
            #[inline(always)]
            pub fn probe(self, _: fn((), Infallible) -> Borrows) -> Probed<&'a $ty, ()> {
                Probed(self.0, PhantomData)
            }
        }

        impl<$($generic),*> fallbacks::Lend for $ty {}
    )*};
}

consumed! {
    [T] Option<T>;
    [T, E] Result<T, E>;
}

/// The answers for all other types.
#[allow(missing_docs, reason = "each is described at the inherent method of the same name")]
pub mod fallbacks {
    use super::*;

    pub trait Copied: Sized {
        #[inline(always)]
        fn copied(self) -> NeedsTheWhole {
            NeedsTheWhole
        }

        #[inline(always)]
        fn pointer(self) {}
    }

    impl<R> Copied for Part<R> {}

    pub trait Taken<T> {
        fn taken(self) -> T
        where
            T: CloneForEachAttempt;
    }

    impl<T, Fields> Taken<T> for Captured<'_, T, Fields> {
        #[inline(always)]
        fn taken(self) -> T
        where
            T: CloneForEachAttempt,
        {
            self.0.fresh()
        }
    }

    /// Borrows a field of a `mut self`, but not mutably, since that may be forbidden and is not needed.
    pub trait Lend {
        #[inline(always)]
        fn __retry_lend(&self) -> &Self {
            self
        }
    }

    pub trait LendMutably {
        #[inline(always)]
        fn __retry_lend(&mut self) -> &mut Self {
            self
        }
    }

    impl<T> LendMutably for T {}

    pub trait Probe<R, T> {
        fn probe<Answer>(self, call: fn(T, Infallible) -> Answer) -> Probed<R, Answer>;
    }

    impl<R: Deref<Target = T>, T> Probe<R, T> for Part<R> {
        #[inline(always)]
        fn probe<Answer>(self, _: fn(T, Infallible) -> Answer) -> Probed<R, Answer> {
            Probed(self.0, PhantomData)
        }
    }

    pub trait Receiver<T> {
        fn receiver(self) -> T
        where
            T: CloneForEachAttempt;
    }

    impl<R: Deref<Target = T>, T, Answer> Receiver<T> for Probed<R, Answer> {
        #[inline(always)]
        fn receiver(self) -> T
        where
            T: CloneForEachAttempt,
        {
            T::fresh(&self.0)
        }
    }
}
