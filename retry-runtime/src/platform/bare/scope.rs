//! Bare metal has no thread-local values. So a call inherits no limits, and all calls share one total of
//! effects, and one of writes.

use core::num::NonZeroUsize;
use core::time::Duration;

use super::word::Word;

pub(crate) const NO_RETRIES: u8 = 0;
pub(crate) const RECOVERY: u8 = 0;

// A call that interrupts another adds to these too, and so looks like one of that call's inner calls.
static EFFECTS: Word = Word::zero();
static WRITES: Word = Word::zero();

pub(crate) fn has_limits() -> bool {
    false
}

pub(crate) fn has(_flag: u8) -> bool {
    false
}

pub(crate) fn remaining() -> Option<Duration> {
    None
}

pub(crate) fn effects() -> u64 {
    EFFECTS.load()
}

pub(crate) fn set_effects(total: u64) {
    EFFECTS.store(total);
}

pub(crate) fn writes() -> u64 {
    WRITES.load()
}

pub(crate) fn set_writes(total: u64) {
    WRITES.store(total);
}

pub(crate) fn enter<T>(_flags: u8, _pass: Option<NonZeroUsize>, work: impl FnOnce() -> T) -> T {
    work()
}

pub(crate) fn with_pass<T>(_pass: Option<NonZeroUsize>, work: impl FnOnce() -> T) -> T {
    work()
}
