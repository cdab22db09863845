//! The steps before an attempt, up to the commit that counts it.

use std::pin::{Pin, pin};
use std::task::Poll;
use std::time::Duration;

use super::attempt::RunningAttempt;
use super::next_attempt::{NextAttempt, Stage, WorkProgress, WriteAccess, unstarted};
use super::pending_write::PendingWrite;
use super::{CallState, StoreStop, StoredCall, work_options};
use crate::durable::DurableError;
use crate::durable::transition::{Fence, Keeper, StoredCounts, Transition, Work, new_token};
use crate::engine::{Call, CallSite, Checkpoint, History, Interrupts, Pause, Stop, WorkOptions};
use crate::platform::{scope, sleep, timer};
use crate::{Budget, Context, GiveUp};

/// How often a second caller reads a lease, to learn whether its holder is still alive.
const WATCH_INTERVAL: Duration = Duration::from_millis(100);
/// How often a worker's call checks a budget that is spent.
const BUDGET_INTERVAL: Duration = Duration::from_millis(25);

impl StoredCall {
    /// Loads stored work into `site` and `call`: its policy, its count and its age. It also pays for the
    /// retry.
    ///
    /// It returns `false` if the call has waited or has lost a race, and the driver must then call it again.
    pub async fn before_attempt(
        &mut self,
        site: &mut CallSite,
        call: &mut Call<History>,
        budget: Option<&Budget>,
        interrupts: Interrupts<'_, impl Future<Output = ()> + Unpin>,
    ) -> Result<bool, StoreStop> {
        call.mark_stored();
        if let CallState::Refused(_) = self.state {
            let CallState::Refused(error) = self.take_state() else { unreachable!("it was just matched") };
            return Err(self.stop_with(call, error));
        }
        if let Some(left) =
            self.read(work_options(site)).await.map_err(|error| self.stop_with(call, error))?
        {
            let wait = fits_caller(left.min(WATCH_INTERVAL))?;
            return interrupts.around(timer(wait)).await.map(|()| false).map_err(wait_ended);
        }
        let CallState::Waiting(NextAttempt { work, .. }) = &mut self.state else { return Ok(true) };
        if let Stage::Read(may_resume) = work.stage {
            call.restore(site, work.checkpoint_now());
            work.stage = Stage::Restored;
            if let Err(reason) = may_resume {
                return Box::pin(self.exhaust_unattempted(call, reason)).await.map(|()| false);
            }
            let (attempts, left) = (Some(work.checkpoint.attempts), work.time_left());
            if std::mem::replace(&mut self.waited_for, attempts) != attempts
                && !left.is_zero()
                && self.worker.is_none()
            {
                let wait = fits_caller(left)?;
                self.keep(site, call, Duration::ZERO).await?;
                return call
                    .wait(interrupts, Pause::retry(wait), sleep(wait))
                    .await
                    .map(|()| false)
                    .map_err(wait_ended);
            }
        }
        if !call.pay_for_stored_retry(budget) {
            Box::pin(self.wait_for_token(site, call, budget)).await?;
        }
        if let CallState::Waiting(NextAttempt { work, .. }) = &mut self.state {
            (work.stage, work.checkpoint.is_paid) = (Stage::Admitted, call.is_paid());
        }
        Ok(true)
    }

    /// Gives the work up without an attempt, because the record's own policy allows no more.
    async fn exhaust_unattempted(
        &mut self,
        call: &mut Call<History>,
        reason: GiveUp,
    ) -> Result<(), StoreStop> {
        let CallState::Waiting(next_attempt) = self.take_state() else { return Ok(()) };
        let (attempts, failed) =
            (next_attempt.work.checkpoint.attempts, next_attempt.work.interrupted.clone());
        let exhaust = Transition::Exhaust { fence: next_attempt.fence(), reason, failed: failed.clone() };
        self.state = CallState::Writing(PendingWrite::Change(exhaust.clone()));
        let error = match self.store.apply_with_retries(&self.id, &exhaust).await {
            Ok(answer) if answer.matched() => {
                self.state = CallState::Over;
                let last_error = failed.and_then(|failed| failed.error).or(next_attempt.work.last_error);
                let (error, stop) =
                    self.stop_with(call, DurableError::Exhausted { attempts, reason, last_error });
                return Err((error, Stop { reason, ..stop }));
            }
            Ok(_) => return self.lose_race().map_err(|error| self.stop_with(call, error)),
            Err(error) => error,
        };
        Err(self.stop_with(call, error))
    }

    /// Handles a spent budget. A worker's record is held until there is a token, and any other call stops.
    async fn wait_for_token(
        &mut self,
        site: &CallSite,
        call: &mut Call<History>,
        budget: Option<&Budget>,
    ) -> Result<(), StoreStop> {
        if self.worker.is_none() {
            return Err(self.pending(GiveUp::BudgetExhausted));
        }
        let token = async {
            while !budget.is_none_or(Budget::spend_on_stored_retry) {
                tokio::time::sleep(BUDGET_INTERVAL).await;
            }
            Ok(true)
        };
        let _ = self.await_condition(site, call, token).await?;
        call.note_paid();
        Ok(())
    }

    /// Awaits a `wait_for`. If the condition is not met at once, the work is stored first, or a worker's slot
    /// is freed.
    pub async fn await_condition(
        &mut self,
        site: &CallSite,
        call: &mut Call<History>,
        condition: impl Future<Output = Result<bool, Stop>>,
    ) -> Result<Result<bool, Stop>, StoreStop> {
        let mut condition = pin!(condition);
        if let Poll::Ready(ended) = std::future::poll_fn(|cx| Poll::Ready(condition.as_mut().poll(cx))).await
        {
            return Ok(ended);
        }
        if self.worker.is_some() {
            let has_queued =
                |call: &Self| call.worker.as_ref().is_some_and(|worker| worker.ticket.has_queued());
            let had_queued = has_queued(self);
            let ended = self.watch_for_worker(call, condition).await?;
            // If the call had to queue for a slot, the condition may no longer hold. `false` makes the call
            // check it again.
            return Ok(ended.map(|is_met| is_met && had_queued == has_queued(self)));
        }
        self.keep(site, call, Duration::ZERO).await?;
        Ok(condition.await)
    }

    async fn watch_for_worker<T>(
        &mut self,
        call: &mut Call<History>,
        condition: Pin<&mut impl Future<Output = T>>,
    ) -> Result<T, StoreStop> {
        let (Some(worker), CallState::Waiting(next_attempt)) = (&self.worker, &self.state) else {
            return Err(self.stop_with(call, DurableError::LeaseLost));
        };
        let looks = next_attempt.work.looks.saturating_add(1);
        if let Some(ended) = worker.ticket.watch(looks, condition).await {
            return Ok(ended);
        }
        let hold = Transition::Hold { fence: next_attempt.fence(), looks, flags: next_attempt.flags() };
        self.write_last(hold).await.map_err(|error| self.stop_with(call, error))?;
        Err(self.hand_back())
    }

    /// Runs before the engine waits for `pause`. A worker's call ends here instead, so that a wait takes no
    /// slot.
    pub async fn before_pause(
        &mut self,
        site: &CallSite,
        call: &mut Call<History>,
        pause: Pause,
    ) -> Result<(), StoreStop> {
        // The wait after a failure is stored already.
        let wait = if pause.held.is_some() { pause.wait } else { Duration::ZERO };
        if self.worker.is_some() {
            let (error, stop) = self.hand_back();
            return Err((error, Stop { resume_after: Some(wait), ..stop }));
        }
        self.keep(site, call, wait).await
    }

    /// Stores the work so that it is due no sooner than after `wait`, and tells workers to leave it to this
    /// call.
    async fn keep(
        &mut self,
        site: &CallSite,
        call: &mut Call<History>,
        wait: Duration,
    ) -> Result<(), StoreStop> {
        if wait.is_zero()
            && matches!(self.state, CallState::Waiting(NextAttempt { access: WriteAccess::Kept(_), .. }))
        {
            return Ok(());
        }
        Box::pin(self.postpone(work_options(site), wait, Keeper::Caller))
            .await
            .map_err(|error| self.stop_with(call, error))
    }

    /// Puts the next attempt off for `wait`, without counting one. A stored wait is never shortened.
    pub(super) async fn postpone(
        &mut self,
        work_options: WorkOptions,
        wait: Duration,
        keeper: Keeper,
    ) -> Result<(), DurableError> {
        // If another caller's attempt is running, the work is already stored, and there is nothing to write.
        while self.read(work_options).await?.is_none() {
            let (transition, token, work, idempotency_key) = match self.take_state() {
                CallState::Waiting(next_attempt) => {
                    let (fence, flags) = (next_attempt.fence(), next_attempt.flags());
                    let (token, wait) =
                        (fence.next, Some(wait).filter(|wait| *wait > next_attempt.work.time_left()));
                    (
                        Transition::Postpone { fence, wait, keeper, flags },
                        token,
                        next_attempt.work,
                        self.idempotency_key,
                    )
                }
                CallState::Unstored => {
                    let (token, work) = (new_token(), Work::new(self.input.clone()));
                    let idempotency_key = Some(work.idempotency_key);
                    (
                        Transition::Enqueue { token, work, after: wait, keeper, is_call: true },
                        token,
                        WorkProgress::unstarted(work_options),
                        idempotency_key,
                    )
                }
                other => {
                    self.state = other;
                    break;
                }
            };
            self.state = match (keeper, &transition) {
                (Keeper::Caller, _) => CallState::Writing(PendingWrite::give_back(token)),
                (Keeper::Nobody, Transition::Postpone { .. }) => {
                    CallState::Writing(PendingWrite::Change(transition.clone()))
                }
                (Keeper::Nobody, _) => CallState::Left,
            };
            let answer = self.store.apply_with_retries(&self.id, &transition).await?;
            if answer.matched() {
                self.idempotency_key = idempotency_key;
                let kept = answer.lease.map(|lease| NextAttempt { access: WriteAccess::Kept(lease), work });
                self.state = kept.map_or(CallState::Left, CallState::Waiting);
                break;
            }
            self.met_other_input = answer.met_other_input;
            self.lose_race()?;
        }
        Ok(())
    }

    /// Counts the next attempt in the store. It returns `false` if the record has changed, and the driver
    /// must then go back to `before_attempt`.
    pub async fn claim(
        &mut self,
        site: &mut CallSite,
        call: &mut Call<History>,
        context: Option<&mut Context>,
    ) -> Result<bool, StoreStop> {
        let claimed =
            self.count_attempt(work_options(site)).await.map_err(|error| self.stop_with(call, error))?;
        let Some((checkpoint, idempotency_key)) = claimed.zip(self.idempotency_key) else { return Ok(false) };
        call.restore_claimed(site, checkpoint);
        context.into_iter().for_each(|context| context.set_key(idempotency_key));
        self.worker.iter().for_each(|worker| worker.ticket.has_claimed());
        self.waited_for = None;
        Ok(true)
    }

    async fn count_attempt(&mut self, work_options: WorkOptions) -> Result<Option<Checkpoint>, DurableError> {
        let (before, was_first, claim, fence, idempotency_key) = match self.take_state() {
            CallState::Unstored => {
                let (token, work) = (new_token(), Work::new(self.input.clone()));
                let idempotency_key = Some(work.idempotency_key);
                let begin = Transition::Begin { token, work, policy: work_options.plan.to_string() };
                (unstarted(work_options), true, begin, Fence::held(token), idempotency_key)
            }
            CallState::Waiting(next_attempt) if next_attempt.work.stage == Stage::Admitted => {
                let (before, was_first) = (next_attempt.work.checkpoint_now(), next_attempt.work.is_first);
                let (claim, undo) = self.claim_of(next_attempt, before);
                (before, was_first, claim, undo, self.idempotency_key)
            }
            CallState::Running(_) | CallState::Writing(_) | CallState::Left | CallState::Over => {
                return Err(DurableError::LeaseLost);
            }
            unadmitted => {
                self.state = unadmitted;
                return Ok(None);
            }
        };
        let undo =
            Transition::Unclaim { fence, attempts: before.attempts, was_first, wait: self.idle_delay() };
        self.state = CallState::Writing(PendingWrite::Change(undo));
        let answer = self.store.apply_with_retries(&self.id, &claim).await?;
        let Some(lease) = answer.lease else {
            self.met_other_input = answer.met_other_input;
            return self.lose_race().map(|()| None);
        };
        let checkpoint = with_next_attempt(before);
        self.idempotency_key = idempotency_key;
        self.state =
            CallState::Running(RunningAttempt::new(lease, checkpoint.attempts, was_first, work_options));
        Ok(Some(checkpoint))
    }

    /// Returns the transition that claims the next attempt, and a fence that matches the record whether or
    /// not that claim gets through.
    fn claim_of(&self, next_attempt: NextAttempt, before: Checkpoint) -> (Transition, Fence) {
        let fence = next_attempt.fence();
        let earlier =
            fence.held.zip(self.idempotency_key).map(|(token, work)| (token, work.to_string().into()));
        let either = Fence { seen: earlier.or_else(|| fence.seen.clone()), ..Fence::held(fence.next) };
        let (count, policy) = (
            StoredCounts::from(with_next_attempt(before)),
            next_attempt.work.is_first.then(|| before.plan.to_string()),
        );
        (Transition::Claim { fence, count, policy, interrupted: next_attempt.work.interrupted }, either)
    }
}

fn with_next_attempt(before: Checkpoint) -> Checkpoint {
    Checkpoint { attempts: before.attempts.saturating_add(1), is_paid: false, ..before }
}

/// Refuses a wait that would end past an inherited deadline. That ends this call, but not the work.
fn fits_caller(wait: Duration) -> Result<Duration, StoreStop> {
    match scope::remaining() {
        Some(left) if wait > left => Err(wait_ended(Stop::for_now(GiveUp::DeadlineExceeded, Duration::ZERO))),
        _ => Ok(wait),
    }
}

fn wait_ended(stop: Stop) -> StoreStop {
    (DurableError::Cancelled, stop)
}
