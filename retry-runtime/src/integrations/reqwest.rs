//! reqwest's errors. Its own `is_*` tests are too coarse: a bad certificate is a connect error, and a
//! connection lost in mid-body is a decode error. The causes tell them apart.

use ::http::HeaderMap;
use reqwest::Error;

use super::transport::{self, Outlook};
use crate::Transient;
use crate::classify::Signs;
use crate::http::head::Head;

/// An error from `error_for_status` has lost its headers;
/// [`check_status`](crate::http::ResponseExt::check_status) keeps them.
impl Transient for Error {
    fn __retry_status(&self) -> Option<u16> {
        self.status().map(u16::from)
    }

    fn __retry_signs(&self) -> Signs {
        match self.status() {
            Some(status) => Head { status, headers: &HeaderMap::new() }.__retry_signs(),
            None => Signs { is_timeout: self.is_timeout(), ..Signs::NONE },
        }
    }

    fn is_transient(&self) -> bool {
        outlook(self) != Outlook::Permanent
    }

    fn had_no_effect(&self) -> bool {
        outlook(self) == Outlook::NoEffect
    }
}

fn outlook(error: &Error) -> Outlook {
    if let Some(status) = error.status() {
        let head = Head { status, headers: &HeaderMap::new() };
        return if head.had_no_effect() {
            Outlook::NoEffect
        } else {
            Outlook::transient_if(head.is_transient())
        };
    }
    transport::of_exchange(error, !error.is_request())
        .or_else(|| of_connecting(error))
        .unwrap_or_else(|| Outlook::transient_if(error.is_timeout()))
}

#[cfg(not(all(target_arch = "wasm32", target_os = "unknown")))]
fn of_connecting(error: &Error) -> Option<Outlook> {
    match error.is_connect() {
        true if error.is_timeout() || error.is_dns() => Some(Outlook::NoEffect),
        true => transport::of_connecting(error),
        false => None,
    }
}

/// A browser does not say how far a request that failed had got.
#[cfg(all(target_arch = "wasm32", target_os = "unknown"))]
fn of_connecting(error: &Error) -> Option<Outlook> {
    error.is_request().then_some(Outlook::Transient)
}
