//! `recover`.

#[cfg(not(target_os = "none"))]
mod renewal;

use core::time::Duration;

#[cfg(not(target_os = "none"))]
pub use renewal::{Renewal, Renewer};

use crate::GiveUp;
use crate::protocol::{Attempt, Scope, Shared, Stop};

/// One `recover` of one call.
#[derive(Clone, Copy, Debug)]
pub struct Recovery {
    times: u8,
    /// The user vouches that its errors have had no effect.
    pub(crate) no_effect: bool,
    in_a_row: u8,
    phase: Phase,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Phase {
    Idle,
    /// It has taken a failure, so its `with` is the next thing to run.
    Due,
    /// That has succeeded, so the attempt is made again.
    Done,
}

/// How a recovery has ended, for the calls that wait for it.
#[derive(Clone, Copy, Debug)]
#[cfg_attr(target_os = "none", allow(dead_code))]
pub(crate) enum Verdict {
    Succeeded,
    Failed { is_retried: bool, hint: Option<Duration> },
}

impl Recovery {
    /// One that may run so many `times` in a row.
    #[inline(always)]
    pub const fn new(times: u8, no_effect: bool) -> Self {
        Self { times, no_effect, in_a_row: 0, phase: Phase::Idle }
    }

    /// How often all of them together may make one attempt again.
    pub(crate) fn most_in_a_row(recoveries: &[Self]) -> u32 {
        recoveries.iter().map(|recovery| u32::from(recovery.times)).sum()
    }

    /// The index of the one whose `with` is the next thing to run.
    #[inline(always)]
    pub fn due(recoveries: &[Self]) -> Option<usize> {
        recoveries.iter().position(|recovery| recovery.phase == Phase::Due)
    }

    /// Whether one has just succeeded. The attempt then goes on, so nothing holds it back again.
    #[inline(always)]
    pub fn has_succeeded(recoveries: &[Self]) -> bool {
        recoveries.iter().any(|recovery| recovery.phase == Phase::Done)
    }
}

impl Shared<'_> {
    /// The recovery that is due begins. Answers with what the calls inside it inherit.
    pub fn begin_recovery(self) -> Scope {
        Scope::of_recovery(self.renewal_pass())
    }

    /// It has succeeded.
    pub fn end_recovery(mut self) {
        self.end_renewal(Some(Verdict::Succeeded));
        self.leave_recovery(false);
    }

    /// The attempt is due again. A recovery that `is_excused` does not count towards `times`.
    fn leave_recovery(&mut self, is_excused: bool) {
        for recovery in self.each_recovery().filter(|it| it.phase == Phase::Due) {
            (recovery.phase, recovery.in_a_row) = (Phase::Done, recovery.in_a_row - u8::from(is_excused));
        }
    }

    /// Something has failed. Answers whether that was a recovery.
    #[inline(always)]
    pub(crate) fn abandon_recovery(&mut self) -> bool {
        let was_running = self.recoveries.as_deref().and_then(Recovery::due).is_some();
        self.each_recovery().for_each(|recovery| recovery.phase = Phase::Idle);
        was_running
    }

    /// Whether one of the recoveries that have a bit in `matching` has `no_effect`.
    #[inline(always)]
    pub(crate) fn vouches_for(&self, matching: u32) -> bool {
        let mut recoveries = self.recoveries.as_deref().unwrap_or_default().iter().enumerate();
        matching != 0 && recoveries.any(|(index, recovery)| has_bit(matching, index) && recovery.no_effect)
    }

    /// Makes the first of those due that has any of its times left, and answers whether there is one.
    ///
    /// None begins after a cancel or a deadline.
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
            (recovery.in_a_row, recovery.phase) = (recovery.in_a_row + 1, Phase::Due);
        }
        Ok(true)
    }

    /// `times` counts recoveries in a row, so a wait or progress starts it again.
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

/// Bare metal has no renewals.
#[cfg(target_os = "none")]
impl Shared<'_> {
    pub(crate) fn note_renewals(&mut self) {}

    pub(crate) fn end_renewal(&mut self, _verdict: Option<Verdict>) {}

    fn restart_renewers(&mut self) {}

    fn is_inside_renewal(&self, _recovery: usize) -> bool {
        false
    }

    fn renewal_pass(&self) -> Option<core::num::NonZeroUsize> {
        None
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
