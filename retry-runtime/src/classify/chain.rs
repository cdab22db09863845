//! Follows `source()`, also through the types that leave a step out.

use core::error::Error;
#[cfg(not(target_os = "none"))]
use std::io;
#[cfg(not(target_os = "none"))]
use std::sync::Arc;

pub(crate) type DynError = dyn Error + 'static;

/// The most causes that are followed. A faulty `source` can lead back to itself.
pub(super) const MAX_DEPTH: usize = 256;

/// Returns the first `T` that passes `test`, among `start` and its sources.
#[inline(never)]
pub(crate) fn find<'a, T: Error + 'static>(
    start: Option<&'a DynError>,
    test: &mut dyn FnMut(&T) -> bool,
) -> Option<&'a T> {
    core::iter::successors(start, |link| cause(*link))
        .take(MAX_DEPTH)
        .filter_map(downcast)
        .find(|found| test(found))
}

/// Downcasts `link`. Comparing the sizes first rules most types out without a virtual call.
#[inline(always)]
fn exactly<T: Error + 'static>(link: &DynError) -> Option<&T> {
    if size_of_val(link) == size_of::<T>() { link.downcast_ref() } else { None }
}

/// Downcasts `link`, also through a `Box` or an `Arc`. Those forward `source` to the `T`, so the `T` never
/// shows in the chain itself.
#[cfg(not(target_os = "none"))]
#[inline(always)]
pub(super) fn downcast<T: Error + 'static>(link: &DynError) -> Option<&T> {
    exactly::<T>(link)
        .or_else(|| exactly::<Box<T>>(link).map(|boxed| &**boxed))
        .or_else(|| exactly::<Arc<T>>(link).map(|shared| &**shared))
}

/// Returns the next cause. `source` alone would skip the payload of an `io::Error`, and the error that an
/// `Arc<dyn Error>` points to.
#[cfg(not(target_os = "none"))]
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

#[cfg(target_os = "none")]
pub(super) fn downcast<T: Error + 'static>(link: &DynError) -> Option<&T> {
    exactly(link)
}

#[cfg(target_os = "none")]
pub(super) fn cause(link: &DynError) -> Option<&DynError> {
    link.source()
}

/// A concrete error or an error trait object.
pub trait AsError {
    /// Returns the error as a plain trait object.
    fn as_error(&self) -> &DynError;
}

impl<T: Error + 'static> AsError for T {
    fn as_error(&self) -> &DynError {
        self
    }
}

/// An error trait object.
pub trait ErrorObject: AsError {}

macro_rules! trait_objects {
    ($($object:ty),*) => {$(
        impl AsError for $object {
            fn as_error(&self) -> &DynError {
                self
            }
        }

        impl ErrorObject for $object {}
    )*};
}

trait_objects!(dyn Error, dyn Error + Send, dyn Error + Send + Sync);
