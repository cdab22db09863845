//! The return types that can be retried.

use std::error::Error;
use std::time::Duration;
use std::{fmt, io};

use retry_policy::DurationText;

use crate::classify::Probe;
use crate::{GiveUp, GiveUpInfo, Transient};

/// The result of background work that decides for itself whether to run again.
///
/// ```
/// use retry_runtime::{WorkResult, retry};
///
/// #[retry(batch)]
/// async fn send_report(status: u16) -> WorkResult {
///     match status {
///         200 => WorkResult::Success,
///         503 => WorkResult::Retry,
///         other => WorkResult::Failure(format!("status {other}")),
///     }
/// }
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub enum WorkResult {
    /// The work is done.
    Success,
    /// Run it again. Where the policy forbids that, the caller gets a `Failure` with the reason.
    Retry,
    /// Stop at once.
    Failure(String),
}

impl Transient for WorkResult {
    fn is_transient(&self) -> bool {
        *self == Self::Retry
    }
}

/// A return type, seen as a value or an error.
#[diagnostic::on_unimplemented(
    message = "`#[retry]` needs a function that returns `Result` or `WorkResult`, not `{Self}`",
    label = "this cannot say that an attempt failed",
    note = "return `Result<T, E>`; to repeat until a value is ready, add `until = |value| …`"
)]
pub trait ResultOrWorkResult: Sized {
    /// What success carries.
    type Value;
    /// What failure carries.
    type Error;

    #[doc(hidden)]
    fn split(self) -> Result<Self::Value, Self::Error>;
    #[doc(hidden)]
    fn from_value(value: Self::Value) -> Self;
    #[doc(hidden)]
    fn from_error(error: Self::Error, info: GiveUpInfo) -> Self;

    /// Whether the error itself forbids a retry, whatever the options say.
    #[doc(hidden)]
    fn is_final(_: &Self::Error) -> bool {
        false
    }

    #[doc(hidden)]
    #[inline(always)]
    fn examine(self) -> Outcome<Self, Self::Value, Self::Error> {
        Outcome {
            result: self.split(),
            probe: Probe::NEW,
            from_value: Self::from_value,
            from_error: Self::from_error,
        }
    }
}

/// An attempt's outcome, and how to put it together again. With those, `Call::settle` needs no bound on
/// `R`, so a wrong return type is reported once.
pub struct Outcome<R, Value, Error> {
    /// Stands for the error's type.
    pub probe: Probe<Error>,
    pub(crate) result: Result<Value, Error>,
    pub(crate) from_value: fn(Value) -> R,
    pub(crate) from_error: fn(Error, GiveUpInfo) -> R,
}

#[diagnostic::do_not_recommend]
impl<T, E> ResultOrWorkResult for Result<T, E> {
    type Value = T;
    type Error = E;

    #[inline(always)]
    fn split(self) -> Self {
        self
    }

    #[inline(always)]
    fn from_value(value: T) -> Self {
        Ok(value)
    }

    #[inline(always)]
    fn from_error(error: E, _: GiveUpInfo) -> Self {
        Err(error)
    }
}

#[diagnostic::do_not_recommend]
impl ResultOrWorkResult for WorkResult {
    type Value = ();
    type Error = Self;

    #[inline]
    fn split(self) -> Result<(), Self> {
        if self == Self::Success { Ok(()) } else { Err(self) }
    }

    #[inline]
    fn from_value((): ()) -> Self {
        Self::Success
    }

    fn is_final(error: &Self) -> bool {
        !error.is_transient()
    }

    fn from_error(error: Self, GiveUpInfo { attempt, reason }: GiveUpInfo) -> Self {
        let why = match (&error, reason) {
            (Self::Success | Self::Failure(_), _) => return error,
            (Self::Retry, GiveUp::Permanent) => "the function's `when` or `on` refused a retry".to_owned(),
            (Self::Retry, _) => reason.to_string(),
        };
        Self::Failure(format!(
            "gave up after {attempt} attempt{}: {why}",
            if attempt == 1 { "" } else { "s" }
        ))
    }
}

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

impl From<TimedOut> for io::Error {
    fn from(timed_out: TimedOut) -> Self {
        Self::new(io::ErrorKind::TimedOut, timed_out)
    }
}

impl From<TimedOut> for WorkResult {
    fn from(_: TimedOut) -> Self {
        Self::Retry
    }
}
