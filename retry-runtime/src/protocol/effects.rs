//! How a call learns whether the calls inside its attempt may have had an effect.
//!
//! Every attempt adds its mark to its thread's total when it begins, and takes that back if it fails with no effect.
//! So an attempt that succeeds, or is dropped, stays counted. A call that needs to know adds up how the total changes
//! while its own attempt is polled. The calls in between need to do nothing.
//!
//! The mark is the address of the call's state. If it were one, the refusal of a shared future that began elsewhere
//! would cancel out a write. As it is, such a refusal counts as an effect, which is safe.

use crate::platform::scope;

/// A sum of the marks of attempts that may have had an effect.
///
/// The top 16 bits count those that the peer is known to have refused.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Effects(u64);

impl Effects {
    /// No attempt.
    pub(crate) const NONE: Self = Self(0);
    pub(crate) const ONE_UNKNOWN: Self = Self(1);
    pub(crate) const ONE_ANSWERED: Self = Self(1 << 48);

    #[inline(always)]
    pub(crate) fn any(self) -> bool {
        self != Self::NONE
    }

    #[inline(always)]
    pub(crate) fn plus(self, other: Self) -> Self {
        Self(self.0.wrapping_add(other.0))
    }

    /// Leaves out the attempts that were answered, for which a user has vouched.
    #[inline(always)]
    pub(crate) fn without_answered(self) -> Self {
        Self(self.0 % Self::ONE_ANSWERED.0)
    }

    /// The mark of the attempts of `call`, which must not move while one runs.
    #[inline(always)]
    pub(crate) fn mark<T>(call: &T) -> Self {
        // A call has at least two bytes. Halving also saves an instruction, since the sum is then made in place.
        Self(core::ptr::from_ref(call).addr() as u64 / 2)
    }

    /// Adds these to the thread's total.
    #[inline(always)]
    pub(crate) fn count(self) {
        scope::set_effects(scope::effects().wrapping_add(self.0));
    }

    /// An attempt has failed. It was `counted` as this, and is now known to be `actual`.
    #[inline(always)]
    pub(crate) fn correct(counted: Self, actual: Self) {
        scope::set_effects(scope::effects().wrapping_sub(counted.0).wrapping_add(actual.0));
    }

    /// Runs `work`, and answers with the means to add the attempts that it has counted to these.
    #[inline(always)]
    pub(crate) fn watch<T>(self, work: impl FnOnce() -> T) -> (T, Tally) {
        let offset = self.0.wrapping_sub(scope::effects());
        (work(), Tally(offset))
    }
}

/// Must be read before anything else runs on the thread. It is a step of its own so that a success can skip it.
pub(crate) struct Tally(u64);

impl Tally {
    #[inline(always)]
    pub(crate) fn total(self) -> Effects {
        Effects(self.0.wrapping_add(scope::effects()))
    }
}
