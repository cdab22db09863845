//! Everything that generated code and `retryctl` name. None of it is public API, and it may change in any
//! release.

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
pub use retry_policy::{Curve, Field, Jitter, Plan, check_attempt_timeout, check_hedge};

use crate::Policy;
pub use crate::Refused;
pub use crate::arguments::*;
pub use crate::classify::generated::*;
pub use crate::context::{enter_attempt, hedge_context, new_context, placeholder_context};
pub use crate::conversions::{ToError, rungs as conversions};
#[cfg(feature = "_durable")]
pub use crate::durable::{call::Stored, input::encode};
pub use crate::options::attempt_timeout::{TimeLimits, timeout};
pub use crate::options::cancel::Cancel;
pub use crate::options::condition::{Met, NoAnswer, is_met, wait_for};
#[cfg(feature = "control")]
pub use crate::options::control::Reporter;
pub use crate::options::hedge::Hedge;
pub use crate::options::recover::Recovery;
#[cfg(not(target_os = "none"))]
pub use crate::options::{breaker::Ticket, cooldown::Held, recover::Renewer, within::*};
pub use crate::outcome::{KnownType, Output, map_err};
pub use crate::platform::{sleep, sleep_blocking, sleep_by, timer};
pub use crate::protocol::{
    Admission, Call, Failure, Interrupts, Level, Next, Pause, ProbeScope, Seen, Shared, Site, Unscoped, Uses,
    uses,
};
pub use crate::requirements::*;
#[cfg(not(target_os = "none"))]
pub use crate::secrets::{TextKind, without_secrets};
pub use crate::transient::Transient;
pub use crate::{
    __retry_list_derived as list_derived, __retry_needs_control as needs_control,
    __retry_needs_host as needs_host, __retry_needs_store as needs_store,
};

/// The type of a hint.
pub type Hint = Option<Duration>;

/// The type of an HTTP status.
pub type Status = Option<u16>;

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
#[cfg(target_has_atomic = "32")]
#[inline(always)]
pub fn budget(budget: &crate::Budget) -> &crate::Budget {
    budget
}

/// Coerces any pointer to a breaker into a plain reference.
#[cfg(not(target_os = "none"))]
#[inline(always)]
pub fn breaker(breaker: &crate::Breaker) -> &crate::Breaker {
    breaker
}

/// Coerces any pointer to a cooldown into a plain reference.
#[cfg(not(target_os = "none"))]
#[inline(always)]
pub fn cooldown(cooldown: &crate::Cooldown) -> &crate::Cooldown {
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

/// Expands to the function's loop if the feature `control` is on, and otherwise to an error.
#[cfg(feature = "control")]
#[doc(hidden)]
#[macro_export]
macro_rules! __retry_needs_control {
    ($($code:tt)*) => { $($code)* };
}

#[cfg(not(feature = "control"))]
#[doc(hidden)]
#[macro_export]
macro_rules! __retry_needs_control {
    ($($code:tt)*) => {
        compile_error!("`control` needs retry-runtime's `control` feature; turn it on in Cargo.toml")
    };
}

/// Expands to the function's loop if a store's feature is on, and otherwise to an error.
#[cfg(feature = "_durable")]
#[doc(hidden)]
#[macro_export]
macro_rules! __retry_needs_store {
    ($($code:tt)*) => { $($code)* };
}

#[cfg(not(feature = "_durable"))]
#[doc(hidden)]
#[macro_export]
macro_rules! __retry_needs_store {
    ($($code:tt)*) => {
        compile_error!(
            "`durable` needs retry-runtime's `sqlite` or `postgres` feature; turn one on in Cargo.toml"
        )
    };
}

/// Refuses an option on a target with no operating system.
#[cfg(target_os = "none")]
#[doc(hidden)]
#[macro_export]
macro_rules! __retry_needs_host {
    ($message:literal) => {
        compile_error!($message);
    };
}

#[cfg(not(target_os = "none"))]
#[doc(hidden)]
#[macro_export]
macro_rules! __retry_needs_host {
    ($message:literal) => {};
}

/// Adds a type that derives `Transient` to the list in `classify/listed.rs`.
#[cfg(feature = "_derived")]
#[doc(hidden)]
#[macro_export]
macro_rules! __retry_list_derived {
    ($derived:ty) => {
        $crate::__private::inventory::submit!($crate::__private::Listed::new::<$derived>(|error| {
            $crate::__private::probe_of::<$derived>().among_errors()(error)
        }));
    };
}

#[cfg(not(feature = "_derived"))]
#[doc(hidden)]
#[macro_export]
macro_rules! __retry_list_derived {
    ($derived:ty) => {};
}
