//! The error of a call that was stopped before an attempt.

use core::error::Error;
use core::fmt;
use core::time::Duration;

use crate::classify::{ErrorDetails, ErrorText, Kind};
use crate::{GiveUp, Transient, WorkResult};

/// A call was stopped before an attempt, by its `breaker`, `cooldown` or `wait_for`.
///
/// The function's error type takes it in through `From<Refused>`. It is [transient](Transient), and its hint
/// says when to come back. It had no effect, unless the call had made an attempt before it was held, or is
/// durable and so leaves its work stored.
///
/// The hint is only for your own code. A retrying call further out does not obey it or begin a ban with it,
/// since its next attempt may go to another host. That call's breaker does not count the failure.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Refused {
    pub(crate) reason: GiveUp,
    pub(crate) retry_after: Option<Duration>,
    pub(crate) is_untried: bool,
}

impl Refused {
    /// Why the call was stopped.
    pub const fn reason(&self) -> GiveUp {
        self.reason
    }
}

impl fmt::Display for Refused {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the attempt was not made: {}", self.reason)
    }
}

impl Error for Refused {}

#[diagnostic::do_not_recommend]
impl Transient for Refused {
    fn is_transient(&self) -> bool {
        true
    }

    fn retry_after(&self) -> Option<Duration> {
        self.retry_after
    }

    fn had_no_effect(&self) -> bool {
        self.is_untried
    }

    fn __retry_details(&self) -> ErrorDetails {
        ErrorDetails::of_kind(Kind::Ours)
    }

    fn __retry_text(&self) -> ErrorText<'_> {
        ErrorText::Display(self)
    }
}

#[cfg(not(target_os = "none"))]
impl From<Refused> for std::io::Error {
    fn from(refused: Refused) -> Self {
        use std::io::ErrorKind::{ConnectionAborted, ConnectionRefused};
        Self::new(if refused.is_untried { ConnectionRefused } else { ConnectionAborted }, refused)
    }
}

impl From<Refused> for WorkResult {
    fn from(_: Refused) -> Self {
        Self::Retry
    }
}
