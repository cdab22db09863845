//! The error of an attempt that ran too long.

use core::error::Error;
use core::fmt;
use core::time::Duration;

use retry_policy::DurationText;

use crate::{Transient, WorkResult};

/// An attempt was dropped because it ran past `attempt_timeout` or the deadline.
///
/// The function's error type takes it in through `From<TimedOut>`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TimedOut {
    pub(crate) after: Duration,
}

impl TimedOut {
    /// How long the attempt was given.
    pub const fn after(&self) -> Duration {
        self.after
    }
}

impl fmt::Display for TimedOut {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the attempt timed out after {}", DurationText(self.after))
    }
}

impl Error for TimedOut {}

impl Transient for TimedOut {
    fn is_transient(&self) -> bool {
        true
    }
}

#[cfg(not(target_os = "none"))]
impl From<TimedOut> for std::io::Error {
    fn from(timed_out: TimedOut) -> Self {
        Self::new(std::io::ErrorKind::TimedOut, timed_out)
    }
}

impl From<TimedOut> for WorkResult {
    fn from(_: TimedOut) -> Self {
        Self::Retry
    }
}
