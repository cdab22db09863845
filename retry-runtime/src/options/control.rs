//! The option `control`: shows a call's status from outside, and can end its wait.

use std::pin::Pin;
use std::sync::{Arc, OnceLock};
use std::task::{Context, Poll, ready};

use tokio::sync::futures::OwnedNotified;
use tokio::sync::{Notify, watch};

use crate::engine::Pause;
use crate::platform::Instant;
use crate::{GiveUp, Hold};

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
    /// The call is waiting to make an attempt.
    #[non_exhaustive]
    Waiting {
        /// The attempt that failed, or 0 if the first is held back.
        attempt: u32,
        /// When the wait ends. For a `wait_for` the end is unknown, so this is when the wait began.
        until: Instant,
        /// What holds the call back, if this is not the policy's own wait.
        held: Option<Hold>,
    },
    /// The call succeeded.
    Succeeded,
    /// The call gave up.
    #[non_exhaustive]
    Failed {
        /// Why it gave up.
        reason: GiveUp,
    },
    /// The call was dropped, or its `cancel` future finished.
    Cancelled,
}

#[derive(Debug, Default)]
struct ControlState {
    status: watch::Sender<Status>,
    retry_now: Arc<Notify>,
}

impl ControlState {
    fn show(&self, status: Status) {
        // Waking receivers is most of the cost, so it is skipped while there are none. Their number is read
        // under the status's lock, so a receiver that subscribes later sees this status.
        self.status.send_if_modified(|shown| {
            *shown = status;
            self.status.receiver_count() > 0
        });
    }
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
    // The state is made on first use, so that `new` can be `const`.
    shared: OnceLock<Arc<ControlState>>,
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
    ///
    /// It lets no call through that is [held back](Hold).
    pub fn retry_now(&self) {
        self.shared().retry_now.notify_waiters();
    }

    #[inline]
    fn shared(&self) -> &Arc<ControlState> {
        self.shared.get_or_init(Arc::default)
    }
}

impl Clone for Control {
    fn clone(&self) -> Self {
        Self { shared: Arc::clone(self.shared()).into() }
    }
}

pin_project_lite::pin_project! {
    /// One call's connection to a [`Control`]. It owns an `Arc` of the state, so the body is free to borrow
    /// `self` mutably.
    pub struct ControlHandle {
        shared: Arc<ControlState>,
        final_status: Status,
        #[pin]
        pressed: Option<OwnedNotified>,
    }

    impl PinnedDrop for ControlHandle {
        fn drop(this: Pin<&mut Self>) {
            this.shared.show(this.final_status);
        }
    }
}

impl ControlHandle {
    /// Attaches a call that is about to begin.
    #[inline]
    pub fn new(control: &Control) -> Self {
        Self { shared: Arc::clone(control.shared()), final_status: Status::Cancelled, pressed: None }
    }

    pub(crate) fn show_running(&self, attempt: u32) {
        self.shared.show(Status::Running { attempt });
    }

    pub(crate) fn show_waiting(mut self: Pin<&mut Self>, attempt: u32, Pause { wait, held }: Pause) {
        // Listen before showing the status, so that a button press in answer to it is not missed. A call that
        // a cooldown holds does not listen, because it would only find the same ban again.
        let listens = held != Some(Hold::Cooldown);
        let pressed = listens.then(|| Arc::clone(&self.shared.retry_now).notified_owned());
        self.as_mut().project().pressed.set(pressed);
        self.shared.show(Status::Waiting { attempt, until: Instant::now() + wait, held });
    }

    /// Is ready if [`Control::retry_now`] has been called during this wait.
    pub(crate) fn poll_retry_now(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        let mut pressed = self.project().pressed;
        ready!(pressed.as_mut().as_pin_mut().map_or(Poll::Pending, |pressed| pressed.poll(cx)));
        // One press ends one wait.
        pressed.set(None);
        Poll::Ready(())
    }

    /// Sets the status that is shown once the call has returned.
    #[inline]
    pub(crate) fn end(self: Pin<&mut Self>, end: Result<(), GiveUp>) {
        *self.project().final_status = match end {
            Ok(()) => Status::Succeeded,
            Err(GiveUp::Cancelled) => Status::Cancelled,
            Err(reason) => Status::Failed { reason },
        };
    }
}
