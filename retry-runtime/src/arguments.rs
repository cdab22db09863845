//! How generated code hands the arguments to each attempt.

pub use requirements::*;

/// The traits that compile errors name.
pub(crate) mod requirements {
    /// An argument that each attempt needs a copy of.
    #[diagnostic::on_unimplemented(
        message = "each attempt needs its own copy of this argument, but `{Self}` is not `Clone`",
        label = "declared `mut`, given away by the body, or named in `clone(…)`",
        note = "make the type `Clone`, or take it by reference",
        note = "or, if the body does not consume it, name it in `keep(…)` so that attempts share it and changes carry over"
    )]
    pub trait CloneForEachAttempt: Sized {
        #[doc(hidden)]
        fn fresh(&self) -> Self;
    }

    #[diagnostic::do_not_recommend]
    impl<T: Clone> CloneForEachAttempt for T {
        #[inline(always)]
        fn fresh(&self) -> Self {
            self.clone()
        }
    }

    /// A `self` that the body gives away.
    #[diagnostic::on_unimplemented(
        message = "the body gives `self` away, so a second attempt would not have it",
        label = "`self` is never cloned for you",
        note = "write `self.clone()` where the body gives it away, or take `&self` or `&mut self`"
    )]
    pub trait SurvivesAnAttempt {
        #[doc(hidden)]
        #[inline(always)]
        fn check(&self) {}
    }

    #[diagnostic::do_not_recommend]
    impl<T: Copy> SurvivesAnAttempt for T {}
}

/// An argument that an attempt only reads. Held by `&mut`, it makes the attempt `Send` without being `Sync`.
pub struct NotDeclaredMut<'a, T>(&'a mut T);

/// The field is private, or it would hide the argument's own `.0`.
#[inline(always)]
pub fn read_only<T>(argument: &mut T) -> NotDeclaredMut<'_, T> {
    NotDeclaredMut(argument)
}

impl<T> std::ops::Deref for NotDeclaredMut<'_, T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        self.0
    }
}
