//! Ends a call that has not succeeded.

use std::time::Duration;

use super::pending_write::PendingWrite;
use super::turn::Right;
use super::{Halt, State, Stored, terms};
use crate::GiveUp;
use crate::classify::ErrorText;
use crate::durable::DurableError;
use crate::durable::transition::{Keeper, Transition};
use crate::durable::tries::Concluded;
use crate::protocol::{Call, Fate, History, Site, Stop, report};
use crate::seal::Seal;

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

impl Stored {
    /// Writes the end of the call, and returns `stop` with the status of the work filled in.
    ///
    /// It also returns an error if the call's own last error would mislead. An error that `says_no_effect`
    /// misleads when the work goes on.
    ///
    /// A worker's closure is dropped here, unless the work is over.
    pub async fn finish(
        &mut self,
        site: &Site,
        call: &mut Call<History>,
        stop: Stop,
        says_no_effect: bool,
    ) -> (Stop, Option<DurableError>) {
        if let Some(exhausted) = Box::pin(self.exhaust_cut_attempt()).await {
            return (exhausted.reason().into(), Some(exhausted));
        }
        // This is boxed because its rare paths would make every call's future larger.
        let refusal = Box::pin(self.write_stop(site, call, stop)).await;
        let (error, stop) = match refusal.map(|error| self.halt(call, error)) {
            Some((error, stop)) => (Some(error), stop),
            None => (None, stop),
        };
        if let State::Over = self.state {
            return (stop, error);
        }
        let Some(worker) = &self.worker else {
            let misleads = says_no_effect || call.has_failed_with_no_effect();
            let error = error.or_else(|| misleads.then(|| self.pending(stop.reason).0));
            return (call.leave_pending(stop, Fate::Pending), error);
        };
        if stop.fate != Fate::HandedBack {
            report::postponed(site, call.failed(), stop.reason, self.last_error.as_deref());
        }
        worker.ticket.hand_back().await;
        (call.leave_pending(stop, Fate::HandedBack), Some(self.pending(stop.reason).0))
    }

    /// Gives the work up if a shutdown has aborted an attempt that cannot be repeated. Only a spawned call
    /// gets this far, since the others are dropped.
    async fn exhaust_cut_attempt(&mut self) -> Option<DurableError> {
        let State::Writing(PendingWrite::Change(exhaust)) = &self.state else { return None };
        let Transition::Exhaust { reason: reason @ GiveUp::NotIdempotent, failed: Some(failed), .. } =
            exhaust.clone()
        else {
            return None;
        };
        self.worker.as_ref().filter(|worker| worker.ticket.is_cut())?;
        self.exhaust(exhaust.clone()).await.ok()?;
        Some(DurableError::Exhausted { attempts: failed.attempt, reason, last_error: failed.error })
    }

    /// Stores why the call has stopped. Returns an error if the call has made no attempt, and its work could
    /// not be stored either.
    async fn write_stop(&mut self, site: &Site, call: &Call<History>, stop: Stop) -> Option<DurableError> {
        let is_unstored = matches!(self.state, State::Unstored | State::Reading(_));
        let written = match (&mut self.state, stop.resume_after) {
            (State::Running(_), Some(wait)) => self.park(call.standing(site), wait, Keeper::Nobody).await,
            (State::Running(attempt), None) => {
                let exhaust = attempt.exhaust(stop.reason, self.last_error.as_deref());
                self.exhaust(exhaust).await
            }
            (State::Waiting(turn), None) => {
                let failed = turn.work.interrupted.clone();
                let exhaust = Transition::Exhaust { fence: turn.fence(), reason: stop.reason, failed };
                self.exhaust(exhaust).await
            }
            (State::Waiting(turn), Some(wait)) => {
                // The engine refunds the token of a retry that a caller does not make, so the record must not
                // count it as paid.
                turn.work.standing.is_paid &= self.worker.is_some() || !call.is_paid();
                let is_unused = matches!(turn.right, Right::Reserved(_)) && wait.is_zero();
                self.postpone(terms(site), if is_unused { self.rest() } else { wait }, Keeper::Nobody).await
            }
            (State::Unstored | State::Reading(_), Some(wait)) => {
                self.postpone(terms(site), wait, Keeper::Nobody).await
            }
            _ => Ok(()),
        };
        match written {
            Err(error) if is_unstored => return Some(error),
            Err(DurableError::Elsewhere) | Ok(()) => {}
            Err(error) => report::trouble(
                site.name,
                "the end of the call could not be stored",
                ErrorText::Display(&error),
            ),
        }
        None
    }

    async fn exhaust(&mut self, exhaust: Transition) -> Result<(), DurableError> {
        self.write_last(exhaust).await?;
        self.state = State::Over;
        Ok(())
    }

    /// Makes a write after which the call no longer has the record.
    pub(super) async fn write_last(&mut self, transition: Transition) -> Result<(), DurableError> {
        self.state = State::Writing(PendingWrite::Change(transition.clone()));
        let concluded = self.store.conclude(&self.id, transition).await?;
        self.state = State::Left;
        match concluded {
            Concluded::Written(_) => Ok(()),
            Concluded::Refused => Err(DurableError::Elsewhere),
        }
    }

    /// Ends the call with an error from the store.
    pub(super) fn halt(&mut self, call: &mut Call<History>, error: DurableError) -> Halt {
        let is_unstored =
            self.worker.is_none() && matches!(error, DurableError::Invalid(_) | DurableError::Conflict);
        let mut stop = Stop::from(error.reason());
        if let DurableError::Exhausted { attempts, .. } = error {
            // For work that gave up before this call, the original reason decides whether a fallback runs.
            (stop.reason, self.state) = (GiveUp::AlreadyExhausted, State::Over);
            call.set_failed(attempts);
        } else if !matches!(self.state, State::Writing(_)) {
            self.state = if is_unstored { State::Over } else { State::Left };
        }
        // Once the work is stored, other callers may have run it, so its effect is unknown.
        if !is_unstored {
            call.note_effect();
        }
        if self.worker.is_some() {
            self.last_error = Some(error.to_string());
        }
        (error, stop)
    }

    /// Ends the call, and leaves its work for later.
    pub(super) fn pending(&self, reason: GiveUp) -> Halt {
        (
            DurableError::Pending { reason, last_error: self.last_error.clone() },
            Stop::for_now(reason, Duration::ZERO),
        )
    }

    /// Ends a worker's call at a point where any other call would wait.
    pub(super) fn hand_back(&self) -> Halt {
        let (error, stop) = self.pending(GiveUp::Elsewhere);
        (error, Stop { fate: Fate::HandedBack, ..stop })
    }
}
