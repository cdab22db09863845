//! The engine's question, and its refusal.

use core::time::Duration;

use crate::GiveUp;
use crate::classify::Verdict;

/// An attempt that did not succeed.
#[derive(Clone, Copy)]
pub struct Failure {
    pub(crate) verdict: Verdict,
    pub(crate) timed_out: bool,
    /// Why this call must end, even if the work is worth another attempt.
    pub(crate) veto: Option<GiveUp>,
}

impl Failure {
    /// A value that `until` refused.
    pub const NOT_READY: Self = Self::new(Verdict::RETRY);
    /// An attempt that `attempt_timeout` dropped.
    pub const TIMED_OUT: Self = Self { timed_out: true, ..Self::NOT_READY };

    /// An error of the body's.
    #[inline(always)]
    pub const fn new(verdict: Verdict) -> Self {
        Self { verdict, timed_out: false, veto: None }
    }
}

/// Why no attempt follows.
#[derive(Clone, Copy, Debug)]
pub struct Stop {
    pub(crate) reason: GiveUp,
    /// Set where only this call ends and the work is still worth doing, after this wait.
    #[cfg_attr(not(feature = "_durable"), allow(dead_code))]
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
