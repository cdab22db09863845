//! Walks an error's causes.

use core::error::Error;
#[cfg(not(target_os = "none"))]
use std::io;
#[cfg(not(target_os = "none"))]
use std::sync::Arc;

pub(crate) type DynError = dyn Error + 'static;

/// Where the chain of an `E` begins.
pub(super) type Start<E> = fn(&E) -> Option<&DynError>;

/// A faulty `source` can lead back to itself.
pub(super) const MAX_DEPTH: usize = 256;

/// The first `T` that passes `test`, among `start` and its causes.
///
/// The first steps are inlined. The type of `start` is usually known, so its downcasts fold away, and a
/// match is usually its direct source.
#[inline(always)]
pub(crate) fn find<'a, T: Error + 'static>(
    start: Option<&'a DynError>,
    test: &mut dyn FnMut(&T) -> bool,
) -> Option<&'a T> {
    let start = start?;
    let next = match downcast(start) {
        Some(found) if test(found) => return Some(found),
        _ => cause(start)?,
    };
    match next.downcast_ref() {
        Some(found) if test(found) => Some(found),
        // Starting again keeps `next` out of a register that every first attempt would have to save.
        _ => walk(start, test),
    }
}

/// Every function that looks for one type shares this.
#[inline(never)]
fn walk<'a, T: Error + 'static>(mut link: &'a DynError, test: &mut dyn FnMut(&T) -> bool) -> Option<&'a T> {
    for _ in 0..MAX_DEPTH {
        match downcast(link) {
            Some(found) if test(found) => return Some(found),
            _ => link = cause(link)?,
        }
    }
    None
}

/// The size is read from the vtable, and rules most types out with no call.
#[inline(always)]
fn exactly<T: Error + 'static>(link: &DynError) -> Option<&T> {
    if size_of_val(link) == size_of::<T>() { link.downcast_ref() } else { None }
}

/// `Box<T>` and `Arc<T>` pass `source` on to `T`, so a `T` inside one is never a link of its own.
#[cfg(not(target_os = "none"))]
#[inline(always)]
pub(super) fn downcast<T: Error + 'static>(link: &DynError) -> Option<&T> {
    exactly::<T>(link)
        .or_else(|| exactly::<Box<T>>(link).map(|boxed| &**boxed))
        .or_else(|| exactly::<Arc<T>>(link).map(|shared| &**shared))
}

/// `io::Error::source` skips the payload and gives the payload's source.
#[cfg(not(target_os = "none"))]
#[inline(always)]
pub(super) fn cause(link: &DynError) -> Option<&DynError> {
    match downcast::<io::Error>(link).and_then(io::Error::get_ref) {
        Some(payload) => Some(payload),
        None => link.source(),
    }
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
    /// It, as a plain trait object.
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
