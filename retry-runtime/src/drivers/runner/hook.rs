//! A runner's hooks, plain or async, behind one trait.

use std::marker::PhantomData;

use super::extras::Boxed;

/// A hook. Its future borrows the hook, because naming the runner's lifetime instead would stop the compiler
/// from shortening that lifetime.
pub(super) trait Hook<E, Info, Output = ()>: Send {
    /// Calls the hook, and returns its future if it is async. `error` is `None` for a value that is not
    /// ready.
    fn call(&mut self, error: Option<&E>, info: Info) -> Option<Boxed<'_, Output>>;
}

pub(super) struct Plain<H>(pub(super) H);

impl<E, Info, H: FnMut(&E, Info) + Send> Hook<E, Info> for Plain<H> {
    fn call(&mut self, error: Option<&E>, info: Info) -> Option<Boxed<'_, ()>> {
        (self.0)(error?, info);
        None
    }
}

pub(super) struct Awaited<H, F>(pub(super) H, PhantomData<fn() -> F>);

impl<H, F> Awaited<H, F> {
    pub(super) fn new(hook: H) -> Self {
        Self(hook, PhantomData)
    }
}

impl<E, Info, H, F> Hook<E, Info, F::Output> for Awaited<H, F>
where
    H: FnMut(Option<&E>, Info) -> F + Send,
    F: Future + Send,
{
    fn call(&mut self, error: Option<&E>, info: Info) -> Option<Boxed<'_, F::Output>> {
        Some(Box::pin((self.0)(error, info)))
    }
}
