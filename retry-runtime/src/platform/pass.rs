//! Lets the calls that a probe awaits through its own breaker. If they were refused, every probe would fail.

use std::cell::RefCell;
use std::num::NonZeroUsize;
use std::pin::Pin;
use std::task::{Context, Poll};

thread_local! {
    /// The probes that this thread is in the middle of.
    static PROBES: RefCell<Vec<usize>> = const { RefCell::new(Vec::new()) };
}

pub(crate) fn runs_inside(probe: usize) -> bool {
    PROBES.try_with(|probes| probes.borrow().contains(&probe)).unwrap_or(false)
}

/// The probe that an attempt is, if it is one.
#[derive(Clone, Copy, Debug)]
pub struct Pass(pub(crate) Option<NonZeroUsize>);

impl Pass {
    /// The calls on this thread are inside the attempt until the answer is dropped.
    #[inline(always)]
    pub fn enter(self) -> Inside {
        if let Some(probe) = self.0 {
            edit(|probes| probes.push(probe.get()));
        }
        Inside(self)
    }

    /// The same for each poll of `future`.
    #[inline(always)]
    pub fn around<F: Future>(self, future: F) -> Passing<F> {
        Passing { pass: self, future }
    }
}

#[cold]
#[inline(never)]
fn edit(change: impl FnOnce(&mut Vec<usize>)) {
    // It is gone only while the thread ends.
    let _ = PROBES.try_with(|probes| change(&mut probes.borrow_mut()));
}

/// A guard, so that a panic leaves the attempt too.
#[derive(Debug)]
pub struct Inside(Pass);

impl Drop for Inside {
    #[inline(always)]
    fn drop(&mut self) {
        if self.0.0.is_some() {
            edit(|probes| _ = probes.pop());
        }
    }
}

pin_project_lite::pin_project! {
    /// An `async fn` would store the future twice.
    pub struct Passing<F> {
        pass: Pass,
        #[pin]
        future: F,
    }
}

impl<F: Future> Future for Passing<F> {
    type Output = F::Output;

    #[inline(always)]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<F::Output> {
        let this = self.project();
        let _inside = this.pass.enter();
        this.future.poll(cx)
    }
}
