//! Holding a lease while work runs.

use std::future::poll_fn;
use std::pin::Pin;
use std::sync::{Mutex, PoisonError};
use std::task::Poll;
use std::time::Duration;

use tokio::time::{Instant, sleep, sleep_until, timeout_at};

use super::DurableError;
use crate::platform::unless;

/// A fencing token. It is random, so that a record that is deleted and made again cannot repeat one.
pub(super) fn new_token() -> i64 {
    let (high, low) = uuid::Uuid::new_v4().as_u64_pair();
    (high ^ low) as i64
}

/// A lease as its holder sees it.
pub(super) struct Lease {
    pub(super) token: i64,
    length: Duration,
    /// When the latest write that the database accepted was sent. The lease there began no earlier.
    sent: Mutex<Instant>,
}

impl Lease {
    /// A lease that is about to be asked for.
    pub(super) fn new(length: Duration) -> Self {
        Self { token: new_token(), length, sent: Mutex::new(Instant::now()) }
    }

    fn sent(&self) -> Instant {
        *self.sent.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn renewal_due(&self) -> Instant {
        self.sent() + self.length / 3
    }

    /// The holder lets go a tenth early, so that its work has stopped before anyone may take over.
    fn expiry(&self) -> Instant {
        self.sent() + self.length / 10 * 9
    }

    /// Renews once. Returns whether the lease is still ours.
    async fn extend<R>(&self, renew: &impl Fn() -> R) -> Result<bool, DurableError>
    where
        R: Future<Output = Result<u64, DurableError>>,
    {
        let sent = Instant::now();
        let ours = renew().await? > 0;
        if ours {
            *self.sent.lock().unwrap_or_else(PoisonError::into_inner) = sent;
        }
        Ok(ours)
    }

    /// Runs `work` while renewing, and gives `None` as soon as the lease is in doubt.
    ///
    /// Renewal shares the work's task. Work that blocks its thread therefore loses its lease, as it should.
    pub(super) async fn hold<F: Future, R>(
        &self,
        renew: impl Fn() -> R,
        mut work: Pin<&mut F>,
    ) -> Option<F::Output>
    where
        R: Future<Output = Result<u64, DurableError>>,
    {
        // The claim itself may have queued for much of the lease. Nothing has started, so ask again.
        if Instant::now() >= self.renewal_due() && !self.extend(&renew).await.ok()? {
            return None;
        }
        let keep = async {
            loop {
                sleep_until(self.renewal_due()).await;
                let renewed = timeout_at(self.expiry(), persist(self.expiry(), || self.extend(&renew))).await;
                if !matches!(renewed, Ok(Ok(true))) {
                    return;
                }
            }
        };
        // After a stall, the work may be woken before any timer is. It must not run.
        let guarded = poll_fn(|cx| {
            if Instant::now() < self.expiry() { work.as_mut().poll(cx).map(Some) } else { Poll::Ready(None) }
        });
        unless(keep, guarded).await.flatten()
    }
}

/// Repeats a write that is safe to repeat, through a database's passing trouble, until `limit`.
pub(super) async fn persist<T, W>(limit: Instant, mut write: impl FnMut() -> W) -> Result<T, DurableError>
where
    W: Future<Output = Result<T, DurableError>>,
{
    let mut pause = Duration::from_millis(5);
    loop {
        match write().await {
            Err(error) if error.may_pass() && Instant::now() + pause < limit => {}
            result => return result,
        }
        sleep(pause).await;
        pause = Duration::from_secs(1).min(pause * 2);
    }
}
