//! Advice about `on`, and about what options ask of the error type. Advice to add an impl is tried on a type of our own.

use std::io;

use retry_runtime::{Breaker, Cooldown, Policy, Transient};

static BREAKER: Breaker = Breaker::new();
static COOLDOWN: Cooldown = Cooldown::new();

type Anyhow = anyhow::Error;
type Boxed = Box<dyn std::error::Error>;
type BoxedUploadError = Box<UploadError>;
type BoxedDerived = Box<Derived>;

#[derive(Debug, thiserror::Error)]
#[error("the server is unwell")]
struct TransientHttpError;

#[derive(Debug, thiserror::Error)]
enum UploadError {
    #[error(transparent)]
    Unwell(#[from] TransientHttpError),
    #[error(transparent)]
    Io(#[from] io::Error),
}

/// The same with the derive, and no other change.
#[derive(Debug, thiserror::Error, retry_runtime::Transient)]
enum Derived {
    #[error(transparent)]
    Unwell(#[from] TransientHttpError),
    #[error(transparent)]
    Io(#[from] io::Error),
}

#[derive(Debug, thiserror::Error)]
enum MyError {
    #[error("too slow")]
    Timeout,
    #[error("too busy")]
    Busy,
}

#[derive(Transient)]
enum Marked {
    #[transient]
    Busy,
    #[transient(no_effect)]
    Throttled,
    Denied,
}

// message: join the alternatives of `on` with `|`, not with a comma
// advice: join the alternatives of `on` with `|`, not with a comma
mended! { network, on = io::ErrorKind::TimedOut | io::ErrorKind::Other }

// message: `on` takes a type, a pattern or `_`, or several joined by `|`; write `on = MyError::Timeout |
//   std::io::Error`
// advice: several joined by `|`
mended! { network, on = std::io::Error | std::fmt::Error }
// advice: write `on = MyError::Timeout | std::io::Error`
mended! { MyError => network, on = MyError::Timeout | std::io::Error }

// message: this would match every kind of `io::Error`; name one, as in `io::ErrorKind::TimedOut`
// advice: name one, as in `io::ErrorKind::TimedOut`
mended! { network, on = io::ErrorKind::TimedOut }

// message: `on` takes types and patterns; for a closure, write `when = |error| …`
// advice: for a closure, write `when = |error| …`
mended! { network, when = |error| error.kind() == io::ErrorKind::Other }

// message: `on` takes types and patterns; for a function, write `when = is_transient`
// advice: for a function, write `when = is_transient`
mended! { network, when = is_transient }
fn is_transient(_: &io::Error) -> bool {
    true
}

// message: only a pattern takes a guard; write `when = |error| …` for a condition on every alternative, or
//   `cause(PATTERN if …)` for one
// advice: write `when = |error| …`
mended! { network, on = std::io::Error, when = |error| error.raw_os_error().is_some() }
// advice: `cause(PATTERN if …)`
mended! { Anyhow => network, on = transient | cause(error @ io::Error { .. } if error.raw_os_error().is_some()) }

// message: `transient` takes one type; write `transient(std::io::Error)`
// advice: write `transient(std::io::Error)`
mended! { network, on = transient(std::io::Error) }

// message: `cause` takes a type, a pattern that names one, `transient` or `status(…)`; write
//   `cause(std::io::Error)`
// advice: write `cause(std::io::Error)`
mended! { UploadError => network, on = cause(std::io::Error) }

// message: a guard goes inside the parentheses, as in `cause(Error::Status(code) if *code > 499)`
// advice: a guard goes inside the parentheses, as in `cause(Error::Status(code) if *code > 499)`
mended! { UploadError => network, on = cause(UploadError::Io(error) if error.raw_os_error().is_some()) }

// message: `on` cannot see the `{}` inside a `UploadError`; if that type is yours, add
//   `#[derive(retry_runtime::Transient)]` to it
// advice: add `#[derive(retry_runtime::Transient)]` to it
mended! { Derived => exponential(30s), max_attempts = 8, on = TransientHttpError }

// message: the derive lets `on` look into each variant, and follow the hint of what it finds
// advice: the derive lets `on` look into each variant
mended! { BoxedDerived => network, on = io::ErrorKind::TimedOut }

// message: or name the variant that holds it, as in `on = UploadError::Variant`
// advice: name the variant that holds it
mended! { UploadError => network, on = UploadError::Unwell }
mended! { BoxedUploadError => network, on = UploadError::Io }

// message: if `UploadError` is another crate's, or its `source()` gives the `{}`, write `cause(…)` around
//   this, to search `source()` alone
// advice: write `cause(…)` around this
mended! { UploadError => network, on = cause(TransientHttpError) }
mended! { BoxedUploadError => network, on = cause(io::ErrorKind::TimedOut) }

// message: if the type is yours, add `#[derive(retry_runtime::Transient)]` to it, and mark the variants to
//   retry `#[transient]`
// advice: if the type is yours, add `#[derive(retry_runtime::Transient)]` to it
mended! { Marked => network }
mended! { Derived => network, on = transient }

// message: if it is `anyhow::Error` or `eyre::Report`, write `on = transient`
// advice: write `on = transient`
mended! { Anyhow => network, on = transient }

// message: if it is another crate's and its `source()` gives a known error, write `on = cause(transient)`
// advice: `on = cause(transient)`
mended! { UploadError => network, on = cause(transient) }
mended! { Anyhow => network, on = cause(transient) }

// message: or name the errors in the attribute: `on = MyError::Timeout | MyError::Busy` or `when = |error| …`
// advice: `on = MyError::Timeout | MyError::Busy`
mended! { MyError => network, on = MyError::Timeout | MyError::Busy }
// advice: `when = |error| …`
mended! { String => network, when = |error| error.contains("busy") }

// message: or retry every error with `on = _`
// advice: `on = _`
mended! { String => network, on = _ }

// message: write `when = |error| …` to test the error yourself
// advice: write `when = |error| …`
mended! { String => network, when = |error| error.contains("busy") }

// message: if the type is yours, add `#[derive(Transient)]` to it, and mark the variants to retry
//   `#[transient]`
// advice: add `#[derive(Transient)]` to it
mended! { Derived => network, on = transient(Derived) }

#[derive(Transient)]
enum Outer {
    #[transient(forward)]
    Inner(Marked),
}

// message: for any other type, write the test yourself: `when = |error| …` in the attribute, or
//   `policy.runner_when(|error: &{}| …)`
// advice: or `policy.runner_when(|error: &
fn runner(policy: Policy) {
    let _ = policy.runner_when(|error: &anyhow::Error| error.is::<io::Error>());
}

// advice: `when = |error| …` in the attribute
mended! { network, when = |error| error.get_ref().is_some_and(|inner| inner.is::<std::fmt::Error>()) }

// message: to look inside an error, both types must implement `std::error::Error` (`anyhow::Error` and
//   `Box<dyn Error>` work too)
// advice: both types must implement `std::error::Error`
mended! { MyError => network, on = io::Error }
mended! { network, on = MyError }
// advice: `anyhow::Error` and `Box<dyn Error>` work too
mended! { Anyhow => network, on = io::Error }
mended! { Boxed => network, on = io::ErrorKind::TimedOut }

// message: or write `when = |error| …` to test it yourself, or `on = _` to retry every error
// advice: write `when = |error| …`
mended! { u8 => network, when = |error| *error == 1 }
// advice: `on = _`
mended! { u8 => network, on = _ }

// message: if the error type is yours, add `#[derive(retry_runtime::Transient)]` to it, and mark the safe
//   variants `#[transient(no_effect)]`
// advice: mark the safe variants `#[transient(no_effect)]`
mended! { Marked => network, on = _, idempotent = false }

// message: if its `source()` gives an error that knows, write `on = cause(transient)`
// advice: write `on = cause(transient)`
mended! { UploadError => network, on = cause(transient), idempotent = false }

// message: if the type is yours, add a `From` for one; with thiserror, add a variant `TimedOut(#[from]
//   retry_runtime::TimedOut)`
// advice: add a `From` for one
mended! { Slow => network, on = _, attempt_timeout = 1s }
mended! { UploadError => network, on = _, attempt_timeout = 1s }

struct Slow;

impl From<retry_runtime::TimedOut> for Slow {
    fn from(_: retry_runtime::TimedOut) -> Self {
        Self
    }
}

// advice: add a variant `TimedOut(#[from] retry_runtime::TimedOut)`
mended! { Wrapper => network, on = _, attempt_timeout = 1s }

#[derive(Debug, thiserror::Error)]
enum Wrapper {
    #[error("{0}")]
    Theirs(String),
    #[error(transparent)]
    TimedOut(#[from] retry_runtime::TimedOut),
    #[error(transparent)]
    Refused(#[from] retry_runtime::Refused),
}

// message: if the type is yours, add a `From` for one; with thiserror, add a variant `Refused(#[from]
//   retry_runtime::Refused)`
// advice: add a `From` for one
mended! { Down => network, on = _, breaker = &BREAKER }
mended! { Down => network, on = _, cooldown = &COOLDOWN }
mended! { Down => network, on = _, wait_for = async {}, cancel = async {} }
mended! { UploadError => network, on = _, wait_for = async {}, deadline = 1h }

struct Down;

impl From<retry_runtime::Refused> for Down {
    fn from(_: retry_runtime::Refused) -> Self {
        Self
    }
}

// advice: add a variant `Refused(#[from] retry_runtime::Refused)`
mended! { Wrapper => network, on = _, breaker = &BREAKER }

// message: if it is not, return `anyhow::Error`, or an error of your own that wraps it
// advice: return `anyhow::Error`
mended! { Anyhow => network, on = _, attempt_timeout = 1s, breaker = &BREAKER }
// advice: an error of your own that wraps it
mended! { Wrapper => network, on = _, attempt_timeout = 1s, breaker = &BREAKER }

// message: a variant that holds such a type takes `#[transient]` in place of `#[transient(forward)]`
// advice: takes `#[transient]`
#[derive(Transient)]
enum HoldsText {
    #[transient]
    Text(String),
}

// message: for any other type, write the test yourself: `when = |error| …` in the attribute, or
//   `policy.runner_when(|error: &{}| …)`
// advice: `policy.runner_when(|error: &
async fn typed(policy: Policy) -> Result<(), String> {
    policy.runner_when(|error: &String| error.contains("busy")).run(|| async { Ok::<_, String>(()) }).await
}
