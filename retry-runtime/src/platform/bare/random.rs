//! The random source for waits, where the only entropy is the user's seed.

use core::sync::atomic::{AtomicU32, Ordering::Relaxed};
use core::time::Duration;

/// Only loaded and stored, which every target can do. A race repeats a draw at worst.
static STATE: [AtomicU32; 2] = [AtomicU32::new(0), AtomicU32::new(0)];

/// A uniform draw from `low..=high`.
pub(crate) fn draw(low: Duration, high: Duration) -> Duration {
    let Ok(width @ 1..) = u64::try_from(high.saturating_sub(low).as_nanos()) else { return low };
    let mut rng = fastrand::Rng::with_seed(load());
    let nanos = rng.u64(..=width);
    store(rng.u64(..));
    low + Duration::from_nanos(nanos)
}

/// Mixes `seed` into all later draws.
pub(crate) fn stir(seed: u64) {
    store(fastrand::Rng::with_seed(load() ^ seed).u64(..));
}

fn load() -> u64 {
    u64::from(STATE[0].load(Relaxed)) << 32 | u64::from(STATE[1].load(Relaxed))
}

fn store(state: u64) {
    STATE[0].store((state >> 32) as u32, Relaxed);
    STATE[1].store(state as u32, Relaxed);
}
