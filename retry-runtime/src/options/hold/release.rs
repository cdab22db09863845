//! Lets an operator end the holds of a breaker or a cooldown at once.

use std::collections::BTreeMap;
use std::pin::Pin;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use crate::platform::{Moment, thread_waker};

/// Wakes the calls that are held, so that they ask again.
#[derive(Debug, Default)]
pub(crate) struct Releases {
    // The state is made on first use, so that `new` can be `const`.
    state: OnceLock<Arc<Mutex<HeldCalls>>>,
}

#[derive(Debug, Default)]
struct HeldCalls {
    /// The wakers of the calls that have been held since the last release, by their numbers.
    held: BTreeMap<u64, Option<Waker>>,
    next_number: u64,
}

/// Is ready once there has been a release since it was made.
#[derive(Debug)]
pub struct Release {
    state: Arc<Mutex<HeldCalls>>,
    number: u64,
}

impl Releases {
    pub(crate) const fn new() -> Self {
        Self { state: OnceLock::new() }
    }

    /// Starts to listen. Call this before checking whether the call is held, so that no release is missed.
    pub(crate) fn listen(&self) -> Release {
        let shared = self.state.get_or_init(Arc::default);
        let mut state = lock(shared);
        let number = state.next_number;
        state.next_number += 1;
        state.held.insert(number, None);
        Release { state: Arc::clone(shared), number }
    }

    pub(crate) fn release(&self) {
        let held = std::mem::take(&mut lock(self.state.get_or_init(Arc::default)).held);
        held.into_values().flatten().for_each(Waker::wake);
    }
}

impl Release {
    /// Runs `sleep`, unless a release ends it first.
    pub fn or<S: IntoFuture>(self, sleep: S) -> UntilRelease<S::IntoFuture> {
        UntilRelease { release: self, sleep: sleep.into_future() }
    }

    pub(crate) fn poll(&self, waker: &Waker) -> Poll<()> {
        match lock(&self.state).held.get_mut(&self.number) {
            Some(known) => *known = Some(waker.clone()),
            None => return Poll::Ready(()),
        }
        Poll::Pending
    }

    /// Puts the thread to sleep for `wait`, or until a release.
    pub fn block(self, wait: Duration) {
        #[cfg(feature = "testing")]
        if crate::testing::clock::skip_blocking(wait) {
            return;
        }
        let (waker, until) = (thread_waker(), Moment::after(wait, true));
        while self.poll(&waker).is_pending() && !until.left().is_zero() {
            std::thread::park_timeout(until.left());
        }
    }
}

impl Drop for Release {
    fn drop(&mut self) {
        let waker = lock(&self.state).held.remove(&self.number);
        drop(waker);
    }
}

pin_project_lite::pin_project! {
    /// The future of [`Release::or`]. It is written by hand because an `async fn` would store the timer
    /// twice.
    pub struct UntilRelease<S> {
        release: Release,
        #[pin]
        sleep: S,
    }
}

impl<S: Future> Future for UntilRelease<S> {
    type Output = ();

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        let this = self.project();
        if this.sleep.poll(cx).is_ready() { Poll::Ready(()) } else { this.release.poll(cx.waker()) }
    }
}

fn lock(state: &Mutex<HeldCalls>) -> MutexGuard<'_, HeldCalls> {
    state.lock().unwrap_or_else(PoisonError::into_inner)
}
