//! The random source for waits.

use std::cell::Cell;
use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

use fastrand::Rng;

thread_local! {
    /// The generator's state, and the process that it is for. Not fastrand's own generator: an application
    /// that seeds that one would make its processes wait in step.
    static STATE: Cell<Option<(u32, u64)>> = const { Cell::new(None) };
}

/// A uniform draw from `low..=high`.
pub(crate) fn draw(low: Duration, high: Duration) -> Duration {
    let Ok(width @ 1..) = u64::try_from(high.saturating_sub(low).as_nanos()) else { return low };
    let process = std::process::id();
    let mut rng = Rng::with_seed(match STATE.get() {
        Some((owner, state)) if owner == process => state,
        // The operating system seeds `RandomState`, but a forked child inherits its parent's.
        _ => RandomState::new().hash_one(process),
    });
    let nanos = rng.u64(..=width);
    STATE.set(Some((process, rng.get_seed())));
    low + Duration::from_nanos(nanos)
}

#[cfg(feature = "testing")]
pub(crate) fn seed(seed: u64) {
    STATE.set(Some((std::process::id(), seed)));
}
