//! The `const` builder.

use core::time::Duration;

use retry_runtime_policy::{Curve, Plan};

use super::{Policy, PolicyError};
use crate::Jitter;

/// A [`Policy`] that has not been checked yet. Each method is [the option](macro@crate::retry) of its name.
#[derive(Clone, Copy, Debug)]
#[must_use = "finish the policy with `build` or `try_build`"]
pub struct PolicyBuilder {
    plan: Plan,
    /// Whether any `reset_after` comes from a preset. A preset's is dropped if the deadline makes it useless,
    /// while the user's own is an error.
    is_preset: bool,
}

impl Policy {
    /// Starts a policy whose waits double, from `first`.
    pub const fn exponential(first: Duration) -> PolicyBuilder {
        PolicyBuilder::of(Plan::new(Curve::Exponential, first, Plan::DEFAULT_ATTEMPTS))
    }

    /// Starts a policy whose waits grow by `first` each time.
    pub const fn linear(first: Duration) -> PolicyBuilder {
        PolicyBuilder::of(Plan::new(Curve::Linear, first, Plan::DEFAULT_ATTEMPTS))
    }

    /// Starts a policy that always waits `wait`.
    pub const fn fixed(wait: Duration) -> PolicyBuilder {
        PolicyBuilder::of(Plan::new(Curve::Fixed, wait, Plan::DEFAULT_ATTEMPTS))
    }

    /// Starts from `exponential(30s), max_attempts = 8`.
    pub const fn network() -> PolicyBuilder {
        PolicyBuilder::of(Plan::NETWORK)
    }

    /// Starts from `linear(10s), max_attempts = 3`.
    pub const fn local_io() -> PolicyBuilder {
        PolicyBuilder::of(Plan::LOCAL_IO)
    }

    /// Starts from `exponential(60s), max_attempts = 5`.
    pub const fn batch() -> PolicyBuilder {
        PolicyBuilder::of(Plan::BATCH)
    }

    /// Starts from `exponential(100ms), foreground, jitter, max_delay = 30s, reset_after = 1m, max_attempts =
    /// unlimited`.
    #[cfg(not(target_os = "none"))]
    pub const fn reconnect() -> PolicyBuilder {
        PolicyBuilder::of(Plan::RECONNECT)
    }
}

impl PolicyBuilder {
    const fn of(plan: Plan) -> Self {
        Self { plan, is_preset: true }
    }

    const fn plan(&self) -> Plan {
        if self.is_preset { self.plan.without_useless_reset() } else { self.plan }.normalized()
    }

    /// The growth of an exponential curve: above 1 and at most 10. The default is 2.
    pub const fn factor(self, factor: f64) -> Self {
        Self { plan: Plan { factor: Some(factor), ..self.plan }, ..self }
    }

    /// The most calls, the first included: 1 to 30. The default is 10. For no limit, see
    /// [`unlimited`](Self::unlimited).
    pub const fn max_attempts(self, max_attempts: u32) -> Self {
        Self { plan: Plan { max_attempts: Plan::count(max_attempts as i128), ..self.plan }, ..self }
    }

    /// Stands for `max_attempts = unlimited`. A curve that grows then needs a `max_delay`. With no `deadline`
    /// either, the longest wait must be at least 1s.
    pub const fn unlimited(self) -> Self {
        Self { plan: Plan { max_attempts: Plan::UNLIMITED, ..self.plan }, ..self }
    }

    /// Caps each wait below the usual 5 hours.
    pub const fn max_delay(self, max_delay: Duration) -> Self {
        Self { plan: Plan { max_delay: Some(max_delay), ..self.plan }, ..self }
    }

    /// The longest hint that is obeyed, up to 5 hours. It may be above `max_delay`. A longer hint ends the
    /// call.
    pub const fn max_retry_after(self, limit: Duration) -> Self {
        Self { plan: Plan { max_retry_after: Some(limit), ..self.plan }, ..self }
    }

    /// Says that someone is waiting for the call, which allows waits down to 1ms.
    pub const fn foreground(self) -> Self {
        Self { plan: Plan { foreground: true, ..self.plan }, ..self }
    }

    /// Randomises the waits.
    #[cfg(not(target_os = "none"))]
    pub const fn jitter(self, jitter: Jitter) -> Self {
        Self { plan: Plan { jitter: Some(jitter), ..self.plan }, ..self }
    }

    /// Starts no wait that would end later than this after the call began.
    #[cfg(not(target_os = "none"))]
    pub const fn deadline(self, deadline: Duration) -> Self {
        Self { plan: Plan { deadline: Some(deadline), ..self.plan }, ..self }
    }

    /// Counts an attempt that ran this long before failing as the first. It must leave room for a wait before
    /// the deadline.
    #[cfg(not(target_os = "none"))]
    pub const fn reset_after(self, healthy: Duration) -> Self {
        Self { plan: Plan { reset_after: Some(healthy), ..self.plan }, is_preset: false }
    }

    /// Checks the policy.
    ///
    /// # Errors
    ///
    /// The first limit that it breaks.
    pub const fn try_build(self) -> Result<Policy, PolicyError> {
        let plan = self.plan();
        match plan.first_violation() {
            None => Ok(Policy { plan }),
            Some(violation) => Err(PolicyError::fixed(violation.message)),
        }
    }

    /// Checks a policy whose values are written in the code.
    ///
    /// # Panics
    ///
    /// If it breaks a limit, which in a constant is a compile error. For values from outside the program,
    /// use [`try_build`](Self::try_build).
    #[track_caller]
    pub const fn build(self) -> Policy {
        let plan = self.plan();
        match plan.first_violation() {
            None => Policy { plan },
            Some(violation) => panic!("{}", violation.message),
        }
    }
}
