//! Advice about how options are spelt, and about those that do not go together.

use std::io;
use std::time::Duration;

use retry_runtime::{Budget, Policy, retry};

// message: unknown option `{}`; did you mean `{}`?
// advice: did you mean
mended! { exponential(30s) }
mended! { network, max_attempts = 3 }
mended! { fixed(1s), foreground }
mended! { network, jitter }

#[retry(network, context = cx)]
async fn attempt() -> io::Result<u32> {
    Ok(cx.attempt())
}

// message: unknown option `patience`; the docs of `retry_runtime::retry` list the options
// advice: the docs of `retry_runtime::retry` list the options
mended! { network }

// message: `max_attempts` is given twice; remove one
// advice: remove one
mended! { network, max_attempts = 4 }

// message: put a comma between options
// advice: put a comma between options
mended! { exponential(30s), max_attempts = 3, on = _ }

// message: options take `=`; write `max_attempts = …`
// advice: write `max_attempts = …`
mended! { network, max_attempts = 3 }

// message: expected an option, such as `exponential(30s)` or `max_attempts = 8`
// advice: `exponential(30s)`
mended! { exponential(30s) }
// advice: `max_attempts = 8`
mended! { exponential(30s), max_attempts = 8 }

// message: expected a comma, or a value as in `max_attempts = …`
// advice: expected a comma, or a value as in `max_attempts = …`
mended! { network, max_attempts = 3 }

// message: `name` takes a string; write `name = "upload"`
// advice: write `name = "upload"`
mended! { network, name = "upload" }

// message: `name` takes a string that is not empty; write `name = "upload"`
// advice: write `name = "upload"`
mended! { network, name = "upload" }

// message: `idempotent` takes `true` or `false`; write `idempotent = false`
// advice: write `idempotent = false`
mended! { network, idempotent = false }

// message: `inner_retries` takes `true` or `false`; write `inner_retries = false`
// advice: write `inner_retries = false`
mended! { network, inner_retries = false }

// message: `log_error` takes `true` or `false`; write `log_error = false`
// advice: write `log_error = false`
mended! { network, log_error = false }

// message: `doc` takes `true` or `false`; write `doc = false`
// advice: write `doc = false`
mended! { network, doc = false }

// message: `level` takes one of `trace`, `debug`, `info`, `warn`, `error`; write `level = debug`
// advice: write `level = debug`
mended! { network, level = debug }
// advice: `trace`, `debug`, `info`, `warn`, `error`
mended! { network, level = trace }
mended! { network, level = info }
mended! { network, level = warn }
mended! { network, level = error }

// message: `when` takes a closure or function of one argument; write `when = |error| …`
// advice: write `when = |error| …`
mended! { network, when = |error| error.kind() == io::ErrorKind::Other }

// message: `when` takes a plain closure, not an async one; write `when = |error| …`
// advice: write `when = |error| …`
mended! { network, when = |error| error.kind() == io::ErrorKind::Other }

// message: `until` takes a closure or function of one argument; write `until = |value| …`
// advice: write `until = |value| …`
mended! { network, until = |_value| true }

// message: `retry_after` takes a closure or function of one argument; write `retry_after = |error| …`
// advice: write `retry_after = |error| …`
mended! { network, retry_after = |error| error.raw_os_error().map(|_| Duration::from_secs(1)) }

// message: `fallback` takes a closure or function of two arguments; write `fallback = |error, info| …`
// advice: write `fallback = |error, info| …`
mended! { network, fallback = |error, info| if info.attempt() > 1 { Ok(()) } else { Err(error) } }

// message: `on_retry` takes a closure or function of two arguments; write `on_retry = |error, info| …`
// advice: write `on_retry = |error, info| …`
mended! { network, on_retry = |error, info| println!("{error} {info:?}") }

// message: `on_give_up` takes a closure or function of two arguments; write `on_give_up = |error, info| …`
// advice: write `on_give_up = |error, info| …`
mended! { network, on_give_up = |error, info| println!("{error} {info:?}") }

// message: `attempt_timeout` takes a duration; write `attempt_timeout = 10s`
// advice: write `attempt_timeout = 10s`
mended! { network, attempt_timeout = 10s }

// message: `context` takes a name; write `context = cx`
// advice: write `context = cx`
#[retry(network, context = cx)]
async fn with_a_context() -> io::Result<u32> {
    Ok(cx.attempt())
}

// message: `budget` takes an expression; write `budget = &BUDGET`
// advice: write `budget = &BUDGET`
mended! { network, budget = &BUDGET }
static BUDGET: Budget = Budget::new(1);

// message: `seed` takes an expression; write `seed = device_id()`
// advice: write `seed = device_id()`
mended! { network, seed = device_id() }
fn device_id() -> u64 {
    1
}

// message: `crate` takes a path; write `crate = my_crate::retry_runtime`
// advice: write `crate = my_crate::retry_runtime`
mended! { network, crate = my_crate::retry_runtime }
mod my_crate {
    pub(super) use ::retry_runtime;
}

// message: `sleep` takes an expression; write `sleep = async_io::Timer::after`
// advice: write `sleep = async_io::Timer::after`
mended! { network, sleep = async_io::Timer::after }
/// Stands for the crate of that name.
mod async_io {
    pub(super) struct Timer;

    impl Timer {
        pub(super) fn after(_: std::time::Duration) -> std::future::Ready<std::time::Instant> {
            std::future::ready(std::time::Instant::now())
        }
    }
}

// message: `within` takes a duration; write `within = time_left`
// advice: write `within = time_left`
#[retry(network, within = time_left)]
async fn in_time(time_left: Duration) -> io::Result<()> {
    Ok(())
}

// message: `cancel` takes an expression; write `cancel = token.cancelled()`
// advice: write `cancel = token.cancelled()`
#[retry(network, cancel = token.cancelled())]
async fn cancellable(token: &Token) -> io::Result<()> {
    Ok(())
}

struct Token;

impl Token {
    async fn cancelled(&self) {}
}

// message: `policy` takes an expression; write `policy = self.policy`
// advice: write `policy = self.policy`
impl Client {
    #[retry(policy = self.policy)]
    async fn get(&self) -> io::Result<()> {
        Ok(())
    }
}

struct Client {
    policy: Policy,
}

// message: if that is a future, write an async closure: `async |error, info| refresh().await`
// advice: `async |error, info| refresh().await`
mended! { network, on_retry = async |error, info| refresh(error, info).await }
async fn refresh(_: &io::Error, _: retry_runtime::RetryInfo) {}

// message: otherwise end the hook with `;`
// advice: end the hook with `;`
mended! { network, on_retry = |_, _| { count(); } }
fn count() -> u32 {
    1
}

// message: `attempt_timeout` cannot be combined with `blocking`: a blocking attempt cannot be interrupted;
//   remove `attempt_timeout`, or remove `blocking` and make the function `async`
// advice: remove `blocking` and make the function `async`
#[retry(network, blocking)]
fn without_the_timeout() -> io::Result<()> {
    Ok(())
}

#[retry(network, attempt_timeout = 1s)]
async fn made_async() -> io::Result<()> {
    Ok(())
}

// message: `on_retry` cannot be combined with `blocking`: nothing would await this async hook; remove
//   `on_retry`, or remove `blocking` and make the function `async`
// advice: remove `blocking` and make the function `async`
mended! { network, on_retry = async |_, _| {} }

#[retry(network, blocking)]
fn without_the_hook() -> io::Result<()> {
    Ok(())
}

// message: `until` cannot be combined with `idempotent = false`: an attempt that gave a value had its effect;
//   remove one of them
// advice: remove one of them
mended! { network, until = |_| true }
mended! { network, idempotent = false }

// message: `none` switches off a default of the `impl` block, and there is none of this name; remove the option
// advice: remove the option
mended! { network }
