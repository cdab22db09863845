//! `deadline` and `reset_after`.

use super::waits::run;
use retry_runtime::testing::{seed_jitter, skip_waits};
use retry_runtime::{GiveUp, retry};
use retry_tests::{Flaky, secs, waits};
use std::io;
use std::time::Duration;
use tokio::time::{Instant, sleep};

#[tokio::test(start_paused = true)]
async fn no_wait_ends_past_the_deadline() {
    assert_eq!(waits!(network, deadline = 90s), [30, 60].map(secs));
    assert_eq!(run("network, deadline = 89s", None).await, (vec![secs(30)], GiveUp::DeadlineExceeded));
    seed_jitter(4);
    for _ in 0..500 {
        let (waits, _) = run("fixed(30s), jitter = 50%, deadline = 100s", Some(secs(20))).await;
        assert!(waits.iter().sum::<Duration>() <= secs(100), "{waits:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn the_deadline_runs_from_the_first_poll_and_counts_attempts_and_hooks() {
    #[retry(fixed(30s), deadline = 100s, on_retry = async |_, _| sleep(secs(hook)).await)]
    async fn slow(flaky: &Flaky, attempt: u64, hook: u64) -> io::Result<usize> {
        sleep(secs(attempt)).await;
        flaky.step()
    }

    for (attempt, hook, calls, lasts) in [(25, 0, 2, 80), (500, 0, 1, 500), (0, 80, 1, 80)] {
        let flaky = Flaky::down();
        let call = slow(flaky, attempt, hook);
        sleep(secs(1000)).await;
        let start = Instant::now();
        call.await.unwrap_err();
        assert_eq!((flaky.calls(), start.elapsed()), (calls, secs(lasts)));
    }
}

#[tokio::test(start_paused = true)]
async fn an_attempt_times_out_sooner_if_the_deadline_comes_first() {
    #[retry(fixed(10s), deadline = 45s, attempt_timeout = limit, on = io::ErrorKind::NotFound)]
    async fn hang(flaky: &Flaky, limit: Duration) -> io::Result<()> {
        let _ = flaky.count();
        std::future::pending().await
    }

    let (flaky, start) = (Flaky::down(), Instant::now());
    let error = hang(flaky, secs(20)).await.unwrap_err();
    assert_eq!(
        (error.kind(), &*error.to_string()),
        (io::ErrorKind::TimedOut, "the attempt timed out after 15s")
    );
    assert_eq!((flaky.calls(), start.elapsed()), (2, secs(45)));
}

#[tokio::test(start_paused = true)]
async fn a_long_attempt_resets_the_count() {
    #[retry(exponential(10s), max_attempts = 3, reset_after = 1m, context = cx)]
    async fn connect(seen: &mut Vec<u32>) -> io::Result<()> {
        seen.push(cx.attempt());
        sleep(secs(if seen.len() == 3 { 60 } else { 59 })).await;
        Err(io::ErrorKind::ConnectionReset.into())
    }

    let mut seen = Vec::new();
    let (_, report) = skip_waits(connect(&mut seen)).await;
    assert_eq!(seen, [1, 2, 3, 2, 3]);
    assert_eq!(report.waits(), [10, 20, 10, 20].map(secs));
}
