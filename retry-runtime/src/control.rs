//! Watching a call from outside, and ending its wait.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use tokio::sync::{Notify, watch};
use tokio::time::Instant;

use crate::GiveUp;
use crate::driver::pause::unless;

/// What a call is doing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Status {
    /// No call has begun.
    #[default]
    Idle,
    /// An attempt is running.
    #[non_exhaustive]
    Running {
        /// Its number, from 1.
        attempt: u32,
    },
    /// An attempt failed, and the call is waiting to make the next.
    #[non_exhaustive]
    Waiting {
        /// The attempt that failed.
        attempt: u32,
        /// When the wait ends.
        until: Instant,
    },
    /// The call succeeded.
    Succeeded,
    /// The call gave up.
    #[non_exhaustive]
    Failed {
        /// Why.
        reason: GiveUp,
    },
    /// The call was dropped, or its `cancel` future finished.
    Cancelled,
}

#[derive(Debug, Default)]
struct Shared {
    status: watch::Sender<Status>,
    retry_now: Notify,
}

/// A window on a function's retries, for a status line and a retry button.
///
/// Clones share one state. Where calls overlap on one `Control`, the status is that of the latest change,
/// and [`retry_now`](Self::retry_now) ends every wait.
///
/// ```
/// use retry_runtime::{Control, Status, retry};
///
/// static SYNC: Control = Control::new();
///
/// #[retry(network, control = &SYNC)]
/// async fn sync() -> std::io::Result<()> {
///     Ok(())
/// }
///
/// assert_eq!(SYNC.status(), Status::Idle);
/// ```
#[derive(Debug, Default)]
pub struct Control {
    // Made on first use, so that `new` can be `const`.
    shared: OnceLock<Arc<Shared>>,
}

impl Control {
    /// An idle control.
    pub const fn new() -> Self {
        Self { shared: OnceLock::new() }
    }

    /// The status now.
    pub fn status(&self) -> Status {
        *self.shared().status.borrow()
    }

    /// A receiver that wakes on each change. A slow reader sees the latest status, not every one.
    pub fn watch(&self) -> watch::Receiver<Status> {
        self.shared().status.subscribe()
    }

    /// Ends the current wait, even one that a hint asked for. With no wait under way it does nothing.
    pub fn retry_now(&self) {
        self.shared().retry_now.notify_waiters();
    }

    fn shared(&self) -> &Arc<Shared> {
        self.shared.get_or_init(Arc::default)
    }
}

impl Clone for Control {
    fn clone(&self) -> Self {
        Self { shared: Arc::clone(self.shared()).into() }
    }
}

/// One call's hold on a [`Control`]. It owns its share, so the body is free to borrow `self` mutably.
#[derive(Debug)]
pub struct Reporter {
    shared: Arc<Shared>,
    last_word: Status,
}

impl Reporter {
    /// Attaches a call that is about to begin.
    pub fn new(control: &Control) -> Self {
        Self { shared: Arc::clone(control.shared()), last_word: Status::Cancelled }
    }

    /// An attempt begins.
    pub fn running(&self, attempt: u32) {
        self.shared.status.send_replace(Status::Running { attempt });
    }

    /// Runs `sleep`, which lasts `wait`, unless someone asks to retry now.
    pub async fn waiting(&self, next_attempt: u32, wait: Duration, sleep: impl Future) {
        // Listen first: a button pressed in answer to this status must not be missed.
        let pressed = self.shared.retry_now.notified();
        let attempt = next_attempt.saturating_sub(1);
        self.shared.status.send_replace(Status::Waiting { attempt, until: Instant::now() + wait });
        unless(pressed, sleep).await;
    }

    /// Runs `sleep` for a call that may have no control.
    pub(crate) async fn maybe_waiting(
        reporter: Option<&Self>,
        next_attempt: u32,
        wait: Duration,
        sleep: impl Future,
    ) {
        match reporter {
            Some(reporter) => reporter.waiting(next_attempt, wait, sleep).await,
            None => drop(sleep.await),
        }
    }

    /// The call succeeded.
    pub fn succeeded(mut self) {
        self.last_word = Status::Succeeded;
    }

    /// The call gave up.
    pub fn stopped(mut self, reason: GiveUp) {
        if reason != GiveUp::Cancelled {
            self.last_word = Status::Failed { reason };
        }
    }
}

impl Drop for Reporter {
    fn drop(&mut self) {
        self.shared.status.send_replace(self.last_word);
    }
}
