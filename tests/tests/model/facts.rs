//! What a failure means, by the rules of the manual.

use std::time::Duration;

use crate::case::{Call, Error, Options, Outcome};
use crate::writes::Writes;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Kind {
    Answer,
    Throttle,
    Fault,
    Ours,
}

/// How an attempt or a recovery ended.
#[derive(Clone, Copy)]
pub(crate) struct Ended {
    pub(crate) outcome: Outcome,
    /// This call's own `attempt_timeout` ended it.
    pub(crate) timed_out: bool,
    /// The error is a timeout of an attempt that had less time than its function gives a first attempt.
    pub(crate) was_short: bool,
    /// It had no time, and so was not begun.
    pub(crate) not_begun: bool,
    pub(crate) progressed: bool,
    pub(crate) stopped: bool,
    pub(crate) inner: Effects,
    pub(crate) writes: Writes,
}

/// What may have happened in some attempts.
#[derive(Clone, Copy, Default)]
pub(crate) struct Effects {
    /// One succeeded, or failed in a way that leaves it unknown.
    pub(crate) unknown: bool,
    /// One got a known refusal, which proves nothing, unless the user vouches for it.
    pub(crate) answered: bool,
}

impl Effects {
    pub(crate) fn any(self) -> bool {
        self.unknown || self.answered
    }

    pub(crate) fn add(&mut self, other: Self) {
        self.unknown |= other.unknown;
        self.answered |= other.answered;
    }
}

/// All that the options know of a failure.
pub(crate) struct Facts {
    pub(crate) kind: Kind,
    pub(crate) effects: Effects,
    pub(crate) hint: Option<Duration>,
    pub(crate) forbidden: bool,
    /// The rule that would retry it: 0 for the main rule, and 1 for the case.
    pub(crate) rule: Option<usize>,
    pub(crate) recoverable: bool,
    /// The writes inside the attempt, unless the user has vouched that they had no effect.
    pub(crate) writes: Writes,
}

impl Facts {
    pub(crate) fn allow_repeat_by(&self, call: &Call) -> bool {
        let is_safe = call.options.idempotent || !self.effects.any();
        !self.forbidden && is_safe && !self.writes.forbid_repeat_by(call)
    }
}

/// With `repeats_key`, the call sends an idempotency key, and an earlier attempt may have had an effect.
pub(crate) fn read(options: &Options, ended: &Ended, repeats_key: bool) -> Facts {
    let Err(error) = ended.outcome else {
        let effects = Effects { unknown: true, answered: false };
        let (hint, forbidden) = (None, ended.stopped);
        return Facts {
            kind: Kind::Answer,
            effects,
            hint,
            forbidden,
            rule: Some(0),
            recoverable: false,
            writes: ended.writes,
        };
    };
    let (status, hint, forbids) = match error {
        Error::Reply { status, retry_after, forbids } => (status, retry_after, forbids),
        _ => (0, None, false),
    };
    let is_transient =
        !matches!(error, Error::Unknown | Error::Pending) && matches!(status, 0 | 429 | 503) && !forbids
            || status == 409 && repeats_key;
    let by_main_rule = ended.timed_out || options.when.map_or(is_transient, |when| when.include(error));
    let by_case = options.case.is_some_and(|(errors, _)| errors.include(error));
    let rule = if by_case { Some(1) } else { by_main_rule.then_some(0) };
    let kind = match error {
        Error::Refused { .. } | Error::Pending => Kind::Ours,
        Error::TimedOut { .. } if ended.was_short => Kind::Ours,
        _ if hint.is_some() || status == 429 => Kind::Throttle,
        Error::Reply { status, .. } if status != 503 => Kind::Answer,
        Error::Unknown if rule.is_none() => Kind::Answer,
        _ => Kind::Fault,
    };
    let recover = options.recover.filter(|recover| recover.on.include(error));
    let is_timeout = matches!(error, Error::TimedOut { .. } | Error::ClientTimeout);
    let is_vouched = recover.is_some_and(|recover| recover.no_effect) && !is_timeout && !ended.progressed;
    let is_proven = ended.not_begun || says_no_effect(error);
    let is_refusal = matches!(status, 401 | 404 | 409);
    let mut effects = ended.inner;
    effects.unknown |= ended.progressed || !is_proven && !is_vouched && !is_refusal;
    effects.answered |= is_refusal;
    effects.answered &= !is_vouched;
    let is_cleared = !effects.any() && (is_vouched || !options.idempotent);
    let writes = if is_cleared { Writes::default() } else { ended.writes };
    Facts {
        kind,
        effects,
        hint,
        forbidden: forbids || ended.stopped,
        rule,
        recoverable: recover.is_some(),
        writes,
    }
}

pub(crate) fn says_no_effect(error: Error) -> bool {
    matches!(
        error,
        Error::Reply { status: 429, .. } | Error::ConnectionRefused | Error::Refused { is_untried: true }
    )
}

pub(crate) fn is_conflict(ended: &Ended) -> bool {
    matches!(ended.outcome, Err(Error::Reply { status: 409, .. }))
}

pub(crate) fn ended(outcome: Outcome) -> Ended {
    let inner = Effects::default();
    Ended {
        outcome,
        timed_out: false,
        was_short: false,
        not_begun: false,
        progressed: false,
        stopped: false,
        inner,
        writes: Writes::default(),
    }
}
