//! The time that deadlines are measured in.

use std::time::Duration;

use super::host::{self, Instant};

/// Some platforms' clocks cannot count much further than this from now.
pub(super) const FURTHEST: Duration = Duration::from_secs(30 * 365 * 86_400);

/// Measures from its start, skipped waits included.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Stopwatch {
    started: Instant,
    head_start_ms: u64,
    blocking: bool,
}

impl Stopwatch {
    /// Starts a stopwatch that already shows `head_start`, which is the time that earlier processes have
    /// used.
    #[inline]
    pub(crate) fn start(blocking: bool, head_start: Duration) -> Self {
        Self {
            started: now(blocking),
            head_start_ms: head_start.as_millis().try_into().unwrap_or(u64::MAX),
            blocking,
        }
    }

    pub(crate) fn elapsed(&self) -> Duration {
        now(self.blocking)
            .saturating_duration_since(self.started)
            .saturating_add(Duration::from_millis(self.head_start_ms))
    }
}

/// A point in time, with the clock that it was read from. Blocking calls use the real clock, and async calls
/// tokio's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Moment {
    at: Instant,
    blocking: bool,
}

impl Moment {
    #[inline]
    pub(crate) fn after(wait: Duration, blocking: bool) -> Self {
        Self { at: now(blocking) + wait.min(FURTHEST), blocking }
    }

    pub(crate) fn left(&self) -> Duration {
        self.at.saturating_duration_since(now(self.blocking))
    }
}

#[inline]
fn now(blocking: bool) -> Instant {
    let now = host::now(blocking);
    #[cfg(feature = "testing")]
    let now = now + crate::testing::clock::skipped();
    now
}
