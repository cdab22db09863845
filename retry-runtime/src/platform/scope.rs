//! What a call inherits from its callers. It is set only while the caller is being polled.

use std::cell::Cell;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use super::clock::Moment;

/// Limits on the calls inside.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Scope {
    /// They make one attempt each.
    pub(crate) is_inner: bool,
    pub(crate) deadline: Option<Moment>,
}

thread_local! {
    static CURRENT: Cell<Scope> = const { Cell::new(Scope::NONE) };
    /// Whether it has any limit, which is quicker to ask.
    static IS_SET: Cell<bool> = const { Cell::new(false) };
}

impl Scope {
    pub(crate) const NONE: Self = Self { is_inner: false, deadline: None };

    #[inline(always)]
    pub(crate) fn current() -> Self {
        CURRENT.get()
    }

    #[inline(always)]
    pub(crate) fn is_set() -> bool {
        IS_SET.get()
    }

    #[inline(always)]
    fn set(self) {
        CURRENT.set(self);
        IS_SET.set(self.is_inner || self.deadline.is_some());
    }

    pub(crate) fn within(time: Duration, blocking: bool) -> Self {
        Self { deadline: Some(Moment::after(time, blocking)), ..Self::NONE }
    }

    /// The time to the deadline.
    #[inline(always)]
    pub(crate) fn remaining(&self) -> Option<Duration> {
        self.deadline.map(|deadline| deadline.left())
    }

    /// Runs `work` under these limits, and those that hold already.
    #[inline]
    pub(crate) fn enter<T>(self, work: impl FnOnce() -> T) -> T {
        /// A guard, so that a panic lifts the limits too.
        struct Restore(Scope);

        impl Drop for Restore {
            #[inline]
            fn drop(&mut self) {
                self.0.set();
            }
        }

        let outer = Restore(Self::current());
        let deadline = self.deadline.into_iter().chain(outer.0.deadline).min();
        Self { is_inner: self.is_inner || outer.0.is_inner, deadline }.set();
        work()
    }

    /// The same for each poll of `future`.
    pub(crate) fn around<F: Future>(self, future: F) -> Scoped<F> {
        Scoped { scope: self, future }
    }
}

pin_project_lite::pin_project! {
    /// An `async fn` would store the future twice.
    pub struct Scoped<F> {
        scope: Scope,
        #[pin]
        future: F,
    }
}

impl<F: Future> Future for Scoped<F> {
    type Output = F::Output;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<F::Output> {
        let this = self.project();
        this.scope.enter(|| this.future.poll(cx))
    }
}
