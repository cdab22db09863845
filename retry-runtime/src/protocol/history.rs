//! What a call remembers beside its count. Most calls need none of it, and so do not store it.

use core::time::Duration;

use retry_policy::MAX_CASES;

use super::Site;
use crate::platform::Stopwatch;

/// What a call with cases, a deadline, `reset_after` or decorrelated jitter has to remember.
#[derive(Debug)]
pub struct History {
    /// Absent where the policy does not look at time, so that it costs no clock read.
    pub(super) stopwatch: Option<Stopwatch>,
    pub(super) attempt_began: Nanos,
    /// The last wait that the policy drew, which decorrelated jitter grows from.
    pub(super) previous_wait: Nanos,
    /// The failures that each case has taken.
    pub(super) cases: [u8; MAX_CASES],
    #[cfg(feature = "testing")]
    _seen_by_tests: Option<crate::platform::skip::TimedCall>,
}

impl History {
    /// For a call that began `age` ago.
    #[inline]
    pub(super) fn new(site: &Site, age: Duration) -> Self {
        Self {
            stopwatch: site.looks_at_time().then(|| Stopwatch::start(site.blocking, age)),
            attempt_began: age.into(),
            previous_wait: Nanos(0),
            cases: [0; MAX_CASES],
            #[cfg(feature = "testing")]
            _seen_by_tests: site.plan.deadline.and_then(|_| crate::platform::skip::TimedCall::enter()),
        }
    }

    /// The time since the call began.
    pub(super) fn elapsed(&self) -> Duration {
        self.stopwatch.as_ref().map_or(Duration::ZERO, Stopwatch::elapsed)
    }
}

/// A duration in half the bytes, which hold 584 years.
#[derive(Clone, Copy, Debug)]
pub(super) struct Nanos(u64);

impl From<Duration> for Nanos {
    #[inline]
    fn from(duration: Duration) -> Self {
        Self(duration.as_secs().saturating_mul(1_000_000_000).saturating_add(duration.subsec_nanos().into()))
    }
}

impl From<Nanos> for Duration {
    #[inline]
    fn from(nanos: Nanos) -> Self {
        Self::from_nanos(nanos.0)
    }
}

/// A [`History`], or `()` for a call that only counts.
pub trait Memory: Sized {
    fn history(&self) -> Option<&History>;
    fn history_mut(&mut self) -> Option<&mut History>;
}

impl Memory for () {
    #[inline(always)]
    fn history(&self) -> Option<&History> {
        None
    }

    #[inline(always)]
    fn history_mut(&mut self) -> Option<&mut History> {
        None
    }
}

impl Memory for History {
    #[inline(always)]
    fn history(&self) -> Option<&History> {
        Some(self)
    }

    #[inline(always)]
    fn history_mut(&mut self) -> Option<&mut History> {
        Some(self)
    }
}
