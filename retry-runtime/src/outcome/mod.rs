//! How a call ends: the return types that can be retried, and what hooks are told.

mod info;
mod work_result;

pub use self::info::{BreakerState, GiveUp, GiveUpInfo, RetryInfo};
pub use self::work_result::WorkResult;
use crate::Transient;
use crate::classify::ErrorDetails;
use crate::generated::seal::Seal;

/// A return type, seen as a value or an error.
#[diagnostic::on_unimplemented(
    message = "`#[retry]` needs a function that returns `Result` or `WorkResult`, not `{Self}`",
    label = "this cannot say that an attempt failed",
    note = "return `Result<T, E>`; to repeat until a value is ready, add `until = |value| …`"
)]
pub trait ResultOrWorkResult: Sized {
    #[doc(hidden)]
    const SEAL: Seal;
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

    /// Returns the details of the error. A runner that does not ask `Transient` still needs them, to see a
    /// `WorkResult::Failure`.
    #[doc(hidden)]
    fn details(_: &Self::Error) -> ErrorDetails {
        ErrorDetails::NONE
    }

    #[doc(hidden)]
    #[inline(always)]
    fn examine(self) -> Outcome<Self, Self::Value, Self::Error> {
        Outcome { result: self.split(), from_value: Self::from_value, from_error: Self::from_error }
    }
}

/// An attempt's result, with the functions that turn it back into the return type.
///
/// Because it carries those, `Call::after_attempt` needs no bound on `R`, and a wrong return type is reported
/// only once.
pub struct Outcome<R, Value, Error> {
    pub(crate) result: Result<Value, Error>,
    pub(crate) from_value: fn(Value) -> R,
    pub(crate) from_error: fn(Error, GiveUpInfo) -> R,
}

#[diagnostic::do_not_recommend]
impl<T, E> ResultOrWorkResult for Result<T, E> {
    const SEAL: Seal = Seal;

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
    const SEAL: Seal = Seal;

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

    fn details(error: &Self) -> ErrorDetails {
        error.__retry_details()
    }

    #[cfg(target_os = "none")]
    fn from_error(error: Self, info: GiveUpInfo) -> Self {
        if error == Self::Retry { Self::Failure(info.reason.as_str()) } else { error }
    }

    #[cfg(not(target_os = "none"))]
    fn from_error(error: Self, GiveUpInfo { attempt, reason, .. }: GiveUpInfo) -> Self {
        let why = match (&error, reason) {
            (Self::Success | Self::Failure(_), _) => return error,
            (Self::Retry, GiveUp::Permanent) => "`when`, `on` or `stop_retrying` refused a retry".to_owned(),
            (Self::Retry, _) => reason.to_string(),
        };
        Self::Failure(format!(
            "gave up after {attempt} attempt{}: {why}",
            if attempt == 1 { "" } else { "s" }
        ))
    }
}

/// Changes the error of a call that has given up, if its `result` is one.
#[inline]
pub fn map_err<R: ResultOrWorkResult>(
    result: R,
    info: GiveUpInfo,
    map: impl FnOnce(R::Error, GiveUpInfo) -> R::Error,
) -> R {
    result.split().map_or_else(|error| R::from_error(map(error, info), info), R::from_value)
}
