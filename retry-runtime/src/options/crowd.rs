//! Lets the callers that one thing held go one by one.

use core::time::Duration;

use crate::platform::random;

/// The time between two callers of a small crowd.
pub(super) const STEP: Duration = Duration::from_millis(10);

/// The callers that have been held so far.
#[derive(Debug)]
pub(super) struct Crowd(u32);

impl Crowd {
    pub(super) const NONE: Self = Self(0);

    /// How long after the others may go the next one does. A few lose almost no time, and thousands are spread
    /// over all of `span`.
    pub(super) fn place(&mut self, span: Duration) -> Duration {
        let slot = STEP * self.0;
        self.0 = self.0.saturating_add(1);
        if slot < span { random::draw(slot, slot + STEP) } else { random::draw(Duration::ZERO, span) }
    }
}
