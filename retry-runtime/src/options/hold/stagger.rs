//! Spreads out the calls that were held together, so that they do not all hit the peer at once.

use core::time::Duration;

use crate::platform::random;

/// The time between two calls, while there are few enough for that.
pub(in crate::options) const STEP: Duration = Duration::from_millis(10);

/// Counts the calls that have been held so far.
#[derive(Debug)]
pub(in crate::options) struct Stagger(u32);

impl Stagger {
    pub(in crate::options) const NONE: Self = Self(0);

    /// Returns the extra delay for the next call. A few calls lose almost no time, and thousands are spread
    /// over all of `span`.
    pub(in crate::options) fn place(&mut self, span: Duration) -> Duration {
        let slot = STEP * self.0;
        self.0 = self.0.saturating_add(1);
        if slot < span { random::draw(slot, slot + STEP) } else { random::draw(Duration::ZERO, span) }
    }
}
