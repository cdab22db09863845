//! The facts about one failure.

use core::time::Duration;

/// Whether the function wants a failure retried.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Wanted {
    #[default]
    No,
    Yes,
    /// No, whatever the options say.
    Never,
}

/// What is known about one failure.
#[derive(Clone, Copy, Default)]
pub struct Verdict {
    pub(super) wanted: Wanted,
    pub(crate) hint: Option<Duration>,
    pub(crate) no_effect: bool,
}

impl Verdict {
    /// A failure to retry, of which nothing else is known: a timeout, or a value that is not ready.
    pub const RETRY: Self = Self { wanted: Wanted::Yes, hint: None, no_effect: false };

    /// The verdict of an error that speaks for itself.
    #[inline]
    pub(crate) fn of(error: &(impl crate::Transient + ?Sized)) -> Self {
        Self::facts_of(error).retry_if(error.is_transient())
    }

    #[inline]
    pub(crate) fn facts_of(error: &(impl crate::Transient + ?Sized)) -> Self {
        Self { hint: error.retry_after(), no_effect: error.had_no_effect(), ..Self::default() }
    }

    /// Whether the function's `on` and `when` accept the failure so far.
    #[inline]
    pub fn is_retryable(&self) -> bool {
        self.wanted == Wanted::Yes
    }

    /// Sets whether the function wants this failure retried.
    #[inline]
    pub fn retry_if(self, wanted: bool) -> Self {
        let wanted = match self.wanted {
            Wanted::Never => Wanted::Never,
            _ if wanted => Wanted::Yes,
            _ => Wanted::No,
        };
        Self { wanted, ..self }
    }

    /// Adds what an error that `on` matched says of itself.
    #[inline]
    pub(super) fn matched(self, found: Self) -> Self {
        Self { no_effect: self.no_effect || found.no_effect, ..self }.retry_if(true).hint(found.hint)
    }

    /// Adds a hint. The longest one counts, so that no retry comes early.
    #[inline]
    pub fn hint(self, hint: Option<Duration>) -> Self {
        Self { hint: self.hint.max(hint), ..self }
    }
}
