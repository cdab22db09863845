//! The store's steps in the protocol, which are the only awaited ones.

use std::fmt::Display;
use std::pin::{Pin, pin};
use std::time::Duration;

use tokio::time::Instant;

use super::entry::{Claim, Denied, Entry};
use super::ticket::Ticket;
use super::{DurableError, Store};
use crate::classify::ErrorText;
use crate::options::condition::LOOK_AGAIN;
use crate::platform::{random, scope, sleep, timer};
use crate::protocol::{Call, History, Interrupts, Pause, Site, Stop, Terms, report};
use crate::seal::Seal;
use crate::{Context, GiveUp};

/// The end of a call for a reason of the store's.
type Halt = (DurableError, Stop);

/// The error type of a durable function.
#[diagnostic::on_unimplemented(
    message = "`durable` needs a way to turn the store's errors into a `{Self}`",
    label = "`{Self}` does not implement `From<retry_runtime::DurableError>`",
    note = "if the type is yours, add that impl; with thiserror, add a variant `Durable(#[from] retry_runtime::DurableError)`",
    note = "if it is not, return `anyhow::Error`, or an error of your own that wraps it"
)]
pub trait FromDurableError {
    #[doc(hidden)]
    const SEAL: Seal;
    #[doc(hidden)]
    fn from_durable(error: DurableError) -> Self;
}

#[diagnostic::do_not_recommend]
impl<E: From<DurableError>> FromDurableError for E {
    const SEAL: Seal = Seal;

    fn from_durable(error: DurableError) -> Self {
        error.into()
    }
}

/// What the call has last written.
#[derive(Clone, Copy)]
enum Phase {
    /// Nothing, or nothing that it may still change.
    Apart,
    Running,
    Parked(Instant),
}

/// The durable side of one call.
pub struct Stored {
    entry: Entry,
    phase: Phase,
    last_error: Option<String>,
}

impl Stored {
    /// A call that has not touched the store. What is wrong with it comes out of the first `claim`.
    pub fn new(
        store: &Store,
        site: &Site,
        key: &(impl Display + ?Sized),
        input: Result<Option<String>, DurableError>,
    ) -> Self {
        Self {
            entry: Entry::new(store, site.name, key.to_string(), input),
            phase: Phase::Apart,
            last_error: None,
        }
    }

    /// Commits the next attempt, or sits out what stands before it and answers `false`. `site` and `call` take
    /// on the stored policy, count and age.
    pub async fn claim(
        &mut self,
        site: &mut Site,
        call: &mut Call<History>,
        interrupts: Interrupts<'_, impl Future<Output = ()> + Unpin>,
        context: Option<&mut Context>,
    ) -> Result<bool, Halt> {
        let waited = match self.entry.claim(terms(site)).await.map_err(|denied| self.denied(call, denied))? {
            Claim::Go(standing, key) => {
                call.restore_claimed(site, standing);
                context.into_iter().for_each(|context| context.set_key(key));
                self.phase = Phase::Running;
                return Ok(true);
            }
            Claim::Wait(standing, wait) => {
                call.restore(site, standing);
                self.entry.hand_back().await;
                fits_caller(wait)?;
                self.entry.idle(call.wait(interrupts, Pause::retry(wait), sleep(wait))).await
            }
            Claim::Watch(wait) => {
                fits_caller(wait)?;
                interrupts.around(timer(wait)).await
            }
        };
        waited.map(|()| false).map_err(|stop| (DurableError::Cancelled, stop))
    }

    /// The call is held back: the work is due after `wait`, with no attempt spent.
    pub async fn postpone(
        &mut self,
        site: &Site,
        call: &mut Call<History>,
        wait: Duration,
    ) -> Result<(), Halt> {
        self.entry.postpone(terms(site), wait).await.map_err(|denied| self.denied(call, denied))
    }

    /// Awaits a condition, and postpones the work if that takes more than a moment.
    pub async fn hold_for<F: Future<Output = Result<bool, Stop>>>(
        &mut self,
        site: &Site,
        call: &mut Call<History>,
        condition: F,
    ) -> Result<F::Output, Halt> {
        // A worker starts the condition anew each time. So the moment is mostly short, to free the slot, but now
        // and then far longer, or one that takes a while even when it holds would never be met.
        let odds = match Ticket::current().is_some() {
            true => random::draw(Duration::from_micros(500), Duration::from_secs(1)).as_secs_f64(),
            false => 1.0,
        };
        let (moment, mut condition) = (Duration::from_millis(15).div_f64(odds), pin!(condition));
        let ended = self.entry.idle(tokio::time::timeout(moment, condition.as_mut())).await;
        if let Ok(met @ Ok(_)) = ended {
            return Ok(met);
        }
        // Also if the call has ended within the moment, or new work would be lost.
        self.postpone(site, call, random::draw(LOOK_AGAIN, LOOK_AGAIN * 2)).await?;
        if let Ok(stop) = ended {
            return Ok(stop);
        }
        Ok(self.hand_back().await.keep(condition).await)
    }

    /// Runs the claimed attempt for as long as the lease holds.
    pub async fn guard<F: Future>(&mut self, work: Pin<&mut F>) -> Result<F::Output, DurableError> {
        self.entry.hold(work).await
    }

    /// Deletes the record.
    pub async fn succeed(&mut self, call: &mut Call<History>) -> Result<(), Halt> {
        self.entry.succeed().await.map_err(|error| self.lost(call, error))
    }

    /// Keeps the failed attempt's text for the next write.
    pub fn note(&mut self, error: ErrorText<'_>) {
        self.last_error = error.render();
    }

    /// Writes the wait that the core chose.
    pub async fn park(&mut self, site: &Site, call: &Call<History>, wait: Duration) -> Result<(), Halt> {
        self.phase = Phase::Apart;
        let parked = self.entry.park(call.standing(site), wait, self.last_error.as_deref()).await;
        parked.map(|()| self.phase = Phase::Parked(Instant::now())).map_err(|error| {
            let reason = error.reason();
            (error, reason.into())
        })
    }

    /// Keeps the work this caller's through a hook or a wait.
    pub async fn keep<F: Future>(&mut self, hook: F) -> F::Output {
        self.entry.idle(hook).await
    }

    /// What `on_retry` has left of the stored wait.
    pub fn left_of(&self, wait: Duration) -> Duration {
        match self.phase {
            Phase::Parked(at) if at.elapsed() >= Duration::from_millis(50) => {
                wait.saturating_sub(at.elapsed())
            }
            _ => wait,
        }
    }

    /// In a worker the call is dropped here, so that a wait takes no slot.
    pub async fn hand_back(&mut self) -> &mut Self {
        self.entry.hand_back().await;
        self
    }

    /// Writes the end of a call that did not succeed. The caller gets the body's error whatever happens.
    ///
    /// Answers with the same stop, which allows no fallback unless the record is known to have given up.
    pub async fn stop(&mut self, site: &Site, call: &Call<History>, stop: Stop) -> Stop {
        let error = self.last_error.as_deref();
        let written = match (self.phase, stop.resume_after) {
            (Phase::Running, Some(wait)) => self.entry.park(call.standing(site), wait, error).await,
            (Phase::Running | Phase::Parked(_), None) => self.entry.exhaust(stop.reason, error).await,
            (Phase::Apart | Phase::Parked(_), Some(wait))
                if !wait.is_zero() && stop.reason != GiveUp::Cancelled =>
            {
                self.entry.postpone(terms(site), wait).await.map_err(|denied| denied.error)
            }
            _ => Ok(()),
        };
        let is_over = stop.resume_after.is_none() && written.is_ok();
        if let Err(error) = written {
            report::trouble(site.name, "the end of the call could not be stored", ErrorText::Display(&error));
        }
        self.entry.leave().await;
        Stop { allows_fallback: stop.allows_fallback && is_over, ..stop }
    }

    fn denied(&mut self, call: &mut Call<History>, Denied { error, reason, attempts }: Denied) -> Halt {
        call.failed = attempts.map_or(call.failed, |attempts| attempts.try_into().unwrap_or(u8::MAX));
        self.phase = Phase::Apart;
        // Unless the call was refused before it met a record, it does not know what others have done to the work.
        if !matches!(error, DurableError::Invalid(_)) {
            call.note_effect();
        }
        // Work that gave up before this call allows a fallback only if it did then.
        let allows_fallback =
            Stop::from(reason).allows_fallback && Stop::from(error.reason()).allows_fallback;
        (error, Stop { allows_fallback, ..reason.into() })
    }

    /// The attempt has run, and its result counts for nothing.
    pub fn lost(&mut self, call: &mut Call<History>, error: DurableError) -> Halt {
        let attempts = Some(u32::from(call.failed) + 1);
        self.denied(call, Denied { reason: GiveUp::Store, error, attempts })
    }
}

/// A caller's own deadline ends its wait, and not the work.
fn fits_caller(wait: Duration) -> Result<(), Halt> {
    match scope::remaining() {
        Some(left) if wait > left => {
            Err((DurableError::Cancelled, Stop::for_now(GiveUp::DeadlineExceeded, Duration::ZERO)))
        }
        _ => Ok(()),
    }
}

fn terms(site: &Site) -> Terms {
    Terms { plan: site.plan, idempotent: site.idempotent }
}
