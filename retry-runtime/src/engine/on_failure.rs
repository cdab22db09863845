//! The step that decides what follows a failure. The order in which the options are asked is written here.
//! `OptionRefs::reserve_retry` has its last part, which asks the cooldown, the breaker and the budget.

use core::time::Duration;

use retry_runtime_policy::Plan;

use super::call::IS_PAID;
use super::failure::{OtherAttempt, Rule};
use super::schedule::{self, Count, fits};
use super::{
    Attempt, AttemptWrites, Call, CallSite, Effects, Facts, FailedAttempt, HistorySlot, OptionRefs, Stop,
    Uses,
};
use crate::GiveUp;
use crate::classify::{ErrorText, Kind};
use crate::events;
use crate::options::recover::RecoveryOutcome;
use crate::platform::{random, scope};

/// What follows a failure.
#[derive(Debug)]
pub enum Next {
    /// Run the recovery that is now due, and then the same attempt again.
    Recover,
    /// Wait this long, and then make another attempt.
    Wait(Duration),
    /// End the call.
    Stop(Stop),
}

impl<M: HistorySlot> Call<M> {
    /// Decides what follows the failure of an attempt or of a recovery.
    #[inline(always)]
    pub fn on_failure<const USES: u8>(
        &mut self,
        site: &CallSite,
        (mut options, _): (OptionRefs<'_>, Uses<USES>),
        failure: &FailedAttempt,
        error: &ErrorText<'_>,
    ) -> Next {
        self.decide_out_of_line::<USES>(site, &mut options.only::<USES>(), failure, error)
    }

    /// This is out of line so that it is compiled once for each set of options in a program, and not once for
    /// each function.
    #[cold]
    #[inline(never)]
    fn decide_out_of_line<const USES: u8>(
        &mut self,
        site: &CallSite,
        options: &mut OptionRefs<'_>,
        failure: &FailedAttempt,
        error: &ErrorText<'_>,
    ) -> Next {
        self.decide::<USES>(site, options, failure, error)
    }

    #[inline(always)]
    pub(super) fn decide<const USES: u8>(
        &mut self,
        site: &CallSite,
        options: &mut OptionRefs<'_>,
        failure: &FailedAttempt,
        error: &ErrorText<'_>,
    ) -> Next {
        let options = &mut options.only::<USES>();
        self.flags &= !IS_PAID;
        if let Some(seed) = options.seed {
            random::mix_in(seed);
        }
        // A failed recovery counts as a failed attempt. But no `recover` may take that failure, and it is not
        // an effect of the work.
        let is_recovery = options.take_was_recovering();
        let of_recovery;
        let failure = if is_recovery {
            failure.notes.writes.inner.requests().take_back();
            of_recovery = failure.of_recovery();
            &of_recovery
        } else {
            failure
        };
        let facts = failure.facts(site, options);
        if is_recovery {
            let is_retried = facts.rule.is_some() && !facts.is_forbidden && !facts.would_repeat_write;
            options.end_renewal(Some(RecoveryOutcome::Failed { is_retried, hint: facts.hint }));
        } else {
            self.note_effects(options, failure, &facts);
        }
        options.record_failure(site, facts.kind);

        let case_plan = schedule::plan_of_case(site, options, facts.rule);
        let plan = case_plan.as_ref().unwrap_or(&site.plan);
        let next = match may_repeat(site, options, failure, &facts) {
            Ok(()) => {
                if !is_recovery {
                    self.restart_after_progress(options, plan, failure);
                }
                self.repeat(site, options, plan, failure, &facts, error)
            }
            Err(stop) => {
                let count = self.count_failure(plan, facts.rule);
                let reason = if is_recovery { GiveUp::RecoveryFailed } else { stop.reason };
                Next::Stop(Stop { reason, count: facts.rule.map(|_| count), ..stop })
            }
        };
        if !matches!(next, Next::Wait(_)) {
            self.share_throttle(site, options, plan, &facts, None);
        }
        next
    }

    /// Chooses how a repeatable failure is repeated: at once after a recovery, or after its rule's wait.
    #[inline(always)]
    fn repeat(
        &mut self,
        site: &CallSite,
        options: &mut OptionRefs<'_>,
        plan: &Plan,
        failure: &FailedAttempt,
        facts: &Facts,
        error: &ErrorText<'_>,
    ) -> Next {
        let recovery = options.start_recovery(failure.recoveries, || self.attempt(site));
        if let Ok(true) = recovery {
            events::recovering(site, self.failed() + 1, error);
            return Next::Recover;
        }
        let count = self.count_failure(plan, facts.rule);
        if facts.rule.is_none() {
            return Next::Stop(recovery.err().unwrap_or(GiveUp::Permanent.into()));
        }
        match self.reserve_retry(site, options, plan, count, failure, facts) {
            Ok(wait) => {
                self.flags |= if failure.is_free { 0 } else { IS_PAID };
                options.restart_recoveries();
                events::retrying(site, &options.names(), self.failed(), count, wait, error);
                self.observer.wait(wait);
                Next::Wait(wait)
            }
            Err(stop) => Next::Stop(Stop { count: self.count_to_show(site, count), ..stop }),
        }
    }

    /// Returns the wait before the next attempt, if the rule has an attempt left and no other option forbids
    /// one.
    #[inline(always)]
    fn reserve_retry(
        &mut self,
        site: &CallSite,
        options: &OptionRefs<'_>,
        plan: &Plan,
        count: Count,
        FailedAttempt { notes, is_free, .. }: &FailedAttempt,
        facts: &Facts,
    ) -> Result<Duration, Stop> {
        // The other attempt of a hedged pair may have used up another rule's count. That no longer matters if
        // progress has restarted the counts.
        let is_another_spent = notes.other_attempt.is_last && self.failed() > 1;
        if count.is_spent() || is_another_spent || self.failed() >= site.attempt_cap() {
            return Err(GiveUp::AttemptsExhausted.into());
        }
        let hint = if notes.other_attempt.hint.is_some() {
            facts.hint.max(notes.other_attempt.hint)
        } else {
            facts.hint
        };
        let wait = self.choose_wait(site, plan, count, hint)?;
        self.share_throttle(site, options, plan, facts, Some(wait));
        // The checks below end only this call. Stored work stays pending after them.
        if options.is_cancelled {
            return Err(Stop::for_now(GiveUp::Cancelled, wait));
        }
        if scope::has_limits() {
            ask_outer_calls(wait, hint).map_err(|reason| Stop::for_now(reason, wait))?;
        }
        options.reserve_retry(|| self.attempt(site), wait, *is_free)?;
        Ok(wait)
    }

    /// Corrects what the calls further out have been told of the attempt, now that more is known.
    #[inline(always)]
    fn note_effects(&mut self, options: &OptionRefs<'_>, failure: &FailedAttempt, facts: &Facts) {
        Effects::correct(failure.notes.inner.plus(Effects::mark(self)), facts.effects);
        if facts.effects.any() {
            self.note_effect();
        }
        let AttemptWrites { inner, own } = failure.notes.writes;
        if facts.are_writes_cleared {
            inner.take_back();
        }
        // A body that has used `stop_retrying` has shown output, whatever its error proves.
        let has_shown_output = options.context.is_some_and(|it| it.is_stopped() && it.is_relied_on());
        if has_shown_output {
            Effects::ONE_UNKNOWN.count();
        }
        let has_written = match own.calls().any() {
            true => self.may_have_had_effect() || has_shown_output,
            // A middleware's attempt is one request, so it has done nothing if the server has said no.
            false => facts.effects.without_answered().any(),
        };
        if !has_written {
            own.take_back();
        }
    }

    /// Begins a cooldown's ban if the failure is a throttle. The ban lasts for the hint, or else for the
    /// call's own wait, even if the call stops instead of waiting.
    #[inline(always)]
    fn share_throttle(
        &self,
        site: &CallSite,
        options: &OptionRefs<'_>,
        plan: &Plan,
        facts: &Facts,
        wait: Option<Duration>,
    ) {
        if facts.kind == Kind::Throttle {
            let usual_wait = || plan.delay_for(self.count(plan, facts.rule).index());
            options.ban(site, plan, || facts.hint.or(wait).unwrap_or_else(usual_wait));
        }
    }

    /// Returns a second attempt to run beside a slow one, if every option that could forbid a retry allows
    /// it.
    pub(crate) fn begin_hedge<'a>(
        &mut self,
        site: &'a CallSite,
        options: &OptionRefs<'_>,
    ) -> Option<Attempt<'a>> {
        let first = self.attempt(site);
        let is_allowed = site.idempotent
            && !scope::has(scope::NO_RETRIES)
            && !options.context.is_some_and(|context| context.is_stopped())
            && schedule::has_room(site, first.number, &self.case_counts())
            && first.deadline.remaining() != Some(Duration::ZERO)
            && options.reserve_hedge();
        is_allowed.then(|| {
            // The hedge counts for the main rule until one of the two attempts fails and matches a case.
            self.count_one_more();
            Effects::mark(self).count();
            self.observer.hedge();
            events::hedged(site, first.number + 1);
            first.hedge()
        })
    }

    /// Handles the first failure of a hedged pair. Returns what must be remembered of it if the other attempt
    /// may go on, and `None` if it ends both.
    pub(crate) fn on_hedged_failure(
        &mut self,
        site: &CallSite,
        options: &mut OptionRefs<'_>,
        failure: &FailedAttempt,
    ) -> Option<OtherAttempt> {
        let facts = failure.facts(site, options);
        // A server that has the same request twice may refuse one with 409, while it serves the other.
        if !facts.is_conflict && (facts.rule.is_none() || facts.is_forbidden) {
            return None;
        }
        self.note_effects(options, failure, &facts);
        options.record_failure(site, facts.kind);
        if let Some(Rule::Case(case)) = facts.rule {
            self.count_for_case(case);
        }
        let plan = schedule::plan_of_case(site, options, facts.rule).unwrap_or(site.plan);
        self.share_throttle(site, options, &plan, &facts, None);
        let is_last = self.count(&plan, facts.rule).is_spent();
        Some(OtherAttempt { rule: facts.rule, hint: facts.hint, is_forbidden: facts.is_forbidden, is_last })
    }
}

/// Checks that some rule matches the failure, and that repeating it is neither forbidden nor unsafe.
#[inline(always)]
fn may_repeat(
    site: &CallSite,
    options: &OptionRefs<'_>,
    failure: &FailedAttempt,
    facts: &Facts,
) -> Result<(), Stop> {
    let is_wanted = facts.rule.is_some() || options.recoveries.is_some() && failure.recoveries != 0;
    if !is_wanted || facts.is_forbidden {
        return Err(Stop { was_forbidden: is_wanted, ..GiveUp::Permanent.into() });
    }
    if !site.idempotent && facts.effects.any() {
        return Err(GiveUp::NotIdempotent.into());
    }
    if facts.would_repeat_write {
        return Err(Stop { is_for_inner_write: true, ..GiveUp::NotIdempotent.into() });
    }
    Ok(())
}

/// Checks that the calls further out allow a retry after this wait.
#[cold]
#[inline(never)]
fn ask_outer_calls(wait: Duration, hint: Option<Duration>) -> Result<(), GiveUp> {
    if scope::has(scope::NO_RETRIES) {
        return Err(GiveUp::InnerRetriesOff);
    }
    let remaining = scope::remaining();
    if remaining.is_some() && hint > remaining { Err(GiveUp::HintTooLong) } else { fits(wait, remaining) }
}
