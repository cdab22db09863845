//! A browser, or another JavaScript host.

use std::time::Duration;

pub(crate) use futures_timer::Delay as Timer;
pub(crate) use web_time::Instant;

pub use super::absent::sleep_blocking;
use super::wait::{Sleep, Timeout, sleep_by, timeout_by};

/// The default timer, which no test skips.
pub fn timer(time: Duration) -> Timer {
    // `setTimeout` takes whole milliseconds, and fires at once for more than an `i32` holds.
    Timer::new(Duration::from_millis(time.as_nanos().div_ceil(1_000_000).min(i32::MAX as u128) as u64))
}

/// Waits between attempts on it.
pub fn pause(wait: Duration) -> Sleep {
    sleep_by(wait, timer)
}

/// Races an attempt against it.
pub fn timeout<F: Future>(limit: Duration, attempt: F) -> Timeout<Timer, F> {
    timeout_by(timer(limit), attempt)
}

pub(super) fn now(_blocking: bool) -> Instant {
    Instant::now()
}

/// Nothing forks here.
pub(super) fn process() -> u32 {
    0
}

/// `RandomState` is the same on every page.
pub(super) fn entropy() -> u64 {
    js_sys::Math::random().to_bits()
}
