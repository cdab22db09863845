//! Everything that generated code and `retryctl` name. None of it is public API, and it may change in any
//! release.

pub(crate) mod arguments;
mod block;
mod conversions;
mod features;
pub mod requirements;
pub(crate) mod seal;

pub use core::convert::Into;
pub use core::default::Default;
pub use core::error::Error;
pub use core::future::IntoFuture;
pub use core::marker::PhantomData;
pub use core::ops::ControlFlow::{Break, Continue};
pub use core::option::Option::{self, None, Some};
pub use core::panic;
pub use core::pin::{Pin, pin};
pub use core::result::Result::{Err, Ok};
pub use core::time::Duration;
#[cfg(feature = "_derived")]
pub use inventory;
pub use retry_runtime_policy::{Curve, Field, Jitter, Plan, check_attempt_timeout, check_hedge};

pub use self::arguments::*;
pub use self::block::{BlockOutput, KnownType};
pub use self::conversions::{ToError, rungs as conversion_rungs};
pub use self::requirements::*;
use crate::Policy;
pub use crate::Refused;
pub use crate::classify::Transient;
pub use crate::classify::generated::*;
#[cfg(feature = "_durable")]
pub use crate::durable::{call::StoredCall, input::encode};
pub use crate::engine::{
    Admission, AttemptNotes, Call, CallSite, FailedAttempt, Idempotent, Interrupts, Level, Next, OptionRefs,
    Pause, ProbeScope, Reporter, Tracker, Unscoped, Unstated, Uses, uses,
};
#[cfg(not(target_os = "none"))]
pub use crate::events::secrets::{TextKind, without_secrets};
pub use crate::options::attempt_timeout::{TimeLimits, timeout};
pub use crate::options::cancel::Cancel;
pub use crate::options::context::{enter_attempt, hedge_context, new_context, placeholder_context};
#[cfg(feature = "control")]
pub use crate::options::control::ControlHandle;
pub use crate::options::hedge::Hedge;
pub use crate::options::recover::Recovery;
pub use crate::options::wait_for::{ConditionOutput, NoAnswer, is_met, wait_for};
use crate::options::{Breaker, Budget, Cooldown};
#[cfg(not(target_os = "none"))]
pub use crate::options::{breaker::BreakerPermit, cooldown::HeldTime, recover::Renewer, within::*};
pub use crate::outcome::map_err;
pub use crate::platform::{sleep, sleep_blocking, sleep_by, timer};
pub use crate::{
    __retry_list_derived as list_derived, __retry_needs_control as needs_control,
    __retry_needs_host as needs_host, __retry_needs_store as needs_store,
};

/// The type of a hint.
pub type Hint = Option<Duration>;

/// The type of an HTTP status.
pub type HttpStatus = Option<u16>;

/// A duration from a literal.
#[inline]
pub const fn duration(seconds: u64, nanos: u32) -> Duration {
    Duration::new(seconds, nanos)
}

/// Converts a constant of any integer type into a count. A value that does not fit becomes one that the range
/// check refuses.
pub const fn count<T: WholeNumber>(_: &T, value: i128) -> u32 {
    Plan::count(value)
}

/// The values of a run-time policy.
#[inline]
pub fn plan_of(policy: Policy) -> Plan {
    policy.plan
}

/// Coerces any pointer to a budget into a plain reference.
#[inline(always)]
pub fn budget(budget: &Budget) -> &Budget {
    budget
}

/// Coerces any pointer to a breaker into a plain reference.
#[inline(always)]
pub fn breaker(breaker: &Breaker) -> &Breaker {
    breaker
}

/// Coerces any pointer to a cooldown into a plain reference.
#[inline(always)]
pub fn cooldown(cooldown: &Cooldown) -> &Cooldown {
    cooldown
}

/// Makes the compiler check that a user's test returns a `bool`.
#[inline(always)]
pub fn holds(answer: bool) -> bool {
    answer
}

/// Runs a blocking attempt. As `FnOnce`, the closure may return what it borrows.
#[inline(always)]
pub fn once<T>(attempt: impl FnOnce() -> T) -> T {
    attempt()
}

/// Runs `step` out of line, and returns `last` together with its result. This is for steps that a first
/// success never takes.
///
/// Inlined, the step would use registers that every call then has to save. `last` and `given` are moved and
/// not borrowed, so that they need not be written to memory before the call has failed.
#[inline(always)]
pub fn rarely<Last, Given, T>(last: Last, given: Given, step: impl FnOnce(&Last, Given) -> T) -> (Last, T) {
    #[cold]
    #[inline(never)]
    fn out_of_line<T>(work: impl FnOnce() -> T) -> T {
        work()
    }

    out_of_line(move || {
        let answer = step(&last, given);
        (last, answer)
    })
}

/// Calls a user's closure, which gets its parameter's type from here.
#[inline(always)]
pub fn ask<'a, T, Answer>(subject: &'a T, closure: impl FnOnce(&'a T) -> Answer) -> Answer {
    closure(subject)
}

/// Calls a user's hook, which gets its parameters' types from here.
#[inline(always)]
pub fn tell<E, Info, Answer>(error: E, info: Info, hook: impl FnOnce(E, Info) -> Answer) -> Answer {
    hook(error, info)
}
