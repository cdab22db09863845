//! What an error says about a failure, before any option has looked at it.

use core::time::Duration;

use super::Link;
use crate::Transient;

/// What a failure says about the peer.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Kind {
    /// The peer is well, and said no.
    Answer,
    /// The peer said "later".
    Throttle,
    /// The peer is sick or silent.
    Fault,
    /// The failure says nothing about the peer, because its cause is on our side.
    Ours,
}

/// What shows that a failed request was applied all the same. The later variants say more.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
#[cfg_attr(not(feature = "reqwest"), allow(dead_code, reason = "only `send_checked` counts a write"))]
pub(crate) enum Applied {
    #[default]
    NotKnown,
    /// It is a write that may have worked, and `send_checked` has counted it among the attempt's effects.
    Counted,
    /// A server has redirected the request. So it has acted on the request, whatever the next server said.
    Redirected,
}

/// What this crate knows of its own and other crates' errors, beyond the public methods of [`Transient`].
///
/// It has eight bytes, and so fits a register. A ninth costs a first attempt up to 15 instructions.
#[derive(Clone, Copy, Debug, Default)]
pub struct ErrorDetails {
    /// The kind of failure, if the error alone decides it.
    pub(crate) kind: Option<Kind>,
    /// The error, or a known cause of it, calls itself transient.
    pub(crate) is_transient: bool,
    /// The peer has told us not to repeat the request.
    pub(crate) is_forbidden: bool,
    /// Some timer has fired, so the work may still be going on.
    pub(crate) is_timeout: bool,
    /// The reply is an HTTP 409.
    pub(crate) is_conflict: bool,
    /// The request carried an idempotency key.
    pub(crate) has_key: bool,
    /// The error describes a whole request. Its causes describe only one part, so they cannot prove that the
    /// request had no effect.
    pub(crate) is_request: bool,
    pub(crate) applied: Applied,
}

impl ErrorDetails {
    /// The details of an error that this crate does not know.
    pub const NONE: Self = Self {
        kind: None,
        is_transient: false,
        is_forbidden: false,
        is_timeout: false,
        is_conflict: false,
        has_key: false,
        is_request: false,
        applied: Applied::NotKnown,
    };

    pub(crate) const fn of_kind(kind: Kind) -> Self {
        Self { kind: Some(kind), ..Self::NONE }
    }

    /// Adds the details of a cause. If both have a kind, the outer error's is kept.
    #[inline]
    pub(crate) fn or(self, cause: Self) -> Self {
        Self {
            kind: self.kind.or(cause.kind),
            is_transient: self.is_transient | cause.is_transient,
            is_forbidden: self.is_forbidden | cause.is_forbidden,
            is_timeout: self.is_timeout | cause.is_timeout,
            is_conflict: self.is_conflict | cause.is_conflict,
            has_key: self.has_key | cause.has_key,
            is_request: self.is_request | cause.is_request,
            applied: self.applied.max(cause.applied),
        }
    }
}

/// Everything that one error says about a failure.
#[derive(Clone, Copy, Debug, Default)]
pub struct Classification {
    pub(crate) details: ErrorDetails,
    pub(crate) hint: Option<Duration>,
    pub(crate) no_effect: bool,
    /// An earlier attempt of the call may have reached the peer.
    pub(crate) is_repeat: bool,
}

impl Classification {
    /// Classifies an error that implements `Transient`.
    #[inline]
    pub(crate) fn of(error: &(impl Transient + ?Sized)) -> Self {
        Self::of_link(&error, Link::NONE)
    }

    /// Like `of`, but also looks at the error's causes, which begin at `link`.
    #[inline(always)]
    pub(super) fn of_link(error: &dyn Transient, link: Link<'_>) -> Self {
        Self {
            details: link.with(Some(error)).details(),
            hint: error.retry_after(),
            no_effect: error.had_no_effect(),
            is_repeat: false,
        }
    }

    /// Classifies an error that does not implement `Transient`, by its causes.
    #[inline(always)]
    pub(crate) fn of_causes(link: Link<'_>) -> Self {
        if link.is_blank() { Self::default() } else { Self::of_known_cause(link) }
    }

    #[inline(never)]
    fn of_known_cause(link: Link<'_>) -> Self {
        Self { details: link.details(), hint: link.hint(), ..Self::default() }
    }

    /// Adds the classification of a cause that `on` has matched. The longest hint counts, so that no retry
    /// comes early.
    #[inline]
    pub(crate) fn or(self, cause: Self) -> Self {
        let speaks_for_all = cause.details.is_request || !self.details.is_request;
        Self {
            details: self.details.or(cause.details),
            hint: self.hint.max(cause.hint),
            no_effect: self.no_effect | (cause.no_effect && speaks_for_all),
            ..self
        }
    }

    /// Whether `error` is transient in this call. It is the error that was classified, or one of its causes.
    ///
    /// A 409 is transient for a repeat under an idempotency key, because the server is then still working on
    /// the first request.
    #[inline(always)]
    pub(crate) fn finds_transient(&self, error: &(impl Transient + ?Sized)) -> bool {
        error.is_transient() || error.__retry_status() == Some(409) && self.is_repeat && self.details.has_key
    }
}
