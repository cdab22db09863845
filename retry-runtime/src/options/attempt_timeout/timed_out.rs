//! The error of an attempt that ran too long.

use core::error::Error;
use core::fmt;
use core::time::Duration;

use retry_runtime_policy::DurationText;

use crate::classify::{ErrorDetails, ErrorText, Kind};
use crate::{Transient, WorkResult};

/// An attempt was dropped because it ran past `attempt_timeout` or the deadline.
///
/// The function's error type takes it in through `From<TimedOut>`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct TimedOut(Duration);

/// A flag in the top bit of the seconds. It is set if the attempt had less time than the function's own
/// options give a first attempt.
///
/// A field of its own would make every error type that holds a `TimedOut` larger, or slower to return.
const WAS_SHORT: u64 = 1 << 63;

impl TimedOut {
    #[inline(always)]
    pub(crate) fn new(after: Duration, was_short: bool) -> Self {
        let flag = if was_short { WAS_SHORT } else { 0 };
        Self(Duration::new(after.as_secs().min(!WAS_SHORT) | flag, after.subsec_nanos()))
    }

    /// How long the attempt was given.
    #[inline]
    pub const fn after(&self) -> Duration {
        Duration::new(self.0.as_secs() & !WAS_SHORT, self.0.subsec_nanos())
    }

    fn was_short(self) -> bool {
        self.0.as_secs() & WAS_SHORT != 0
    }
}

impl fmt::Debug for TimedOut {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TimedOut").field("after", &self.after()).finish()
    }
}

impl fmt::Display for TimedOut {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the attempt timed out after {}", DurationText(self.after()))
    }
}

impl Error for TimedOut {}

impl Transient for TimedOut {
    fn is_transient(&self) -> bool {
        true
    }

    fn __retry_details(&self) -> ErrorDetails {
        ErrorDetails {
            is_timeout: true,
            ..ErrorDetails::of_kind(if self.was_short() { Kind::Ours } else { Kind::Fault })
        }
    }

    fn __retry_text(&self) -> ErrorText<'_> {
        ErrorText::Display(self)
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
