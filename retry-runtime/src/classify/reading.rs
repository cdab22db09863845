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

/// What this crate knows of its own and other crates' errors, beyond the public methods of [`Transient`].
#[derive(Clone, Copy, Debug, Default)]
pub struct Signs {
    /// The kind, where the error settles it.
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
    /// The error is that of a whole request. Its causes are about one part, and cannot say that it had no effect.
    pub(crate) is_request: bool,
    /// A server has redirected the request, and so has acted on it, whatever the next one said.
    pub(crate) was_redirected: bool,
}

impl Signs {
    /// The signs of an error that this crate does not know.
    pub const NONE: Self = Self {
        kind: None,
        is_transient: false,
        is_forbidden: false,
        is_timeout: false,
        is_conflict: false,
        has_key: false,
        is_request: false,
        was_redirected: false,
    };

    pub(crate) const fn of_kind(kind: Kind) -> Self {
        Self { kind: Some(kind), ..Self::NONE }
    }

    /// Adds the signs of a cause. The outermost kind counts.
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
            was_redirected: self.was_redirected | cause.was_redirected,
        }
    }
}

/// All that can be read from one error.
#[derive(Clone, Copy, Debug, Default)]
pub struct Reading {
    pub(crate) signs: Signs,
    pub(crate) hint: Option<Duration>,
    pub(crate) no_effect: bool,
    /// An earlier attempt of the call may have reached the peer.
    pub(crate) is_repeat: bool,
}

impl Reading {
    /// Reads an error that speaks for itself.
    #[inline]
    pub(crate) fn of(error: &(impl Transient + ?Sized)) -> Self {
        Self::of_link(&error, Link::NONE)
    }

    /// The same where its `source()` can be seen too, from `link`.
    #[inline(always)]
    pub(super) fn of_link(error: &dyn Transient, link: Link<'_>) -> Self {
        Self {
            signs: link.with(Some(error)).signs(),
            hint: error.retry_after(),
            no_effect: error.had_no_effect(),
            is_repeat: false,
        }
    }

    /// Reads the causes of an error that says nothing itself.
    #[inline(always)]
    pub(crate) fn of_causes(link: Link<'_>) -> Self {
        if link.is_blank() { Self::default() } else { Self::of_known_cause(link) }
    }

    #[inline(never)]
    fn of_known_cause(link: Link<'_>) -> Self {
        Self { signs: link.signs(), hint: link.hint(), ..Self::default() }
    }

    /// Adds the reading of a cause that `on` has matched. The longest hint counts, so that no retry comes early.
    #[inline]
    pub(crate) fn or(self, cause: Self) -> Self {
        let speaks_for_all = cause.signs.is_request || !self.signs.is_request;
        Self {
            signs: self.signs.or(cause.signs),
            hint: self.hint.max(cause.hint),
            no_effect: self.no_effect | (cause.no_effect && speaks_for_all),
            ..self
        }
    }

    /// Whether `error`, which is the one that was read or a cause of it, is transient in this call.
    ///
    /// A server answers 409 to a repeat under an idempotency key while it still works on the first request.
    #[inline(always)]
    pub(crate) fn finds_transient(&self, error: &(impl Transient + ?Sized)) -> bool {
        error.is_transient() || error.__retry_status() == Some(409) && self.is_repeat && self.signs.has_key
    }
}
