//! Measures time for a lease's holder, and converts it for the database.

use std::time::{Duration, Instant, SystemTime};

/// A reading of both clocks.
///
/// A database counts by the wall clock, which runs on in a suspend and may be set back. The monotonic clock
/// does neither.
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

/// Converts to milliseconds. It rounds up so that no wait shrinks, and caps the result so that adding it to a
/// time cannot overflow.
pub(super) fn to_millis(duration: Duration) -> i64 {
    i64::try_from(duration.as_nanos().div_ceil(1_000_000)).unwrap_or(i64::MAX).min(i64::MAX / 4)
}

/// Converts a stored number of milliseconds. A negative one becomes zero.
pub(super) fn millis(number: i64) -> Duration {
    Duration::from_millis(number.try_into().unwrap_or(0))
}
