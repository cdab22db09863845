//! An operating system.

use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

#[cfg(not(feature = "tokio"))]
pub(crate) use std::time::Instant;
/// The clock of async code, which a test can pause.
#[cfg(feature = "tokio")]
pub(crate) use tokio::time::Instant;
#[cfg(feature = "tokio")]
pub(crate) use tokio::time::Sleep as Timer;
/// The default timer, which no test skips.
#[cfg(feature = "tokio")]
pub use tokio::time::{sleep as timer, timeout};

#[cfg(not(feature = "tokio"))]
pub use super::absent::{sleep as pause, sleep as timer, timeout};

/// Waits between attempts on the default timer. It is tokio's own future, and so costs what a hand loop's does.
#[cfg(feature = "tokio")]
#[inline(always)]
pub fn pause(wait: Duration) -> super::Sleep {
    super::sleep_by(wait, timer)
}

/// The same, as tokio's own future even in a test, which then skips it with no regard to other waits.
#[cfg(feature = "tokio")]
#[allow(dead_code)]
pub(crate) fn sleep(wait: Duration) -> Timer {
    #[cfg(feature = "testing")]
    if super::skip::skip_blocking(wait) {
        return timer(Duration::ZERO);
    }
    timer(wait)
}

/// The same by putting the thread to sleep.
pub fn sleep_blocking(wait: Duration) {
    #[cfg(feature = "testing")]
    if super::skip::skip_blocking(wait) {
        return;
    }
    std::thread::sleep(wait);
}

#[inline]
#[cfg_attr(not(feature = "tokio"), allow(clippy::useless_conversion))]
pub(super) fn now(blocking: bool) -> Instant {
    if blocking { std::time::Instant::now().into() } else { Instant::now() }
}

pub(super) fn process() -> u32 {
    std::process::id()
}

/// The operating system seeds `RandomState`, but a forked child inherits its parent's.
pub(super) fn entropy() -> u64 {
    RandomState::new().hash_one(process())
}
