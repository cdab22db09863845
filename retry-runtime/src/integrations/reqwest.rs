//! reqwest's errors. Its own `is_*` tests are too coarse: a bad certificate is a connect error, and a
//! connection lost in mid-body is a decode error. The causes tell them apart.

use std::io;

use reqwest::Error;

use crate::Transient;
use crate::classify::chain::find;
use crate::http::{status_had_no_effect, status_is_transient};

/// An error from `error_for_status` has lost its `Retry-After`;
/// [`check_status`](crate::http::ResponseExt::check_status) keeps it.
impl Transient for Error {
    fn is_transient(&self) -> bool {
        match self.status() {
            Some(status) => status_is_transient(status),
            None if self.is_connect() => could_not_reach(self),
            None => self.is_timeout() || lost_connection(self),
        }
    }

    fn had_no_effect(&self) -> bool {
        self.status().map_or_else(|| self.is_connect() && could_not_reach(self), status_had_no_effect)
    }
}

/// The network failed. A TLS refusal has no I/O error among its causes, or one of kind `InvalidData`.
fn could_not_reach(error: &Error) -> bool {
    let mut is_network = |cause: &io::Error| cause.is_transient() || cause.raw_os_error().is_some();
    error.is_timeout() || error.is_dns() || find(Some(error), &mut is_network).is_some()
}

/// The transport broke, as opposed to a reply that is malformed or a request body that failed.
fn lost_connection(error: &Error) -> bool {
    let Some(transport) = find::<hyper::Error>(Some(error), &mut |_| true) else { return false };
    let io = find::<io::Error>(Some(transport), &mut |_| true);
    !transport.is_parse() && !transport.is_user() && io.is_none_or(Transient::is_transient)
}
