//! One recovery for all the calls that need it at the same time.

use std::collections::BTreeMap;
use std::future::poll_fn;
use std::num::NonZeroUsize;
use std::pin::pin;
use std::sync::atomic::{AtomicU64, Ordering::Acquire, Ordering::Release};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::task::{Context, Poll, Wake, Waker};
use std::thread::{self, Thread};
use std::time::Duration;

use super::{Recovery, may_go_on};
use crate::GiveUp;
use crate::platform::scope;
use crate::protocol::{Call, Interrupts, Memory, Shared, Site, Stop};

/// Lets the calls that need the same `recover` share one run of it, as when a token expires for all at once.
///
/// One call runs `with`, and the others wait for it and then try again. A call whose attempt began before the last
/// renewal ended used the old token, and so just tries again. If `with` fails or is dropped, the next call that
/// waits runs its own. Clones share one state.
///
/// ```
/// use retry_runtime::{Renewal, retry};
/// use std::io::{self, ErrorKind};
///
/// struct Client {
///     renewal: Renewal,
/// }
///
/// impl Client {
///     #[retry(network, recover(on = ErrorKind::PermissionDenied, with = self.log_in(), shared = &self.renewal))]
///     async fn profile(&self) -> io::Result<String> {
///         Ok(String::new())
///     }
///
///     async fn log_in(&self) -> io::Result<()> {
///         Ok(())
///     }
/// }
///
/// let client = Client { renewal: Renewal::new() };
/// ```
#[derive(Debug, Default)]
pub struct Renewal {
    // Made on first use, so that `new` can be `const`.
    state: OnceLock<Arc<State>>,
}

#[derive(Debug, Default)]
struct State {
    /// The renewals that have succeeded. An attempt that reads it also sees what they have written.
    succeeded: AtomicU64,
    queue: Mutex<Queue>,
}

#[derive(Debug, Default)]
struct Queue {
    is_running: bool,
    /// The calls that wait, by the numbers that they have drawn.
    waiting: BTreeMap<u64, Waker>,
    next_number: u64,
}

impl Renewal {
    /// One that has not run yet.
    pub const fn new() -> Self {
        Self { state: OnceLock::new() }
    }

    fn state(&self) -> Arc<State> {
        Arc::clone(self.state.get_or_init(Arc::default))
    }
}

impl Clone for Renewal {
    fn clone(&self) -> Self {
        Self { state: self.state().into() }
    }
}

impl State {
    fn queue(&self) -> MutexGuard<'_, Queue> {
        self.queue.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// One call's part in a [`Renewal`]. It owns its share, so `with` is free to borrow `self` mutably.
#[derive(Debug)]
pub struct Renewer {
    state: Arc<State>,
    /// The index of the call's `recover` that it is for.
    recovery: usize,
    /// The renewals that had succeeded when the latest attempt began.
    seen: u64,
    /// The number that it drew when it first had to wait.
    number: Option<u64>,
    is_renewing: bool,
}

impl Renewer {
    /// Attaches the `recover` of this index.
    pub fn new(recovery: usize, renewal: &Renewal) -> Self {
        Self { state: renewal.state(), recovery, seen: 0, number: None, is_renewing: false }
    }

    fn pass(&self) -> usize {
        Arc::as_ptr(&self.state).addr()
    }

    /// Is ready once no other call is renewing. This one then is, unless the work has been done for it.
    fn poll_turn(&mut self, waker: &Waker) -> Poll<()> {
        let mut queue = self.state.queue();
        if queue.is_running {
            queue.next_number += 1;
            let number = *self.number.get_or_insert(queue.next_number);
            queue.waiting.insert(number, waker.clone());
            return Poll::Pending;
        }
        self.is_renewing = self.state.succeeded.load(Acquire) == self.seen;
        queue.is_running = self.is_renewing;
        Poll::Ready(())
    }

    fn end(&mut self, has_succeeded: bool) {
        if !std::mem::take(&mut self.is_renewing) {
            return;
        }
        let mut queue = self.state.queue();
        self.state.succeeded.fetch_add(has_succeeded.into(), Release);
        queue.is_running = false;
        let waiting = std::mem::take(&mut queue.waiting);
        drop(queue);
        waiting.into_values().for_each(Waker::wake);
    }
}

/// A call that is dropped, or panics, must not keep the others waiting.
impl Drop for Renewer {
    fn drop(&mut self) {
        self.end(false);
        if let Some(number) = self.number {
            self.state.queue().waiting.remove(&number);
        }
    }
}

impl Shared<'_> {
    /// An attempt begins, with whatever the renewals so far have left.
    #[inline(always)]
    pub(crate) fn note_renewals(&mut self) {
        self.each_renewer().for_each(|renewer| renewer.seen = renewer.state.succeeded.load(Acquire));
    }

    pub(super) fn end_renewal(&mut self, has_succeeded: bool) {
        self.each_renewer().for_each(|renewer| renewer.end(has_succeeded));
    }

    /// Whether this call is a part of the very renewal that a recovery would wait for, and so would wait for ever.
    pub(super) fn is_inside_renewal(&self, recovery: usize) -> bool {
        let mut renewers = self.renewers.as_deref().unwrap_or_default().iter();
        renewers.any(|renewer| renewer.recovery == recovery && scope::has_pass(renewer.pass()))
    }

    /// What stands for the renewal that this call runs.
    pub(super) fn renewal_pass(&self) -> Option<NonZeroUsize> {
        NonZeroUsize::new(self.renewers.as_deref()?.iter().find(|renewer| renewer.is_renewing)?.pass())
    }

    /// Is ready with `true` if this call is to run the recovery that is due, and with `false` if another has.
    fn poll_turn(&mut self, waker: &Waker) -> Poll<bool> {
        let due = self.recoveries.as_deref().and_then(Recovery::due);
        let Some(renewer) = self.each_renewer().find(|renewer| Some(renewer.recovery) == due) else {
            return Poll::Ready(true);
        };
        renewer.poll_turn(waker).map(|()| renewer.is_renewing)
    }

    #[inline(always)]
    fn each_renewer(&mut self) -> impl Iterator<Item = &mut Renewer> {
        self.renewers.as_deref_mut().unwrap_or_default().iter_mut()
    }
}

impl<M: Memory> Call<M> {
    /// Waits while another call runs the recovery that is due, but not past a cancel or a deadline.
    pub async fn wait_for_renewal<T: IntoFuture>(
        &mut self,
        site: &Site,
        mut shared: Shared<'_>,
        mut cancel: Interrupts<'_, impl Future<Output = ()> + Unpin>,
        timer: impl FnOnce(Duration) -> T,
    ) -> Result<(), Stop> {
        let mut deadline =
            pin!(self.attempt(site).deadline.remaining().map(|left| timer(left).into_future()));
        let turn = poll_fn(|cx: &mut Context<'_>| {
            if let Poll::Ready(is_ours) = shared.poll_turn(cx.waker()) {
                return Poll::Ready(Some(is_ours));
            }
            let has_passed =
                deadline.as_mut().as_pin_mut().is_some_and(|deadline| deadline.poll(cx).is_ready());
            shared.is_cancelled = cancel.poll(cx).is_ready();
            if has_passed || shared.is_cancelled { Poll::Ready(None) } else { Poll::Pending }
        });
        let turn = turn.await;
        self.end_wait_for_renewal(site, shared, turn)
    }

    /// The same for a blocking call.
    pub fn block_for_renewal(&mut self, site: &Site, mut shared: Shared<'_>) -> Result<(), Stop> {
        struct Unpark(Thread);

        impl Wake for Unpark {
            fn wake(self: Arc<Self>) {
                self.0.unpark();
            }
        }

        let waker = Arc::new(Unpark(thread::current())).into();
        let turn = loop {
            match (shared.poll_turn(&waker), self.attempt(site).deadline.remaining()) {
                (Poll::Ready(is_ours), _) => break Some(is_ours),
                (Poll::Pending, Some(Duration::ZERO)) => break None,
                (Poll::Pending, Some(left)) => thread::park_timeout(left),
                (Poll::Pending, None) => thread::park(),
            }
        };
        self.end_wait_for_renewal(site, shared, turn)
    }

    /// There is no `turn` if the call has stopped waiting. The failure that it had to recover from then counts.
    fn end_wait_for_renewal(
        &mut self,
        site: &Site,
        shared: Shared<'_>,
        turn: Option<bool>,
    ) -> Result<(), Stop> {
        match turn {
            Some(true) => {}
            Some(false) => shared.end_recovery(),
            None => {
                self.failed = self.failed.saturating_add(1);
                may_go_on(&self.attempt(site), shared.is_cancelled)?;
                // The user's timer has fired a little early.
                return Err(Stop::for_now(GiveUp::DeadlineExceeded, site.plan.first));
            }
        }
        Ok(())
    }
}
