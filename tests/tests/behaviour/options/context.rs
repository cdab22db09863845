//! `cx.progress()`, which restarts the count.

use std::io::{self, ErrorKind};
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use retry_runtime::testing::skip_waits;
use retry_runtime::{Policy, retry};
use retry_tests::secs;

#[retry(exponential(10s), max_attempts = 3, context = cx, attempt_timeout = 1m)]
async fn download(have: &mut u32, available: u32, stalls: bool) -> io::Result<()> {
    if *have < available {
        *have += 100;
        cx.progress();
    }
    match (*have, stalls) {
        (5000, _) => Ok(()),
        (_, true) => std::future::pending().await,
        (_, false) => Err(ErrorKind::ConnectionReset.into()),
    }
}

#[tokio::test(start_paused = true)]
async fn a_download_goes_on_while_it_moves_and_ends_when_it_does_not() {
    for stalls in [false, true] {
        let (result, report) = skip_waits(download(&mut 0, 5000, stalls)).await;
        assert_eq!((result.is_ok(), report.waits()), (true, &[secs(10); 49][..]));
        let (result, report) = skip_waits(download(&mut 0, 300, stalls)).await;
        assert_eq!((result.is_ok(), report.waits()), (false, &[10, 10, 10, 20].map(secs)[..]));
    }
}

#[tokio::test(start_paused = true)]
async fn the_deadline_stays_and_a_runner_has_it_too() {
    let (policy, calls) =
        (Policy::fixed(secs(10)).max_attempts(2).deadline(secs(95)).build(), &AtomicU32::new(0));
    let call = policy.runner().run_with_context(async |cx| {
        calls.fetch_add(1, Relaxed);
        cx.progress();
        Err::<(), _>(io::Error::from(ErrorKind::TimedOut))
    });
    assert_eq!((call.await.is_err(), calls.load(Relaxed)), (true, 10));
}

#[tokio::test(start_paused = true)]
async fn a_healthy_attempt_may_outlast_its_timeout_while_it_makes_progress() {
    #[retry(fixed(10s), max_attempts = 2, reset_after = 5m, attempt_timeout = 1m, context = cx)]
    async fn follow(heartbeats: u32) -> io::Result<()> {
        for _ in 0..heartbeats {
            tokio::time::sleep(secs(59)).await;
            cx.progress();
        }
        Ok(())
    }

    let start = tokio::time::Instant::now();
    assert_eq!((follow(10).await.is_ok(), start.elapsed()), (true, secs(590)));
}
