//! The trait by which an error says whether it is worth another attempt.

use core::convert::Infallible;
use core::time::Duration;

use crate::classify::{ErrorDetails, ErrorText, Link, Wrapper};

/// An error that knows whether trying again can help.
///
/// A function whose error type has this trait needs no `on`. [`#[derive(Transient)]`](macro@crate::Transient)
/// writes it, and [the manual](crate::manual::errors#what-is-transient) lists the types that have it already.
#[diagnostic::on_unimplemented(
    message = "`{Self}` does not say whether it is transient",
    note = "if the type is yours, add `#[derive(Transient)]` to it, and mark the variants to retry `#[transient]`",
    note = "`anyhow::Error` and `eyre::Report` have the trait with retry-runtime's `anyhow` and `eyre` features",
    note = "for any other type, write the test yourself: `when = |error| …` in the attribute, or `policy.runner_when(|error: &{Self}| …)`",
    note = "a variant that holds such a type takes `#[transient]` in place of `#[transient(forward)]`"
)]
pub trait Transient {
    /// Whether the same operation may succeed later.
    fn is_transient(&self) -> bool;

    /// How long the other side asked us to wait. The call never retries sooner.
    fn retry_after(&self) -> Option<Duration> {
        None
    }

    /// Whether it is certain that the operation was not applied. With `idempotent = false`, only such
    /// errors are retried.
    fn had_no_effect(&self) -> bool {
        false
    }

    /// The HTTP status, which `#[transient(forward)]` passes on for `on = status(…)`. Not public API.
    #[doc(hidden)]
    fn __retry_status(&self) -> Option<u16> {
        None
    }

    /// The details that this crate knows of the errors that it implements this trait for. Not public API.
    #[doc(hidden)]
    fn __retry_details(&self) -> ErrorDetails {
        ErrorDetails::NONE
    }

    /// The error that this one holds, even if `source()` leaves it out. Not public API.
    #[doc(hidden)]
    fn __retry_cause(&self) -> Link<'_> {
        Link::NONE
    }

    /// Whether `retry_after` would only ask the error from `__retry_cause`. Not public API.
    #[doc(hidden)]
    fn __retry_has_hint_of_cause(&self) -> bool {
        false
    }

    /// The text for events, which generic code has no other way to ask for. Not public API.
    #[doc(hidden)]
    fn __retry_text(&self) -> ErrorText<'_> {
        ErrorText::Absent
    }
}

impl Transient for Infallible {
    fn is_transient(&self) -> bool {
        match *self {}
    }
}

macro_rules! through_pointers {
    ($($pointer:ty),*) => {$(
        impl<T: Transient + ?Sized> Transient for $pointer {
            fn is_transient(&self) -> bool {
                (**self).is_transient()
            }

            fn retry_after(&self) -> Option<Duration> {
                (**self).retry_after()
            }

            fn had_no_effect(&self) -> bool {
                (**self).had_no_effect()
            }

            fn __retry_status(&self) -> Option<u16> {
                (**self).__retry_status()
            }

            fn __retry_details(&self) -> ErrorDetails {
                (**self).__retry_details()
            }

            fn __retry_cause(&self) -> Link<'_> {
                (**self).__retry_cause()
            }

            fn __retry_has_hint_of_cause(&self) -> bool {
                (**self).__retry_has_hint_of_cause()
            }

            fn __retry_text(&self) -> ErrorText<'_> {
                (**self).__retry_text()
            }
        }

        impl<T: Wrapper + ?Sized> Wrapper for $pointer {}
    )*};
}

through_pointers!(&T);
#[cfg(not(target_os = "none"))]
through_pointers!(Box<T>, std::sync::Arc<T>, std::rc::Rc<T>);
