//! How a call learns whether the calls inside its attempt may have had an effect.
//!
//! Each thread has a running total. Every attempt adds a mark to it when it begins, and subtracts that mark
//! if it fails with no effect. So an attempt that succeeds, or is dropped, stays counted. A call that needs
//! to know adds up how the total changes while its own attempt is polled. The calls in between need to do
//! nothing.
//!
//! The mark is made from the address of the call's state, so that different calls have different marks.
//! Suppose that every mark were 1, and an attempt polled a shared future that began elsewhere. If that future
//! failed with no effect, it would cancel out a real write. With distinct marks it looks like an effect
//! instead, which is safe.

use crate::classify::{Applied, ErrorDetails};
use crate::platform::scope;

/// A sum of the marks of attempts that may have had an effect.
///
/// The top byte counts the requests that have failed with no effect. The byte below it counts the attempts
/// that the peer answered with an error, such as a 401.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Effects(u64);

impl Effects {
    /// No attempt may have had an effect.
    pub(crate) const NONE: Self = Self(0);
    pub(crate) const ONE_UNKNOWN: Self = Self(1);
    pub(crate) const ONE_ANSWERED: Self = Self(1 << 48);
    /// A write by `send_checked` has failed, and yet may have worked. No likely sum of the others equals
    /// this.
    pub(crate) const ONE_FAILED_WRITE: Self = Self(1 << 40 | 1);
    /// Any other request by `send_checked` has failed. That is no effect, but it may be what the attempt's
    /// error is about.
    pub(crate) const ONE_HARMLESS_FAILURE: Self = Self(1 << 56);

    #[inline(always)]
    pub(crate) fn any(self) -> bool {
        self.without_harmless_failures() != Self::NONE
    }

    #[inline(always)]
    fn without_harmless_failures(self) -> Self {
        Self(self.0 % Self::ONE_HARMLESS_FAILURE.0)
    }

    #[inline(always)]
    pub(crate) fn plus(self, other: Self) -> Self {
        Self(self.0.wrapping_add(other.0))
    }

    /// Leaves out the attempts that the peer answered with an error. The word `no_effect` promises that those
    /// had no effect.
    #[inline(always)]
    pub(crate) fn without_answered(self) -> Self {
        Self(self.0 % Self::ONE_ANSWERED.0)
    }

    /// Leaves out a failed write if it is the only effect, and the attempt's error is about that write. The
    /// error then speaks for it, and so does the user's promise about the error.
    ///
    /// An error that this crate does not know is taken to be about the write if no other request has failed.
    #[inline(always)]
    pub(crate) fn without_write_of(self, error: &ErrorDetails) -> Self {
        let is_about_write = match error.applied {
            Applied::Counted => self.without_harmless_failures() == Self::ONE_FAILED_WRITE,
            _ => self == Self::ONE_FAILED_WRITE && error.kind.is_none(),
        };
        if is_about_write { Self::NONE } else { self }
    }

    /// Returns the mark for the attempts of `call`, which must not move while one of them runs.
    #[inline(always)]
    pub(crate) fn mark<T>(call: &T) -> Self {
        // A call has at least two bytes, so halved addresses are still distinct. Halving saves an
        // instruction, since the sum is then made in place.
        Self(core::ptr::from_ref(call).addr() as u64 / 2)
    }

    /// Adds these to the thread's total.
    #[inline(always)]
    pub(crate) fn count(self) {
        scope::set_effects(scope::effects().wrapping_add(self.0));
    }

    /// Corrects the thread's total after a failure. The attempt was added as `counted`, and is now known to
    /// be `actual`.
    #[inline(always)]
    pub(crate) fn correct(counted: Self, actual: Self) {
        scope::set_effects(scope::effects().wrapping_sub(counted.0).wrapping_add(actual.0));
    }

    /// Runs `work`. The second result gives these effects plus those that `work` has added to the thread's
    /// total.
    #[inline(always)]
    pub(crate) fn measure<T>(self, work: impl FnOnce() -> T) -> (T, EffectsSoFar) {
        let offset = self.0.wrapping_sub(scope::effects());
        (work(), EffectsSoFar(offset))
    }
}

/// The result of `measure`, which must be read before anything else runs on the thread. Reading it is a
/// separate step so that a success can skip it.
pub(crate) struct EffectsSoFar(u64);

impl EffectsSoFar {
    #[inline(always)]
    pub(crate) fn total(self) -> Effects {
        Effects(self.0.wrapping_add(scope::effects()))
    }
}
