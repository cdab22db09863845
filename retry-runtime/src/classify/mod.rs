//! Turns an error of any type into the few facts that the engine needs.
//!
//! What can be learnt depends on the traits that the error has, and none is required. Stable Rust cannot
//! branch on a trait in generic code, but method lookup can where the types are concrete: it follows
//! `Deref` and skips a method whose bounds do not hold. So generated code calls a method on a stack of
//! [`Rung`]s, and gets the outermost one that applies.

pub(crate) mod chain;
mod probe;
mod search;
mod text;
mod transparent;

use std::ops::Deref;
use std::time::Duration;

pub(crate) use probe::Knowledge;
pub use probe::{knowledge_of, probe};
pub use search::{search, type_of};
pub use text::ErrorText;

/// One step of a method lookup.
#[derive(Clone, Copy)]
pub struct Rung<Next>(Next);

impl<Next> Deref for Rung<Next> {
    type Target = Next;

    #[inline(always)]
    fn deref(&self) -> &Next {
        &self.0
    }
}

/// What is known about one failure.
#[derive(Clone, Copy, Default)]
pub struct Verdict {
    wanted: bool,
    /// No option can make this failure retryable.
    is_final: bool,
    pub(crate) hint: Option<Duration>,
    pub(crate) no_effect: bool,
    pub(crate) cancelled: bool,
}

impl Verdict {
    /// A failure to retry, of which nothing else is known: a timeout, or a value that is not ready.
    pub const RETRY: Self =
        Self { wanted: true, is_final: false, hint: None, no_effect: false, cancelled: false };

    /// The verdict of an error that speaks for itself.
    #[inline]
    pub(crate) fn of(error: &(impl crate::Transient + ?Sized)) -> Self {
        Self::facts_of(error).retry_if(error.is_transient())
    }

    #[inline]
    fn facts_of(error: &(impl crate::Transient + ?Sized)) -> Self {
        Self { hint: error.retry_after(), no_effect: error.had_no_effect(), ..Self::default() }
    }

    /// Whether the function's `on` and `when` accept the failure so far.
    #[inline]
    pub fn is_retryable(&self) -> bool {
        self.wanted && !self.is_final
    }

    /// Sets whether the function wants this failure retried.
    #[inline]
    pub fn retry_if(self, wanted: bool) -> Self {
        Self { wanted, ..self }
    }

    /// Adds what an error that `on` matched says of itself.
    #[inline]
    pub fn matched(self, found: Self) -> Self {
        Self { wanted: true, no_effect: self.no_effect || found.no_effect, ..self }.hint(found.hint)
    }

    /// Adds a hint. The longest one counts, so that no retry comes early.
    #[inline]
    pub fn hint(self, hint: Option<Duration>) -> Self {
        Self { hint: self.hint.max(hint), ..self }
    }

    /// Notes whether the `cancel` future has finished.
    #[inline]
    pub fn cancelled(self, cancelled: bool) -> Self {
        Self { cancelled, ..self }
    }
}
