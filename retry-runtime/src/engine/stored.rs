//! The part of a call that a store keeps, and the rules for taking stored work up again.

use core::time::Duration;

use retry_runtime_policy::{MAX_CASES, Plan};

use super::call::{IS_PAID, IS_STORED};
use super::history::CaseCounts;
use super::schedule::has_room;
use super::{Call, CallSite, Effects, History, Stop, WorkStatus};
use crate::{Budget, GiveUp};

/// The options that the calling code gives to new work.
#[derive(Clone, Copy, Debug)]
pub(crate) struct WorkOptions {
    pub(crate) plan: Plan,
    pub(crate) idempotent: bool,
}

/// Everything about a call that must survive a restart.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Checkpoint {
    pub(crate) plan: Plan,
    /// The attempts that have begun.
    pub(crate) attempts: u32,
    pub(crate) age: Duration,
    pub(crate) previous: Duration,
    pub(crate) cases: [u8; MAX_CASES],
    /// The next attempt has its token from the budget.
    pub(crate) is_paid: bool,
    /// An attempt that this call has not seen may have worked.
    pub(crate) may_have_had_effect: bool,
}

impl Call<History> {
    /// Restores the call from what a store has kept.
    pub(crate) fn restore(&mut self, site: &mut CallSite, checkpoint: Checkpoint) {
        let Checkpoint { plan, attempts, age, previous, cases, is_paid, may_have_had_effect } = checkpoint;
        // The store's age leaves out the waits that a test has skipped, so the call's own clock may be ahead.
        // Time before the first attempt does not count.
        let age = if attempts > 1 { age.max(self.history_slot.elapsed()) } else { age };
        site.plan = plan;
        self.set_failed(attempts);
        self.history_slot = History::new(site, age);
        (self.history_slot.previous_wait, self.history_slot.cases) = (previous.into(), CaseCounts::of(cases));
        self.flags = if is_paid { self.flags | IS_PAID } else { self.flags & !IS_PAID };
        if may_have_had_effect {
            self.note_effect();
        }
    }

    /// Like `restore`, but after the store has already counted the attempt that is about to begin.
    pub(crate) fn restore_claimed(&mut self, site: &mut CallSite, checkpoint: Checkpoint) {
        self.restore(site, checkpoint);
        self.set_failed(self.failed().saturating_sub(1));
    }

    /// Notes that the work is stored. A `Refused` then no longer says that there was no effect, since a
    /// worker may still do the work.
    pub(crate) fn mark_stored(&mut self) {
        self.flags |= IS_STORED;
    }

    pub(crate) fn is_paid(&self) -> bool {
        self.flags & IS_PAID != 0
    }

    pub(crate) fn note_paid(&mut self) {
        self.flags |= IS_PAID;
    }

    /// Whether the next attempt may be made. A retry that was not paid for when its wait began pays now.
    pub(crate) fn pay_for_stored_retry(&mut self, budget: Option<&Budget>) -> bool {
        if self.failed() > 0 && !self.is_paid() && budget.is_none_or(Budget::spend_on_stored_retry) {
            self.note_paid();
        }
        self.failed() == 0 || self.is_paid()
    }

    pub(crate) fn has_failed_with_no_effect(&self) -> bool {
        self.failed() > 0 && !self.may_have_had_effect()
    }

    /// Ends the call while its work goes on. The calls further out must count that as an effect.
    pub(crate) fn leave_pending(&mut self, stop: Stop, work_status: WorkStatus) -> Stop {
        Effects::ONE_UNKNOWN.count();
        if work_status == WorkStatus::HandedBack {
            // The record keeps the token, so there is none to refund.
            self.flags &= !IS_PAID;
        }
        Stop { work_status, ..stop }
    }

    /// Returns what a store must keep of the call.
    pub(crate) fn checkpoint(&self, site: &CallSite) -> Checkpoint {
        Checkpoint {
            plan: site.plan,
            attempts: self.failed(),
            age: self.history_slot.elapsed(),
            previous: self.history_slot.previous_wait.into(),
            cases: self.history_slot.cases.each,
            is_paid: self.is_paid(),
            may_have_had_effect: false,
        }
    }
}

/// Checks whether stored work may make another attempt.
///
/// `interrupted` is how long the last attempt ran, if it has no result. Such an attempt may have had any
/// effect. If it ran for `reset_after`, the counts in `checkpoint` are restarted.
pub(crate) fn check_resume(
    checkpoint: &mut Checkpoint,
    idempotent: bool,
    interrupted: Option<Duration>,
) -> Result<(), GiveUp> {
    if interrupted.is_some() && !idempotent {
        return Err(GiveUp::NotIdempotent);
    }
    if interrupted.zip(checkpoint.plan.reset_after).is_some_and(|(ran, reset_after)| ran >= reset_after) {
        (checkpoint.attempts, checkpoint.cases) = (1, [0; MAX_CASES]);
    }
    if !has_room(&CallSite::new("", checkpoint.plan), checkpoint.attempts, &CaseCounts::of(checkpoint.cases))
    {
        return Err(GiveUp::AttemptsExhausted);
    }
    if checkpoint.plan.deadline.is_some_and(|deadline| checkpoint.age > deadline) {
        return Err(GiveUp::DeadlineExceeded);
    }
    Ok(())
}
