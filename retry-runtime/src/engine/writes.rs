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

/// A sum of the writes that may have had an effect. It has three parts, from the lowest bits to the highest.
///
/// | Bits | Hold |
/// |---|---|
/// | 8 | the number of one-time calls that have given up during the latest poll |
/// | 28 | the marks of one-time calls |
/// | 28 | the marks of requests that look like writes |
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Writes(u64);

const JUST_FAILED: u64 = (1 << 8) - 1;
const FIRST_CALL_BIT: u32 = 8;
const FIRST_REQUEST_BIT: u32 = 36;
const NOT_REQUESTS: u64 = (1 << FIRST_REQUEST_BIT) - 1;

impl Writes {
    pub(crate) const NONE: Self = Self(0);
    /// A one-time call has run its fallback, which may have done the work in another way.
    pub(super) const ONE_CALL: Self = Self(1 << FIRST_CALL_BIT);
    /// A one-time call has given up, and its work may have been done or may yet be.
    pub(super) const ONE_FAILED_CALL: Self = Self(Self::ONE_CALL.0 | 1);

    /// Returns the mark for an attempt of a one-time call, whose state is at `place`.
    #[inline(always)]
    pub(super) fn of_call<T>(place: &T) -> Self {
        Self(mark(place) << FIRST_CALL_BIT)
    }

    /// Returns the mark for a POST or a PATCH with no idempotency key, whose state is at `place`.
    #[inline(always)]
    pub(crate) fn of_request<T>(place: &T) -> Self {
        Self(mark(place) << FIRST_REQUEST_BIT)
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

    /// Returns these as they stand once the attempt has gone on past them.
    #[inline(always)]
    pub(crate) fn in_the_past(self) -> Self {
        Self(self.0 & !JUST_FAILED)
    }

    #[inline(always)]
    pub(super) fn has_calls(self) -> bool {
        self.0 & NOT_REQUESTS != 0
    }

    /// Whether these writes, made inside an attempt, keep the call at `site` from making it again.
    #[inline(always)]
    pub(crate) fn forbid_repeat(self, site: &CallSite, context: Option<&Context>, next: NextAttempt) -> bool {
        // A request only looks like a write. So a function that shows any sign of having thought about its
        // requests may repeat them.
        let repeats_requests = || site.repeats_requests || context.is_some_and(Context::is_relied_on);
        match next {
            _ if self == Self::NONE || site.safety == Safety::Promised => false,
            NextAttempt::GoesOn => self.0 & JUST_FAILED != 0,
            NextAttempt::StartsOver => self.has_calls() || !repeats_requests(),
        }
    }
}

/// What the next attempt would do with the work of this one.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum NextAttempt {
    /// It would do the same work again.
    StartsOver,
    /// It would open a new connection, and do new work. A service must not end because it once made a write.
    /// Only the write whose failure has ended this attempt is likely to be made again.
    GoesOn,
}

/// Marks differ for the reason that those of `Effects` do. They are odd, so that no likely number of them
/// adds up to zero.
#[inline(always)]
fn mark<T>(place: &T) -> u64 {
    (core::ptr::from_ref(place).addr() as u64 >> 2) & 0xf_ffff | 1
}
