//! The one place that decides between waiting and stopping. It neither sleeps nor reads a clock.

use core::time::Duration;

use retry_policy::Plan;

use super::failure::{CASES, Failure, Kind};
use super::site::Site;
use crate::GiveUp;
use crate::platform::{Scope, random};

/// What earlier failures have left behind.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Past {
    /// The last wait that the policy drew, which decorrelated jitter grows from.
    pub(super) previous: Duration,
    /// The failures that each case has taken.
    pub(super) cases: [u8; CASES],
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
    *failed = failed.wrapping_add(1);
    if !failure.verdict.is_retryable() {
        return Err(GiveUp::Permanent);
    }
    if !site.idempotent && !failure.verdict.no_effect {
        return Err(GiveUp::NotIdempotent);
    }
    let hint = failure.verdict.hint;
    let Some(Timing { elapsed, ran, past }) = timing else {
        *failed = if failure.progressed { 1 } else { *failed };
        let index = next(&site.plan, (*failed).into())?;
        return match (site.plan.jitter, hint) {
            (None, None) => Ok(site.plan.delay_for(index)),
            _ => choose_wait(&site.plan, index, &mut { Duration::ZERO }, None, hint),
        };
    };
    let plan = failure.case.as_ref().map_or(&site.plan, |(_, plan)| plan);
    // An attempt that hung has run long, but was not healthy.
    if failure.progressed || failure.kind != Kind::TimedOut && was_healthy(plan, ran) {
        (*failed, *past) = (1, Past::default());
    }
    let taken = match failure.case {
        Some((case, _)) => {
            past.cases[case] = past.cases[case].saturating_add(1);
            past.cases[case].into()
        }
        None => by_main_rule((*failed).into(), &past.cases),
    };
    if u32::from(*failed) >= Plan::MAX_ATTEMPTS {
        return Err(GiveUp::AttemptsExhausted);
    }
    let index = next(plan, taken)?;
    if site.cases.is_some() {
        // The last wait may have been another rule's, and longer than any that this one has reached.
        past.previous = past.previous.min(plan.first.saturating_mul(3_u32.saturating_pow(index)));
    }
    choose_wait(plan, index, &mut past.previous, remaining(plan, elapsed), hint)
}

/// The place on its curve of a rule that has taken so many failures, if it has a retry left.
#[inline(always)]
fn next(plan: &Plan, taken: u32) -> Result<u32, GiveUp> {
    if taken < plan.max_attempts { Ok(taken.wrapping_sub(1)) } else { Err(GiveUp::AttemptsExhausted) }
}

fn by_main_rule(failed: u32, cases: &[u8; CASES]) -> u32 {
    failed.saturating_sub(cases.iter().copied().map(u32::from).sum())
}

/// Whether an attempt may follow so many that gave no result: they were hedged, or interrupted.
pub(super) fn has_room(plan: &Plan, attempts: u32, cases: &[u8; CASES]) -> bool {
    attempts < Plan::MAX_ATTEMPTS && next(plan, by_main_rule(attempts, cases)).is_ok()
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

/// Why the callers further out allow no such wait.
#[cold]
#[inline(never)]
pub(super) fn outer_veto(scope: Scope, wait: Duration, hint: Option<Duration>) -> Option<GiveUp> {
    if scope.is_inner {
        return Some(GiveUp::InnerRetriesOff);
    }
    let remaining = scope.remaining()?;
    if hint > Some(remaining) { Some(GiveUp::HintTooLong) } else { fits(wait, Some(remaining)).err() }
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
    pub(crate) cases: [u8; CASES],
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
        (standing.attempts, standing.cases) = (1, [0; CASES]);
    }
    if !has_room(&standing.plan, standing.attempts, &standing.cases) {
        return Err(GiveUp::AttemptsExhausted);
    }
    if standing.plan.deadline.is_some_and(|deadline| standing.age > deadline) {
        return Err(GiveUp::DeadlineExceeded);
    }
    Ok(())
}
