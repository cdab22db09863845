//! The random source for waits, where the only entropy is the user's seed.

use core::time::Duration;

use super::word::Word;

/// The generator's state. If two calls race for it, the worst result is that they draw the same wait.
static STATE: Word = Word::zero();

/// A uniform draw from `low..=high`.
pub(crate) fn draw(low: Duration, high: Duration) -> Duration {
    let Ok(width @ 1..) = u64::try_from(high.saturating_sub(low).as_nanos()) else { return low };
    let mut rng = fastrand::Rng::with_seed(STATE.load());
    let nanos = rng.u64(..=width);
    STATE.store(rng.u64(..));
    low + Duration::from_nanos(nanos)
}

/// Mixes `seed` into all later draws.
pub(crate) fn mix_in(seed: u64) {
    STATE.store(fastrand::Rng::with_seed(STATE.load() ^ seed).u64(..));
}
