//! What options ask of your types, by the names that compile errors use.
//!
//! Each is a trait of its own so that the compiler can explain a mistake on the token that caused it. They
//! are implemented for you, and sealed. Do not call their methods, which may change in any release.

use core::error::Error;
use core::ops::Deref;
use core::time::Duration;

use crate::classify::chain::ErrorObject;
use crate::classify::{
    BySource, ByStatus, Finder, HasContext, IsTransient, Opaque, Satisfied, TypeTag, Wrapped,
};
#[cfg(feature = "tokio")]
pub use crate::drivers::periodic::CycleResult;
#[cfg(feature = "_durable")]
#[cfg_attr(docsrs, doc(cfg(any(feature = "sqlite", feature = "postgres"))))]
pub use crate::durable::call::FromDurableError;
pub use crate::generated::arguments::requirements::*;
use crate::generated::seal::Seal;
pub use crate::outcome::ResultOrWorkResult;
use crate::{Policy, Refused, TimedOut, Transient};

/// The error type of a function with no `on` or `when`.
#[diagnostic::on_unimplemented(
    message = "`#[retry]` cannot tell which `{Self}` errors are worth retrying",
    label = "`{Self}` does not implement `Transient`",
    note = "if the type is yours, add `#[derive(retry_runtime::Transient)]` to it, and mark the variants to retry `#[transient]`",
    note = "if it is `anyhow::Error` or `eyre::Report`, write `on = transient`",
    note = "if it is another crate's and its `source()` gives a known error, write `on = cause(transient)`",
    note = "an error of reqwest, tonic or sqlx needs retry-runtime's feature of that name, and the version that it is for",
    note = "or name the errors in the attribute: `on = MyError::Timeout | MyError::Busy` or `when = |error| …`",
    note = "or retry every error with `on = _`"
)]
pub trait SaysWhatIsTransient: Sized {
    #[doc(hidden)]
    type Error;
    #[doc(hidden)]
    fn rule(type_tag: TypeTag<Self>) -> IsTransient<Self::Error>;
}

#[diagnostic::do_not_recommend]
impl<E: Transient> SaysWhatIsTransient for E {
    type Error = E;

    #[inline(always)]
    fn rule(_: TypeTag<E>) -> IsTransient<E> {
        IsTransient::itself()
    }
}

#[diagnostic::do_not_recommend]
impl<E: Deref<Target: ErrorObject>> SaysWhatIsTransient for Wrapped<E> {
    type Error = E;

    #[inline(always)]
    fn rule(_: TypeTag<Self>) -> IsTransient<E> {
        IsTransient::outermost(TypeTag::<E>::NEW.causes())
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
impl<T> CanHold<T> for Satisfied {
    const SEAL: Seal = Seal;
}

#[diagnostic::do_not_recommend]
impl<T> CanHold<T> for HasContext {
    const SEAL: Seal = Seal;
}

#[diagnostic::do_not_recommend]
impl<T, Target: ?Sized> CanHold<T> for Opaque<Target> {
    const SEAL: Seal = Seal;
}

/// Required of an error type that converts from the `T` that `on` names, and does not derive [`Transient`].
///
/// No such type implements this, so it is always a compile error. `#[error(transparent)]` leaves the `T` out
/// of `source()`, and the compiler cannot tell whether a type does that.
#[diagnostic::on_unimplemented(
    message = "`on` cannot see the `{T}` inside a `{Self}`; if that type is yours, add `#[derive(retry_runtime::Transient)]` to it",
    label = "`#[error(transparent)]` would hide this, and nothing would be retried",
    note = "the derive lets `on` look into each variant, and follow the hint of what it finds",
    note = "or name the variant that holds it, as in `on = {Self}::Variant`",
    note = "if `{Self}` is another crate's, or its `source()` gives the `{T}`, write `cause(…)` around this, to search `source()` alone"
)]
pub trait ShowsItsCause<T>: Sized {
    #[doc(hidden)]
    const SEAL: Seal;
    #[doc(hidden)]
    #[inline(always)]
    fn check<E, Wanted, F>(finder: Finder<E, Wanted, T, F, Self>) -> Finder<E, Wanted, T, F, Self> {
        finder
    }
}

#[diagnostic::do_not_recommend]
impl<T> ShowsItsCause<T> for Satisfied {
    const SEAL: Seal = Seal;
}

/// The error type of a function whose `on` has `status(…)`.
#[diagnostic::on_unimplemented(
    message = "`status(…)` cannot see the HTTP status inside a `{Self}`; if that type is yours, add `#[derive(retry_runtime::Transient)]` to it",
    label = "needs an error that holds an `HttpError` or a `reqwest::Error`",
    note = "if `source()` gives one of those, write `on = cause(status(…))`",
    note = "if the type keeps the status in its own way, name the variant, or write `when = |error| …`"
)]
pub trait ShowsItsStatus<Visibility>: Sized {
    #[doc(hidden)]
    const SEAL: Seal;
    #[doc(hidden)]
    #[inline(always)]
    fn check<F, Causes>(
        rule: ByStatus<Self, Visibility, F, Causes>,
    ) -> ByStatus<Self, Visibility, F, Causes> {
        rule
    }
}

#[diagnostic::do_not_recommend]
impl<E> ShowsItsStatus<Satisfied> for E {
    const SEAL: Seal = Seal;
}

#[diagnostic::do_not_recommend]
impl<E: Transient + Error> ShowsItsStatus<BySource> for E {
    const SEAL: Seal = Seal;
}

/// The error type of a function with `attempt_timeout`.
#[diagnostic::on_unimplemented(
    message = "`attempt_timeout` needs a way to turn a timeout into a `{Self}`",
    label = "`{Self}` converts from neither `retry_runtime::TimedOut` nor `std::io::Error`",
    note = "if the type is yours, add a `From` for one; with thiserror, add a variant `TimedOut(#[from] retry_runtime::TimedOut)`",
    note = "if it is not, return `anyhow::Error`, or an error of your own that wraps it"
)]
pub trait FromTimedOut<Given = TimedOut> {
    #[doc(hidden)]
    const SEAL: Seal;
    #[doc(hidden)]
    fn __retry_convert(timed_out: Given) -> Self;
}

#[diagnostic::do_not_recommend]
impl<E: From<Given>, Given> FromTimedOut<Given> for E {
    const SEAL: Seal = Seal;

    fn __retry_convert(timed_out: Given) -> Self {
        timed_out.into()
    }
}

/// The error type of a function that can be stopped before an attempt.
#[diagnostic::on_unimplemented(
    message = "this option can stop the call before an attempt, and needs a way to say so as a `{Self}`",
    label = "`{Self}` converts from neither `retry_runtime::Refused` nor `std::io::Error`",
    note = "if the type is yours, add a `From` for one; with thiserror, add a variant `Refused(#[from] retry_runtime::Refused)`",
    note = "if it is not, return `anyhow::Error`, or an error of your own that wraps it"
)]
pub trait FromRefused<Given = Refused> {
    #[doc(hidden)]
    const SEAL: Seal;
    #[doc(hidden)]
    fn __retry_convert(refused: Given) -> Self;
}

#[diagnostic::do_not_recommend]
impl<E: From<Given>, Given> FromRefused<Given> for E {
    const SEAL: Seal = Seal;

    fn __retry_convert(refused: Given) -> Self {
        refused.into()
    }
}

/// What `recover` gets from its `with`, in a function whose error is `E`.
#[diagnostic::on_unimplemented(
    message = "`with` must give a `Result` whose error converts into the function's, not `{Self}`",
    note = "a recovery that cannot fail is `with = async {{ mend().await; Ok::<_, YourError>(()) }}`",
    note = "one that fails with another error is `with = async {{ renew().await.map_err(…) }}`"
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

/// The error type of a function with `idempotent = false`. It, or a type that `on` names, must be
/// [`Transient`].
#[diagnostic::on_unimplemented(
    message = "with `idempotent = false`, this function would never retry: none of its errors can say that it had no effect",
    label = "needs an error that implements `Transient`",
    note = "if the error type is yours, add `#[derive(retry_runtime::Transient)]` to it, and mark the safe variants `#[transient(no_effect)]`",
    note = "if its `source()` gives an error that knows, write `on = cause(transient)`"
)]
pub trait SaysWhatHadNoEffect: Sized {
    #[doc(hidden)]
    const SEAL: Seal;
    #[doc(hidden)]
    #[inline(always)]
    fn check(_: TypeTag<Self>) {}
}

#[diagnostic::do_not_recommend]
impl SaysWhatHadNoEffect for Satisfied {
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
    note = "finish a builder with `.build()`; read text beforehand with `.parse::<Policy>()?`"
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
