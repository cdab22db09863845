//! Lets a store work on a test's clock, which the database does not share.
//!
//! Without the feature `testing`, `real_clock.rs` stands in for this file.

use std::sync::mpsc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, join_all};
use tokio::runtime::Handle;
use tokio::time::Instant;

use super::Store;
use super::transition::{Id, Transition};
use crate::platform;

/// Keeps a paused clock from jumping to its next timer, for as long as this lives.
///
/// tokio would mistake a wait for the store's thread for idleness. It does not do that while a blocking task
/// is running.
pub(super) struct ClockHold {
    _done: Option<mpsc::Sender<()>>,
}

impl ClockHold {
    /// Holds the caller's clock while it waits for the runtime `background`.
    pub(super) fn new(background: &Handle) -> Self {
        let hold = || {
            let (done, wait) = mpsc::channel();
            // After this long the clock may leap, so that a test's time limit still ends what hangs.
            tokio::task::spawn_blocking(move || wait.recv_timeout(Duration::from_secs(60)));
            done
        };
        Self { _done: is_paused(background).then(hold) }
    }
}

/// Whether the caller's clock stands still, while that of `background` runs.
fn is_paused(background: &Handle) -> bool {
    if !Handle::try_current().is_ok_and(|current| current.id() != background.id()) {
        return false;
    }
    let (before, real) = (Instant::now(), std::time::Instant::now());
    loop {
        let has_passed = std::time::Instant::now() > real;
        if Instant::now() != before {
            return false;
        }
        if has_passed {
            return true;
        }
    }
}

/// An idle worker's wait for its next record. It waits on the test's clock, and then makes the records due
/// that much sooner.
#[derive(Default)]
pub(super) enum FastForward {
    #[default]
    Off,
    Waiting {
        wait: Duration,
        began: Instant,
        sleep: BoxFuture<'static, ()>,
    },
    Writing(BoxFuture<'static, ()>),
}

impl FastForward {
    /// Begins the wait if a test controls the clock, and returns whether it did.
    pub(super) fn start(&mut self, store: &Store, wait: Duration) -> bool {
        let is_virtual = crate::testing::covers_every_task() || is_paused(store.background());
        if is_virtual {
            *self = Self::Waiting { wait, began: Instant::now(), sleep: platform::sleep(wait).boxed() };
        }
        is_virtual
    }

    /// Is ready with `true` once the records of `names` have been moved. A notice of new work ends the wait
    /// early.
    pub(super) fn poll(
        &mut self,
        cx: &mut Context<'_>,
        store: &Store,
        names: &[Box<str>],
        has_notice: bool,
    ) -> Poll<bool> {
        if let Self::Waiting { wait, began, sleep } = self {
            let skipped = match sleep.poll_unpin(cx) {
                Poll::Ready(()) => *wait,
                Poll::Pending if has_notice => began.elapsed().min(*wait),
                Poll::Pending => return Poll::Pending,
            };
            let skip = |name| store.apply(&Id::new(name, ""), &Transition::SkipAhead { skipped });
            *self = Self::Writing(join_all(names.iter().map(AsRef::as_ref).map(skip)).map(drop).boxed());
        }
        let Self::Writing(writes) = self else { return Poll::Ready(false) };
        ready!(writes.poll_unpin(cx));
        *self = Self::Off;
        Poll::Ready(true)
    }
}
