//! The one place that decides between waiting and stopping. It neither sleeps nor reads a clock.

use std::time::Duration;

use retry_policy::Plan;

use crate::classify::Verdict;
use crate::{Budget, GiveUp, jitter};

/// Where a call stands when an attempt has failed.
#[derive(Clone, Copy, Default)]
pub(crate) struct Timing {
    /// Since the call began.
    pub(crate) elapsed: Duration,
    /// How long the attempt ran.
    pub(crate) ran: Duration,
    /// The last wait that the policy drew, which decorrelated jitter grows from.
    pub(crate) previous: Duration,
}

/// The engine's answer when no attempt follows.
#[derive(Clone, Copy, Debug)]
pub struct Stop {
    /// Why.
    pub reason: GiveUp,
    /// Set where only this call ends and the work is still worth doing, after this wait.
    #[cfg_attr(not(feature = "_durable"), allow(dead_code))]
    pub(crate) resume_after: Option<Duration>,
}

impl From<GiveUp> for Stop {
    fn from(reason: GiveUp) -> Self {
        Self { reason, resume_after: None }
    }
}

/// The rules of one call.
#[derive(Clone, Copy)]
pub(crate) struct Engine<'a> {
    pub(crate) plan: &'a Plan,
    pub(crate) idempotent: bool,
    pub(crate) budget: Option<&'a Budget>,
    /// A caller further out does the retrying.
    pub(crate) single_attempt: bool,
}

impl Engine<'_> {
    /// Answers the failure of `attempt` with a wait or a stop. `reset_after` may wind `attempt` back.
    ///
    /// Inlined, so that a driver with no timing and no budget pays for neither.
    #[inline(always)]
    pub(crate) fn decide(
        self,
        attempt: &mut u32,
        timing: Option<&mut Timing>,
        failure: &Verdict,
    ) -> Result<Duration, Stop> {
        if !failure.is_retryable() {
            return Err(GiveUp::Permanent.into());
        }
        if !self.idempotent && !failure.no_effect {
            return Err(GiveUp::NotIdempotent.into());
        }
        if timing.as_ref().zip(self.plan.reset_after).is_some_and(|(timing, after)| timing.ran >= after) {
            *attempt = 1;
        }
        if *attempt >= self.plan.max_attempts {
            return Err(GiveUp::AttemptsExhausted.into());
        }
        let index = attempt.wrapping_sub(1);
        let wait = match timing {
            None if self.plan.jitter.is_none() && failure.hint.is_none() => self.plan.delay_for(index),
            None => choose_wait(self.plan, index, &mut Timing::default(), failure)?,
            Some(timing) => choose_wait(self.plan, index, timing, failure)?,
        };
        if failure.cancelled || self.single_attempt {
            let reason = if failure.cancelled { GiveUp::Cancelled } else { GiveUp::InnerRetriesOff };
            return Err(Stop { reason, resume_after: Some(wait) });
        }
        // Last, so that a token is spent only on a retry that nothing else forbids.
        if self.budget.is_some_and(|budget| !budget.spend()) {
            return Err(GiveUp::BudgetExhausted.into());
        }
        Ok(wait)
    }

    /// Whether stored work may make another attempt. One that was `interrupted` may have had any effect.
    #[cfg(feature = "_durable")]
    pub(crate) fn readmit(self, attempts: u32, elapsed: Duration, interrupted: bool) -> Result<(), GiveUp> {
        if interrupted && !self.idempotent {
            return Err(GiveUp::NotIdempotent);
        }
        if attempts >= self.plan.max_attempts {
            return Err(GiveUp::AttemptsExhausted);
        }
        within_deadline(self.plan, elapsed, Duration::ZERO)
    }
}

/// Refuses a wait that would end past the deadline.
pub(crate) fn within_deadline(plan: &Plan, elapsed: Duration, wait: Duration) -> Result<(), GiveUp> {
    match plan.deadline {
        Some(deadline) if elapsed.saturating_add(wait) > deadline => Err(GiveUp::DeadlineExceeded),
        _ => Ok(()),
    }
}

fn choose_wait(plan: &Plan, index: u32, timing: &mut Timing, failure: &Verdict) -> Result<Duration, GiveUp> {
    let band = plan.band(index, timing.previous);
    let mut wait = jitter::draw(band.low, band.high);
    timing.previous = wait;
    if let Some(hint) = failure.hint {
        let remaining =
            plan.deadline.map_or(Duration::MAX, |deadline| deadline.saturating_sub(timing.elapsed));
        let limit = plan.hint_limit().min(remaining);
        if hint > limit {
            return Err(GiveUp::HintTooLong);
        }
        if hint > band.low {
            // Draw again above the hint. Taking the longer of the two would wake a crowd at the hint.
            let above = hint.saturating_add(plan.hint_spread(hint)).min(limit);
            wait = jitter::draw(hint, above.max(band.high.min(remaining)));
        }
    }
    within_deadline(plan, timing.elapsed, wait).map(|()| wait)
}
