//! What an error says about a failure, before any option has looked at it.

use core::time::Duration;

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
}

impl Signs {
    /// The signs of an error that this crate does not know.
    pub const NONE: Self =
        Self { kind: None, is_transient: false, is_forbidden: false, is_timeout: false, is_conflict: false };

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
        }
    }
}

/// All that can be read from one error.
#[derive(Clone, Copy, Debug, Default)]
pub struct Reading {
    pub(crate) signs: Signs,
    pub(crate) hint: Option<Duration>,
    pub(crate) no_effect: bool,
}

impl Reading {
    /// Reads an error that speaks for itself.
    #[inline]
    pub(crate) fn of(error: &(impl Transient + ?Sized)) -> Self {
        let signs = error.__retry_signs();
        Self {
            signs: Signs { is_transient: signs.is_transient || error.is_transient(), ..signs },
            hint: error.retry_after(),
            no_effect: error.had_no_effect(),
        }
    }

    /// Adds the reading of a cause that `on` has matched. The longest hint counts, so that no retry comes early.
    #[inline]
    pub(crate) fn or(self, cause: Self) -> Self {
        Self {
            signs: self.signs.or(cause.signs),
            hint: self.hint.max(cause.hint),
            no_effect: self.no_effect | cause.no_effect,
        }
    }
}
