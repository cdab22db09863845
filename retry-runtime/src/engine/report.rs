//! What a call tells the calls further out about the [`Writes`] of its attempt.

use super::{Safety, Writes};
use crate::Context;
use crate::options::context::ShownKey;

/// A `Tracker` asks this around each part of an attempt.
pub trait Report {
    /// While this lives, requests are searched for the idempotency key of the attempt's context. It is `()`
    /// where there can be no key, because even an empty guard slows the attempt down.
    type ShownKey: core::fmt::Debug;

    /// Runs before a part. The result must be kept until the part ends.
    fn show_key(&self) -> Self::ShownKey;

    /// Takes the writes `inside` the attempt out of the thread's total, if the call has promised that they
    /// are safe to repeat. Returns those that still count.
    fn cover(&self, inside: Writes) -> Writes;

    /// Adds the attempt itself to the thread's total, if it has become a write. Returns what has been added
    /// for it so far.
    fn own(&mut self) -> Writes;
}

/// A function with neither `idempotent` nor `context` has nothing to report.
impl Report for () {
    type ShownKey = ();

    #[inline(always)]
    fn show_key(&self) {}

    #[inline(always)]
    fn cover(&self, inside: Writes) -> Writes {
        inside
    }

    #[inline(always)]
    fn own(&mut self) -> Writes {
        Writes::NONE
    }
}

/// A tower layer knows only at run time whether it has anything to report.
#[cfg(feature = "tower")]
impl<R: Report> Report for Option<R> {
    type ShownKey = Option<R::ShownKey>;

    #[inline(always)]
    fn show_key(&self) -> Self::ShownKey {
        self.as_ref().map(R::show_key)
    }

    #[inline(always)]
    fn cover(&self, inside: Writes) -> Writes {
        self.as_ref().map_or(inside, |report| report.cover(inside))
    }

    #[inline(always)]
    fn own(&mut self) -> Writes {
        self.as_mut().map_or(Writes::NONE, R::own)
    }
}

/// The report of a call that may be a write itself, or may cover the writes inside it.
#[derive(Debug)]
pub struct Reporter<'a, S = Safety> {
    safety: S,
    context: Option<&'a Context>,
    own: Writes,
}

impl<'a, S> Reporter<'a, S> {
    /// Returns the reporter for an attempt that has this context.
    #[inline(always)]
    pub fn new(safety: S, context: Option<&'a Context>) -> Self {
        Self { safety, context, own: Writes::NONE }
    }

    /// Returns the reporter for more of a stream's attempt, which has been reported as `own` so far.
    #[cfg(feature = "stream")]
    pub(crate) fn resume(safety: S, own: Writes) -> Self {
        Self { safety, context: None, own }
    }
}

impl<S: Copy + Into<Safety>> Report for Reporter<'_, S> {
    type ShownKey = Option<ShownKey>;

    #[inline(always)]
    fn show_key(&self) -> Self::ShownKey {
        self.context.map(Context::show_key)
    }

    #[inline(always)]
    fn cover(&self, inside: Writes) -> Writes {
        if self.safety.into() != Safety::Promised {
            return inside;
        }
        inside.take_back();
        Writes::NONE
    }

    #[inline(always)]
    fn own(&mut self) -> Writes {
        if !self.own.any() {
            self.own = match self.safety.into() {
                safety if safety.is_one_time(self.context) => Writes::of_call(self),
                Safety::Request => Writes::of_request(self),
                Safety::KeyedRequest => Writes::of_keyed_request(self),
                _ => return Writes::NONE,
            };
            self.own.count();
        }
        self.own
    }
}

/// Takes the place of a `Safety` when the macro has seen the option `idempotent`, so that nothing is stored
/// or tested.
#[derive(Clone, Copy, Debug)]
pub struct Idempotent<const IS_IDEMPOTENT: bool>;

impl<const IS_IDEMPOTENT: bool> From<Idempotent<IS_IDEMPOTENT>> for Safety {
    #[inline(always)]
    fn from(_: Idempotent<IS_IDEMPOTENT>) -> Self {
        Self::stated(IS_IDEMPOTENT)
    }
}

/// Takes the place of a `Safety` when the macro knows that nothing has been said.
#[derive(Clone, Copy, Debug)]
pub struct Unstated;

impl From<Unstated> for Safety {
    #[inline(always)]
    fn from(_: Unstated) -> Self {
        Self::Unstated
    }
}
