//! Which writes inside an attempt keep a call from making that attempt again.
//!
//! A function that calls one with `idempotent = false` must not repeat it, though it has not said so itself.
//! So each thread has a running total of such writes, which works as that of [`Effects`](super::Effects)
//! does. A write is added when it begins, and taken back if it turns out to have had no effect. Every call
//! adds up how the total changes while its attempt is polled.

use super::CallSite;
use crate::Context;
use crate::platform::scope;

/// What has been said about making a whole call twice.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Safety {
    /// Nothing has been said, so the call is as safe as what it does inside.
    Unstated,
    /// The user has written `idempotent = true`, which covers the writes inside.
    Promised,
    /// The user has written `idempotent = false`.
    Denied,
    /// The call is a middleware's, and sends a POST or a PATCH that has no idempotency key.
    Request,
    /// The same, but the request has a key outside the standard header.
    KeyedRequest,
}

impl Safety {
    /// Returns what the option `idempotent` says.
    #[inline(always)]
    pub(super) const fn stated(idempotent: bool) -> Self {
        if idempotent { Self::Promised } else { Self::Denied }
    }

    /// Whether the user's code has shown that a second call would do the work twice.
    ///
    /// That also holds for a body that is safe to repeat only because of its context. A second call would
    /// have a new idempotency key, and would know nothing of this one's attempts.
    #[inline(always)]
    pub(super) fn is_one_time(self, context: Option<&Context>) -> bool {
        self == Self::Denied || context.is_some_and(Context::is_relied_on)
    }
}

/// A sum of the marks of the writes that may have had an effect.
///
/// It has three parts. The lowest is for one-time calls, which the user has marked as such. The next is for
/// requests that have no key, and the highest for those with a key outside the standard header. A part that
/// overflows adds to the next, which does no harm because the next forbids fewer repeats.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Writes(u64);

const ONE_REQUEST: u64 = 1 << 22;
const ONE_KEYED_REQUEST: u64 = 1 << 44;

impl Writes {
    pub(crate) const NONE: Self = Self(0);
    /// A one-time call has left its work to a store or to its fallback.
    pub(super) const ONE_CALL: Self = Self(1);

    /// Returns the mark for an attempt of a one-time call, whose state is at `place`.
    #[inline(always)]
    pub(super) fn of_call<T>(place: &T) -> Self {
        Self(mark(place))
    }

    /// Returns the mark for an `enqueue`, or for a POST or a PATCH with no idempotency key. Its state is at
    /// `place`.
    #[inline(always)]
    pub(crate) fn of_request<T>(place: &T) -> Self {
        Self(mark(place) * ONE_REQUEST)
    }

    /// Like `of_request`, for a request that has a key outside the standard header.
    #[inline(always)]
    pub(crate) fn of_keyed_request<T>(place: &T) -> Self {
        Self(mark(place) * ONE_KEYED_REQUEST)
    }

    /// Returns the thread's total.
    #[inline(always)]
    pub(crate) fn total() -> Self {
        Self(scope::writes())
    }

    /// Returns what has been added to the thread's total since that was `before`.
    #[inline(always)]
    pub(crate) fn since(before: Self) -> Self {
        Self(scope::writes().wrapping_sub(before.0))
    }

    /// Adds these to the thread's total.
    #[inline(always)]
    pub(crate) fn count(self) {
        scope::set_writes(scope::writes().wrapping_add(self.0));
    }

    /// Subtracts these from the thread's total.
    #[inline(always)]
    pub(crate) fn take_back(self) {
        scope::set_writes(scope::writes().wrapping_sub(self.0));
    }

    #[inline(always)]
    pub(super) fn calls(self) -> Self {
        Self(self.0 % ONE_REQUEST)
    }

    #[inline(always)]
    pub(super) fn requests(self) -> Self {
        Self(self.0 - self.calls().0)
    }

    #[inline(always)]
    pub(super) fn any(self) -> bool {
        self != Self::NONE
    }

    /// Whether these writes, made inside an attempt, keep the call at `site` from making it again. The repeat
    /// either `follows_error`, or is for the call's own timeout or hedge.
    #[inline(always)]
    pub(crate) fn forbid_repeat(
        self,
        site: &CallSite,
        context: Option<&Context>,
        follows_error: bool,
    ) -> bool {
        if !self.any() || site.safety == Safety::Promised {
            return false;
        }
        // With `reset_after` an attempt is a connection, and a service must not end because it has once sent
        // a POST. A body that asks about earlier effects can look before it writes.
        let repeats_requests = site.repeats_requests
            || site.names_errors && follows_error
            || site.plan.reset_after.is_some()
            || context.is_some_and(Context::has_told_of_effects);
        let is_covered_by_key = site.shows_key(context) && self.0 % ONE_KEYED_REQUEST == 0;
        self.calls().any() || !(repeats_requests || is_covered_by_key)
    }
}

/// Marks differ for the reason that those of `Effects` do. They are odd, so that no likely number of them
/// adds up to zero.
#[inline(always)]
fn mark<T>(place: &T) -> u64 {
    (core::ptr::from_ref(place).addr() as u64 >> 2) & 0x3_ffff | 1
}
