//! Errors that are looked for though `on` does not name their type.

use core::time::Duration;

use super::chain::DynError;

/// The longest hint of a known error, among `start` and its causes.
#[inline]
pub(super) fn hint(start: Option<&DynError>) -> Option<Duration> {
    let hints = [
        hint_of::<crate::Refused>(start),
        #[cfg(feature = "http")]
        hint_of::<crate::http::HttpError>(start),
        #[cfg(feature = "tonic")]
        hint_of::<tonic::Status>(start),
    ];
    hints.into_iter().max().flatten()
}

fn hint_of<T: crate::Transient + core::error::Error + 'static>(start: Option<&DynError>) -> Option<Duration> {
    super::chain::find(start, &mut |found: &T| found.retry_after().is_some())?.retry_after()
}

/// An error that `on = status(…)` looks into.
#[diagnostic::on_unimplemented(
    message = "`status(…)` needs retry-runtime's `reqwest` or `http` feature; turn one on in Cargo.toml",
    label = "no error has a status"
)]
pub trait HasStatus {
    /// The status of the reply, if there was one.
    fn status_code(&self) -> Option<u16>;
}

/// Whether `error` has a status that passes `test`.
#[inline(always)]
pub fn has_status(error: &impl HasStatus, test: impl FnOnce(u16) -> bool) -> bool {
    error.status_code().is_some_and(test)
}

// The macro cannot see features, so it always names both types. One that is absent has a stand-in.
#[cfg(not(feature = "http"))]
pub use core::fmt::Error as HttpError;

#[cfg(not(feature = "reqwest"))]
pub use HttpError as ReqwestError;
#[cfg(feature = "reqwest")]
pub use reqwest::Error as ReqwestError;

#[cfg(feature = "http")]
pub use crate::http::HttpError;

#[cfg(feature = "http")]
impl HasStatus for HttpError {
    fn status_code(&self) -> Option<u16> {
        self.status().map(u16::from)
    }
}

#[cfg(feature = "reqwest")]
impl HasStatus for ReqwestError {
    fn status_code(&self) -> Option<u16> {
        self.status().map(u16::from)
    }
}
