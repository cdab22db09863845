//! The errors that this crate recognises even when the user does not name their type.

use super::SeeThrough;
use super::chain::{self, DynError};
use super::listed::Listed;
use crate::Transient;

/// Lists the errors that this crate implements `Transient` for. None of them hides a cause from `on`.
macro_rules! known {
    ($($(#[$only:meta])* $error:ty,)*) => {
        #[cfg(not(target_os = "none"))]
        pub(super) const ERRORS: &[Listed] = &[$($(#[$only])* Listed::value::<$error>(),)*];

        /// Returns `error` as `Transient`, if this crate knows its type or the type derives the trait.
        #[inline(never)]
        pub(super) fn among_errors(error: &DynError) -> Option<&dyn Transient> {
            $(
                $(#[$only])*
                if let Some(known) = chain::downcast::<$error>(error) {
                    return Some(known);
                }
            )*
            Listed::derived().find_map(|listed| (listed.of_error)(error))
        }

        $(
            $(#[$only])*
            impl SeeThrough for $error {}
        )*
    };
}

known! {
    crate::Refused,
    crate::TimedOut,
    #[cfg(not(target_os = "none"))] std::io::Error,
    #[cfg(feature = "tokio")] tokio::time::error::Elapsed,
    #[cfg(feature = "http")] crate::http::HttpError,
    #[cfg(feature = "hyper")] hyper::Error,
    #[cfg(feature = "reqwest")] reqwest::Error,
    #[cfg(feature = "reqwest-middleware")] reqwest_middleware::Error,
    #[cfg(feature = "tonic")] tonic::Status,
    #[cfg(feature = "sqlx")] sqlx::Error,
    #[cfg(feature = "_durable")] crate::DurableError,
}
