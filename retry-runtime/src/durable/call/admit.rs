//! The steps before an attempt, up to the commit that counts it.

use std::pin::{Pin, pin};
use std::task::Poll;
use std::time::Duration;

use super::attempt::Attempt;
use super::pending_write::PendingWrite;
use super::turn::{Progress, Right, Stage, Turn, unstarted};
use super::{Halt, State, Stored, terms};
use crate::durable::DurableError;
use crate::durable::transition::{Count, Fence, Keeper, Transition, Work, new_token};
use crate::platform::{scope, sleep, timer};
use crate::protocol::{Call, History, Interrupts, Pause, Site, Standing, Stop, Terms};
use crate::{Budget, Context, GiveUp};

/// How often a second caller reads a lease, to learn whether its holder is still alive.
const WATCH_INTERVAL: Duration = Duration::from_millis(100);
/// How often a worker's call checks a budget that is spent.
const BUDGET_INTERVAL: Duration = Duration::from_millis(25);

impl Stored {
    /// Loads stored work into `site` and `call`: its policy, its count and its age. It also pays for the
    /// retry.
    ///
    /// It returns `false` if the call has waited or has lost a race, and the driver must then call it again.
    pub async fn before_attempt(
        &mut self,
        site: &mut Site,
        call: &mut Call<History>,
        budget: Option<&Budget>,
        interrupts: Interrupts<'_, impl Future<Output = ()> + Unpin>,
    ) -> Result<bool, Halt> {
        call.mark_stored();
        if let State::Refused(_) = self.state {
            let State::Refused(error) = self.take_state() else { unreachable!("it was just matched") };
            return Err(self.halt(call, error));
        }
        if let Some(left) = self.read(terms(site)).await.map_err(|error| self.halt(call, error))? {
            let wait = fits_caller(left.min(WATCH_INTERVAL))?;
            return interrupts.around(timer(wait)).await.map(|()| false).map_err(cancelled);
        }
        let State::Waiting(Turn { work, .. }) = &mut self.state else { return Ok(true) };
        if let Stage::Read(verdict) = work.stage {
            call.restore(site, work.standing_now());
            work.stage = Stage::Restored;
            if let Err(reason) = verdict {
                return Box::pin(self.exhaust_unattempted(call, reason)).await.map(|()| false);
            }
            let (attempts, left) = (Some(work.standing.attempts), work.time_left());
            if std::mem::replace(&mut self.served, attempts) != attempts
                && !left.is_zero()
                && self.worker.is_none()
            {
                let wait = fits_caller(left)?;
                self.keep(site, call, Duration::ZERO).await?;
                return call
                    .wait(interrupts, Pause::retry(wait), sleep(wait))
                    .await
                    .map(|()| false)
                    .map_err(cancelled);
            }
        }
        if !call.pay_for_stored_retry(budget) {
            Box::pin(self.wait_for_token(site, call, budget)).await?;
        }
        if let State::Waiting(Turn { work, .. }) = &mut self.state {
            (work.stage, work.standing.is_paid) = (Stage::Admitted, call.is_paid());
        }
        Ok(true)
    }

    /// Gives the work up without an attempt, because the record's own policy allows no more.
    async fn exhaust_unattempted(&mut self, call: &mut Call<History>, reason: GiveUp) -> Result<(), Halt> {
        let State::Waiting(turn) = self.take_state() else { return Ok(()) };
        let (attempts, failed) = (turn.work.standing.attempts, turn.work.interrupted.clone());
        let exhaust = Transition::Exhaust { fence: turn.fence(), reason, failed: failed.clone() };
        self.state = State::Writing(PendingWrite::Change(exhaust.clone()));
        let error = match self.store.ask(&self.id, &exhaust).await {
            Ok(answer) if answer.matched() => {
                self.state = State::Over;
                let last_error = failed.and_then(|failed| failed.error).or(turn.work.last_error);
                let (error, stop) = self.halt(call, DurableError::Exhausted { attempts, reason, last_error });
                return Err((error, Stop { reason, ..stop }));
            }
            Ok(_) => return self.lose_race().map_err(|error| self.halt(call, error)),
            Err(error) => error,
        };
        Err(self.halt(call, error))
    }

    /// Handles a spent budget. A worker's record is held until there is a token, and any other call stops.
    async fn wait_for_token(
        &mut self,
        site: &Site,
        call: &mut Call<History>,
        budget: Option<&Budget>,
    ) -> Result<(), Halt> {
        if self.worker.is_none() {
            return Err(self.pending(GiveUp::BudgetExhausted));
        }
        let token = async {
            while !budget.is_none_or(Budget::spend_on_stored_retry) {
                tokio::time::sleep(BUDGET_INTERVAL).await;
            }
            Ok(true)
        };
        let _ = self.watch(site, call, token).await?;
        call.note_paid();
        Ok(())
    }

    /// Awaits a `wait_for`. If the condition is not met at once, the work is stored first, or a worker's slot
    /// is freed.
    pub async fn watch(
        &mut self,
        site: &Site,
        call: &mut Call<History>,
        condition: impl Future<Output = Result<bool, Stop>>,
    ) -> Result<Result<bool, Stop>, Halt> {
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
    ) -> Result<T, Halt> {
        let (Some(worker), State::Waiting(turn)) = (&self.worker, &self.state) else {
            return Err(self.halt(call, DurableError::LeaseLost));
        };
        let looks = turn.work.looks.saturating_add(1);
        if let Some(ended) = worker.ticket.watch(looks, condition).await {
            return Ok(ended);
        }
        let hold = Transition::Hold { fence: turn.fence(), looks, rest: turn.rest() };
        self.write_last(hold).await.map_err(|error| self.halt(call, error))?;
        Err(self.hand_back())
    }

    /// Runs before the engine waits for `pause`. A worker's call ends here instead, so that a wait takes no
    /// slot.
    pub async fn before_pause(
        &mut self,
        site: &Site,
        call: &mut Call<History>,
        pause: Pause,
    ) -> Result<(), Halt> {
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
    async fn keep(&mut self, site: &Site, call: &mut Call<History>, wait: Duration) -> Result<(), Halt> {
        if wait.is_zero() && matches!(self.state, State::Waiting(Turn { right: Right::Kept(_), .. })) {
            return Ok(());
        }
        Box::pin(self.postpone(terms(site), wait, Keeper::Caller))
            .await
            .map_err(|error| self.halt(call, error))
    }

    /// Puts the next attempt off for `wait`, without counting one. A stored wait is never shortened.
    pub(super) async fn postpone(
        &mut self,
        terms: Terms,
        wait: Duration,
        keeper: Keeper,
    ) -> Result<(), DurableError> {
        // If another caller's attempt is running, the work is already stored, and there is nothing to write.
        while self.read(terms).await?.is_none() {
            let (transition, token, work, idempotency_key) = match self.take_state() {
                State::Waiting(turn) => {
                    let (fence, rest) = (turn.fence(), turn.rest());
                    let (token, wait) = (fence.next, Some(wait).filter(|wait| *wait > turn.work.time_left()));
                    (Transition::Postpone { fence, wait, keeper, rest }, token, turn.work, self.work)
                }
                State::Unstored => {
                    let (token, work) = (new_token(), Work::new(self.input.clone()));
                    let idempotency_key = Some(work.idempotency_key);
                    (
                        Transition::Enqueue { token, work, after: wait, keeper, is_call: true },
                        token,
                        Progress::unstarted(terms),
                        idempotency_key,
                    )
                }
                other => {
                    self.state = other;
                    break;
                }
            };
            self.state = match (keeper, &transition) {
                (Keeper::Caller, _) => State::Writing(PendingWrite::give_back(token)),
                (Keeper::Nobody, Transition::Postpone { .. }) => {
                    State::Writing(PendingWrite::Change(transition.clone()))
                }
                (Keeper::Nobody, _) => State::Left,
            };
            let answer = self.store.ask(&self.id, &transition).await?;
            if answer.matched() {
                self.work = idempotency_key;
                let kept = answer.lease.map(|lease| Turn { right: Right::Kept(lease), work });
                self.state = kept.map_or(State::Left, State::Waiting);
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
        site: &mut Site,
        call: &mut Call<History>,
        context: Option<&mut Context>,
    ) -> Result<bool, Halt> {
        let claimed = self.count_attempt(terms(site)).await.map_err(|error| self.halt(call, error))?;
        let Some((standing, idempotency_key)) = claimed.zip(self.work) else { return Ok(false) };
        call.restore_claimed(site, standing);
        context.into_iter().for_each(|context| context.set_key(idempotency_key));
        self.worker.iter().for_each(|worker| worker.ticket.has_claimed());
        self.served = None;
        Ok(true)
    }

    async fn count_attempt(&mut self, terms: Terms) -> Result<Option<Standing>, DurableError> {
        let (before, was_first, claim, fence, idempotency_key) = match self.take_state() {
            State::Unstored => {
                let (token, work) = (new_token(), Work::new(self.input.clone()));
                let idempotency_key = Some(work.idempotency_key);
                let begin = Transition::Begin { token, work, policy: terms.plan.to_string() };
                (unstarted(terms), true, begin, Fence::held(token), idempotency_key)
            }
            State::Waiting(turn) if turn.work.stage == Stage::Admitted => {
                let (before, was_first) = (turn.work.standing_now(), turn.work.is_first);
                let (claim, undo) = self.claim_of(turn, before);
                (before, was_first, claim, undo, self.work)
            }
            State::Running(_) | State::Writing(_) | State::Left | State::Over => {
                return Err(DurableError::LeaseLost);
            }
            unadmitted => {
                self.state = unadmitted;
                return Ok(None);
            }
        };
        let undo = Transition::Unclaim { fence, attempts: before.attempts, was_first, wait: self.rest() };
        self.state = State::Writing(PendingWrite::Change(undo));
        let answer = self.store.ask(&self.id, &claim).await?;
        let Some(lease) = answer.lease else {
            self.met_other_input = answer.met_other_input;
            return self.lose_race().map(|()| None);
        };
        let standing = with_next_attempt(before);
        self.work = idempotency_key;
        self.state = State::Running(Attempt::new(lease, standing.attempts, was_first, terms));
        Ok(Some(standing))
    }

    /// Returns the transition that claims the next attempt, and a fence that matches the record whether or
    /// not that claim gets through.
    fn claim_of(&self, turn: Turn, before: Standing) -> (Transition, Fence) {
        let fence = turn.fence();
        let earlier = fence.held.zip(self.work).map(|(token, work)| (token, work.to_string().into()));
        let either = Fence { seen: earlier.or_else(|| fence.seen.clone()), ..Fence::held(fence.next) };
        let (count, policy) =
            (Count::from(with_next_attempt(before)), turn.work.is_first.then(|| before.plan.to_string()));
        (Transition::Claim { fence, count, policy, interrupted: turn.work.interrupted }, either)
    }
}

fn with_next_attempt(before: Standing) -> Standing {
    Standing { attempts: before.attempts.saturating_add(1), is_paid: false, ..before }
}

/// Refuses a wait that would end past an inherited deadline. That ends this call, but not the work.
fn fits_caller(wait: Duration) -> Result<Duration, Halt> {
    match scope::remaining() {
        Some(left) if wait > left => Err(cancelled(Stop::for_now(GiveUp::DeadlineExceeded, Duration::ZERO))),
        _ => Ok(wait),
    }
}

fn cancelled(stop: Stop) -> Halt {
    (DurableError::Cancelled, stop)
}
