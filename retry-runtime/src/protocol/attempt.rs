//! Where a call stands as an attempt begins.

use core::time::Duration;

use super::engine;
use super::failure::Stop;
use super::site::Site;
use crate::Hold;
use crate::platform::{Scope, Stopwatch, random};

/// The attempt that is about to run.
#[derive(Debug)]
pub struct Attempt<'a> {
    pub(crate) site: &'a Site,
    /// From 1.
    pub(crate) number: u32,
    pub(crate) deadline: Deadline,
    /// It would run beside another.
    pub(crate) is_hedge: bool,
}

/// A wait that is about to begin.
#[derive(Clone, Copy, Debug)]
pub struct Pause {
    pub(crate) wait: Duration,
    /// What holds the call back, if this is not the policy's own wait.
    pub(crate) held: Option<Hold>,
}

/// Whether an attempt may begin: at once, after a pause and another look, or not at all.
pub(crate) type Admit = Result<Option<Pause>, Stop>;

impl Pause {
    /// The policy's own wait.
    #[inline(always)]
    pub fn retry(wait: Duration) -> Self {
        Self { wait, held: None }
    }

    /// Its length.
    pub fn wait(&self) -> Duration {
        self.wait
    }
}

impl Attempt<'_> {
    /// The time that it gets: `attempt_timeout`, or less if the deadline comes first.
    #[inline]
    pub fn time_limit(&self, attempt_timeout: Duration) -> Duration {
        self.deadline.remaining().map_or(attempt_timeout, |remaining| remaining.min(attempt_timeout))
    }

    /// Holds it back for `least`, and for `spread` more so that a crowd leaves one by one.
    pub(crate) fn hold(&self, by: Hold, least: Duration, spread: Duration) -> Result<Pause, Stop> {
        let remaining = self.deadline.remaining();
        engine::fits(least, remaining).map_err(|reason| Stop::for_now(reason, least))?;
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
    pub(crate) const NONE: Self = Self(None);

    /// The time to it, or to an inherited deadline if that comes first.
    #[inline]
    pub(crate) fn remaining(&self) -> Option<Duration> {
        if !Scope::is_set() {
            return self.own();
        }
        match (self.own(), Scope::current().remaining()) {
            (Some(own), Some(inherited)) => Some(own.min(inherited)),
            (own, inherited) => own.or(inherited),
        }
    }

    #[inline]
    pub(super) fn own(&self) -> Option<Duration> {
        self.0.map(|(deadline, stopwatch)| deadline.saturating_sub(stopwatch.elapsed()))
    }
}
