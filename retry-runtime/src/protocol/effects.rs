//! How a call learns whether the calls inside its attempt may have had an effect.
//!
//! Every attempt adds one to its thread's total when it begins, and takes that back if it fails with no effect. So
//! an attempt that succeeds, or is dropped, stays counted. A call that needs to know adds up how the total changes
//! while its own attempt is polled. The calls in between need to do nothing.

use crate::platform::scope;

/// A number of attempts that may have had an effect.
///
/// The high half counts those that the peer answered with a refusal, and the low half all others.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Effects(u64);

impl Effects {
    /// No attempt.
    pub(crate) const NONE: Self = Self(0);
    pub(crate) const ONE_UNKNOWN: Self = Self(1);
    pub(crate) const ONE_ANSWERED: Self = Self(1 << 32);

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
        Self(self.0 as i32 as u64)
    }

    /// Counts an attempt that begins.
    #[inline(always)]
    pub(crate) fn count_attempt() {
        scope::set_effects(scope::effects().wrapping_add(Self::ONE_UNKNOWN.0));
    }

    /// An attempt has failed. It was `counted` as this, and is now known to be `actual`.
    #[inline(always)]
    pub(crate) fn correct(counted: Self, actual: Self) {
        scope::set_effects(scope::effects().wrapping_sub(counted.0).wrapping_add(actual.0));
    }

    /// Runs `work`, and answers with the means to add the attempts that it has counted to these.
    #[inline(always)]
    pub(crate) fn watch<T>(self, work: impl FnOnce() -> T) -> (T, Watched) {
        let offset = self.0.wrapping_sub(scope::effects());
        (work(), Watched(offset))
    }
}

/// Must be read before anything else runs on the thread. It is a step of its own so that a success can skip it.
pub(crate) struct Watched(u64);

impl Watched {
    #[inline(always)]
    pub(crate) fn total(self) -> Effects {
        Effects(self.0.wrapping_add(scope::effects()))
    }
}
