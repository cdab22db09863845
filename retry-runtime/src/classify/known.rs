//! Errors that are looked for though `on` does not name their type.

use super::chain::{self, DynError};
use super::{Reading, Signs};
use crate::{Refused, TimedOut, Transient};

/// Reads the outermost error that this crate knows, among `link` and its causes.
///
/// It never says that there was no effect. That one cause had none is not enough to repeat a write, unless `on`
/// has named that cause.
#[inline(never)]
pub(crate) fn read(mut link: &DynError) -> Reading {
    #[cfg_attr(target_os = "none", allow(unused_mut))]
    let mut outer = Signs::NONE;
    for _ in 0..chain::MAX_DEPTH {
        if let Some(known) = as_known(link) {
            let reading = Reading::of(known);
            return Reading { signs: outer.or(reading.signs), no_effect: false, ..reading };
        }
        // An `io::Error` may wrap an error that says more.
        #[cfg(not(target_os = "none"))]
        if let Some(error) = chain::downcast::<std::io::Error>(link) {
            let is_timeout = error.kind() == std::io::ErrorKind::TimedOut;
            outer = outer.or(Signs { is_transient: error.is_transient(), is_timeout, ..Signs::NONE });
        }
        #[cfg(feature = "tokio")]
        if chain::downcast::<tokio::time::error::Elapsed>(link).is_some() {
            outer = outer.or(Signs { is_transient: true, is_timeout: true, ..Signs::NONE });
        }
        let Some(cause) = chain::cause(link) else { break };
        link = cause;
    }
    Reading { signs: outer, ..Reading::default() }
}

#[inline(always)]
fn as_known(link: &DynError) -> Option<&dyn Transient> {
    macro_rules! known {
        ($($(#[$only:meta])* $error:ty,)*) => {$(
            $(#[$only])*
            if let Some(known) = chain::downcast::<$error>(link) {
                return Some(known);
            }
        )*};
    }
    known! {
        Refused,
        TimedOut,
        #[cfg(feature = "http")] HttpError,
        #[cfg(feature = "reqwest")] reqwest::Error,
        #[cfg(feature = "tonic")] tonic::Status,
        #[cfg(feature = "sqlx")] sqlx::Error,
        #[cfg(feature = "_durable")] crate::DurableError,
    }
    None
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
