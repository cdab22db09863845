//! Finds `Transient` on an error whose type is hidden, or is not required to have the trait.
//!
//! A `dyn Error` does not tell which other traits its type has, and generic code cannot ask. So such an error
//! is compared with each type on a list. `#[derive(Transient)]` adds its type to that list, if a feature has
//! turned the list on.
#![cfg_attr(
    not(feature = "_derived"),
    allow(unreachable_pub, reason = "only then does the derive name these")
)]

#[cfg(not(target_os = "none"))]
use core::any::Any;
#[cfg(feature = "_derived")]
use core::error::Error;

#[cfg(feature = "_derived")]
use super::TypeTag;
use super::chain::DynError;
use crate::Transient;

type Downcast<From> = fn(&From) -> Option<&dyn Transient>;

/// One type that has `Transient`.
pub struct Listed {
    #[cfg(not(target_os = "none"))]
    pub(super) of_any: Downcast<dyn Any>,
    pub(super) of_error: Downcast<DynError>,
}

#[cfg(feature = "_derived")]
inventory::collect!(Listed);

impl Listed {
    /// Returns the entry for a `T`. `of_error` recognises a `T` among an error's causes.
    pub const fn new<T: Transient + 'static>(of_error: Downcast<DynError>) -> Self {
        Self {
            #[cfg(not(target_os = "none"))]
            of_any: of_any::<T>,
            of_error,
        }
    }

    /// Returns the entry for a `T` that is looked for only as the error itself, and not among its causes.
    #[cfg(not(target_os = "none"))]
    pub(super) const fn value<T: Transient + 'static>() -> Self {
        Self::new::<T>(|_| None)
    }

    /// The types that derive `Transient`.
    pub(super) fn derived() -> impl Iterator<Item = &'static Self> {
        #[cfg(feature = "_derived")]
        return inventory::iter::<Self>();
        #[cfg(not(feature = "_derived"))]
        return core::iter::empty();
    }
}

#[cfg(feature = "_derived")]
fn of_error<T: Transient + Error + 'static>(error: &DynError) -> Option<&dyn Transient> {
    Some(super::chain::downcast::<T>(error)?)
}

/// Downcasts `error` to a `T`, also through a `Box` or an `Arc`.
#[cfg(not(target_os = "none"))]
fn of_any<T: Transient + 'static>(error: &dyn Any) -> Option<&dyn Transient> {
    let boxed = || error.downcast_ref::<Box<T>>().map(|boxed| &**boxed);
    let counted = || error.downcast_ref::<std::sync::Arc<T>>().map(|counted| &**counted);
    Some(error.downcast_ref::<T>().or_else(boxed).or_else(counted)?)
}

/// Returns the tag for a type.
#[cfg(feature = "_derived")]
pub fn type_tag_of<T>() -> TypeTag<T> {
    TypeTag::NEW
}

// A type that derives `Transient` need not be an `Error`.
#[cfg(feature = "_derived")]
ladder! {
    impl[T] TypeTag<T> where [T: Transient + Error + 'static] {
        fn among_errors(self) -> Downcast<DynError> { of_error::<T> }
    }
    IsNoError[T] for TypeTag<T> where [] {
        fn among_errors(self) -> Downcast<DynError> { |_| None }
    }
}
