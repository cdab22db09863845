//! Holding a lease while work runs.

use std::future::poll_fn;
use std::pin::Pin;
use std::sync::{Mutex, PoisonError};
use std::task::Poll;
use std::time::Duration;

use tokio::time::{sleep, timeout};

use super::DurableError;
use super::clock::Moment;
use super::store::Tries;
use super::writer::Answer;
use crate::platform::unless;

/// A lease as its holder sees it.
pub(super) struct Lease {
    pub(super) token: i64,
    length: Duration,
    /// When the latest write that the database accepted was sent. The lease there began no earlier.
    sent: Mutex<Moment>,
}

impl Lease {
    pub(super) fn new(token: i64, length: Duration, granted: &Answer) -> Self {
        Self { token, length, sent: Mutex::new(granted.sent) }
    }

    /// What is left of the first `share` of the lease.
    fn left_of(&self, share: Duration) -> Duration {
        share.saturating_sub(self.sent.lock().unwrap_or_else(PoisonError::into_inner).elapsed())
    }

    fn until_renewal(&self) -> Duration {
        self.left_of(self.length / 3)
    }

    /// The holder lets go a tenth early, so that its work has stopped before anyone may take over.
    fn until_expiry(&self) -> Duration {
        self.left_of(self.length / 10 * 9)
    }

    pub(super) fn is_live(&self) -> bool {
        !self.until_expiry().is_zero()
    }

    async fn extend<R>(&self, renew: &impl Fn() -> R) -> Result<(), DurableError>
    where
        R: Future<Output = Result<Answer, DurableError>>,
    {
        let mut tries = Tries::within(self.length);
        loop {
            match renew().await {
                Ok(answer) if answer.matched() => {
                    *self.sent.lock().unwrap_or_else(PoisonError::into_inner) = answer.sent;
                    return Ok(());
                }
                Ok(_) => return Err(DurableError::LeaseLost),
                Err(error) => tries.outwait(error, DurableError::may_pass).await?,
            }
        }
    }

    /// Before work begins. The claim may have taken much of the lease, and nothing is lost by asking again.
    pub(super) async fn freshen<R>(&self, renew: impl Fn() -> R) -> Result<(), DurableError>
    where
        R: Future<Output = Result<Answer, DurableError>>,
    {
        if self.until_renewal().is_zero() { self.extend(&renew).await } else { Ok(()) }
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
        R: Future<Output = Result<Answer, DurableError>>,
    {
        let keep = async {
            loop {
                sleep(self.until_renewal()).await;
                if !matches!(timeout(self.until_expiry(), self.extend(&renew)).await, Ok(Ok(()))) {
                    return;
                }
            }
        };
        // After a stall or a suspend, the work may be woken before any timer is. It must not run.
        let guarded =
            poll_fn(|cx| if self.is_live() { work.as_mut().poll(cx).map(Some) } else { Poll::Ready(None) });
        unless(keep, guarded).await.flatten()
    }
}

#[cfg(test)]
mod tests {
    use std::future::pending;
    use std::pin::pin;
    use std::time::SystemTime;

    use tokio::time::Instant;

    use super::*;
    use crate::durable::clock::SIMULATED;

    #[tokio::test(start_paused = true)]
    async fn work_does_not_go_on_after_a_suspend() {
        let (length, began) = (Duration::from_secs(30), SystemTime::now());
        for (suspend, goes_on) in [(length / 2, true), (length, false)] {
            SIMULATED.set(Some((began, Instant::now())));
            let lease = Lease::new(1, length, &Answer { rows: Vec::new(), sent: Moment::now() });
            let work = pin!(async {
                SIMULATED.set(Some((began + suspend, Instant::now())));
                sleep(Duration::from_millis(1)).await;
            });
            assert_eq!(lease.hold(pending, work).await.is_some(), goes_on);
        }
    }
}
