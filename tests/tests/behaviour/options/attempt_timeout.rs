//! When the timers of `attempt_timeout` and `hedge` start.

use std::io;
use std::time::Duration;

use futures_util::FutureExt;
use retry_runtime::retry;
use retry_tests::{Flaky, secs};
use tokio::time::{Instant, advance, sleep};

/// Outside a runtime, making one of tokio's timers panics.
#[test]
fn an_attempt_that_is_ready_at_once_makes_no_timer() {
    #[retry(network, attempt_timeout = 5s, hedge = 1s)]
    async fn cached() -> io::Result<u32> {
        Ok(7)
    }

    assert_eq!(cached().now_or_never().unwrap().unwrap(), 7);
}

#[tokio::test(start_paused = true)]
async fn a_timeout_counts_the_time_that_the_first_poll_takes() {
    #[retry(network, max_attempts = 1, attempt_timeout = 5s)]
    async fn compute_and_wait() -> io::Result<()> {
        // This moves the clock before it first yields.
        advance(secs(4)).await;
        sleep(secs(2)).await;
        Ok(())
    }

    let start = Instant::now();
    let error = compute_and_wait().await.unwrap_err();
    assert_eq!((error.kind(), start.elapsed()), (io::ErrorKind::TimedOut, secs(5)));
}

#[tokio::test(start_paused = true)]
async fn a_time_that_no_clock_can_hold_never_passes() {
    #[retry(network, attempt_timeout = time, hedge = time)]
    async fn slow(time: Duration, flaky: &Flaky) -> io::Result<usize> {
        sleep(secs(86_400)).await;
        flaky.call().await
    }

    assert_eq!(slow(Duration::MAX, Flaky::failing(0)).await.unwrap(), 1);
}
