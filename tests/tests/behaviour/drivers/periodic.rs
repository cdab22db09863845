//! Work on a fixed grid.

use std::cell::RefCell;
use std::io;
use std::time::Duration;

use retry_runtime::{Periodic, PeriodicError, retry};
use retry_tests::log::logged;
use retry_tests::{Flaky, millis, secs};
use tokio::time::{Instant, sleep};

/// When each cycle started, where cycle `n` lasts `lasts(n)`.
async fn starts(interval: Duration, until: Duration, lasts: impl Fn(usize) -> Duration) -> Vec<Duration> {
    let (start, mut seen) = (Instant::now(), Vec::new());
    let cycle = || {
        seen.push(start.elapsed());
        sleep(lasts(seen.len()))
    };
    Periodic::every(interval).run_until(sleep(until), cycle).await.unwrap();
    assert_eq!(start.elapsed(), until, "shutdown waits for nothing");
    seen
}

#[tokio::test(start_paused = true)]
async fn each_cycle_has_its_own_count_and_a_failed_one_does_not_end_the_schedule() {
    #[retry(local_io, context = cx)]
    async fn sync(flaky: &Flaky, seen: &RefCell<Vec<(u64, u32)>>, start: Instant) -> io::Result<usize> {
        seen.borrow_mut().push((start.elapsed().as_secs(), cx.attempt()));
        flaky.step()
    }

    let (flaky, seen, start) = (Flaky::failing(4), RefCell::default(), Instant::now());
    let (result, lines) = logged(
        Periodic::every(secs(100)).name("sync").run_until(sleep(secs(250)), || sync(flaky, &seen, start)),
    )
    .await;
    result.unwrap();
    assert_eq!(seen.take(), [(0, 1), (10, 2), (30, 3), (100, 1), (110, 2), (200, 1)]);
    let failed: Vec<_> = lines.iter().filter(|line| line.contains("cycle")).collect();
    assert_eq!(failed, [r#"WARN retry: a periodic cycle failed; the schedule goes on name="sync""#]);
}

#[tokio::test(start_paused = true)]
async fn a_long_cycle_causes_no_burst() {
    assert_eq!(
        starts(secs(10), secs(65), |cycle| secs(if cycle == 2 { 35 } else { 9 })).await,
        [0, 10, 50, 60].map(secs)
    );
}

#[tokio::test(start_paused = true)]
async fn a_thousand_cycles_do_not_drift() {
    let seen = starts(secs(60), secs(59_999), |cycle| millis(cycle as u64 * 7)).await;
    assert_eq!(seen, (0..1000).map(|cycle| secs(60 * cycle)).collect::<Vec<_>>());
}

#[tokio::test(start_paused = true)]
async fn a_zero_interval_is_refused_and_an_endless_one_runs_once() {
    let flaky = Flaky::down();
    assert!(matches!(
        Periodic::every(Duration::ZERO).run(|| flaky.call()).await,
        Err(PeriodicError::ZeroInterval)
    ));
    assert_eq!(flaky.calls(), 0);
    assert_eq!(starts(Duration::MAX, secs(86_400), |_| secs(1)).await, [secs(0)]);
}

#[tokio::test(start_paused = true)]
async fn a_panic_ends_a_schedule_unless_it_is_to_survive() {
    let run = |schedule: Periodic, flaky: &'static Flaky| {
        schedule.run_until(sleep(secs(35)), move || {
            let call = flaky.count().unwrap_err();
            assert_ne!(call, 3, "in the closure");
            async move { assert_ne!(call, 2, "in the future") }
        })
    };
    let (every, flaky) = (Periodic::every(secs(10)), Flaky::down());
    assert!(tokio::spawn(run(every.clone(), flaky)).await.unwrap_err().is_panic() && flaky.calls() == 2);

    let flaky = Flaky::down();
    let (result, lines) = logged(run(every.survive_panics(), flaky)).await;
    assert!(result.is_ok() && flaky.gaps() == [secs(10); 3]);
    assert_eq!(lines, [r#"WARN retry: a periodic cycle panicked; the schedule goes on name="periodic""#; 2]);
}
