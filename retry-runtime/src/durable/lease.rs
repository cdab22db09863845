//! Holds a lease on a record. The store's thread renews it, so a task that computes or waits cannot lose it.

use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::Poll;
use std::time::Duration;

use futures_util::task::AtomicWaker;
use tokio::sync::Notify;
use tokio::time::{sleep, timeout};

use super::Store;
use super::alarms::{Alarm, AlarmId};
use super::backoff::Backoff;
use super::clock::Timestamp;
use super::database::CommitError;
use super::test_clock::ClockHold;
use super::transition::{Grant, Id, Transition};
use crate::platform::unless;

/// The furthest ahead that a renewal is scheduled. A longer time could overflow the clock, and an early
/// renewal does no harm.
const LONGEST_ALARM: Duration = Duration::from_secs(7 * 24 * 3600);

/// A lease, which is renewed until this is dropped.
pub(super) struct Lease {
    shared: Arc<LeaseState>,
    first_renewal: AlarmId,
}

struct LeaseState {
    store: Store,
    id: Arc<Id>,
    grant: Grant,
    status: Mutex<LeaseStatus>,
    /// The holder's task, which is woken when the lease is in doubt, renewed or lost.
    holder: AtomicWaker,
    /// Tells the renewals that the lease has been dropped.
    dropped: Notify,
}

#[derive(Clone, Copy)]
struct LeaseStatus {
    /// When the latest write that the database accepted was sent. The lease there began no earlier.
    sent: Timestamp,
    /// When work under the lease was first polled.
    began: Option<Timestamp>,
    is_lost: bool,
}

impl Grant {
    pub(super) fn renewal(self, ran: Option<Duration>) -> Transition {
        match self {
            Self::Record { token, .. } => Transition::Renew { token, ran },
            Self::Cycle { token } => Transition::RenewCycle { token },
        }
    }
}

impl Lease {
    /// Starts to renew a lease, which a write that was `sent` at that time has granted.
    pub(super) fn start(store: &Store, id: &Arc<Id>, grant: Grant, sent: Timestamp) -> Self {
        let status = Mutex::new(LeaseStatus { sent, began: None, is_lost: false });
        let (id, holder, dropped) = (Arc::clone(id), AtomicWaker::new(), Notify::new());
        let shared = Arc::new(LeaseState { store: store.clone(), id, grant, status, holder, dropped });
        let third = store.lease / 3;
        let first_after = match grant {
            Grant::Record { due_in, .. } => due_in.min(LONGEST_ALARM).saturating_sub(third * 2).max(third),
            Grant::Cycle { .. } => third,
        };
        let at = store.now().monotonic + shared.left_of(first_after);
        Self { first_renewal: store.alarms().set(at, Arc::<LeaseState>::clone(&shared)), shared }
    }

    pub(super) fn token(&self) -> i64 {
        let (Grant::Record { token, .. } | Grant::Cycle { token }) = self.shared.grant;
        token
    }

    pub(super) fn is_live(&self) -> bool {
        !self.shared.until_expiry().is_zero()
    }

    /// How long ago work under the lease began, if it has.
    pub(super) fn ran(&self) -> Option<Duration> {
        self.shared.ran()
    }

    /// Runs `work`, and gives `None` as soon as the lease is in doubt.
    pub(super) async fn hold<F: Future>(&self, mut work: Pin<&mut F>) -> Option<F::Output> {
        let (shared, mut clock) = (&*self.shared, None);
        poll_fn(|cx| {
            shared.holder.register(cx.waker());
            let (now, mut status) = (shared.store.now(), shared.status());
            // After a suspend, the work may be woken before the renewals are. It must not run.
            if !status.is_lost && now.since(status.sent) < shared.life() {
                status.began.get_or_insert(now);
                drop(status);
                clock = None;
                return work.as_mut().poll(cx).map(Some);
            }
            if status.is_lost || status.began.is_some() {
                return Poll::Ready(None);
            }
            // The claim took longer than the lease, and the work has not begun. So nothing is lost by waiting
            // for a renewal.
            clock.get_or_insert_with(|| ClockHold::new(shared.store.background()));
            Poll::Pending
        })
        .await
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.shared.store.alarms().cancel(self.first_renewal);
        self.shared.dropped.notify_one();
    }
}

impl Alarm for LeaseState {
    fn ring(self: Arc<Self>) {
        tokio::spawn(async move { unless(self.dropped.notified(), self.keep()).await });
    }
}

impl LeaseState {
    fn status(&self) -> MutexGuard<'_, LeaseStatus> {
        self.status.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn ran(&self) -> Option<Duration> {
        let began = self.status().began?;
        Some(self.store.now().monotonic - began.monotonic)
    }

    /// How long the holder trusts its lease. It lets go a tenth early, so that its work has stopped before
    /// anyone may take over.
    fn life(&self) -> Duration {
        self.store.lease / 10 * 9
    }

    /// Returns the time until `share` has passed since the last renewal.
    fn left_of(&self, share: Duration) -> Duration {
        let LeaseStatus { sent, is_lost, .. } = *self.status();
        if is_lost { Duration::ZERO } else { share.saturating_sub(self.store.now().since(sent)) }
    }

    fn until_expiry(&self) -> Duration {
        self.left_of(self.life())
    }

    async fn keep(&self) {
        while self.renew_in_time().await {
            sleep(self.left_of(self.store.lease / 3)).await;
        }
    }

    /// Renews the lease and says whether it could. The holder learns at once if that takes too long.
    async fn renew_in_time(&self) -> bool {
        let mut renewal = pin!(self.renew());
        let sent = match timeout(self.until_expiry(), renewal.as_mut()).await {
            Ok(sent) => sent,
            Err(_) => {
                self.holder.wake();
                renewal.await
            }
        };
        match sent {
            Some(sent) => self.status().sent = sent,
            None => self.status().is_lost = true,
        }
        self.holder.wake();
        sent.is_some()
    }

    async fn renew(&self) -> Option<Timestamp> {
        let mut backoff = Backoff::new(&self.store, self.store.lease);
        loop {
            match self.store.apply(&self.id, &self.grant.renewal(self.ran())).await {
                Ok(answer) => return answer.matched().then_some(answer.sent),
                Err(error) => backoff.back_off(error, CommitError::may_pass).await.ok()?,
            }
        }
    }
}
