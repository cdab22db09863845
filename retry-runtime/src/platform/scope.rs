//! The thread-local values that a call inherits from the calls around it, and reports back to them.
//!
//! They are set only while the outer call is being polled, so none of them crosses `spawn`.

use std::cell::{Cell, RefCell};
use std::num::NonZeroUsize;
use std::time::Duration;

use super::clock::Moment;

const HAS_DEADLINE: u8 = 1;
/// The calls inside make one attempt each.
pub(crate) const NO_RETRIES: u8 = 2;
/// The calls inside are a recovery, whose attempts the inherited deadline does not cut short.
pub(crate) const RECOVERY: u8 = 4;

thread_local! {
    static FLAGS: Cell<u8> = const { Cell::new(0) };
    static DEADLINE: Cell<Option<Moment>> = const { Cell::new(None) };
    /// The passes that this thread holds. A pass is the id of a breaker's probe or of a renewal that is
    /// running further out. A call that holds the pass does not wait for that probe or renewal, which would
    /// be a deadlock.
    static PASSES: RefCell<Vec<usize>> = const { RefCell::new(Vec::new()) };
    static TOTALS: Totals = const { Totals { effects: Cell::new(0), writes: Cell::new(0) } };
}

/// Every attempt uses both of these. They share a thread-local value, so that its address is found once.
struct Totals {
    effects: Cell<u64>,
    writes: Cell<u64>,
}

/// Whether the callers have set any limit. This is quicker to ask than each of them.
#[inline(always)]
pub(crate) fn has_limits() -> bool {
    FLAGS.get() != 0
}

#[inline(always)]
pub(crate) fn has(flag: u8) -> bool {
    FLAGS.get() & flag != 0
}

/// The time to the inherited deadline.
#[inline(always)]
pub(crate) fn remaining() -> Option<Duration> {
    if has(HAS_DEADLINE) { DEADLINE.get().map(|deadline| deadline.left()) } else { None }
}

/// Whether this thread is inside the probe or the renewal that has this pass.
pub(crate) fn has_pass(pass: usize) -> bool {
    PASSES.try_with(|passes| passes.borrow().contains(&pass)).unwrap_or(false)
}

/// This thread's running total of effects.
#[inline(always)]
pub(crate) fn effects() -> u64 {
    TOTALS.with(|totals| totals.effects.get())
}

#[inline(always)]
pub(crate) fn set_effects(total: u64) {
    TOTALS.with(|totals| totals.effects.set(total));
}

/// This thread's running total of the writes that must not be repeated.
#[inline(always)]
pub(crate) fn writes() -> u64 {
    TOTALS.with(|totals| totals.writes.get())
}

#[inline(always)]
pub(crate) fn set_writes(total: u64) {
    TOTALS.with(|totals| totals.writes.set(total));
}

/// Runs `work` with these flags and this pass, beside those that hold already.
#[inline(always)]
pub(crate) fn enter<T>(flags: u8, pass: Option<NonZeroUsize>, work: impl FnOnce() -> T) -> T {
    /// Restores the flags when it is dropped, so that a panic restores them too.
    struct Leave(u8);

    impl Drop for Leave {
        #[inline(always)]
        fn drop(&mut self) {
            FLAGS.set(self.0);
        }
    }

    let _leave = Leave(FLAGS.replace(FLAGS.get() | flags));
    with_pass(pass, work)
}

/// Runs `work` with this pass added, and with the flags unchanged.
#[inline(always)]
pub(crate) fn with_pass<T>(pass: Option<NonZeroUsize>, work: impl FnOnce() -> T) -> T {
    struct Return;

    impl Drop for Return {
        #[inline(always)]
        fn drop(&mut self) {
            edit_passes(|passes| _ = passes.pop());
        }
    }

    let _return = pass.map(|pass| {
        edit_passes(move |passes| passes.push(pass.get()));
        Return
    });
    work()
}

#[cold]
#[inline(never)]
fn edit_passes(change: impl FnOnce(&mut Vec<usize>)) {
    // The list is missing only while the thread is ending.
    let _ = PASSES.try_with(|passes| change(&mut passes.borrow_mut()));
}

/// A deadline that holds until this is dropped, so that a panic lifts it too.
pub(crate) struct DeadlineGuard {
    outer_flags: u8,
    outer: Option<Moment>,
}

impl DeadlineGuard {
    /// Sets `deadline` for this thread, unless an inherited deadline comes first.
    #[inline]
    pub(crate) fn enter(deadline: Moment) -> Self {
        let (outer_flags, outer) = (FLAGS.get(), DEADLINE.get());
        // A recovery that sets a deadline for itself is held to that one alone.
        let inherited = outer.filter(|_| outer_flags & RECOVERY == 0);
        DEADLINE.set(Some(inherited.map_or(deadline, |inherited| inherited.min(deadline))));
        FLAGS.set(outer_flags & !RECOVERY | HAS_DEADLINE);
        Self { outer_flags, outer }
    }
}

impl Drop for DeadlineGuard {
    #[inline]
    fn drop(&mut self) {
        FLAGS.set(self.outer_flags);
        DEADLINE.set(self.outer);
    }
}
