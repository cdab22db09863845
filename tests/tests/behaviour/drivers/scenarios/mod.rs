//! What the model does not cover, run through every driver that takes the options. All must log the same lines.

#[macro_use]
mod drivers;
mod middleware;
mod world;

use retry_runtime::GiveUp;
use retry_tests::{millis, secs};
use world::Reply::{Busy, Done, Hint, NotReady};
use world::{Fault, Setting};

// A row has its drivers, its policy, its other options and the same for a runner; then the server's replies, of
// which the last repeats; and then the attempts, the waits in seconds and the reason that it must end with.
scenarios! { |world, runner|
    exhausted: all_and_middleware (local_io) () => runner,
        [Busy] => 3, [10, 20], Some(GiveUp::AttemptsExhausted);
    hints_above_the_cap: all_and_middleware (network, max_delay = 30s, max_retry_after = 2m) () => runner,
        [Hint(100), Busy, Hint(121)] => 3, [100, 30], Some(GiveUp::HintTooLong);
    own_hints: all (local_io) (retry_after = |_| Some(secs(15))) => runner.retry_after(|_| Some(secs(15))),
        [Busy] => 3, [15, 20], Some(GiveUp::AttemptsExhausted);
    level: all_and_middleware (local_io) (level = debug) => runner.level(retry_runtime::Level::Debug),
        [Busy, Done] => 2, [10], None;
    poll_after: all (local_io) (until = |is_ready| *is_ready, poll_after = |_| Some(secs(17)))
        => runner.until(|is_ready| *is_ready).poll_after(|_| Some(secs(17))),
        [NotReady, NotReady, Done] => 3, [17, 20], None;
    condition_holds: awaited (local_io) (wait_for = world.reaches(0)) => runner.wait_for(|| world.reaches(0)),
        [Busy, Done] => 2, [10], None;
    condition_never_holds: awaited (local_io) (wait_for = world.reaches(1), within = millis(20))
        => runner.wait_for(|| world.reaches(1)).within(millis(20)),
        [Done] => 0, [], Some(GiveUp::DeadlineExceeded);
    already_exhausted: stored (network) () => runner, in Setting::Exhausted,
        [Done] => 0, [], Some(GiveUp::AlreadyExhausted);
    elsewhere: stored (network) () => runner, in Setting::Taken,
        [Done] => 0, [], Some(GiveUp::Elsewhere);
    store_closed: stored (network) () => runner, in Setting::Closed,
        [Done] => 0, [], Some(GiveUp::Store);
}
