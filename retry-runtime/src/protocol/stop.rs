//! How a call ends without success.

use core::time::Duration;

use super::schedule::Count;
use super::{Effects, Site, report};
use crate::{GiveUp, GiveUpInfo};

/// Why no attempt follows.
#[derive(Clone, Copy, Debug)]
pub struct Stop {
    pub(crate) reason: GiveUp,
    /// Set where only this call ends, and the work is still worth doing after this wait.
    pub(crate) resume_after: Option<Duration>,
    /// How long the peer has asked all callers to stay away, which may be longer than that.
    pub(crate) asked: Option<Duration>,
    pub(crate) fate: Fate,
    /// The reason leaves no doubt about the work.
    pub(crate) allows_fallback: bool,
    /// A rule would have repeated the failure, had that not been forbidden.
    pub(crate) was_forbidden: bool,
    /// The count of the rule that took the last failure, if that is what ended the call.
    pub(crate) count: Option<Count>,
}

/// What becomes of the work of a call that stops.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(not(feature = "_durable"), allow(dead_code, reason = "only stored work outlives its call"))]
pub(crate) enum Fate {
    Over,
    /// A store has it, or may have.
    Pending,
    /// The call was a worker's, which goes on with it. So nothing has given up.
    HandedBack,
}

impl Stop {
    /// Ends the call, and leaves stored work pending.
    pub(crate) fn for_now(reason: GiveUp, resume_after: Duration) -> Self {
        Self { resume_after: Some(resume_after), ..reason.into() }
    }
}

impl From<GiveUp> for Stop {
    #[inline]
    fn from(reason: GiveUp) -> Self {
        let allows_fallback = match reason {
            GiveUp::AttemptsExhausted
            | GiveUp::DeadlineExceeded
            | GiveUp::HintTooLong
            | GiveUp::BudgetExhausted
            | GiveUp::BreakerOpen
            | GiveUp::AlreadyExhausted => true,
            // The error is the answer, or no answer is wanted.
            GiveUp::Permanent | GiveUp::RecoveryFailed | GiveUp::Cancelled => false,
            // The work may have been done, or may yet be.
            GiveUp::NotIdempotent | GiveUp::InnerRetriesOff | GiveUp::Elsewhere | GiveUp::Store => false,
        };
        Self {
            reason,
            resume_after: None,
            asked: None,
            fate: Fate::Over,
            allows_fallback,
            was_forbidden: false,
            count: None,
        }
    }
}

/// What is left for a driver to do, once a call has given up.
#[derive(Clone, Copy, Debug)]
pub struct Ending {
    /// What `on_give_up` and `fallback` are told.
    pub info: GiveUpInfo,
    /// Only then does `on_give_up` run.
    pub is_final: bool,
    pub(super) allows_fallback: bool,
}

impl Ending {
    /// Whether the call's `fallback` answers in place of its error. It must be run if so.
    #[inline]
    pub fn falls_back(self, site: &Site) -> bool {
        if self.allows_fallback {
            // It may do the work in another way, which a call further out must not repeat.
            Effects::ONE_UNKNOWN.count();
            report::fell_back(site, self.info.attempt);
        }
        self.allows_fallback
    }
}
