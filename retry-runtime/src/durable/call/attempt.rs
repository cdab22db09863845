//! An attempt that the store has counted, and the steps that write its result.

use std::future::pending;
use std::pin::Pin;
use std::time::Duration;

use tokio::time::Instant;

use super::next_attempt::{NextAttempt, WorkProgress, WriteAccess};
use super::pending_write::PendingWrite;
use super::{CallState, StoreStop, StoredCall};
use crate::classify::ErrorText;
use crate::durable::DurableError;
use crate::durable::backoff::WriteResult;
use crate::durable::lease::Lease;
use crate::durable::transition::{Fence, HistoryEntry, Keeper, Transition};
use crate::engine::{Call, CallSite, Checkpoint, History, Next, WorkOptions};
use crate::events;
use crate::platform::unless;
use crate::{Budget, GiveUp};

pub(super) struct RunningAttempt {
    lease: Lease,
    number: u32,
    is_first: bool,
    is_idempotent: bool,
    claimed_at: Instant,
}

impl RunningAttempt {
    pub(super) fn new(lease: Lease, number: u32, is_first: bool, work_options: WorkOptions) -> Self {
        Self { lease, number, is_first, is_idempotent: work_options.idempotent, claimed_at: Instant::now() }
    }

    fn fence(&self) -> Fence {
        Fence::held(self.lease.token())
    }

    fn failed(&self, error: Option<&str>) -> HistoryEntry {
        HistoryEntry { attempt: self.number, error: error.map(String::from) }
    }

    pub(super) fn exhaust(&self, reason: GiveUp, error: Option<&str>) -> Transition {
        Transition::Exhaust { fence: self.fence(), reason, failed: Some(self.failed(error)) }
    }

    /// Returns what must be written if the attempt is dropped. `is_aborted` says that a shutdown has dropped
    /// it. The record is due again after `wait`.
    pub(super) fn drop_write(&self, is_aborted: bool, wait: Duration) -> Transition {
        let (fence, attempts, was_first) = (self.fence(), self.number - 1, self.is_first);
        match self.lease.ran() {
            None => Transition::Unclaim { fence, attempts, was_first, wait },
            Some(_) if !is_aborted => Transition::Interrupt { fence, ran: self.claimed_at.elapsed(), wait },
            Some(_) if self.is_idempotent => Transition::Unclaim { fence, attempts, was_first, wait },
            Some(_) => self.exhaust(GiveUp::NotIdempotent, Some("a shutdown cut the attempt short")),
        }
    }

    pub(super) fn has_begun(&self) -> bool {
        self.lease.ran().is_some()
    }
}

impl StoredCall {
    /// Runs the claimed attempt, or a recovery after it, for as long as the lease holds.
    pub async fn guard<F: Future>(&mut self, work: Pin<&mut F>) -> Result<F::Output, DurableError> {
        let CallState::Running(attempt) = &self.state else { return Err(DurableError::LeaseLost) };
        // Only a spawned call must watch for the end of the grace. The worker drops the calls in its own task
        // itself.
        let abort = async {
            match self.worker.as_ref().filter(|worker| worker.is_spawned) {
                Some(worker) => worker.ticket.until_abort().await,
                None => pending().await,
            }
        };
        unless(abort, attempt.lease.hold(work))
            .await
            .ok_or(DurableError::Cancelled)?
            .ok_or(DurableError::LeaseLost)
    }

    /// Ends the call after `guard` has dropped the attempt with `error`.
    pub fn on_interruption(&mut self, call: &mut Call<History>, error: DurableError) -> StoreStop {
        self.state = self.pending_write().map_or(CallState::Left, CallState::Writing);
        call.count_one_more();
        self.stop_with(call, error)
    }

    /// Deletes the record. The work has succeeded even if that write fails.
    pub async fn on_success(&mut self, budget: Option<&Budget>) {
        let (CallState::Running(attempt), Some(work)) = (self.take_state(), self.idempotency_key) else {
            return;
        };
        budget.iter().filter(|_| attempt.number > 1).for_each(|budget| budget.reward_stored_retry());
        let success = PendingWrite::Success { token: attempt.lease.token(), work };
        let _finishing =
            self.worker.as_ref().map(|worker| worker.ticket.finishing(attempt.claimed_at.elapsed()));
        self.state = CallState::Writing(success.clone());
        drop(attempt);
        match success.make(&self.store, &self.id, self.store.lease).await {
            Ok(()) => self.state = CallState::Over,
            Err(error) => {
                let what = "the work succeeded but its record remains, so it may run again";
                events::trouble(&self.id.name, what, ErrorText::Display(&error));
            }
        }
    }

    /// Keeps the text of a failure for the next write. This is separate from `on_failure` because an
    /// `ErrorText` cannot be held across an await.
    pub fn note(&mut self, error: ErrorText<'_>) {
        self.last_error = error.render();
    }

    /// Stores the wait, if the engine has chosen one. A worker's call keeps the record only if it still
    /// `has_hook` to run.
    pub async fn on_failure(
        &mut self,
        site: &CallSite,
        call: &mut Call<History>,
        next: &Next,
        has_hook: bool,
    ) -> Result<(), StoreStop> {
        let Next::Wait(wait) = *next else { return Ok(()) };
        let keeper = if self.worker.is_none() || has_hook { Keeper::Caller } else { Keeper::Nobody };
        self.park(call.checkpoint(site), wait, keeper).await.map_err(|error| self.stop_with(call, error))
    }

    /// Stores a failed attempt, after which another is due in `wait`.
    pub(super) async fn park(
        &mut self,
        checkpoint: Checkpoint,
        wait: Duration,
        keeper: Keeper,
    ) -> Result<(), DurableError> {
        let CallState::Running(attempt) = self.take_state() else { return Err(DurableError::LeaseLost) };
        let (fence, failed, was_in_time) =
            (attempt.fence(), attempt.failed(self.last_error.as_deref()), attempt.lease.is_live());
        let park = |keeper| Transition::Park {
            fence: fence.clone(),
            count: checkpoint.into(),
            wait,
            keeper,
            failed: failed.clone(),
        };
        self.state = CallState::Writing(PendingWrite::Change(park(Keeper::Nobody)));
        drop(attempt);
        let written = self.store.write_result(&self.id, park(keeper)).await?;
        self.state = CallState::Left;
        match written {
            WriteResult::Written(Some(lease)) => {
                self.waited_for = Some(checkpoint.attempts);
                self.state = CallState::Waiting(NextAttempt {
                    access: WriteAccess::Kept(lease),
                    work: WorkProgress::after_failure(checkpoint, wait),
                });
                Ok(())
            }
            WriteResult::Written(None) => Ok(()),
            WriteResult::Refused if was_in_time => Err(DurableError::Elsewhere),
            WriteResult::Refused => Err(DurableError::LeaseLost),
        }
    }

    /// Returns what is left of the stored wait after `on_retry` has run.
    pub fn left_of(&self, wait: Duration) -> Duration {
        match &self.state {
            // After a quick hook, the wait stays exactly as the policy gave it.
            CallState::Waiting(next_attempt)
                if next_attempt.work.since.elapsed() >= Duration::from_millis(50) =>
            {
                next_attempt.work.time_left()
            }
            _ => wait,
        }
    }
}
