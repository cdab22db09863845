//! The random source for waits.

use std::cell::Cell;
use std::time::Duration;

use fastrand::Rng;

use super::host;

thread_local! {
    /// The id of the process, and the generator's state. fastrand's global generator is not used, because an
    /// application that seeds it would make all its processes wait in step.
    static STATE: Cell<Option<(u32, u64)>> = const { Cell::new(None) };
}

/// A uniform draw from `low..=high`.
pub(crate) fn draw(low: Duration, high: Duration) -> Duration {
    let Ok(width @ 1..) = u64::try_from(high.saturating_sub(low).as_nanos()) else { return low };
    low + Duration::from_nanos(with_rng(|rng| rng.u64(..=width)))
}

/// Mixes `seed` into all later draws.
pub(crate) fn mix_in(seed: u64) {
    with_rng(|rng| rng.seed(rng.get_seed() ^ Rng::with_seed(seed).u64(..)));
}

#[inline]
fn with_rng<T>(work: impl FnOnce(&mut Rng) -> T) -> T {
    let process = host::process();
    let mut rng = Rng::with_seed(match STATE.get() {
        Some((owner, state)) if owner == process => state,
        _ => host::entropy(),
    });
    let output = work(&mut rng);
    STATE.set(Some((process, rng.get_seed())));
    output
}

#[cfg(feature = "testing")]
pub(crate) fn seed(seed: u64) {
    STATE.set(Some((host::process(), seed)));
}
