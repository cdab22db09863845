//! The option `recover`: runs the user's repair after a failure, and then repeats the attempt at once.

#[cfg(not(target_os = "none"))]
mod renewal;

use core::time::Duration;

#[cfg(not(target_os = "none"))]
pub use renewal::{Renewal, Renewer};

use crate::GiveUp;
use crate::engine::{Attempt, AttemptWrites, OptionRefs, Scope, Stop};

/// One `recover` of one call.
#[derive(Clone, Copy, Debug)]
pub struct Recovery {
    times: u8,
    /// The user promises that the errors which this `recover` matches had no effect.
    pub(crate) no_effect: bool,
    in_a_row: u8,
    phase: RecoveryPhase,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum RecoveryPhase {
    Idle,
    /// It has matched a failure, so its `with` runs next.
    Due,
    /// Its `with` has succeeded, so the attempt is made again.
    Done,
}

/// How a recovery has ended, for the calls that wait for it.
#[derive(Clone, Copy, Debug)]
pub(crate) enum RecoveryOutcome {
    Succeeded,
    Failed { is_retried: bool, hint: Option<Duration> },
}

impl Recovery {
    /// Returns a recovery that may run this many `times` in a row.
    #[inline(always)]
    pub const fn new(times: u8, no_effect: bool) -> Self {
        Self { times, no_effect, in_a_row: 0, phase: RecoveryPhase::Idle }
    }

    /// How often all these recoveries together can repeat one attempt.
    pub(crate) fn most_in_a_row(recoveries: &[Self]) -> u32 {
        recoveries.iter().map(|recovery| u32::from(recovery.times)).sum()
    }

    /// Returns the index of the recovery whose `with` must run next.
    #[inline(always)]
    pub fn due(recoveries: &[Self]) -> Option<usize> {
        recoveries.iter().position(|recovery| recovery.phase == RecoveryPhase::Due)
    }

    /// Whether a recovery has just succeeded. The repeat counts as the same attempt, so nothing holds it back
    /// again.
    #[inline(always)]
    pub fn has_succeeded(recoveries: &[Self]) -> bool {
        recoveries.iter().any(|recovery| recovery.phase == RecoveryPhase::Done)
    }
}

impl OptionRefs<'_> {
    /// Begins the recovery that is due, and returns the scope that its `with` runs in.
    pub fn begin_recovery(self) -> Scope {
        Scope::of_recovery(self.renewal_pass())
    }

    /// Notes that the running recovery has succeeded. Its `writes`, such as a login, are not a part of the
    /// work.
    pub fn end_recovery(mut self, writes: AttemptWrites) {
        writes.inner.take_back();
        self.end_renewal(Some(RecoveryOutcome::Succeeded));
        self.leave_recovery(false);
    }

    /// Marks the running recovery as done. If it `is_uncounted`, it does not use up one of its `times`.
    fn leave_recovery(&mut self, is_uncounted: bool) {
        for recovery in self.each_recovery().filter(|it| it.phase == RecoveryPhase::Due) {
            (recovery.phase, recovery.in_a_row) =
                (RecoveryPhase::Done, recovery.in_a_row - u8::from(is_uncounted));
        }
    }

    /// Clears the recoveries' phases after a failure. Returns `true` if it was a recovery that failed.
    #[inline(always)]
    pub(crate) fn take_was_recovering(&mut self) -> bool {
        let was_running = self.recoveries.as_deref().and_then(Recovery::due).is_some();
        self.each_recovery().for_each(|recovery| recovery.phase = RecoveryPhase::Idle);
        was_running
    }

    /// Whether one of the recoveries that have a bit in `matching` has `no_effect`.
    #[inline(always)]
    pub(crate) fn promises_no_effect(&self, matching: u32) -> bool {
        let mut recoveries = self.recoveries.as_deref().unwrap_or_default().iter().enumerate();
        matching != 0 && recoveries.any(|(index, recovery)| has_bit(matching, index) && recovery.no_effect)
    }

    /// Chooses the first recovery that has a bit in `matching` and has not used up its `times`. Returns
    /// `true` if there is one.
    ///
    /// No recovery begins after a cancel or a deadline.
    #[inline(always)]
    pub(crate) fn start_recovery<'a>(
        &mut self,
        matching: u32,
        attempt: impl FnOnce() -> Attempt<'a>,
    ) -> Result<bool, Stop> {
        let Some(recoveries) = self.recoveries.as_deref().filter(|_| matching != 0) else { return Ok(false) };
        let is_ready = |(index, recovery): (usize, &Recovery)| {
            has_bit(matching, index) && recovery.in_a_row < recovery.times && !self.is_inside_renewal(index)
        };
        let Some(index) = recoveries.iter().enumerate().position(is_ready) else { return Ok(false) };
        may_recover(&attempt(), self.is_cancelled)?;
        if let Some(recovery) = self.each_recovery().nth(index) {
            (recovery.in_a_row, recovery.phase) = (recovery.in_a_row + 1, RecoveryPhase::Due);
        }
        Ok(true)
    }

    /// Restarts the counts for `times`. They count recoveries in a row, so a wait or progress restarts them.
    #[inline(always)]
    pub(crate) fn restart_recoveries(&mut self) {
        self.each_recovery().for_each(|recovery| recovery.in_a_row = 0);
        self.restart_renewers();
    }

    #[inline(always)]
    fn each_recovery(&mut self) -> impl Iterator<Item = &mut Recovery> {
        self.recoveries.as_deref_mut().unwrap_or_default().iter_mut()
    }
}

#[inline(always)]
fn has_bit(bits: u32, index: usize) -> bool {
    (bits >> index) & 1 == 1
}

/// Refuses a recovery after a cancel or a deadline.
fn may_recover(attempt: &Attempt<'_>, is_cancelled: bool) -> Result<(), Stop> {
    let for_now = |reason| Err(Stop::for_now(reason, attempt.site.plan.first));
    match attempt.deadline.own() {
        Some(Duration::ZERO) => Err(GiveUp::DeadlineExceeded.into()),
        _ if is_cancelled => for_now(GiveUp::Cancelled),
        _ if attempt.deadline.remaining() == Some(Duration::ZERO) => for_now(GiveUp::DeadlineExceeded),
        _ => Ok(()),
    }
}
