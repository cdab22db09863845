//! The wrapper that sets what the calls inside an attempt inherit, and notes their effects.

use core::num::NonZeroUsize;
use core::pin::Pin;
use core::task::{Context, Poll};

use super::{AttemptNotes, CallSite, Effects};
use crate::platform::scope;

/// What the calls inside an attempt or a recovery inherit from it.
#[derive(Clone, Copy, Debug)]
pub struct Scope {
    flags: u8,
    /// The id of the breaker's probe or the renewal that this is. The calls inside hold it as a pass, so that
    /// they do not wait for it.
    pass: Option<NonZeroUsize>,
}

impl Scope {
    #[inline(always)]
    pub(crate) fn of_attempt(site: &CallSite, probe: Option<NonZeroUsize>) -> Self {
        Self { flags: if site.inner_retries { 0 } else { scope::NO_RETRIES }, pass: probe }
    }

    pub(crate) fn of_recovery(renewal: Option<NonZeroUsize>) -> Self {
        Self { flags: scope::RECOVERY, pass: renewal }
    }
}

/// Takes the place of a `Scope` when the macro knows that the options set nothing.
#[derive(Clone, Copy, Debug)]
pub struct Unscoped;

/// Takes the place of a `Scope` when a breaker is the only option that needs one.
#[derive(Clone, Copy, Debug)]
pub struct ProbeScope(Option<NonZeroUsize>);

impl ProbeScope {
    /// Keeps only the probe of `scope`.
    #[inline(always)]
    pub fn of(scope: Scope) -> Self {
        Self(scope.pass)
    }
}

/// A [`Scope`], or what stands in its place.
pub trait Enter: Copy {
    /// Whether an option depends on the effects of the calls inside.
    const WATCHES_EFFECTS: bool = true;

    /// Runs `work` inside the scope.
    fn enter<T>(self, work: impl FnOnce() -> T) -> T;
}

impl Enter for Scope {
    #[inline(always)]
    fn enter<T>(self, work: impl FnOnce() -> T) -> T {
        scope::enter(self.flags, self.pass, work)
    }
}

impl Enter for ProbeScope {
    const WATCHES_EFFECTS: bool = false;

    #[inline(always)]
    fn enter<T>(self, work: impl FnOnce() -> T) -> T {
        scope::with_pass(self.0, work)
    }
}

impl Enter for Unscoped {
    #[inline(always)]
    fn enter<T>(self, work: impl FnOnce() -> T) -> T {
        work()
    }
}

impl AttemptNotes {
    /// Runs a blocking attempt in `scope`. As `FnOnce`, the closure may return what it borrows.
    #[inline(always)]
    pub fn run<T>(scope: impl Enter, attempt: impl FnOnce() -> T) -> (T, Self) {
        let (output, inner) = Effects::NONE.measure(|| scope.enter(attempt));
        (output, Self { inner: inner.total(), ..Self::NOTHING })
    }

    /// Wraps an async attempt, so that each poll of it runs in `scope`.
    #[inline(always)]
    pub fn around<S: Enter, F: Future>(scope: S, attempt: F) -> Scoped<S, F> {
        Scoped { scope, inner: Effects::NONE, attempt }
    }

    /// Like `around`, but also runs `start` in the scope. A closure's own statements are a part of its
    /// attempt.
    pub(crate) fn start<F: Future>(scope: Scope, start: impl FnOnce() -> F) -> Scoped<Scope, F> {
        let (attempt, notes) = Self::run(scope, start);
        Scoped { scope, inner: notes.inner, attempt }
    }
}

pin_project_lite::pin_project! {
    /// An attempt that is polled inside its scope. It is written by hand because an `async fn` would store
    /// the attempt twice.
    pub struct Scoped<S, F> {
        scope: S,
        inner: Effects,
        #[pin]
        attempt: F,
    }
}

impl<S: Enter, F: Future> Future for Scoped<S, F> {
    type Output = (F::Output, AttemptNotes);

    #[inline(always)]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let this = self.project();
        if !S::WATCHES_EFFECTS {
            return this.scope.enter(|| this.attempt.poll(cx)).map(|output| (output, AttemptNotes::NOTHING));
        }
        let (poll, inner) = this.inner.measure(|| this.scope.enter(|| this.attempt.poll(cx)));
        match poll {
            Poll::Ready(output) => {
                Poll::Ready((output, AttemptNotes { inner: inner.total(), ..AttemptNotes::NOTHING }))
            }
            Poll::Pending => {
                *this.inner = inner.total();
                Poll::Pending
            }
        }
    }
}
