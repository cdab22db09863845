//! The random source for waits.

use std::cell::RefCell;
use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

use fastrand::Rng;

thread_local! {
    // Not fastrand's own generator: an application that seeds that one would make its processes wait in
    // step. `RandomState` is seeded by the operating system.
    static RNG: RefCell<Rng> = RefCell::new(Rng::with_seed(RandomState::new().hash_one(())));
}

/// A uniform draw from `low..=high`.
pub(crate) fn draw(low: Duration, high: Duration) -> Duration {
    match u64::try_from(high.saturating_sub(low).as_nanos()) {
        Ok(0) | Err(_) => low,
        Ok(width) => low + Duration::from_nanos(RNG.with_borrow_mut(|rng| rng.u64(..=width))),
    }
}

#[cfg(feature = "testing")]
pub(crate) fn seed(seed: u64) {
    RNG.set(Rng::with_seed(seed));
}
