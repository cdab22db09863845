//! Shares one recovery between all the calls that need it at the same time.

use std::collections::BTreeMap;
use std::future::poll_fn;
use std::num::NonZeroUsize;
use std::pin::pin;
use std::sync::atomic::{AtomicU64, Ordering::Acquire, Ordering::Release};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::task::{Context, Poll, Waker, ready};
use std::thread;
use std::time::Duration;

use super::{Recovery, RecoveryOutcome};
use crate::engine::{Call, CallSite, FailedAttempt, HistorySlot, Interrupts, OptionRefs};
use crate::platform::{scope, thread_waker};

/// Lets the calls that need the same `recover` share one run of it, as when a token expires for all at once.
///
/// One call runs `with`, and the others wait for it and then try again. A call whose attempt began before the
/// last renewal ended used the old token, and so just tries again.
///
/// If `with` fails, it fails for the calls that wait too: each retries or gives up as if its own had, but
/// returns its own error. If it is dropped, the next call that waits runs its own.
///
/// Keep it in a `static` or a field, since each use of a `const` is a new one. Clones share one state.
///
/// It is a lock, so a call that is no longer polled in the middle of `with` holds the others up. Their
/// `attempt_timeout`, deadline or `cancel` ends that wait.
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
    // The state is made on first use, so that `new` can be `const`.
    state: OnceLock<Arc<RenewalState>>,
}

#[derive(Debug, Default)]
struct RenewalState {
    /// The number of renewals that have succeeded. An attempt that reads it also sees what those renewals
    /// have written.
    succeeded: AtomicU64,
    queue: Mutex<RenewalQueue>,
}

#[derive(Debug, Default)]
struct RenewalQueue {
    is_running: bool,
    /// The number of renewals that have failed, and the outcome of the last of them.
    failed: (u64, Option<RecoveryOutcome>),
    /// The wakers of the calls that are waiting, by their numbers.
    waiting: BTreeMap<u64, Waker>,
    next_number: u64,
}

impl Renewal {
    /// Returns a renewal that has not run yet.
    pub const fn new() -> Self {
        Self { state: OnceLock::new() }
    }

    #[inline]
    fn state(&self) -> Arc<RenewalState> {
        Arc::clone(self.state.get_or_init(Arc::default))
    }
}

impl Clone for Renewal {
    fn clone(&self) -> Self {
        Self { state: self.state().into() }
    }
}

impl RenewalState {
    fn queue(&self) -> MutexGuard<'_, RenewalQueue> {
        self.queue.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// One call's connection to a [`Renewal`]. It owns an `Arc` of the state, so `with` is free to borrow `self`
/// mutably.
#[derive(Debug)]
pub struct Renewer {
    state: Arc<RenewalState>,
    /// The index of the call's `recover` that it is for.
    recovery: usize,
    /// How many renewals had succeeded when the latest attempt began.
    seen: u64,
    /// The call's number in the queue, from the first time that it had to wait.
    number: Option<u64>,
    /// While the call waits, this is how many renewals had failed when it began to wait.
    failed_before: Option<u64>,
    is_renewing: bool,
    /// The call's last recovery did not count towards `times`.
    was_uncounted: bool,
}

/// What a call must do once no other call is renewing.
enum RenewalTurn {
    /// It must run `with` itself.
    Ours,
    /// Its attempt began before the last renewal ended, so it only has to try again.
    Outdated,
    /// It has waited for another call's renewal, which had this outcome.
    Theirs(RecoveryOutcome),
}

impl Renewer {
    /// Connects the call's `recover` with this index to `renewal`.
    #[inline]
    pub fn new(recovery: usize, renewal: &Renewal) -> Self {
        Self {
            state: renewal.state(),
            recovery,
            seen: 0,
            number: None,
            failed_before: None,
            is_renewing: false,
            was_uncounted: false,
        }
    }

    fn pass(&self) -> usize {
        Arc::as_ptr(&self.state).addr()
    }

    fn poll_turn(&mut self, waker: &Waker) -> Poll<RenewalTurn> {
        let mut queue = self.state.queue();
        let (failed, last_failure) = queue.failed;
        let is_renewed = self.state.succeeded.load(Acquire) != self.seen;
        let has_failed = self.failed_before.is_some_and(|before| before != failed);
        Poll::Ready(match last_failure {
            Some(outcome) if has_failed && !is_renewed => RenewalTurn::Theirs(outcome),
            _ if queue.is_running => {
                queue.next_number += 1;
                let number = *self.number.get_or_insert(queue.next_number);
                queue.waiting.insert(number, waker.clone());
                self.failed_before = Some(failed);
                return Poll::Pending;
            }
            _ if is_renewed && self.failed_before.is_some() => {
                RenewalTurn::Theirs(RecoveryOutcome::Succeeded)
            }
            _ if is_renewed => RenewalTurn::Outdated,
            _ => {
                (self.is_renewing, queue.is_running) = (true, true);
                RenewalTurn::Ours
            }
        })
    }

    fn end(&mut self, outcome: Option<RecoveryOutcome>) {
        if !std::mem::take(&mut self.is_renewing) {
            return;
        }
        let mut queue = self.state.queue();
        match outcome {
            Some(RecoveryOutcome::Succeeded) => _ = self.state.succeeded.fetch_add(1, Release),
            Some(RecoveryOutcome::Failed { .. }) => queue.failed = (queue.failed.0 + 1, outcome),
            None => {}
        }
        queue.is_running = false;
        let waiting = std::mem::take(&mut queue.waiting);
        drop(queue);
        waiting.into_values().for_each(Waker::wake);
    }

    /// Gives up the renewal that this call runs, and its place in the queue.
    #[cold]
    fn leave(&mut self) {
        self.end(None);
        if let Some(number) = self.number {
            self.state.queue().waiting.remove(&number);
        }
    }
}

/// A call that is dropped, or panics, must not keep the others waiting.
impl Drop for Renewer {
    #[inline]
    fn drop(&mut self) {
        if self.is_renewing || self.number.is_some() {
            self.leave();
        }
    }
}

impl OptionRefs<'_> {
    /// Notes how many renewals have succeeded as an attempt begins.
    #[inline(always)]
    pub(crate) fn note_renewals(&mut self) {
        self.each_renewer().for_each(|renewer| {
            (renewer.seen, renewer.failed_before) = (renewer.state.succeeded.load(Acquire), None);
        });
    }

    /// Ends the renewal that this call runs, if there is one. With no outcome, a waiting call takes it over.
    #[inline(always)]
    pub(crate) fn end_renewal(&mut self, outcome: Option<RecoveryOutcome>) {
        self.each_renewer().for_each(|renewer| renewer.end(outcome));
    }

    #[inline(always)]
    pub(super) fn restart_renewers(&mut self) {
        self.each_renewer().for_each(|renewer| renewer.was_uncounted = false);
    }

    /// Whether this call runs inside the renewal that the recovery would wait for. It would then wait for
    /// ever.
    pub(super) fn is_inside_renewal(&self, recovery: usize) -> bool {
        let mut renewers = self.renewers.as_deref().unwrap_or_default().iter();
        renewers.any(|renewer| renewer.recovery == recovery && scope::has_pass(renewer.pass()))
    }

    /// Returns the pass of the renewal that this call runs.
    pub(super) fn renewal_pass(&self) -> Option<NonZeroUsize> {
        NonZeroUsize::new(self.renewers.as_deref()?.iter().find(|renewer| renewer.is_renewing)?.pass())
    }

    /// Is ready with `None` once the call may go on, or with a failure if the renewal that it waited for has
    /// failed.
    fn poll_turn(&mut self, waker: &Waker) -> Poll<Option<FailedAttempt>> {
        let due = self.recoveries.as_deref().and_then(Recovery::due);
        let Some(renewer) = self.each_renewer().find(|renewer| Some(renewer.recovery) == due) else {
            return Poll::Ready(None);
        };
        let turn = ready!(renewer.poll_turn(waker));
        // An outdated attempt does not count toward `times`, unless it is the second in a row. Otherwise the
        // renewals of other calls could keep this call going for ever.
        renewer.was_uncounted = matches!(turn, RenewalTurn::Outdated) && !renewer.was_uncounted;
        let is_uncounted = renewer.was_uncounted;
        match turn {
            RenewalTurn::Ours => {}
            RenewalTurn::Outdated | RenewalTurn::Theirs(RecoveryOutcome::Succeeded) => {
                self.leave_recovery(is_uncounted)
            }
            RenewalTurn::Theirs(RecoveryOutcome::Failed { is_retried, hint }) => {
                return Poll::Ready(Some(FailedAttempt::of_renewal(is_retried, hint)));
            }
        }
        Poll::Ready(None)
    }

    #[inline(always)]
    fn each_renewer(&mut self) -> impl Iterator<Item = &mut Renewer> {
        self.renewers.as_deref_mut().unwrap_or_default().iter_mut()
    }
}

impl<M: HistorySlot> Call<M> {
    /// Waits while another call runs the recovery that is due. The driver must pass a failure that this
    /// returns to `on_failure`.
    ///
    /// It waits no longer than its own `with` could take, and not past a cancel or a deadline.
    pub async fn wait_for_renewal<T: IntoFuture>(
        &mut self,
        site: &CallSite,
        mut options: OptionRefs<'_>,
        mut cancel: Interrupts<'_, impl Future<Output = ()> + Unpin>,
        (attempt_timeout, timer): (Option<Duration>, impl FnOnce(Duration) -> T),
    ) -> Option<FailedAttempt> {
        let limit = self.attempt(site).deadline.remaining().into_iter().chain(attempt_timeout).min();
        let mut limit = pin!(limit.map(|time| timer(time).into_future()));
        let turn = poll_fn(|cx: &mut Context<'_>| match options.poll_turn(cx.waker()) {
            Poll::Pending
                if limit.as_mut().as_pin_mut().is_some_and(|limit| limit.poll(cx).is_ready())
                    || cancel.poll(cx).is_ready() =>
            {
                Poll::Ready(Some(FailedAttempt::of_renewal(true, None)))
            }
            turn => turn,
        });
        turn.await
    }

    /// Like `wait_for_renewal`, but for a blocking call.
    pub fn block_for_renewal(
        &mut self,
        site: &CallSite,
        mut options: OptionRefs<'_>,
    ) -> Option<FailedAttempt> {
        let waker = thread_waker();
        loop {
            match (options.poll_turn(&waker), self.attempt(site).deadline.remaining()) {
                (Poll::Ready(failure), _) => return failure,
                (Poll::Pending, Some(Duration::ZERO)) => return Some(FailedAttempt::of_renewal(true, None)),
                (Poll::Pending, Some(left)) => thread::park_timeout(left),
                (Poll::Pending, None) => thread::park(),
            }
        }
    }
}
