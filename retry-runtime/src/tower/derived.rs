//! Finds `Transient` on an error whose type is not required to have it.
//!
//! A layer's `when` takes any error type, and generic code cannot ask whether a type has a trait. The attribute asks
//! by method lookup, which needs the concrete type at the place of the call. So with this feature on,
//! `#[derive(Transient)]` enters its type in a list, and the layer looks an error up there.

use std::any::Any;
use std::sync::Arc;

use crate::Transient;

/// One type that derives `Transient`.
pub struct Derived(fn(&dyn Any) -> Option<&dyn Transient>);

inventory::collect!(Derived);

impl Derived {
    /// The entry for `T`.
    pub const fn of<T: Transient + 'static>() -> Self {
        Self(downcast::<T>)
    }
}

/// `error` as a `T`, also behind a `Box` or an `Arc`.
pub(super) fn downcast<T: Transient + 'static>(error: &dyn Any) -> Option<&dyn Transient> {
    let boxed = || error.downcast_ref::<Box<T>>().map(|boxed| &**boxed);
    let counted = || error.downcast_ref::<Arc<T>>().map(|counted| &**counted);
    Some(error.downcast_ref::<T>().or_else(boxed).or_else(counted)?)
}

/// `error`, if its type is on the list.
pub(super) fn find(error: &dyn Any) -> Option<&dyn Transient> {
    inventory::iter::<Derived>().find_map(|derived| derived.0(error))
}
