//! The `const` builder.

use core::time::Duration;

use retry_policy::{Curve, Plan};

use super::{Policy, PolicyError};
use crate::Jitter;

/// A [`Policy`] that has not been checked yet. Each method is [the option](macro@crate::retry) of its name.
#[derive(Clone, Copy, Debug)]
#[must_use = "finish the policy with `build` or `try_build`"]
pub struct PolicyBuilder(Plan);

impl Policy {
    /// Starts a policy whose waits double, from `first`.
    pub const fn exponential(first: Duration) -> PolicyBuilder {
        PolicyBuilder(Plan::new(Curve::Exponential, first, Plan::DEFAULT_ATTEMPTS))
    }

    /// Starts a policy whose waits grow by `first` each time.
    pub const fn linear(first: Duration) -> PolicyBuilder {
        PolicyBuilder(Plan::new(Curve::Linear, first, Plan::DEFAULT_ATTEMPTS))
    }

    /// Starts a policy that always waits `wait`.
    pub const fn fixed(wait: Duration) -> PolicyBuilder {
        PolicyBuilder(Plan::new(Curve::Fixed, wait, Plan::DEFAULT_ATTEMPTS))
    }

    /// Starts from `exponential(30s), max_attempts = 8`.
    pub const fn network() -> PolicyBuilder {
        PolicyBuilder(Plan::NETWORK)
    }

    /// Starts from `linear(10s), max_attempts = 3`.
    pub const fn local_io() -> PolicyBuilder {
        PolicyBuilder(Plan::LOCAL_IO)
    }

    /// Starts from `exponential(60s), max_attempts = 5`.
    pub const fn batch() -> PolicyBuilder {
        PolicyBuilder(Plan::BATCH)
    }
}

impl PolicyBuilder {
    /// The growth of an exponential curve: above 1 and at most 10. The default is 2.
    pub const fn factor(self, factor: f64) -> Self {
        Self(Plan { factor: Some(factor), ..self.0 })
    }

    /// The most calls, the first included: 1 to 30. The default is 10.
    pub const fn max_attempts(self, max_attempts: u32) -> Self {
        Self(Plan { max_attempts, ..self.0 })
    }

    /// Caps each wait below the usual 5 hours.
    pub const fn max_delay(self, max_delay: Duration) -> Self {
        Self(Plan { max_delay: Some(max_delay), ..self.0 })
    }

    /// The longest hint that is obeyed, up to 5 hours. It may be above `max_delay`. A longer hint ends the call.
    pub const fn max_retry_after(self, limit: Duration) -> Self {
        Self(Plan { max_retry_after: Some(limit), ..self.0 })
    }

    /// Says that someone is waiting for the call, which allows waits down to 1ms.
    pub const fn foreground(self) -> Self {
        Self(Plan { foreground: true, ..self.0 })
    }

    /// Randomises the waits.
    #[cfg(not(target_os = "none"))]
    pub const fn jitter(self, jitter: Jitter) -> Self {
        Self(Plan { jitter: Some(jitter), ..self.0 })
    }

    /// Starts no wait that would end later than this after the call began.
    #[cfg(not(target_os = "none"))]
    pub const fn deadline(self, deadline: Duration) -> Self {
        Self(Plan { deadline: Some(deadline), ..self.0 })
    }

    /// Counts an attempt that ran this long before failing as the first. It must leave room for a wait before the
    /// deadline.
    #[cfg(not(target_os = "none"))]
    pub const fn reset_after(self, healthy: Duration) -> Self {
        Self(Plan { reset_after: Some(healthy), ..self.0 })
    }

    /// Checks the policy.
    ///
    /// # Errors
    ///
    /// The first limit that it breaks.
    pub const fn try_build(self) -> Result<Policy, PolicyError> {
        match self.0.first_violation() {
            None => Ok(Policy { plan: self.0.normalized() }),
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
        match self.0.first_violation() {
            None => Policy { plan: self.0.normalized() },
            Some(violation) => panic!("{}", violation.message),
        }
    }
}
