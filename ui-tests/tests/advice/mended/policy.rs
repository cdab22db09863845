//! Advice about curves, limits and durations.

use std::io;
use std::time::Duration;

use retry_runtime::{Periodic, Policy, retry};

// message: a policy needs a curve or a preset; add `exponential(30s)`, `linear(30s)`, `fixed(30s)`,
//   `network`, `local_io`, `batch` or `reconnect`
// advice: add `exponential(30s)`
mended! { max_attempts = 3, exponential(30s) }
// advice: `linear(30s)`
mended! { max_attempts = 3, linear(30s) }
// advice: `fixed(30s)`
mended! { max_attempts = 3, fixed(30s) }
// advice: `network`
mended! { max_attempts = 3, network }
// advice: `local_io`
mended! { max_attempts = 3, local_io }
// advice: `batch`
mended! { max_attempts = 3, batch }
// advice: `reconnect`
mended! { max_attempts = 3, reconnect }

// message: `exponential` and `linear` both set the curve; a policy has exactly one, so remove one
// advice: remove one
mended! { exponential(30s) }
mended! { linear(30s) }

// message: `max_attempts` must be from 1 to 30, or `unlimited`; it counts calls, the first included, so write 1
//   for no retries
// advice: write 1 for no retries
mended! { network, max_attempts = 1 }
// advice: from 1 to 30
mended! { network, max_attempts = 30 }
const _: Policy = Policy::exponential(Duration::from_secs(30)).max_attempts(30).build();

// message: `max_attempts`: cannot read `{}`; write a whole number from 1 to 30, or `unlimited`
// advice: or `unlimited`
mended! { fixed(30s), max_attempts = unlimited }
// advice: write a whole number from 1 to 30
mended! { network, max_attempts = 2 }

// message: `max_attempts`: the value is missing; write a whole number from 1 to 30, or `unlimited`
// advice: write a whole number from 1 to 30
mended! { network, max_attempts = 30 }

// message: `max_attempts` needs an integer constant, not `f64`
// advice: an integer constant
mended! { network, max_attempts = ATTEMPTS }
const ATTEMPTS: i32 = 3;

// message: the first wait is too long: no wait may pass 5h; write 5h or less
// advice: write 5h or less
mended! { linear(5h) }

// message: the first wait is too short: background work waits at least 10s; write 10s or more, or add
//   `foreground` (at least 1ms) to the whole call if someone is waiting for it
// advice: write 10s or more
mended! { exponential(10s) }
// advice: add `foreground`
mended! { exponential(9s), foreground }
mended! { network, case(on = io::ErrorKind::Other, fixed(1s)), foreground }

// message: the first wait is too short: with `foreground` it must be at least 1ms; write 1ms or more
// advice: write 1ms or more
mended! { fixed(1ms), foreground }

// message: `factor` must be above 1 and at most 10; write one in that range, or use `fixed` for a wait that
//   does not grow
// advice: write one in that range
mended! { exponential(30s, factor = 10) }
// advice: use `fixed`
mended! { fixed(30s) }

// message: only `exponential` has a `factor`; remove it or change the curve
// advice: remove it
mended! { linear(30s) }
// advice: change the curve
mended! { exponential(30s, factor = 2) }

// message: `factor`: cannot read `fast`; write a number above 1 and at most 10, such as `1.5`
// advice: write a number above 1 and at most 10, such as `1.5`
mended! { exponential(30s, factor = 1.5) }

// message: `max_delay` is shorter than the first wait; raise it to at least the first wait, or shorten that
//   wait
// advice: raise it to at least the first wait
mended! { network, max_delay = 30s }
// advice: shorten that wait
mended! { exponential(20s), max_delay = 20s }

// message: `max_delay` is too long: no wait may pass 5h; write 5h or less, or leave it out
// advice: write 5h or less
mended! { network, max_delay = 5h }
// advice: leave it out
mended! { network }

// message: `max_retry_after` is too long: no wait may pass 5h; write 5h or less
// advice: write 5h or less
mended! { network, max_retry_after = 5h }

// message: `max_retry_after` must be at least 1ms: a longer hint is not ignored, but ends the call; write the
//   longest hint that is worth waiting for
// advice: write the longest hint that is worth waiting for
mended! { network, max_retry_after = 1ms }

// message: `deadline` must be longer than the first wait, or nothing is ever retried; lengthen it, or shorten
//   that wait
// advice: lengthen it
mended! { network, deadline = 31s }
mended! { network, deadline = 3m, case(on = io::ErrorKind::Other, fixed(2m)) }
// advice: shorten that wait
mended! { exponential(29s), deadline = 30s }
mended! { network, deadline = 1m, case(on = io::ErrorKind::Other, fixed(59s)) }

// message: `jitter` must be above 0% and at most 100%; write one in that range, or leave it out
// advice: write one in that range
mended! { network, jitter = 100% }
// advice: leave it out
mended! { network }

// message: `jitter`: cannot read `0.5`; write a percentage such as `10%`, or `full`, `equal` or
//   `decorrelated`
// advice: `10%`
mended! { network, jitter = 10% }
// advice: `full`
mended! { network, jitter = full }
// advice: `equal`
mended! { network, jitter = equal }
// advice: `decorrelated`
mended! { network, jitter = decorrelated }

// message: this `jitter` leaves the first wait no room to vary between the floor (10s, or 1ms with
//   `foreground`) and the cap (`max_delay`, or 5h); move the first wait away from that limit, or write
//   `jitter = 25%`
// advice: move the first wait away from that limit
mended! { fixed(11s), jitter = full }
// advice: write `jitter = 25%`
mended! { fixed(10s), jitter = 25% }

// message: `jitter` has no room: `max_delay` is the shortest wait that is allowed (10s, or 1ms with
//   `foreground`), so every wait is the same; raise `max_delay`, or remove `jitter`
// advice: raise `max_delay`
mended! { fixed(1ms), foreground, max_delay = 2ms, jitter }
// advice: remove `jitter`
mended! { fixed(1ms), foreground, max_delay = 1ms }

// message: `reset_after` must be at least 1ms, or every failure resets the count and the call has no limit;
//   write how long a healthy attempt runs
// advice: write how long a healthy attempt runs
mended! { network, reset_after = 1m }

// message: this `reset_after` can never lead to a retry, since the `deadline` passes first; shorten it,
//   lengthen the deadline, or remove one
// advice: shorten it
mended! { network, deadline = 2m, reset_after = 1m }
// advice: lengthen the deadline
mended! { network, deadline = 6m, reset_after = 5m }
// advice: remove one
mended! { network, deadline = 2m }
mended! { network, reset_after = 5m }

// message: an `attempt_timeout` of zero would end every attempt at once; write how long one may take
// advice: write how long one may take
mended! { network, attempt_timeout = 10s }

// message: no attempt would run long enough for `reset_after`; make `attempt_timeout` the longer of the two
// advice: make `attempt_timeout` the longer of the two
mended! { network, reset_after = 1m, attempt_timeout = 61s }

// message: `{}`: `{}` needs a unit; add `ms`, `s`, `m` or `h`, as in `30s`
// advice: add `ms`
mended! { network, hedge = 50ms }
// advice: `s`
mended! { network, hedge = 50s }
// advice: `m`
mended! { network, within = 2m }
// advice: `h`
mended! { network, within = 2h }
// advice: as in `30s`
mended! { exponential(30s) }

// message: `exponential`: unknown unit `y`; write `ms`, `s`, `m`, `h` or `d`
// advice: `ms`
mended! { exponential(30ms), foreground }
// advice: `s`
mended! { exponential(30s) }
// advice: `m`
mended! { exponential(30m) }
// advice: `h`
mended! { exponential(3h) }
// advice: `d`
mended! { network, deadline = 30d }

// message: `exponential`: the first wait is missing; write `exponential(30s)`
// advice: write `exponential(30s)`
mended! { exponential(30s) }

// message: `max_delay`: the duration is missing; write one such as `30s`
// advice: write one such as `30s`
mended! { network, max_delay = 30s }

// message: `exponential`: `-30s` is negative; write a duration such as `30s`
// advice: write a duration such as `30s`
mended! { exponential(30s) }

// message: `fixed`: `soon` is not a duration; write one such as `250ms`, `1.5s` or `1h30m`
// advice: `250ms`
mended! { fixed(250ms), foreground }
// advice: `1.5s`
mended! { fixed(1.5s), foreground }
// advice: `1h30m`
mended! { fixed(1h30m) }

// message: `fixed`: `P1M` is not a duration; write one such as `1h30m`, or `PT1H30M` in ISO 8601
// advice: `1h30m`
mended! { fixed("1h30m") }
// advice: `PT1H30M`
mended! { fixed("PT1H30M") }

// message: `fixed`: `30s1m` repeats or misorders its units; write the largest first, as in `1h30m`
// advice: write the largest first, as in `1h30m`
mended! { fixed(1m30s) }

// message: `fixed`: `10.0000000001s` is finer than a nanosecond; write fewer decimal places
// advice: write fewer decimal places
mended! { fixed(10.000000001s) }

// message: `deadline`: `99999999999999999999999d` is too long to hold; write a shorter duration (a wait is at
//   most 5h)
// advice: write a shorter duration (a wait is at most 5h)
mended! { network, deadline = 5h }

// message: `foreground`: `1` is not `true` or `false`
// advice: `true` or `false`
mended! { network, foreground = true }
mended! { network, foreground = false }

// message: only the first wait and `factor = …` stand inside the parentheses; write other options after them
// advice: `factor = …`
mended! { exponential(30s, factor = 2) }
// advice: write other options after them
mended! { exponential(30s), max_attempts = 3 }

// message: `network`: a preset takes no value; write options beside it, as in `network, max_attempts = 3`
// advice: write options beside it, as in `network, max_attempts = 3`
mended! { network, max_attempts = 3 }

// message: `max_attempts` cannot be combined with `policy`, which gives the whole policy; set it on the
//   `Policy`
// advice: set it on the `Policy`
mended! { policy = Policy::network().max_attempts(3).build() }

// message: finish a builder with `.build()`; read text beforehand with `.parse::<Policy>()?`
// advice: finish a builder with `.build()`
mended! { policy = Policy::network().build() }
// advice: read text beforehand with `.parse::<Policy>()?`
mended! { policy = "network".parse::<Policy>().unwrap() }

// message: `max_attempts` is checked at compile time, so it takes a literal or a constant; for a run-time
//   value, build a `Policy` and write `policy = …`
// advice: a literal or a constant
mended! { network, max_attempts = 3 }
mended! { network, max_attempts = ATTEMPTS }
// advice: build a `Policy` and write `policy = …`
#[retry(policy = Policy::network().max_attempts(limit).build())]
async fn fetch(limit: u32) -> io::Result<u32> {
    Ok(limit)
}

// message: a periodic cycle returns a `Result`, a `WorkResult` or `()`, not `u32`
// advice: a `Result`, a `WorkResult` or `()`
async fn sweep() {
    let periodic = || Periodic::every(Duration::from_secs(900));
    let _ = periodic().run(|| async { io::Result::Ok(1_u32) }).await;
    let _ = periodic().run(|| async { retry_runtime::WorkResult::Success }).await;
    let _ = periodic().run(|| async {}).await;
}

// message: with `max_attempts = unlimited`, the waits would grow to 5h; add a cap, such as `max_delay = 30s`
// advice: `max_delay = 30s`
mended! { network, max_attempts = unlimited, max_delay = 30s }

// message: a call with no count and no deadline would spin, since its waits stay below 1s; write `fixed(1s)` or
//   more, or add a `deadline`
// advice: write `fixed(1s)`
mended! { fixed(1s), foreground, max_attempts = unlimited }
// advice: add a `deadline`
mended! { fixed(100ms), foreground, max_attempts = unlimited, deadline = 1m }

// message: a call with no count and no deadline would spin, since its waits stay below 1s; write `max_delay = 1s`
//   or more, or add a `deadline`
// advice: write `max_delay = 1s`
mended! { reconnect, max_delay = 1s }
// advice: add a `deadline`
mended! { reconnect, max_delay = 500ms, deadline = 1m }

// message: nothing could stop a `blocking` call with no count and no deadline; add a `deadline`, or a number for
//   `max_attempts`
// advice: add a `deadline`
#[retry(reconnect, blocking, deadline = 1h)]
fn blocks_for_an_hour() -> io::Result<()> {
    Ok(())
}
#[retry(network, blocking, deadline = 1h, case(on = _, fixed(1m), max_attempts = unlimited))]
fn blocks_in_a_case_for_an_hour() -> io::Result<()> {
    Ok(())
}
// advice: a number for `max_attempts`
#[retry(reconnect, blocking, max_attempts = 30)]
fn blocks_thirty_times() -> io::Result<()> {
    Ok(())
}
