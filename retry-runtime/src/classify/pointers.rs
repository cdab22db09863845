//! Sees through the types of `std` that hide a step of a chain: `Box`, `Arc` and `io::Error`.

use core::error::Error;
use std::io;
use std::sync::Arc;

use super::chain::{AsError, DynError, exactly};

/// Downcasts `link`, also through a `Box` or an `Arc`. Those forward `source` to the `T`, so the `T` never
/// shows in the chain itself.
#[inline(always)]
pub(super) fn downcast<T: Error + 'static>(link: &DynError) -> Option<&T> {
    exactly::<T>(link)
        .or_else(|| exactly::<Box<T>>(link).map(|boxed| &**boxed))
        .or_else(|| exactly::<Arc<T>>(link).map(|shared| &**shared))
}

/// Returns the next cause. `source` alone would skip the payload of an `io::Error`, and the error that an
/// `Arc<dyn Error>` points to.
pub(super) fn cause(link: &DynError) -> Option<&DynError> {
    fn shared<T: AsError + Error + ?Sized + 'static>(link: &DynError) -> Option<&DynError> {
        downcast::<Arc<T>>(link).map(|shared| T::as_error(shared))
    }

    let payload = downcast::<io::Error>(link).and_then(io::Error::get_ref);
    payload
        .map(AsError::as_error)
        .or_else(|| shared::<dyn Error + Send + Sync>(link))
        .or_else(|| shared::<dyn Error + Send>(link))
        .or_else(|| shared::<dyn Error>(link))
        .or_else(|| link.source())
}
