//! What options ask of your types, by the names that compile errors use.
//!
//! Each is a trait of its own so that the compiler can explain a mistake on the token that caused it. They
//! are implemented for you, and sealed. Do not call their methods, which may change in any release.

use core::time::Duration;

pub use crate::arguments::requirements::*;
use crate::classify::{Finder, Met, Probe, Test};
#[cfg(feature = "_durable")]
#[cfg_attr(docsrs, doc(cfg(any(feature = "sqlite", feature = "postgres"))))]
pub use crate::durable::steps::FromDurableError;
pub use crate::outcome::ResultOrWorkResult;
#[cfg(feature = "tokio")]
pub use crate::periodic::CycleResult;
use crate::seal::Seal;
use crate::{Policy, Refused, TimedOut, Transient};

/// The error type of a function with no `on` or `when`.
#[diagnostic::on_unimplemented(
    message = "`#[retry]` cannot tell which `{Self}` errors are worth retrying",
    label = "`{Self}` does not implement `Transient`",
    note = "name them in the attribute: `on = SomeError`, `on = transient(std::io::Error)`, `on = MyError::Timeout | MyError::Busy` or `when = |error| …`",
    note = "or retry every error with `on = _`",
    note = "or, if the error type is yours, add `#[derive(Transient)]` and mark its variants `#[transient]`"
)]
pub trait SaysWhatIsTransient: Sized {
    #[doc(hidden)]
    fn rule(probe: Probe<Self>) -> Test<IsTransient<Self>>;
}

type IsTransient<E> = fn(&E) -> bool;

#[diagnostic::do_not_recommend]
impl<E: Transient> SaysWhatIsTransient for E {
    #[inline(always)]
    fn rule(_: Probe<E>) -> Test<IsTransient<E>> {
        Test(E::is_transient)
    }
}

/// The error type of a function whose `on` names a `T`.
#[diagnostic::on_unimplemented(
    message = "this `on` can never match: the function's error, `{Self}`, cannot be or hold a `{T}`",
    label = "never found in `{Self}`",
    note = "to look inside an error, both types must implement `std::error::Error` (`anyhow::Error` and `Box<dyn Error>` work too)",
    note = "or write `when = |error| …` to test it yourself, or `on = _` to retry every error"
)]
pub trait CanHold<T>: Sized {
    #[doc(hidden)]
    const SEAL: Seal;
    #[doc(hidden)]
    #[inline(always)]
    fn check<E, Found, F>(finder: Finder<E, T, Found, F, Self>) -> Finder<E, T, Found, F, Self> {
        finder
    }
}

#[diagnostic::do_not_recommend]
impl<T> CanHold<T> for Met {
    const SEAL: Seal = Seal;
}

/// The error type of a function with `attempt_timeout`.
#[diagnostic::on_unimplemented(
    message = "`attempt_timeout` needs a way to turn a timeout into a `{Self}`",
    label = "`{Self}` does not implement `From<retry_runtime::TimedOut>`",
    note = "add that impl; with thiserror, add a variant `TimedOut(#[from] retry_runtime::TimedOut)`"
)]
pub trait FromTimedOut {
    #[doc(hidden)]
    const SEAL: Seal;
    #[doc(hidden)]
    fn timed_out(timed_out: TimedOut) -> Self;
}

#[diagnostic::do_not_recommend]
impl<E: From<TimedOut>> FromTimedOut for E {
    const SEAL: Seal = Seal;

    fn timed_out(timed_out: TimedOut) -> Self {
        timed_out.into()
    }
}

/// The error type of a function that can be stopped before an attempt.
#[diagnostic::on_unimplemented(
    message = "this option can stop the call before an attempt, and needs a way to say so as a `{Self}`",
    label = "`{Self}` does not implement `From<retry_runtime::Refused>`",
    note = "add that impl; with thiserror, add a variant `Refused(#[from] retry_runtime::Refused)`"
)]
pub trait FromRefused {
    #[doc(hidden)]
    const SEAL: Seal;
    #[doc(hidden)]
    fn refused(refused: Refused) -> Self;
}

#[diagnostic::do_not_recommend]
impl<E: From<Refused>> FromRefused for E {
    const SEAL: Seal = Seal;

    fn refused(refused: Refused) -> Self {
        refused.into()
    }
}

/// What `recover` gets from its `with`, in a function whose error is `E`.
#[diagnostic::on_unimplemented(
    message = "`with` must give a `Result` whose error converts into the function's, not `{Self}`",
    note = "a recovery that cannot fail is `with = async {{ mend().await; Ok::<_, YourError>(()) }}`"
)]
pub trait RecoveryResult<E> {
    #[doc(hidden)]
    const SEAL: Seal;
    #[doc(hidden)]
    fn error(self) -> Option<E>;
}

#[diagnostic::do_not_recommend]
impl<T, Error: Into<E>, E> RecoveryResult<E> for Result<T, Error> {
    const SEAL: Seal = Seal;

    fn error(self) -> Option<E> {
        self.err().map(Into::into)
    }
}

/// The input type of a `job` beside which no `input` is written.
#[diagnostic::on_unimplemented(
    message = "this job has an input of type `{Self}`",
    note = "add it inside `durable(…)`, as in `input = &order`"
)]
pub trait NoInput {
    #[doc(hidden)]
    const SEAL: Seal;
    #[doc(hidden)]
    fn unit() -> Self;
}

#[diagnostic::do_not_recommend]
impl NoInput for () {
    const SEAL: Seal = Seal;

    fn unit() {}
}

/// What `wait_for` may give: anything but a `bool`.
#[diagnostic::on_unimplemented(
    message = "`wait_for` holds the call until its future finishes, so this `{Self}` would be ignored",
    note = "write a future that finishes once the condition holds, such as `online.wait_for(|is_up| *is_up)`"
)]
pub trait FinishesWhenMet: Sized {
    #[doc(hidden)]
    const SEAL: Seal;
    #[doc(hidden)]
    fn check(self) {}
}

#[diagnostic::do_not_recommend]
impl FinishesWhenMet for () {
    const SEAL: Seal = Seal;
}

/// The error type of a function with `idempotent = false`. It, or a type that `on` names, must be [`Transient`].
#[diagnostic::on_unimplemented(
    message = "with `idempotent = false`, this function would never retry: none of its errors can say that it had no effect",
    label = "needs an error that implements `Transient`",
    note = "add `#[derive(Transient)]` to the error type and mark the safe variants `#[transient(no_effect)]`",
    note = "or name a type that knows, as in `on = transient(std::io::Error)`"
)]
pub trait SaysWhatHadNoEffect: Sized {
    #[doc(hidden)]
    const SEAL: Seal;
    #[doc(hidden)]
    #[inline(always)]
    fn check(_: Probe<Self>) {}
}

#[diagnostic::do_not_recommend]
impl SaysWhatHadNoEffect for Met {
    const SEAL: Seal = Seal;
}

/// What a hook returns.
#[diagnostic::on_unimplemented(
    message = "a hook returns `()`, but this one returns `{Self}`, which would be dropped unused",
    note = "if that is a future, write an async closure: `async |error, info| refresh().await`",
    note = "otherwise end the hook with `;`"
)]
pub trait NothingToAwait: Sized {
    #[doc(hidden)]
    const SEAL: Seal;
    #[doc(hidden)]
    #[inline(always)]
    fn check(self) {}
}

#[diagnostic::do_not_recommend]
impl NothingToAwait for () {
    const SEAL: Seal = Seal;
}

/// The value of `policy = …`.
#[diagnostic::on_unimplemented(
    message = "`policy` needs a `Policy` or a `&Policy`, not `{Self}`",
    note = "finish a builder with `.build()`; read text with `.parse::<Policy>()`"
)]
pub trait PolicyOrReference {
    #[doc(hidden)]
    const SEAL: Seal;
    #[doc(hidden)]
    fn policy(&self) -> Policy;
}

#[diagnostic::do_not_recommend]
impl PolicyOrReference for Policy {
    const SEAL: Seal = Seal;

    #[inline]
    fn policy(&self) -> Policy {
        *self
    }
}

macro_rules! through_pointers {
    ($($pointer:ty),*) => {$(
        #[diagnostic::do_not_recommend]
        impl<P: PolicyOrReference> PolicyOrReference for $pointer {
            const SEAL: Seal = Seal;

            #[inline]
            fn policy(&self) -> Policy {
                P::policy(self)
            }
        }
    )*};
}

through_pointers!(&P, &mut P);
#[cfg(not(target_os = "none"))]
through_pointers!(Box<P>, std::sync::Arc<P>, std::sync::LazyLock<P>);

/// A constant that stands for `max_attempts`.
#[diagnostic::on_unimplemented(message = "`max_attempts` needs an integer constant, not `{Self}`")]
pub trait WholeNumber {
    #[doc(hidden)]
    const SEAL: Seal;
}

macro_rules! whole_numbers {
    ($($integer:ty)*) => {$(
        #[diagnostic::do_not_recommend]
        impl WholeNumber for $integer {
            const SEAL: Seal = Seal;
        }
    )*};
}

whole_numbers!(u8 u16 u32 u64 usize i8 i16 i32 i64 isize);

/// A field marked `#[retry_after]`.
#[diagnostic::on_unimplemented(
    message = "a `#[retry_after]` field is a `Duration` or an `Option<Duration>`, not `{Self}`"
)]
pub trait DurationOrOption {
    #[doc(hidden)]
    const SEAL: Seal;
    #[doc(hidden)]
    fn hint(&self) -> Option<Duration>;
}

#[diagnostic::do_not_recommend]
impl DurationOrOption for Duration {
    const SEAL: Seal = Seal;

    fn hint(&self) -> Option<Duration> {
        Some(*self)
    }
}

#[diagnostic::do_not_recommend]
impl DurationOrOption for Option<Duration> {
    const SEAL: Seal = Seal;

    fn hint(&self) -> Option<Duration> {
        *self
    }
}
