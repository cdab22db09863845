//! Everything that generated code names. None of it is public API: it changes with the macros.

pub use core::default::Default;
pub use core::future::IntoFuture;
pub use core::marker::PhantomData;
pub use core::ops::ControlFlow::{Break, Continue};
pub use core::option::Option::{self, None, Some};
pub use core::panic;
pub use core::pin::{Pin, pin};
pub use core::result::Result::{Err, Ok};
pub use core::time::Duration;
pub use retry_policy::{Curve, Field, Jitter, Plan};

use crate::Policy;
pub use crate::arguments::*;
use crate::classify::Probe;
pub use crate::classify::generated::*;
pub use crate::context::{new_context, placeholder_context};
#[cfg(feature = "_durable")]
pub use crate::durable::{entry::encode, steps::Stored};
#[cfg(target_has_atomic = "32")]
pub use crate::parts::budget::{FirstValue, Points, budget};
pub use crate::parts::cancel::Cancel;
pub use crate::parts::condition::{Met, Returns, otherwise::*, wait_for};
#[cfg(feature = "control")]
pub use crate::parts::control::Reporter;
pub use crate::parts::hedge::{Fork, Hedge, hedged};
pub use crate::parts::seed::Seed;
#[cfg(not(target_os = "none"))]
pub use crate::parts::{breaker::Ticket, cooldown::cooldown, nesting::*};
pub use crate::platform::{sleep, sleep_blocking, sleep_by, timeout, timeout_by, timer};
pub use crate::protocol::{Call, Failure, Level, Pause, Site};
pub use crate::requirements::*;
pub use crate::transient::Transient;
pub use crate::{
    __retry_needs_control as needs_control, __retry_needs_host as needs_host,
    __retry_needs_store as needs_store,
};

/// The type of a hint.
pub type Hint = Option<Duration>;

/// The type of an HTTP status.
pub type Status = Option<u16>;

/// A duration from a literal.
pub const fn duration(seconds: u64, nanos: u32) -> Duration {
    Duration::new(seconds, nanos)
}

/// A count from a constant of any integer type. One that does not fit is one that the range check refuses.
pub const fn count<T: WholeNumber>(_: &T, value: i128) -> u32 {
    if value < 0 || value > u32::MAX as i128 { u32::MAX } else { value as u32 }
}

/// The values of a run-time policy.
#[inline]
pub fn plan_of(policy: Policy) -> Plan {
    policy.plan
}

/// Whether `reset_after` leaves room for a retry before the deadline.
pub struct Reset<const CAN_RETRY: bool>;

impl Reset<true> {
    /// Nothing is wrong.
    pub const RESET_AFTER: () = ();
}

impl Reset<false> {
    /// Stable Rust gives a macro no other warning.
    #[deprecated = "this `reset_after` can never lead to a retry, since the `deadline` passes first; shorten it, lengthen the deadline, or remove one"]
    pub const RESET_AFTER: () = ();
}

/// The parameter of [`Reset`].
pub const fn reset_can_retry(plan: &Plan) -> bool {
    match (plan.reset_after, plan.deadline) {
        (Some(after), Some(deadline)) => {
            after.as_nanos() + plan.band(0, plan.first).low.as_nanos() <= deadline.as_nanos()
        }
        _ => true,
    }
}

/// A test that anything passes.
#[inline(always)]
pub fn any<T>(_: &T) -> bool {
    true
}

/// The probe for the error type of a failure that may be a value.
#[inline(always)]
pub fn probe_error<T, E>(_: &Result<T, E>) -> Probe<E> {
    Probe::NEW
}

/// Requires a `bool` of a user's test.
#[inline(always)]
pub fn holds(answer: bool) -> bool {
    answer
}

/// Runs a blocking attempt. As `FnOnce`, the closure may return what it borrows.
#[inline(always)]
pub fn once<T>(attempt: impl FnOnce() -> T) -> T {
    attempt()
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

/// Passes a function's loop on, if the feature that `control` needs is there.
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

/// The same for `durable`.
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
