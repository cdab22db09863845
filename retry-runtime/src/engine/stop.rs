//! How a call ends without success.

use core::time::Duration;

use super::schedule::Count;
use super::{CallSite, Effects, Writes};
use crate::events;
use crate::{GiveUp, GiveUpInfo};

/// Why no attempt follows.
#[derive(Clone, Copy, Debug)]
pub struct Stop {
    pub(crate) reason: GiveUp,
    /// This is set if only this call ends, and stored work should be tried again after this wait.
    pub(crate) resume_after: Option<Duration>,
    /// How long the peer has asked all callers to stay away. It may be longer than `resume_after`.
    pub(crate) asked: Option<Duration>,
    pub(crate) work_status: WorkStatus,
    /// The reason for stopping is one that a fallback may answer.
    pub(crate) allows_fallback: bool,
    /// A rule would have repeated the failure, had that not been forbidden.
    pub(crate) was_forbidden: bool,
    /// The function has not said that it is unsafe to repeat, but a write inside its attempt is.
    pub(crate) is_for_inner_write: bool,
    /// The count of the rule that took the last failure, if that is what ended the call.
    pub(crate) count: Option<Count>,
}

/// What becomes of the work of a call that stops.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(not(feature = "_durable"), allow(dead_code, reason = "only stored work outlives its call"))]
pub(crate) enum WorkStatus {
    Over,
    /// A store has the work, or may have it.
    Pending,
    /// The call belongs to a worker, which will try the work again. So this is not reported as giving up.
    HandedBack,
}

impl Stop {
    /// Returns a stop that ends the call but leaves stored work pending.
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
            // Here the error is the real answer, or the caller no longer wants one.
            GiveUp::Permanent | GiveUp::RecoveryFailed | GiveUp::Cancelled => false,
            // The work may have been done, or may yet be.
            GiveUp::NotIdempotent | GiveUp::InnerRetriesOff | GiveUp::Elsewhere | GiveUp::Store => false,
        };
        Self {
            reason,
            resume_after: None,
            asked: None,
            work_status: WorkStatus::Over,
            allows_fallback,
            was_forbidden: false,
            is_for_inner_write: false,
            count: None,
        }
    }
}

/// What is left for a driver to do, once a call has given up.
#[derive(Clone, Copy, Debug)]
pub struct Ending {
    /// What `on_give_up` and `fallback` are told.
    pub info: GiveUpInfo,
    /// Whether the work is over. `on_give_up` runs only if it is.
    pub is_final: bool,
    pub(super) allows_fallback: bool,
    /// The calls further out must not repeat what this call does.
    pub(super) is_one_time: bool,
}

impl Ending {
    /// Whether the call's `fallback` answers in place of its error. This reports the fallback, so the driver
    /// must run it after a `true`.
    #[inline]
    pub fn falls_back(self, site: &CallSite) -> bool {
        if self.allows_fallback {
            // A fallback may do the work in another way, so the calls further out must treat it as an effect.
            Effects::ONE_UNKNOWN.count();
            if self.is_one_time {
                Writes::ONE_CALL.count();
            }
            events::fell_back(site, self.info.attempt);
        }
        self.allows_fallback
    }
}
