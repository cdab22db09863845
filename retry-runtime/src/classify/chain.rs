//! Walks an error's causes.

use std::error::Error;
use std::sync::Arc;
use std::{io, iter};

type DynError = dyn Error + 'static;

/// A faulty `source` can lead back to itself.
const MAX_DEPTH: usize = 256;

/// An error and its causes.
#[derive(Clone, Copy)]
pub struct Chain<'a>(pub(crate) &'a DynError);

/// The causes of an error that borrows, and so cannot be downcast itself.
#[derive(Clone, Copy)]
pub struct Sources<'a>(pub(super) Option<&'a DynError>);

/// The chain of a type that is no error.
#[derive(Clone, Copy)]
pub struct NoChain;

/// Something with errors to walk.
pub trait Walk<'a>: Copy {
    /// The first of them.
    fn start(self) -> Option<&'a DynError>;

    /// The first `T` that passes `test`.
    #[inline]
    fn find<T: Error + 'static>(self, mut test: impl FnMut(&'a T) -> bool) -> Option<&'a T> {
        let links = iter::successors(self.start(), |&link| cause(link));
        links.take(MAX_DEPTH).filter_map(downcast).find(|&found| test(found))
    }
}

impl<'a> Walk<'a> for Chain<'a> {
    #[inline]
    fn start(self) -> Option<&'a DynError> {
        Some(self.0)
    }
}

impl<'a> Walk<'a> for Sources<'a> {
    #[inline]
    fn start(self) -> Option<&'a DynError> {
        self.0
    }
}

/// `Box<T>` and `Arc<T>` pass `source` on to `T`, so a `T` inside one is never a link of its own.
fn downcast<T: Error + 'static>(link: &DynError) -> Option<&T> {
    link.downcast_ref::<T>()
        .or_else(|| link.downcast_ref::<Box<T>>().map(|boxed| &**boxed))
        .or_else(|| link.downcast_ref::<Arc<T>>().map(|shared| &**shared))
}

/// `io::Error::source` skips the payload and gives the payload's source.
fn cause(link: &DynError) -> Option<&DynError> {
    match downcast::<io::Error>(link).and_then(io::Error::get_ref) {
        Some(payload) => Some(payload),
        None => link.source(),
    }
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

macro_rules! trait_objects {
    ($($object:ty),*) => {$(
        impl AsError for $object {
            fn as_error(&self) -> &DynError {
                self
            }
        }
    )*};
}

trait_objects!(dyn Error, dyn Error + Send, dyn Error + Send + Sync);
