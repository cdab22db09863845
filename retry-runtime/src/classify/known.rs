//! The errors that this crate recognises even when the user does not name their type.

#[cfg(not(target_os = "none"))]
use core::any::Any;
#[cfg(not(target_os = "none"))]
use core::error::Error;

use super::SeeThrough;
use super::chain::{self, DynError};
use super::listed::Listed;
#[cfg(not(target_os = "none"))]
use super::{ErrorText, Reading};
use crate::Transient;

/// Lists the errors that this crate implements `Transient` for. None of them hides a cause from `on`.
macro_rules! known {
    ($($(#[$only:meta])* $error:ty,)*) => {
        #[cfg(not(target_os = "none"))]
        const ERRORS: &[Listed] = &[$($(#[$only])* Listed::value::<$error>(),)*];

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

#[cfg(not(target_os = "none"))]
const WRAPPERS: &[Listed] = &[
    Listed::value::<Box<dyn Error + Send + Sync>>(),
    Listed::value::<Box<dyn Error + Send>>(),
    Listed::value::<Box<dyn Error>>(),
    Listed::value::<std::sync::Arc<dyn Error + Send + Sync>>(),
    #[cfg(feature = "anyhow")]
    Listed::value::<anyhow::Error>(),
    #[cfg(feature = "eyre")]
    Listed::value::<eyre::Report>(),
];

/// Like `among_errors`, but for a value that need not implement `Error`.
#[cfg(not(target_os = "none"))]
fn among_values(error: &dyn Any) -> Option<&dyn Transient> {
    ERRORS.iter().chain(WRAPPERS).chain(Listed::derived()).find_map(|listed| (listed.of_any)(error))
}

/// Classifies an error for a driver that requires no trait of it.
///
/// The result never says that there was no effect. Whether a write is repeated must not depend on which
/// features are on.
#[cfg(not(target_os = "none"))]
pub(crate) fn read<E: 'static>(error: &E) -> Reading {
    among_values(error).map(|known| Reading { no_effect: false, ..Reading::of(known) }).unwrap_or_default()
}

/// Returns the text of an error of any type, if the type is known to have one.
#[cfg(not(target_os = "none"))]
pub(crate) fn text<E: 'static>(error: &E) -> ErrorText<'_> {
    let error: &dyn Any = error;
    let string = || Some(ErrorText::Display(error.downcast_ref::<String>()?));
    let literal = || Some(ErrorText::Display(error.downcast_ref::<&str>()?));
    among_values(error)
        .map(Transient::__retry_text)
        .or_else(string)
        .or_else(literal)
        .unwrap_or(ErrorText::Absent)
}
