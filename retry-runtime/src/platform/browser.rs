//! A browser, or another JavaScript host.

use std::time::Duration;

pub(crate) use futures_timer::Delay as Timer;
pub(crate) use web_time::Instant;

pub(super) use self::{Timer as Wait, timer as wait};

/// The default timer, which no test skips.
pub fn timer(time: Duration) -> Timer {
    // `setTimeout` takes whole milliseconds, and fires at once for more than an `i32` holds.
    Timer::new(Duration::from_millis(time.as_nanos().div_ceil(1_000_000).min(i32::MAX as u128) as u64))
}

pub(super) fn now(_blocking: bool) -> Instant {
    Instant::now()
}

/// Returns a constant, because a browser cannot fork.
pub(super) fn process() -> u32 {
    0
}

/// Returns a random seed. `RandomState` will not do, because it is the same on every page.
pub(super) fn entropy() -> u64 {
    js_sys::Math::random().to_bits()
}

/// Returns the time of day. `SystemTime::now` panics in a browser.
#[cfg(any(feature = "http", feature = "metrics"))]
pub(crate) fn wall_clock() -> std::time::SystemTime {
    std::time::UNIX_EPOCH + web_time::UNIX_EPOCH.elapsed().unwrap_or_default()
}
