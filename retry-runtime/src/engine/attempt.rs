//! Describes an attempt as it begins.

use core::time::Duration;

use super::schedule::fits;
use super::{CallSite, Pause, Stop};
use crate::Hold;
use crate::platform::{Stopwatch, random, scope};

/// The attempt that is about to run.
#[derive(Debug)]
pub struct Attempt<'a> {
    pub(crate) site: &'a CallSite,
    /// The attempt's number, from 1.
    pub(crate) number: u32,
    pub(crate) deadline: Deadline,
    /// An attempt before it may have worked.
    pub(crate) follows_effect: bool,
    /// The attempt is a hedge, which runs beside another attempt.
    pub is_hedge: bool,
}

impl Attempt<'_> {
    /// Describes the hedge that would run beside this attempt. This attempt may still succeed, so the hedge
    /// follows a possible effect.
    #[inline]
    pub(crate) fn hedge(self) -> Self {
        Self { number: self.number + 1, follows_effect: true, is_hedge: true, ..self }
    }

    /// Holds the attempt back for `least`, plus `spread` so that held calls leave one by one. The spread is
    /// shortened to fit the deadline.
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

    /// Returns the time to this deadline, or to an inherited deadline if that comes first.
    #[inline]
    pub(crate) fn remaining(&self) -> Option<Duration> {
        match (self.own(), scope::remaining()) {
            (Some(own), Some(inherited)) => Some(own.min(inherited)),
            (own, inherited) => own.or(inherited),
        }
    }

    /// Returns the time after which a running attempt is dropped. Attempts inside a recovery ignore the
    /// inherited deadline.
    #[inline]
    pub(crate) fn remaining_for_attempt(&self) -> Option<Duration> {
        if scope::has_limits() && !scope::has(scope::RECOVERY) { self.remaining() } else { self.own() }
    }

    #[inline]
    pub(crate) fn own(&self) -> Option<Duration> {
        self.0.map(|(deadline, stopwatch)| deadline.saturating_sub(stopwatch.elapsed()))
    }

    /// Returns the whole time that the policy allows, from the start of the call.
    #[inline]
    pub(crate) fn length(&self) -> Option<Duration> {
        self.0.map(|(deadline, _)| deadline)
    }
}
