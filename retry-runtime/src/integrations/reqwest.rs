//! reqwest's errors. Its own `is_*` tests are too coarse: a bad certificate is a connect error, and a
//! connection lost in mid-body is a decode error. The causes tell them apart.

use ::http::HeaderMap;
use reqwest::Error;

use super::transport::{self, Retryability};
use crate::Transient;
use crate::classify::{ErrorDetails, ErrorText};
use crate::http::head::Head;

/// This error never says that there was no effect, since reqwest may have followed a redirect before it
/// failed. An error from `error_for_status` has also lost its headers.
/// [`send_checked`](crate::http::RequestExt::send_checked) has neither problem.
impl Transient for Error {
    fn is_transient(&self) -> bool {
        retryability(self) != Retryability::Permanent
    }

    fn __retry_status(&self) -> Option<u16> {
        self.status().map(u16::from)
    }

    fn __retry_details(&self) -> ErrorDetails {
        match self.status() {
            Some(status) => Head { status, headers: &HeaderMap::new() }.__retry_details(),
            None => ErrorDetails { is_timeout: self.is_timeout(), is_request: true, ..ErrorDetails::NONE },
        }
    }

    fn __retry_text(&self) -> ErrorText<'_> {
        ErrorText::Display(self)
    }
}

/// Whether the last request that reqwest made had no effect. Another may have been redirected before it.
pub(crate) fn last_part_had_no_effect(error: &Error) -> bool {
    retryability(error) == Retryability::NoEffect
}

fn retryability(error: &Error) -> Retryability {
    if let Some(status) = error.status() {
        return Retryability::of(&Head { status, headers: &HeaderMap::new() });
    }
    transport::of_exchange(error, !error.is_request())
        .or_else(|| of_connecting(error))
        .unwrap_or_else(|| Retryability::transient_if(error.is_timeout()))
}

#[cfg(not(all(target_arch = "wasm32", target_os = "unknown")))]
fn of_connecting(error: &Error) -> Option<Retryability> {
    match error.is_connect() {
        true if error.is_timeout() || error.is_dns() => Some(Retryability::NoEffect),
        true => transport::of_connecting(error),
        false => None,
    }
}

/// A browser does not say how far a request that failed had got.
#[cfg(all(target_arch = "wasm32", target_os = "unknown"))]
fn of_connecting(error: &Error) -> Option<Retryability> {
    error.is_request().then_some(Retryability::Transient)
}
