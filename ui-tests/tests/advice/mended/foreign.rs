//! Advice about the words of other libraries and tools.

use std::io;
use std::time::Duration;

use retry_runtime::{Breaker, Budget, Cooldown, Transient, retry};

static BREAKER: Breaker = Breaker::new();
static BUDGET: Budget = Budget::new(1);
static COOLDOWN: Cooldown = Cooldown::new();

#[derive(Transient)]
struct Unauthorized;

#[derive(Transient)]
struct RateLimited;

struct Job {
    is_done: bool,
}

fn is_fatal(_: &io::Error) -> bool {
    false
}

async fn refresh() -> Result<(), Unauthorized> {
    Ok(())
}

// message: unknown option `{}`; write `max_attempts`, which counts calls, the first included: 3 retries are
//   `max_attempts = 4`
// advice: write `max_attempts`, which counts calls, the first included: 3 retries are `max_attempts = 4`
mended! { network, max_attempts = 4 }

// message: unknown option `tries`; write `max_attempts`, which counts calls, the first included: 3 tries (2
//   retries) are `max_attempts = 3`
// advice: write `max_attempts`, which counts calls, the first included: 3 tries (2 retries) are `max_attempts
//   = 3`
mended! { network, max_attempts = 3 }

// message: unknown option `max_retry_attempts`; write `max_attempts`, which counts calls, the first included,
//   as resilience4j does; Polly's 3 are `max_attempts = 4`
// advice: write `max_attempts`, which counts calls, the first included, as resilience4j does; Polly's 3 are
//   `max_attempts = 4`
mended! { network, max_attempts = 4 }

// message: unknown option `forever`; write `max_attempts`, as in `max_attempts = unlimited, max_delay = 30s`
// advice: `max_attempts = unlimited, max_delay = 30s`
mended! { network, max_attempts = unlimited, max_delay = 30s }

// message: unknown option `backoff`; write `exponential`, as in `exponential(30s)`
// advice: write `exponential`, as in `exponential(30s)`
mended! { exponential(30s) }

// message: unknown option `delay`; write `fixed`, as in `fixed(30s)`, or `exponential(30s)` if the wait grows
// advice: `fixed(30s)`
mended! { fixed(30s) }
// advice: `exponential(30s)`
mended! { exponential(30s) }

// message: unknown option `multiplier`; write `factor`, as in `exponential(30s, factor = 1.5)`
// advice: write `factor`
mended! { network, factor = 1.5 }
// advice: `exponential(30s, factor = 1.5)`
mended! { exponential(30s, factor = 1.5) }

// message: unknown option `max_interval`; write `max_delay`, which caps each wait
// advice: write `max_delay`, which caps each wait
mended! { network, max_delay = 5m }

// message: unknown option `max_hint`; write `max_retry_after`, the longest hint that is obeyed
// advice: write `max_retry_after`, the longest hint that is obeyed
mended! { network, max_retry_after = 5m }

// message: unknown option `randomization_factor`; write `jitter`, as in `jitter = 10%`
// advice: write `jitter`, as in `jitter = 10%`
mended! { network, jitter = 10% }

// message: unknown option `max_elapsed_time`; write `deadline`, which limits the whole call
// advice: write `deadline`, which limits the whole call
mended! { network, deadline = 5m }

// message: unknown option `timeout`; write `attempt_timeout`, which limits one attempt; for the whole call,
//   as gRPC's `timeout` is, write `deadline`
// advice: write `attempt_timeout`
mended! { network, attempt_timeout = 5s }
// advice: `deadline`
mended! { network, deadline = 5m }

// message: unknown option `time_limit`; write `within`, which takes a deadline as a run-time `Duration`
// advice: write `within`, which takes a deadline as a run-time `Duration`
mended! { network, within = Duration::from_secs(300) }

// message: unknown option `notify`; write `on_retry`, as in `on_retry = |error, info| …`
// advice: write `on_retry`, as in `on_retry = |error, info| …`
mended! { network, on_retry = |error, info| println!("{error} {info:?}") }

// message: unknown option `retry_if`; write `when`, as in `when = |error| …`
// advice: write `when`, as in `when = |error| …`
mended! { network, when = |error| error.kind() == io::ErrorKind::Other }

// message: unknown option `ignore_exceptions`; write `when`, which says what to retry, and not what to leave
//   out, as in `when = |error| !is_fatal(error)`
// advice: write `when`, which says what to retry, and not what to leave out, as in `when = |error|
//   !is_fatal(error)`
mended! { network, when = |error| !is_fatal(error) }

// message: unknown option `result_predicate`; write `until`, which says when a value is ready, as in `until =
//   |job| job.is_done`
// advice: write `until`, which says when a value is ready, as in `until = |job| job.is_done`
#[retry(network, until = |job| job.is_done)]
async fn poll() -> io::Result<Job> {
    Ok(Job { is_done: true })
}

// message: unknown option `poll_interval`; write `poll_after`, which takes a hint from a value that `until`
//   refuses
// advice: write `poll_after`, which takes a hint from a value that `until` refuses
mended! { network, until = |_| true, poll_after = |_| Some(Duration::from_secs(60)) }

// message: unknown option `adjust`; write `retry_after`, which can only lengthen a wait
// advice: write `retry_after`, which can only lengthen a wait
mended! { network, retry_after = |_| Some(Duration::from_secs(60)) }

// message: unknown option `retry_budget`; write `budget`, as in `budget = &BUDGET`
// advice: write `budget`, as in `budget = &BUDGET`
mended! { network, budget = &BUDGET }

// message: unknown option `circuit_breaker`; write `breaker`, as in `breaker = &BREAKER`
// advice: write `breaker`, as in `breaker = &BREAKER`
mended! { network, breaker = &BREAKER }

// message: unknown option `throttle`; write `cooldown`, by which one call's hint holds back all that share it
// advice: write `cooldown`, by which one call's hint holds back all that share it
mended! { network, cooldown = &COOLDOWN }

// message: unknown option `hedging_delay`; write `hedge`, as in `hedge = 50ms`
// advice: write `hedge`, as in `hedge = 50ms`
mended! { network, hedge = 50ms }

// message: unknown option `or_else`; write `fallback`, as in `fallback = |error, info| …`
// advice: write `fallback`, as in `fallback = |error, info| …`
mended! { network, fallback = |error, info| if info.attempt() > 1 { Ok(()) } else { Err(error) } }

// message: unknown option `refresh`; write `recover`, as in `recover(on = Unauthorized, with = refresh())`
// advice: write `recover`, as in `recover(on = Unauthorized, with = refresh())`
mended! { Unauthorized => network, recover(on = Unauthorized, with = refresh()) }

// message: unknown option `per_error`; write `case`, as in `case(on = RateLimited, fixed(60s))`
// advice: write `case`, as in `case(on = RateLimited, fixed(60s))`
mended! { RateLimited => network, case(on = RateLimited, fixed(60s)) }

// message: unknown option `precondition`; write `wait_for`, which is awaited before each attempt
// advice: write `wait_for`, which is awaited before each attempt
mended! { network, wait_for = async {} }

// message: unknown option `retry_policy`; a policy's options stand side by side, so move those inside this
//   one out of it
// advice: a policy's options stand side by side, so move those inside this one out of it
mended! { network, max_attempts = 3 }

// message: unknown option `retry_back_off`; write its `base_interval` as `exponential` and its `max_interval`
//   as `max_delay`, beside the other options, and add `jitter`
// advice: write its `base_interval` as `exponential` and its `max_interval` as `max_delay`, beside the other
//   options, and add `jitter`
mended! { exponential = 30s, max_delay = 5m }

// message: unknown option `reset_headers`; remove it, since `Retry-After` and the headers of rate limits are
//   obeyed by default
// advice: remove it, since `Retry-After` and the headers of rate limits are obeyed by default
mended! { network }

// message: unknown option `enabled`; remove it; `max_attempts = 1` turns retries off
// advice: remove it
mended! { network }
// advice: `max_attempts = 1`
mended! { network, max_attempts = 1 }

// message: unknown option `retry_priority`; remove it; the function chooses its own host, for which `context
//   = cx` gives it `cx.attempt()`
// advice: `context = cx` gives it `cx.attempt()`
#[retry(network, context = cx)]
async fn host() -> io::Result<u32> {
    Ok(cx.attempt() % 2)
}

// message: unknown option `stateless`; remove it, since nothing here does the same
// advice: remove it, since nothing here does the same
mended! { network }
