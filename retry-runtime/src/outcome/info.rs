//! What hooks are told.

use core::fmt;
use core::time::Duration;

macro_rules! reasons {
    ($($(#[$doc:meta])* $variant:ident => $label:literal, $sentence:literal;)*) => {
        /// Why a call stopped without succeeding.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum GiveUp {
            $($(#[$doc])* #[doc = concat!("\n\nLabel: `", $label, "`.")] $variant,)*
        }

        impl GiveUp {
            /// The stable label that events, metrics and stores use.
            pub const fn as_str(self) -> &'static str {
                match self { $(Self::$variant => $label,)* }
            }

            #[cfg(feature = "_durable")]
            pub(crate) fn from_label(label: &str) -> Option<Self> {
                match label { $($label => Some(Self::$variant),)* _ => None }
            }
        }

        impl fmt::Display for GiveUp {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(match self { $(Self::$variant => $sentence,)* })
            }
        }
    };
}

reasons! {
    /// The error is not one that the function retries, or the peer or
    /// [`stop_retrying`](crate::Context::stop_retrying) has forbidden another attempt.
    Permanent => "permanent", "the error is permanent";
    /// The call made as many attempts as `max_attempts` allows.
    AttemptsExhausted => "attempts_exhausted", "no attempts are left";
    /// The next wait would end past the `deadline`, or one from `within`.
    DeadlineExceeded => "deadline_exceeded", "the next wait would end past the deadline";
    /// The peer asked for a wait that is above `max_retry_after` or that ends past a deadline. The hint may
    /// have come from another call that shares this call's [`Cooldown`](crate::Cooldown).
    HintTooLong => "hint_too_long", "the other side asked for a longer wait than the policy allows";
    /// The attempt may have had an effect, and the call has `idempotent = false`. Or a call or a request
    /// inside the attempt has made a write that must not be repeated.
    NotIdempotent => "not_idempotent", "the attempt may have had an effect, so it is not safe to repeat";
    /// The [`Budget`](crate::Budget) had no token left.
    BudgetExhausted => "budget_exhausted", "the retry budget is spent";
    /// A caller further out has `inner_retries = false`.
    InnerRetriesOff => "inner_retries_off", "a caller further out does the retrying";
    /// The `cancel` future finished.
    Cancelled => "cancelled", "the call was cancelled";
    /// A durable call found that its work had given up before, and made no attempt.
    AlreadyExhausted => "already_exhausted", "the work had given up before this call";
    /// Another caller has a durable call's work, which has not failed.
    Elsewhere => "elsewhere", "another caller has the work";
    /// A durable call could not use its record. The error says why.
    Store => "store", "the durable record could not be used";
    /// The `with` of a `recover` failed with an error that the function does not retry. The call returns that
    /// error.
    RecoveryFailed => "recovery_failed", "the recovery failed";
    /// The [`Breaker`](crate::Breaker) is open, and someone is waiting for the call.
    BreakerOpen => "breaker_open", "the circuit breaker is open";
}

/// What `on_retry` is told, before the wait.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RetryInfo {
    pub(crate) attempt: u32,
    pub(crate) max_attempts: u32,
    pub(crate) wait: Duration,
}

impl RetryInfo {
    /// The attempt that failed, from 1.
    pub const fn attempt(&self) -> u32 {
        self.attempt
    }

    /// The policy's limit on attempts. With `case`, it is the limit for all rules together. For `unlimited`
    /// it is `u32::MAX`.
    pub const fn max_attempts(&self) -> u32 {
        self.max_attempts
    }

    /// The wait before the next attempt, with jitter and any hint applied.
    pub const fn wait(&self) -> Duration {
        self.wait
    }
}

/// What `on_give_up` is told, before the call returns.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct GiveUpInfo {
    pub(crate) attempt: u32,
    pub(crate) reason: GiveUp,
    pub(crate) may_have_had_effect: bool,
}

impl GiveUpInfo {
    /// The last attempt, from 1. It is 0 where the call could not make its first.
    pub const fn attempt(&self) -> u32 {
        self.attempt
    }

    /// Why the call stopped.
    pub const fn reason(&self) -> GiveUp {
        self.reason
    }

    /// Whether any attempt may have worked, the last one and those of the retrying calls inside included.
    pub const fn may_have_had_effect(&self) -> bool {
        self.may_have_had_effect
    }
}

/// Whether a [`Breaker`](crate::Breaker) lets attempts through.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BreakerState {
    /// It lets every attempt through.
    Closed,
    /// It lets no attempt through.
    Open,
    /// It lets one attempt through, as a probe.
    HalfOpen,
}

impl BreakerState {
    /// The stable label that events and metrics use.
    pub const fn as_str(self) -> &'static str {
        match self {
            Self::Closed => "closed",
            Self::Open => "open",
            Self::HalfOpen => "half_open",
        }
    }
}
