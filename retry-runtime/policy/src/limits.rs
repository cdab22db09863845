//! The limits on options that are not a part of a policy. The attribute and `Runner` both check them here.

use core::time::Duration;

/// The most cases that a call may have.
pub const MAX_CASES: usize = 8;
/// The most recoveries that a call may have.
pub const MAX_RECOVERIES: usize = 32;

/// The message for too many cases.
pub const TOO_MANY_CASES: &str = "a function has at most 8 cases; join those that wait alike with `|`";
/// The message for too many recoveries.
pub const TOO_MANY_RECOVERIES: &str =
    "a function has at most 32 recoveries; join those that do the same with `|`";

/// Checks an `attempt_timeout`.
pub const fn check_attempt_timeout(limit: Duration) -> Result<(), &'static str> {
    if limit.is_zero() {
        return Err(
            "an `attempt_timeout` of zero would end every attempt at once; write how long one may take",
        );
    }
    Ok(())
}

/// Checks a `hedge` of this `delay`, for an attempt that has this time `limit`.
pub const fn check_hedge(delay: Duration, limit: Option<Duration>) -> Result<(), &'static str> {
    match limit {
        _ if delay.is_zero() => {
            Err("a `hedge` of zero would double every call; write how long a slow attempt takes")
        }
        Some(limit) if limit.as_nanos() <= delay.as_nanos() => {
            Err("this `hedge` would never start; make it shorter than `attempt_timeout` and `deadline`")
        }
        _ => Ok(()),
    }
}

/// The message for a `hedge` beside `max_attempts = 1`.
pub const HEDGE_HAS_NO_ATTEMPT: &str =
    "a hedge counts as an attempt, so this one would never start; write `max_attempts = 2` or more";

/// Checks a `within` of this `time`, for a policy that has this `first_wait`.
pub const fn check_within(time: Duration, first_wait: Option<Duration>) -> Result<(), &'static str> {
    let first_wait = if let Some(wait) = first_wait { wait } else { Duration::ZERO };
    if time.as_nanos() <= first_wait.as_nanos() {
        return Err(
            "`within` must be longer than the first wait, or nothing is ever retried; lengthen it, or shorten that wait",
        );
    }
    Ok(())
}

/// The message for an endless policy beside `blocking`.
pub const ENDLESS_BLOCKS: &str = "nothing could stop a `blocking` call with no count and no deadline; add a `deadline`, or a number for `max_attempts`";
/// The message for an endless policy beside `durable`.
pub const ENDLESS_IS_STORED: &str = "a `durable` record with no count and no deadline might never end; add a \
    `deadline`, or a number for `max_attempts`";
/// The message for an unlimited case beside `durable`.
pub const UNLIMITED_CASE_IS_STORED: &str =
    "a `durable` record keeps a count of at most 30 for a `case`; write a number for its `max_attempts`";
