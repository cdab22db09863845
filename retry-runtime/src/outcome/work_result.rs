//! A result for background work.

use crate::Transient;
use crate::classify::{ErrorDetails, ErrorText, Kind};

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
    /// The work should run again. If the policy allows no more attempts, the caller gets a `Failure` with the
    /// reason.
    Retry,
    /// The work has failed, and is not run again.
    #[cfg(not(target_os = "none"))]
    Failure(String),
    /// The work has failed, and is not run again.
    #[cfg(target_os = "none")]
    Failure(&'static str),
}

impl Transient for WorkResult {
    fn is_transient(&self) -> bool {
        *self == Self::Retry
    }

    /// Work that has said `Failure` is not run again, whatever the options say.
    fn __retry_details(&self) -> ErrorDetails {
        match self {
            Self::Retry => ErrorDetails::NONE,
            Self::Success | Self::Failure(_) => {
                ErrorDetails { is_forbidden: true, ..ErrorDetails::of_kind(Kind::Answer) }
            }
        }
    }

    fn __retry_text(&self) -> ErrorText<'_> {
        ErrorText::Debug(self)
    }
}
