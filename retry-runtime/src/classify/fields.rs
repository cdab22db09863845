//! How `#[derive(Transient)]` shows the error that a field holds.

use core::error::Error;
use core::fmt::{Debug, Display};
use core::ops::Deref;

use super::chain::AsError;
use super::link::Start;
use super::{Link, TypeTag};
use crate::Transient;

/// A type that hides no cause from `on`: one that derives `Transient`, or one that this crate knows.
pub trait SeeThrough: Transient {
    /// Returns the `T` that is the context of an `anyhow::Error` or an `eyre::Report` in a field.
    #[inline(always)]
    fn __retry_context<T: ContextValue>(&self) -> Option<&T> {
        None
    }
}

macro_rules! through_pointers {
    ($($pointer:ty),*) => {$(
        impl<E: SeeThrough> SeeThrough for $pointer {
            #[inline(always)]
            fn __retry_context<T: ContextValue>(&self) -> Option<&T> {
                E::__retry_context(self)
            }
        }
    )*};
}

through_pointers!(&E);
#[cfg(not(target_os = "none"))]
through_pointers!(Box<E>, std::sync::Arc<E>, std::rc::Rc<E>);

/// A type that anyhow and eyre accept as a context.
pub trait ContextValue: Display + Debug + Send + Sync + 'static {}

impl<T: Display + Debug + Send + Sync + 'static> ContextValue for T {}

/// `anyhow::Error` or `eyre::Report`. They are recognised by their traits, so that no feature is needed.
///
/// Only their own method `downcast_ref` finds a context, so generated code passes in a closure that calls it.
pub trait HoldsContext {}

impl<E> HoldsContext for E where
    E: Deref<Target = dyn Error + Send + Sync> + AsRef<dyn Error + Send + Sync> + AsRef<dyn Error>
{
}

/// The argument of that closure when the error is neither anyhow's nor eyre's. The closure is then never
/// called.
pub struct NoWrapper;

impl NoWrapper {
    /// Finds nothing.
    pub fn downcast_ref<T>(&self) -> Option<&T> {
        None
    }
}

pub(super) type FindContext<E, T> = fn(&E) -> Option<&T>;

// Chooses where the causes of a field begin, for a field that does not borrow. The third rung is for
// `Arc<anyhow::Error>`.
ladder! {
    impl[E] TypeTag<E> where [E: Deref<Target: AsError>] {
        fn field(self) -> Start<E> { |error| Link::at(E::deref(error).as_error()) }
    }
    ErrorField[E] for TypeTag<E> where [E: Error + 'static] {
        fn field(self) -> Start<E> { |error| Link::at(error) }
    }
    SharedWrapperField[E] for TypeTag<E> where [E: Deref<Target: Deref<Target: AsError>>] {
        fn field(&self) -> Start<E> { |error| Link::at(E::deref(error).deref().as_error()) }
    }
    OtherField[E] for TypeTag<E> where [] {
        fn field(&mut self) -> Start<E> { |_| Link::NONE }
    }
}

// Chooses how to find an anyhow or eyre context in a field.
ladder! {
    impl[E] TypeTag<E> where [E: SeeThrough] {
        fn context[T: ContextValue](self, _find: FindContext<NoWrapper, T>) -> FindContext<E, T> { E::__retry_context }
    }
    ContextOfWrapper[E] for TypeTag<E> where [E: HoldsContext] {
        fn context[T](self, find: FindContext<E, T>) -> FindContext<E, T> { find }
    }
    NoContext[E] for TypeTag<E> where [] {
        fn context[T](&self, _find: FindContext<NoWrapper, T>) -> FindContext<E, T> { |_| None }
    }
}
