//! Counts failures for their rules, and chooses waits.

use core::time::Duration;

use retry_runtime_policy::Plan;

use super::failure::Rule;
use super::history::CaseCounts;
use super::{Call, CallSite, FailedAttempt, HistorySlot, OptionRefs};
use crate::GiveUp;
use crate::platform::random;

/// The failures that one rule has taken.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Count {
    /// The index of the case, or `None` for the main rule.
    #[cfg_attr(not(feature = "tracing"), allow(dead_code, reason = "only events show it"))]
    pub(crate) case: Option<u8>,
    pub(crate) taken: u32,
    pub(crate) limit: u32,
}

impl Count {
    #[inline(always)]
    pub(super) fn is_spent(self) -> bool {
        self.taken >= self.limit
    }

    /// Returns the index of the latest failure on the rule's curve, from 0.
    #[inline(always)]
    pub(super) fn index(self) -> u32 {
        self.taken.saturating_sub(1)
    }
}

/// The policy of the case that has taken a failure, with the limits that belong to the whole call.
#[inline(always)]
pub(super) fn plan_of_case(site: &CallSite, options: &OptionRefs<'_>, rule: Option<Rule>) -> Option<Plan> {
    let Some(Rule::Case(index)) = rule else { return None };
    let plan = options.cases?.get(usize::from(index))?;
    Some(Plan {
        foreground: plan.foreground || site.plan.foreground,
        deadline: plan.deadline.into_iter().chain(site.plan.deadline).min(),
        max_retry_after: plan.max_retry_after.or(site.plan.max_retry_after),
        reset_after: plan.reset_after.or(site.plan.reset_after),
        ..*plan
    })
}

impl<M: HistorySlot> Call<M> {
    /// Progress starts every count again, and so does an attempt that was healthy for `reset_after`.
    #[inline(always)]
    pub(super) fn restart_after_progress(
        &mut self,
        options: &mut OptionRefs<'_>,
        plan: &Plan,
        failure: &FailedAttempt,
    ) {
        let has_lasted = self.history_slot.history().zip(plan.reset_after).map(|(history, reset_after)| {
            history.elapsed().saturating_sub(history.attempt_began.into()) >= reset_after
        });
        // A server may send one item and then drop every connection. So with `reset_after`, an item alone
        // does not restart the count.
        let restarts = options.context.is_some_and(|context| context.take_progress())
            || has_lasted == Some(true) && !failure.was_never_healthy()
            || has_lasted != Some(false) && failure.notes.has_items;
        if restarts {
            options.restart_recoveries();
            self.set_failed(0);
            if let Some(history) = self.history_slot.history_mut() {
                (history.previous_wait, history.cases) = (Duration::ZERO.into(), CaseCounts::NONE);
            }
        }
    }

    /// Counts a failure for the rule that has taken it.
    #[inline(always)]
    pub(super) fn count_failure(&mut self, plan: &Plan, rule: Option<Rule>) -> Count {
        self.count_one_more();
        if let Some(Rule::Case(case)) = rule {
            self.count_for_case(case);
        }
        self.count(plan, rule)
    }

    /// Moves a failure that has been counted from the main rule to a case.
    #[inline(always)]
    pub(super) fn count_for_case(&mut self, case: u8) {
        if let Some(history) = self.history_slot.history_mut() {
            history.cases.add(case);
        }
    }

    #[inline(always)]
    pub(super) fn case_counts(&self) -> CaseCounts {
        self.history_slot.history().map_or(CaseCounts::NONE, |history| history.cases)
    }

    #[inline(always)]
    pub(super) fn count(&self, plan: &Plan, rule: Option<Rule>) -> Count {
        let (cases, limit) = (self.case_counts(), plan.max_attempts);
        match rule {
            Some(Rule::Case(case)) => Count { case: Some(case), taken: cases.of_case(case), limit },
            _ => Count { case: None, taken: cases.of_main_rule(self.failed()), limit },
        }
    }

    /// Returns the count that events should show. It is `None` if the call has stopped at the limit for all
    /// rules together.
    #[inline(always)]
    pub(super) fn count_to_show(&self, site: &CallSite, count: Count) -> Option<Count> {
        (count.is_spent() || self.failed() < site.attempt_cap()).then_some(count)
    }

    /// Draws the wait for a rule's latest failure, unless the hint or the policy's own deadline allows none.
    #[inline(always)]
    pub(super) fn choose_wait(
        &mut self,
        site: &CallSite,
        plan: &Plan,
        count: Count,
        hint: Option<Duration>,
    ) -> Result<Duration, GiveUp> {
        let index = count.index();
        let Some(history) = self.history_slot.history_mut() else {
            return match (plan.jitter, hint) {
                (None, None) => Ok(plan.delay_for(index)),
                _ => draw_wait(plan, index, &mut { Duration::ZERO }, None, hint),
            };
        };
        let mut previous = Duration::from(history.previous_wait);
        if site.cases.is_some() {
            // The last wait may have been another rule's, and longer than any that this one has reached.
            previous = previous.min(plan.first.saturating_mul(3_u32.saturating_pow(index)));
        }
        let remaining = plan.deadline.map(|deadline| deadline.saturating_sub(history.elapsed()));
        let wait = draw_wait(plan, index, &mut previous, remaining, hint);
        history.previous_wait = previous.into();
        wait
    }
}

/// Whether another attempt is allowed after `attempts`, of which the last has no result because it is being
/// hedged or was interrupted.
pub(super) fn has_room(site: &CallSite, attempts: u32, cases: &CaseCounts) -> bool {
    attempts < site.attempt_cap() && cases.of_main_rule(attempts) < site.plan.max_attempts
}

/// Refuses a wait that would end past the deadline.
#[inline]
pub(super) fn fits(wait: Duration, remaining: Option<Duration>) -> Result<(), GiveUp> {
    if remaining.is_some_and(|remaining| wait > remaining) { Err(GiveUp::DeadlineExceeded) } else { Ok(()) }
}

fn draw_wait(
    plan: &Plan,
    index: u32,
    previous: &mut Duration,
    remaining: Option<Duration>,
    hint: Option<Duration>,
) -> Result<Duration, GiveUp> {
    let band = plan.band(index, *previous);
    let mut wait = random::draw(band.low, band.high);
    *previous = wait;
    if let Some(hint) = hint {
        let remaining = remaining.unwrap_or(Duration::MAX);
        let limit = plan.hint_limit().min(remaining);
        if hint > limit {
            return Err(GiveUp::HintTooLong);
        }
        if hint > band.low {
            // The wait is drawn again above the hint. Taking the longer of the two would wake all calls
            // exactly at the hint.
            let above = hint.saturating_add(plan.hint_spread(hint)).min(limit);
            wait = random::draw(hint, above.max(band.high.min(remaining)));
        }
    }
    fits(wait, remaining).map(|()| wait)
}
