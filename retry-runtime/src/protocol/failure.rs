//! The engine's question, and its refusal.

use core::time::Duration;

use retry_policy::Plan;

use super::site::Site;
use crate::GiveUp;
use crate::classify::Verdict;

/// The cases that have a count of their own.
pub(crate) const CASES: usize = 8;

/// What an attempt gave in place of a success.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Kind {
    Error,
    TimedOut,
    NotReady,
}

/// An attempt that did not succeed.
#[derive(Clone, Copy)]
pub struct Failure {
    pub(crate) verdict: Verdict,
    pub(crate) kind: Kind,
    /// The case that takes it, and that case's policy. Otherwise the main rule does.
    pub(crate) case: Option<(usize, Plan)>,
    /// The attempt got further than those before it.
    pub(crate) progressed: bool,
    /// Why this call must end, even if the work is worth another attempt.
    pub(crate) veto: Option<GiveUp>,
}

impl Failure {
    /// A value that `until` refused.
    pub const NOT_READY: Self = Self { kind: Kind::NotReady, ..Self::new(Verdict::RETRY) };
    /// An attempt that `attempt_timeout` dropped.
    pub const TIMED_OUT: Self = Self { kind: Kind::TimedOut, ..Self::NOT_READY };

    /// An error of the body's.
    #[inline(always)]
    pub const fn new(verdict: Verdict) -> Self {
        Self { verdict, kind: Kind::Error, case: None, progressed: false, veto: None }
    }

    /// A failure that a case has matched with `verdict`.
    pub fn in_case(site: &Site, index: usize, plan: &Plan, verdict: Verdict, timed_out: bool) -> Self {
        let failure = if timed_out { Self::TIMED_OUT } else { Self::new(verdict) };
        // These belong to the call.
        let plan = Plan {
            foreground: plan.foreground || site.plan.foreground,
            deadline: plan.deadline.into_iter().chain(site.plan.deadline).min(),
            max_retry_after: plan.max_retry_after.or(site.plan.max_retry_after),
            reset_after: plan.reset_after.or(site.plan.reset_after),
            ..*plan
        };
        Self { case: Some((index.min(CASES - 1), plan)), ..failure }
    }

    /// Adds a hint.
    #[inline]
    pub fn hint(self, hint: Option<Duration>) -> Self {
        Self { verdict: self.verdict.hint(hint), ..self }
    }
}

/// Why no attempt follows.
#[derive(Clone, Copy, Debug)]
pub struct Stop {
    pub(crate) reason: GiveUp,
    /// Set where only this call ends and the work is still worth doing, after this wait.
    pub(crate) resume_after: Option<Duration>,
}

impl Stop {
    /// Ends the call, and leaves stored work pending.
    pub(crate) fn for_now(reason: GiveUp, resume_after: Duration) -> Self {
        Self { reason, resume_after: Some(resume_after) }
    }
}

impl From<GiveUp> for Stop {
    fn from(reason: GiveUp) -> Self {
        Self { reason, resume_after: None }
    }
}
