//! Stand-ins for what a platform lacks. No call to them compiles: they only carry a message.
#![allow(missing_docs, dead_code, unreachable_pub, reason = "each platform uses those that it needs")]

#[cfg_attr(
    not(target_os = "none"),
    diagnostic::on_unimplemented(
        message = "this function needs a timer, and retry-runtime's `tokio` feature is off",
        note = "turn the feature on, or write `sleep = your_sleep` or `blocking`"
    )
)]
#[cfg_attr(
    target_os = "none",
    diagnostic::on_unimplemented(
        message = "this function needs a timer, and this target has none of its own",
        note = "write `sleep = …`, with a function from a `core::time::Duration` to a future"
    )
)]
pub trait HasTimer {}

pub async fn sleep(_: impl HasTimer) {}

#[diagnostic::on_unimplemented(
    message = "`blocking` needs a thread that can sleep, and this target has none",
    note = "make the function `async`, and remove `blocking`"
)]
pub trait HasThreads {}

pub fn sleep_blocking(_: impl HasThreads) {}
