//! State for a target that may have no 64-bit atomics.

use core::sync::atomic::{AtomicU32, Ordering::Relaxed};

/// A `u64` that is only loaded and stored, in halves, which every target can do.
pub(super) struct Word([AtomicU32; 2]);

impl Word {
    pub(super) const fn zero() -> Self {
        Self([AtomicU32::new(0), AtomicU32::new(0)])
    }

    pub(super) fn load(&self) -> u64 {
        u64::from(self.0[0].load(Relaxed)) << 32 | u64::from(self.0[1].load(Relaxed))
    }

    pub(super) fn store(&self, word: u64) {
        self.0[0].store((word >> 32) as u32, Relaxed);
        self.0[1].store(word as u32, Relaxed);
    }
}
