//! Ends a call that has not succeeded.

use std::time::Duration;

use super::next_attempt::WriteAccess;
use super::pending_write::PendingWrite;
use super::{CallState, StoreStop, StoredCall, work_options};
use crate::GiveUp;
use crate::classify::ErrorText;
use crate::durable::DurableError;
use crate::durable::backoff::WriteResult;
use crate::durable::transition::{Keeper, Transition};
use crate::engine::{Call, CallSite, History, Stop, WorkStatus};
use crate::events;
use crate::generated::seal::Seal;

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

impl StoredCall {
    /// Writes the end of the call, and returns `stop` with the status of the work filled in.
    ///
    /// It also returns an error if the call's own last error would mislead. An error that `says_no_effect`
    /// misleads when the work goes on.
    ///
    /// A worker's closure is dropped here, unless the work is over.
    pub async fn finish(
        &mut self,
        site: &CallSite,
        call: &mut Call<History>,
        stop: Stop,
        says_no_effect: bool,
    ) -> (Stop, Option<DurableError>) {
        if let Some(exhausted) = Box::pin(self.exhaust_aborted_attempt()).await {
            return (exhausted.reason().into(), Some(exhausted));
        }
        // This is boxed because its rare paths would make every call's future larger.
        let write_error = Box::pin(self.write_stop(site, call, stop)).await;
        let (error, stop) = match write_error.map(|error| self.stop_with(call, error)) {
            Some((error, stop)) => (Some(error), stop),
            None => (None, stop),
        };
        if let CallState::Over = self.state {
            return (stop, error);
        }
        let Some(worker) = &self.worker else {
            let misleads = says_no_effect || call.has_failed_with_no_effect();
            let error = error.or_else(|| misleads.then(|| self.pending(stop.reason).0));
            return (call.leave_pending(stop, WorkStatus::Pending), error);
        };
        if stop.work_status != WorkStatus::HandedBack {
            events::postponed(site, call.failed(), stop.reason, self.last_error.as_deref());
        }
        worker.ticket.hand_back().await;
        (call.leave_pending(stop, WorkStatus::HandedBack), Some(self.pending(stop.reason).0))
    }

    /// Gives the work up if a shutdown has aborted an attempt that cannot be repeated. Only a spawned call
    /// gets this far, since the others are dropped.
    async fn exhaust_aborted_attempt(&mut self) -> Option<DurableError> {
        let CallState::Writing(PendingWrite::Change(exhaust)) = &self.state else { return None };
        let Transition::Exhaust { reason: reason @ GiveUp::NotIdempotent, failed: Some(failed), .. } =
            exhaust.clone()
        else {
            return None;
        };
        self.worker.as_ref().filter(|worker| worker.ticket.is_aborted())?;
        self.exhaust(exhaust.clone()).await.ok()?;
        Some(DurableError::Exhausted { attempts: failed.attempt, reason, last_error: failed.error })
    }

    /// Stores why the call has stopped. Returns an error if the call has made no attempt, and its work could
    /// not be stored either.
    async fn write_stop(
        &mut self,
        site: &CallSite,
        call: &Call<History>,
        stop: Stop,
    ) -> Option<DurableError> {
        let has_no_record = matches!(self.state, CallState::Unstored | CallState::Reading(_));
        let written = match (&mut self.state, stop.resume_after) {
            (CallState::Running(_), Some(wait)) => {
                self.park(call.checkpoint(site), wait, Keeper::Nobody).await
            }
            (CallState::Running(attempt), None) => {
                let exhaust = attempt.exhaust(stop.reason, self.last_error.as_deref());
                self.exhaust(exhaust).await
            }
            (CallState::Waiting(next_attempt), None) => {
                let failed = next_attempt.work.interrupted.clone();
                let exhaust =
                    Transition::Exhaust { fence: next_attempt.fence(), reason: stop.reason, failed };
                self.exhaust(exhaust).await
            }
            (CallState::Waiting(next_attempt), Some(wait)) => {
                // The engine refunds the token of a retry that a caller does not make, so the record must not
                // count it as paid.
                next_attempt.work.checkpoint.is_paid &= self.worker.is_some() || !call.is_paid();
                let is_unused = matches!(next_attempt.access, WriteAccess::Reserved(_)) && wait.is_zero();
                self.postpone(
                    work_options(site),
                    if is_unused { self.idle_delay() } else { wait },
                    Keeper::Nobody,
                )
                .await
            }
            (CallState::Unstored | CallState::Reading(_), Some(wait)) => {
                self.postpone(work_options(site), wait, Keeper::Nobody).await
            }
            _ => Ok(()),
        };
        match written {
            Err(error) if has_no_record => return Some(error),
            Err(DurableError::Elsewhere) | Ok(()) => {}
            Err(error) => events::trouble(
                site.name,
                "the end of the call could not be stored",
                ErrorText::Display(&error),
            ),
        }
        None
    }

    async fn exhaust(&mut self, exhaust: Transition) -> Result<(), DurableError> {
        self.write_last(exhaust).await?;
        self.state = CallState::Over;
        Ok(())
    }

    /// Makes a write after which the call no longer has the record.
    pub(super) async fn write_last(&mut self, transition: Transition) -> Result<(), DurableError> {
        self.state = CallState::Writing(PendingWrite::Change(transition.clone()));
        let written = self.store.write_result(&self.id, transition).await?;
        self.state = CallState::Left;
        match written {
            WriteResult::Written(_) => Ok(()),
            WriteResult::Refused => Err(DurableError::Elsewhere),
        }
    }

    /// Ends the call with an error from the store.
    pub(super) fn stop_with(&mut self, call: &mut Call<History>, error: DurableError) -> StoreStop {
        let was_rejected =
            self.worker.is_none() && matches!(error, DurableError::Invalid(_) | DurableError::Conflict);
        let mut stop = Stop::from(error.reason());
        if let DurableError::Exhausted { attempts, .. } = error {
            // For work that gave up before this call, the original reason decides whether a fallback runs.
            (stop.reason, self.state) = (GiveUp::AlreadyExhausted, CallState::Over);
            call.set_failed(attempts);
        } else if !matches!(self.state, CallState::Writing(_)) {
            self.state = if was_rejected { CallState::Over } else { CallState::Left };
        }
        // Once the work is stored, other callers may have run it, so its effect is unknown.
        if !was_rejected {
            call.note_effect();
        }
        if self.worker.is_some() {
            self.last_error = Some(error.to_string());
        }
        (error, stop)
    }

    /// Ends the call, and leaves its work for later.
    pub(super) fn pending(&self, reason: GiveUp) -> StoreStop {
        (
            DurableError::Pending { reason, last_error: self.last_error.clone() },
            Stop::for_now(reason, Duration::ZERO),
        )
    }

    /// Ends a worker's call at a point where any other call would wait.
    pub(super) fn hand_back(&self) -> StoreStop {
        let (error, stop) = self.pending(GiveUp::Elsewhere);
        (error, Stop { work_status: WorkStatus::HandedBack, ..stop })
    }
}
