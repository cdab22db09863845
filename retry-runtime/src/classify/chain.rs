//! Follows `source()`, also through the types that leave a step out.

use core::error::Error;

pub(super) use super::pointers::{cause, downcast};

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
pub(super) fn exactly<T: Error + 'static>(link: &DynError) -> Option<&T> {
    if size_of_val(link) == size_of::<T>() { link.downcast_ref() } else { None }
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
