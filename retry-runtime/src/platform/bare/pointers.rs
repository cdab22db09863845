//! Stands in for `classify/pointers.rs`. Without `std`, no type hides a step of a chain.

use core::error::Error;

use super::chain::{DynError, exactly};

pub(super) fn downcast<T: Error + 'static>(link: &DynError) -> Option<&T> {
    exactly(link)
}

pub(super) fn cause(link: &DynError) -> Option<&DynError> {
    link.source()
}
