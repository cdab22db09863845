//! An operating system.

use std::hash::{BuildHasher, RandomState};

#[cfg(not(feature = "tokio"))]
pub(crate) use std::time::Instant;
/// The clock of async code, which a test can pause.
#[cfg(feature = "tokio")]
pub(crate) use tokio::time::Instant;
#[cfg(feature = "tokio")]
pub(super) use tokio::time::{Sleep as Wait, sleep as wait};

#[cfg(not(feature = "tokio"))]
pub use super::absent::sleep as timer;
#[cfg(feature = "tokio")]
pub(crate) use super::timer::Timer;
#[cfg(feature = "tokio")]
pub use super::timer::timer;

pub(super) use std::thread::sleep as block;

#[inline]
#[cfg_attr(not(feature = "tokio"), allow(clippy::useless_conversion))]
pub(super) fn now(blocking: bool) -> Instant {
    if blocking { std::time::Instant::now().into() } else { Instant::now() }
}

/// The time of day.
#[cfg(any(feature = "http", feature = "metrics"))]
pub(crate) fn wall_clock() -> std::time::SystemTime {
    std::time::SystemTime::now()
}

/// Returns an id that tells a forked child from its parent. Only Unix forks, and on WASI asking for the
/// process id panics.
pub(super) fn process() -> u32 {
    if cfg!(unix) { std::process::id() } else { 0 }
}

/// Returns a random seed. The process id is mixed in, because a forked child inherits its parent's
/// `RandomState`.
pub(super) fn entropy() -> u64 {
    RandomState::new().hash_one(process())
}
