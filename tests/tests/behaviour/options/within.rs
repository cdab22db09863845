//! `within`.

use std::io::{self, ErrorKind};
use std::time::Duration;

use retry_runtime::durable::{Job, RecordState, Store};
use retry_runtime::testing::skip_all_waits;
use retry_runtime::{Policy, retry, within};
use retry_tests::{Flaky, millis, secs};
use tokio::time::{Instant, sleep};

#[retry(network)]
async fn inner(flaky: &Flaky) -> io::Result<usize> {
    flaky.call().await
}

#[tokio::test(start_paused = true)]
async fn a_handler_gets_the_real_error_in_time_and_always_one_attempt() {
    for (time, calls, lasts) in
        [(secs(2), 1, 0), (Duration::ZERO, 1, 0), (secs(90), 3, 90), (Duration::MAX, 8, 3810)]
    {
        let (flaky, start) = (Flaky::down(), Instant::now());
        let error = within(time, inner(flaky)).await.unwrap_err();
        assert_eq!((error.to_string(), start.elapsed()), (format!("failure {calls}"), secs(lasts)));
    }
}

#[tokio::test(start_paused = true)]
async fn the_earliest_holds_for_timeouts_and_the_context() {
    #[retry(fixed(10s), deadline = 1m, attempt_timeout = 1h, context = cx)]
    async fn hang(seen: &mut Vec<u64>) -> io::Result<()> {
        seen.push(cx.remaining().unwrap().as_secs());
        std::future::pending().await
    }

    #[retry(policy = Policy::local_io().build(), within = time)]
    async fn outer(time: Duration, seen: &mut Vec<u64>) -> io::Result<()> {
        sleep(secs(1)).await;
        hang(seen).await
    }

    for (around, own, left) in [(5, 9, 4), (9, 5, 4), (99, 70, 60)] {
        let (start, mut seen) = (Instant::now(), Vec::new());
        let error = within(secs(around), outer(secs(own), &mut seen)).await.unwrap_err();
        assert_eq!((error.kind(), seen, start.elapsed()), (ErrorKind::TimedOut, vec![left], secs(left + 1)));
    }
}

#[tokio::test(start_paused = true)]
async fn hooks_and_fallbacks_inherit_it_and_siblings_and_spawned_tasks_do_not() {
    #[retry(local_io, within = 15s, on_retry = async |_, _| drop(inner(hook).await), fallback = async |_, _| inner(last).await)]
    async fn call(hook: &Flaky, last: &Flaky) -> io::Result<usize> {
        Err(ErrorKind::TimedOut.into())
    }

    let [hook, last, sibling, spawned] = [(); 4].map(|()| Flaky::down());
    let _ = tokio::join!(
        call(hook, last),
        inner(sibling),
        within(secs(1), async { tokio::spawn(inner(spawned)).await })
    );
    assert_eq!([hook, last, sibling, spawned].map(Flaky::calls), [1, 1, 8, 8]);
}

#[test]
fn a_blocking_call_inherits_it_and_a_panic_lifts_it() {
    #[retry(fixed(20ms), foreground, max_attempts = 2, blocking)]
    fn inner(flaky: &Flaky) -> io::Result<usize> {
        flaky.step()
    }

    #[retry(local_io, blocking, within = millis(10))]
    fn outer(flaky: &Flaky) -> io::Result<usize> {
        Ok(inner(flaky).expect("it had no time for a retry"))
    }

    assert!(std::panic::catch_unwind(|| outer(Flaky::failing(1))).is_err());
    assert_eq!(inner(Flaky::failing(1)).unwrap(), 2);
}

#[tokio::test]
async fn a_callers_deadline_leaves_stored_work_pending() {
    #[retry(network, name = "task", durable(store, key = 1))]
    async fn task(store: &Store) -> io::Result<()> {
        Err(ErrorKind::TimedOut.into())
    }

    let store = Store::open("sqlite::memory:").await.unwrap();
    assert_eq!(within(secs(2), task(&store)).await.unwrap_err().kind(), ErrorKind::TimedOut);
    let error = within(secs(2), task(&store)).await.unwrap_err();
    assert!(error.to_string().contains("still pending"), "a stored wait is not sat out either: {error}");
    let record = store.get("task", "1").await.unwrap().unwrap();
    assert_eq!((record.state, record.attempts), (RecordState::Pending, 1));
}

#[tokio::test]
async fn a_delayed_jobs_deadline_begins_with_its_first_attempt() {
    const TASK: Job<()> = Job::new("task");

    #[retry(network, deadline = 10m, durable(store, job = TASK, key = 1))]
    async fn task(store: &Store, flaky: &Flaky) -> io::Result<usize> {
        flaky.step()
    }

    let (_waits, store) = (skip_all_waits(), Store::open("sqlite::memory:").await.unwrap());
    TASK.enqueue(&store, 1, &()).after(secs(3600)).await.unwrap();
    assert_eq!(task(&store, Flaky::failing(2)).await.unwrap(), 3);
}
