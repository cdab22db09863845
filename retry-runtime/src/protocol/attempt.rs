//! Where a call stands as an attempt begins.

use core::time::Duration;

use super::site::Site;
use crate::platform::Stopwatch;

/// The attempt that is about to run.
#[derive(Debug)]
pub struct Attempt<'a> {
    pub(crate) site: &'a Site,
    /// From 1.
    pub(crate) number: u32,
    pub(crate) deadline: Deadline,
}

impl Attempt<'_> {
    /// The time that it gets: `attempt_timeout`, or less if the deadline comes first.
    #[inline]
    pub fn time_limit(&self, attempt_timeout: Duration) -> Duration {
        self.deadline.remaining().map_or(attempt_timeout, |remaining| remaining.min(attempt_timeout))
    }
}

/// A policy's deadline, if it has one, on the call's stopwatch.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Deadline(pub(super) Option<(Duration, Stopwatch)>);

impl Deadline {
    #[inline]
    pub(crate) fn remaining(&self) -> Option<Duration> {
        self.0.map(|(deadline, stopwatch)| deadline.saturating_sub(stopwatch.elapsed()))
    }
}
