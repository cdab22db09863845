//! Time as a lease's holder must count it, and as a database stores it.

use std::time::{Duration, Instant, SystemTime};

/// A reading of both clocks.
///
/// A database counts by the wall clock, which runs on in a suspend and may be set back. The monotonic clock does
/// neither.
#[derive(Clone, Copy)]
pub(super) struct Timestamp {
    pub(super) monotonic: Instant,
    pub(super) wall: SystemTime,
}

impl Timestamp {
    pub(super) fn now() -> Self {
        Self { monotonic: Instant::now(), wall: SystemTime::now() }
    }

    /// The time from `earlier` to this reading, by whichever clock has run further.
    pub(super) fn since(self, earlier: Self) -> Duration {
        let by_wall = self.wall.duration_since(earlier.wall).unwrap_or_default();
        by_wall.max(self.monotonic.saturating_duration_since(earlier.monotonic))
    }
}

/// Milliseconds, rounded up so that no wait shrinks, and small enough to add to a time.
pub(super) fn to_millis(duration: Duration) -> i64 {
    i64::try_from(duration.as_nanos().div_ceil(1_000_000)).unwrap_or(i64::MAX).min(i64::MAX / 4)
}

/// A stored number of milliseconds. One below zero is zero.
pub(super) fn millis(number: i64) -> Duration {
    Duration::from_millis(number.try_into().unwrap_or(0))
}
