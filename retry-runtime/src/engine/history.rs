//! What a call remembers beside its count. Most calls need none of it, and so do not store it.

use core::time::Duration;

use retry_runtime_policy::{MAX_CASES, Plan};

use super::CallSite;
use crate::platform::Stopwatch;

/// What a call with cases, a deadline, `reset_after`, decorrelated jitter or no count has to remember.
///
/// The fields that start at zero stand together, so that two instructions set them.
#[derive(Debug)]
#[repr(C)]
pub struct History {
    pub(super) attempt_began: Nanos,
    /// The last wait that the policy drew, which decorrelated jitter grows from.
    pub(super) previous_wait: Nanos,
    pub(super) cases: CaseCounts,
    /// This is `None` if the policy does not look at the time, so that such a call reads no clock.
    pub(super) stopwatch: Option<Stopwatch>,
    #[cfg(feature = "testing")]
    _seen_by_tests: Option<crate::testing::clock::TimedCall>,
}

impl History {
    /// Returns the history of a call that began `age` ago.
    #[inline(always)]
    pub(super) fn new(site: &CallSite, age: Duration) -> Self {
        Self {
            stopwatch: if site.looks_at_time() { Some(Stopwatch::start(site.blocking, age)) } else { None },
            attempt_began: age.into(),
            previous_wait: Nanos(0),
            cases: CaseCounts::NONE,
            #[cfg(feature = "testing")]
            _seen_by_tests: site.plan.deadline.and_then(|_| crate::testing::clock::TimedCall::enter()),
        }
    }

    /// The time since the call began.
    pub(super) fn elapsed(&self) -> Duration {
        self.stopwatch.as_ref().map_or(Duration::ZERO, Stopwatch::elapsed)
    }
}

/// The failures that the cases have taken.
#[derive(Clone, Copy, Debug)]
pub(super) struct CaseCounts {
    pub(super) each: [u8; MAX_CASES],
    /// The failures of unlimited cases whose counts in `each` are full. If two cases are full, each of them
    /// counts the other's extra failures too.
    beyond: u32,
}

impl CaseCounts {
    pub(super) const NONE: Self = Self::of([0; MAX_CASES]);

    pub(super) const fn of(each: [u8; MAX_CASES]) -> Self {
        Self { each, beyond: 0 }
    }

    #[inline(always)]
    pub(super) fn add(&mut self, case: u8) {
        match &mut self.each[usize::from(case) % MAX_CASES] {
            &mut u8::MAX => self.beyond = self.beyond.saturating_add(1),
            taken => *taken += 1,
        }
    }

    #[inline(always)]
    pub(super) fn of_case(&self, case: u8) -> u32 {
        match self.each[usize::from(case) % MAX_CASES] {
            u8::MAX => self.beyond.min(MOST_FAILURES - 255) + 255,
            taken => taken.into(),
        }
    }

    /// Returns the main rule's count, given that `failed` attempts have failed in all.
    #[inline(always)]
    pub(super) fn of_main_rule(&self, failed: u32) -> u32 {
        failed.saturating_sub(self.each.iter().copied().map(u32::from).sum()).saturating_sub(self.beyond)
    }
}

/// A count stops here, so that the next attempt's number stays below [`Plan::UNLIMITED`].
const MOST_FAILURES: u32 = Plan::UNLIMITED - 2;

/// A duration in nanoseconds. It takes half the bytes of a `Duration`, and holds 584 years.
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

/// A [`History`], or `()` for a call that only counts its failures.
pub trait HistorySlot: Sized {
    /// Holds the number of failures. Only a call with a `History` can be unlimited.
    type Number: Copy + Into<u32> + core::fmt::Debug;

    fn number(failures: u32) -> Self::Number;
    fn history(&self) -> Option<&History>;
    fn history_mut(&mut self) -> Option<&mut History>;
}

impl HistorySlot for () {
    type Number = u8;

    #[inline(always)]
    fn number(failures: u32) -> u8 {
        failures as u8
    }

    #[inline(always)]
    fn history(&self) -> Option<&History> {
        None
    }

    #[inline(always)]
    fn history_mut(&mut self) -> Option<&mut History> {
        None
    }
}

impl HistorySlot for History {
    type Number = u32;

    #[inline(always)]
    fn number(failures: u32) -> u32 {
        failures.min(MOST_FAILURES)
    }

    #[inline(always)]
    fn history(&self) -> Option<&History> {
        Some(self)
    }

    #[inline(always)]
    fn history_mut(&mut self) -> Option<&mut History> {
        Some(self)
    }
}
