//! Classifies an error for a driver that requires no trait of it, by comparing it with each known type.

use core::any::Any;
use core::error::Error;

use super::known::ERRORS;
use super::listed::Listed;
use super::{Classification, ErrorText};
use crate::Transient;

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
fn among_values(error: &dyn Any) -> Option<&dyn Transient> {
    ERRORS.iter().chain(WRAPPERS).chain(Listed::derived()).find_map(|listed| (listed.of_any)(error))
}

/// Classifies an error for a driver that requires no trait of it.
///
/// The result never says that there was no effect. Whether a write is repeated must not depend on which
/// features are on.
pub(crate) fn classify<E: 'static>(error: &E) -> Classification {
    among_values(error)
        .map(|known| Classification { no_effect: false, ..Classification::of(known) })
        .unwrap_or_default()
}

/// Returns the text of an error of any type, if the type is known to have one.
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
