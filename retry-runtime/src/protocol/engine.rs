//! The one place that decides between waiting and stopping. It neither sleeps nor reads a clock.

use core::time::Duration;

use retry_policy::Plan;

use super::failure::Failure;
use super::site::Site;
use crate::GiveUp;
use crate::platform::random;

/// What earlier failures have left behind.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Past {
    /// The last wait that the policy drew, which decorrelated jitter grows from.
    pub(super) previous: Duration,
    #[cfg_attr(not(feature = "_durable"), allow(dead_code))]
    pub(super) cases: [u8; 8],
}

/// Where a call stands when an attempt has failed.
pub(super) struct Timing<'a> {
    /// Since the call began.
    pub(super) elapsed: Duration,
    /// How long the attempt ran.
    pub(super) ran: Duration,
    pub(super) past: &'a mut Past,
}

/// Counts a failure, and answers it with a wait or a reason to stop.
///
/// Inlined, so that a call with no timing does not pay for it.
#[inline(always)]
pub(super) fn decide(
    site: &Site,
    failed: &mut u8,
    timing: Option<Timing<'_>>,
    failure: &Failure,
) -> Result<Duration, GiveUp> {
    let (plan, hint) = (&site.plan, failure.verdict.hint);
    *failed = failed.saturating_add(1);
    if !failure.verdict.is_retryable() {
        return Err(GiveUp::Permanent);
    }
    if !site.idempotent && !failure.verdict.no_effect {
        return Err(GiveUp::NotIdempotent);
    }
    // An attempt that hung has run long, but was not healthy.
    if timing.as_ref().is_some_and(|timing| !failure.timed_out && was_healthy(plan, timing.ran)) {
        *failed = 1;
    }
    if u32::from(*failed) >= plan.max_attempts {
        return Err(GiveUp::AttemptsExhausted);
    }
    let index = u32::from(*failed) - 1;
    match timing {
        None if plan.jitter.is_none() && hint.is_none() => Ok(plan.delay_for(index)),
        None => choose_wait(plan, index, &mut { Duration::ZERO }, None, hint),
        Some(Timing { elapsed, past, .. }) => {
            choose_wait(plan, index, &mut past.previous, remaining(plan, elapsed), hint)
        }
    }
}

fn was_healthy(plan: &Plan, ran: Duration) -> bool {
    plan.reset_after.is_some_and(|after| ran >= after)
}

fn remaining(plan: &Plan, elapsed: Duration) -> Option<Duration> {
    plan.deadline.map(|deadline| deadline.saturating_sub(elapsed))
}

/// Refuses a wait that would end past the deadline.
pub(super) fn fits(wait: Duration, remaining: Option<Duration>) -> Result<(), GiveUp> {
    if remaining.is_some_and(|remaining| wait > remaining) { Err(GiveUp::DeadlineExceeded) } else { Ok(()) }
}

fn choose_wait(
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
            // Draw again above the hint. Taking the longer of the two would wake a crowd at the hint.
            let above = hint.saturating_add(plan.hint_spread(hint)).min(limit);
            wait = random::draw(hint, above.max(band.high.min(remaining)));
        }
    }
    fits(wait, remaining).map(|()| wait)
}

/// What the code asks of new work.
#[cfg(feature = "_durable")]
#[derive(Clone, Copy, Debug)]
pub(crate) struct Terms {
    pub(crate) plan: Plan,
    pub(crate) idempotent: bool,
}

/// All of a call that must survive a restart.
#[cfg(feature = "_durable")]
#[derive(Clone, Copy, Debug)]
pub(crate) struct Standing {
    pub(crate) plan: Plan,
    /// The attempts that have begun.
    pub(crate) attempts: u32,
    pub(crate) age: Duration,
    pub(crate) previous: Duration,
    pub(crate) cases: [u8; 8],
}

/// Whether stored work may make another attempt. One that was `interrupted`, after it had run for so long, may
/// have had any effect, and winds `standing` back if it was healthy.
#[cfg(feature = "_durable")]
pub(crate) fn readmit(
    standing: &mut Standing,
    idempotent: bool,
    interrupted: Option<Duration>,
) -> Result<(), GiveUp> {
    if interrupted.is_some() && !idempotent {
        return Err(GiveUp::NotIdempotent);
    }
    if interrupted.is_some_and(|ran| was_healthy(&standing.plan, ran)) {
        (standing.attempts, standing.cases) = (1, [0; 8]);
    }
    if standing.attempts >= standing.plan.max_attempts {
        return Err(GiveUp::AttemptsExhausted);
    }
    if standing.plan.deadline.is_some_and(|deadline| standing.age > deadline) {
        return Err(GiveUp::DeadlineExceeded);
    }
    Ok(())
}
