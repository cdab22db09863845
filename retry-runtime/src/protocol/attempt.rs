//! Where a call stands as an attempt begins.

use core::time::Duration;

use super::schedule::fits;
use super::{Pause, Site, Stop};
use crate::Hold;
use crate::platform::{Stopwatch, random, scope};

/// The attempt that is about to run.
#[derive(Debug)]
pub struct Attempt<'a> {
    pub(crate) site: &'a Site,
    /// From 1.
    pub(crate) number: u32,
    pub(crate) deadline: Deadline,
    /// An attempt before it may have worked.
    pub(crate) follows_effect: bool,
    /// It runs beside another.
    pub is_hedge: bool,
}

impl Attempt<'_> {
    /// The attempt that would run beside this one, which may yet work.
    #[inline]
    pub(crate) fn hedge(self) -> Self {
        Self { number: self.number + 1, follows_effect: true, is_hedge: true, ..self }
    }

    /// Holds it back for `least`, and for `spread` more so that a crowd leaves one by one.
    pub(crate) fn hold(&self, by: Hold, least: Duration, spread: Duration) -> Result<Pause, Stop> {
        let remaining = self.deadline.remaining();
        fits(least, remaining).map_err(|reason| Stop::for_now(reason, least))?;
        let wait = least.saturating_add(spread);
        let wait =
            remaining.filter(|remaining| *remaining < wait).map_or(wait, |most| random::draw(least, most));
        Ok(Pause { wait, held: Some(by) })
    }
}

/// A policy's deadline, if it has one, on the call's stopwatch.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Deadline(pub(super) Option<(Duration, Stopwatch)>);

impl Deadline {
    #[inline(always)]
    pub(crate) fn none() -> Self {
        Self(None)
    }

    /// The time to it, or to an inherited deadline if that comes first.
    #[inline]
    pub(crate) fn remaining(&self) -> Option<Duration> {
        match (self.own(), scope::remaining()) {
            (Some(own), Some(inherited)) => Some(own.min(inherited)),
            (own, inherited) => own.or(inherited),
        }
    }

    /// The time after which a running attempt is cut short. A recovery's attempts are spared the inherited deadline.
    #[inline]
    pub(crate) fn remaining_for_attempt(&self) -> Option<Duration> {
        if scope::has_limits() && !scope::has(scope::RECOVERY) { self.remaining() } else { self.own() }
    }

    #[inline]
    pub(crate) fn own(&self) -> Option<Duration> {
        self.0.map(|(deadline, stopwatch)| deadline.saturating_sub(stopwatch.elapsed()))
    }

    /// Its whole length, from the start of the call.
    #[inline]
    pub(crate) fn length(&self) -> Option<Duration> {
        self.0.map(|(deadline, _)| deadline)
    }
}
