//! The metrics, each with its description.

use std::cell::Cell;

use metrics::Unit;

/// Tells the recorder what each metric means, unless this thread has told that recorder already.
///
/// A program may install its recorder after its first call, and a test may have one of its own.
pub(super) fn describe() {
    thread_local! {
        static DESCRIBED_TO: Cell<usize> = const { Cell::new(0) };
    }
    let recorder = metrics::with_recorder(|recorder| std::ptr::from_ref(recorder).addr());
    if DESCRIBED_TO.replace(recorder) != recorder {
        describe_all();
    }
}

#[cold]
fn describe_all() {
    let counters = [
        ("retry_calls_total", "Calls that have ended, by outcome: success, permanent, passed_up or gave_up."),
        ("retry_retries_total", "Failed attempts that were followed by a wait."),
        ("retry_give_ups_total", "Calls that have ended without success, by reason."),
        ("retry_recoveries_total", "Failures that a `recover` has taken."),
        ("retry_fallbacks_total", "Calls that their `fallback` has answered."),
        ("retry_hedges_total", "Attempts that were started beside a slow one."),
        ("retry_holds_total", "Times that a call was held back before an attempt, by what held it."),
        ("retry_breaker_changes_total", "Changes of a circuit breaker's state that a call has caused."),
        ("retry_cooldowns_total", "Bans that a call has begun."),
    ];
    for (name, description) in counters {
        metrics::describe_counter!(name, Unit::Count, description);
    }
    metrics::describe_histogram!("retry_wait_seconds", Unit::Seconds, "The waits between attempts.");
    let gauges = [
        ("retry_breaker_open", "1 while a named circuit breaker is open or half open, and otherwise 0."),
        (
            "retry_cooldown_until_seconds",
            "The Unix time at which the latest ban of a named cooldown ends, or 0.",
        ),
        ("retry_budget_tokens", "The tokens that a named budget has left."),
    ];
    for (name, description) in gauges {
        metrics::describe_gauge!(name, description);
    }
}
