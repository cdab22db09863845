//! A worker takes up what calls have left, and sets aside what it cannot use.

use std::cell::Cell;
use std::io;

use retry_runtime::durable::{Job, RecordState, Store};
use retry_runtime::testing::skip_waits;
use retry_runtime::{DurableError, retry};
use retry_tests::log::logged;
use retry_tests::{Flaky, millis, secs};

use crate::durable::{QUICK, leave_pending, record, task};
use crate::support::child::eventually;
use crate::support::database::{Database, on_both};

on_both! {
    concurrency_is_bounded_and_inputs_come_back,
    a_waiting_record_takes_no_slot,
    a_record_that_does_not_decode_blocks_nothing,
    a_clock_that_jumps_back_does_not_stall_a_worker,
    a_record_that_one_worker_cannot_read_is_offered_to_another_at_once,
    a_replay_takes_an_unreadable_record,
    work_is_not_run_under_another_key,
    a_panic_counts_as_a_crash_and_ends_no_other_work,
    a_slow_hook_is_part_of_the_wait,
    a_float_comes_back_exactly,
}

async fn concurrency_is_bounded_and_inputs_come_back(database: &Database) {
    #[retry(network, name = "task", durable(store, key, input = &number))]
    async fn add(
        store: &Store,
        key: String,
        number: u32,
        [running, peak, sum]: &[Cell<u32>; 3],
    ) -> io::Result<()> {
        running.set(running.get() + 1);
        peak.set(peak.get().max(running.get()));
        eventually(async || peak.get() >= 3).await;
        tokio::time::sleep(millis(5)).await;
        running.set(running.get() - 1);
        sum.set(sum.get() + number);
        Ok(())
    }

    let (store, counts) = (database.store().await, Default::default());
    for number in 1..=20 {
        leave_pending(&store, &number.to_string(), QUICK, number).await;
    }
    store
        .local_worker()
        .job(Job::new("task"), |key, number| add(&store, key, number, &counts))
        .concurrency(3)
        .drain()
        .await
        .unwrap();
    assert_eq!(counts.map(Cell::into_inner), [0, 3, 210]);
    assert!(matches!(
        store.worker().job(Job::new("task"), |_, ()| async {}).concurrency(0).run().await,
        Err(DurableError::Invalid(_))
    ));
}

async fn a_waiting_record_takes_no_slot(database: &Database) {
    let (store, flaky) = (database.store().await, Flaky::down());
    for key in ["a", "b", "c"] {
        leave_pending(&store, key, "fixed(1h)", ()).await;
    }
    database.age(3600).await;
    let spawned = store.clone();
    let worker = tokio::spawn(async move {
        spawned
            .worker()
            .job(Job::new("task"), |key, ()| task(&spawned, key, QUICK, flaky))
            .concurrency(1)
            .run()
            .await
    });
    let all_wait = async || {
        store
            .list("task")
            .await
            .unwrap()
            .iter()
            .all(|it| (it.state, it.attempts) == (RecordState::Pending, 2))
    };
    eventually(all_wait).await;
    assert_eq!((flaky.calls(), worker.is_finished()), (3, false));
}

async fn a_record_that_does_not_decode_blocks_nothing(database: &Database) {
    let (store, flaky) = (database.store().await, Flaky::failing(0));
    leave_pending(&store, "bad input", QUICK, "SECRET").await;
    leave_pending(&store, "bad policy", QUICK, ()).await;
    leave_pending(&store, "good", QUICK, ()).await;
    database.execute("UPDATE retry_records SET policy = 'fibonacci' WHERE key = 'bad policy'").await;
    let (result, lines) = logged(
        store
            .worker()
            .job(Job::new("task"), |key, ()| task(&store, key, QUICK, flaky))
            .concurrency(1)
            .drain(),
    )
    .await;
    result.unwrap();
    assert_eq!((flaky.calls(), lines.iter().filter(|line| line.contains("set aside")).count()), (1, 2));
    assert!(!lines.concat().contains("SECRET"));
    let kept = record(&store, "bad input").await;
    assert_eq!(
        (kept.state, kept.attempts, kept.input.as_deref()),
        (RecordState::Unreadable, 1, Some("\"SECRET\""))
    );

    store
        .worker()
        .job(Job::new("task"), |key, _: String| task(&store, key, QUICK, flaky))
        .concurrency(1)
        .drain()
        .await
        .unwrap();
    assert_eq!(flaky.calls(), 2, "a release that can read the record finishes it");
}

async fn a_clock_that_jumps_back_does_not_stall_a_worker(database: &Database) {
    let (store, flaky) = (database.store().await, Flaky::failing(0));
    leave_pending(&store, "a", QUICK, ()).await;
    database.age(-86_400).await;
    let drained = store
        .worker()
        .job(Job::new("task"), |key, ()| task(&store, key, QUICK, flaky))
        .concurrency(1)
        .drain();
    tokio::time::timeout(millis(120_000), drained).await.unwrap().unwrap();
    assert_eq!(flaky.calls(), 1);
}

async fn a_record_that_one_worker_cannot_read_is_offered_to_another_at_once(database: &Database) {
    let (store, flaky) = (database.store().await.with_lease(secs(3600)), Flaky::failing(0));
    let looks = Flaky::down();
    leave_pending(&store, "a", QUICK, "new").await;
    let older = store.worker().job(Job::<u32>::new("task"), |_, _| looks.call());
    let newer = async {
        eventually(async || record(&store, "a").await.state == RecordState::Unreadable).await;
        let newer = store.worker().job(Job::new("task"), |key, _: String| task(&store, key, QUICK, flaky));
        newer.run_until(eventually(async || store.summary().await.unwrap().is_empty())).await.unwrap();
    };
    older.run_until(newer).await.unwrap();
    assert_eq!((looks.calls(), flaky.calls()), (0, 1));
}

async fn a_replay_takes_an_unreadable_record(database: &Database) {
    let (store, flaky) = (database.store().await, Flaky::failing(0));
    leave_pending(&store, "a", QUICK, ()).await;
    database.execute("UPDATE retry_records SET policy = 'fibonacci'").await;
    let worker = || store.worker().job(Job::new("task"), |key, ()| task(&store, key, QUICK, flaky));
    worker().drain().await.unwrap();
    assert_eq!(record(&store, "a").await.state, RecordState::Unreadable);
    assert!(store.replay("task", "a").await.unwrap());
    worker().drain().await.unwrap();
    assert_eq!((flaky.calls(), store.summary().await.unwrap()), (1, vec![]));
}

async fn work_is_not_run_under_another_key(database: &Database) {
    let (store, flaky) = (database.store().await, Flaky::failing(0));
    leave_pending(&store, "order-17", QUICK, ()).await;
    store
        .worker()
        .job(Job::new("task"), |key, ()| task(&store, format!("order-{key}"), QUICK, flaky))
        .concurrency(1)
        .drain()
        .await
        .unwrap();
    let kept = record(&store, "order-17").await;
    assert_eq!((flaky.calls(), kept.state, kept.attempts), (0, RecordState::Unreadable, 1));
    assert!(kept.last_error.unwrap().contains("`key` differs"));
}

async fn a_panic_counts_as_a_crash_and_ends_no_other_work(database: &Database) {
    #[retry(network, name = "task", durable(store, key))]
    async fn work(store: &Store, key: String) -> io::Result<()> {
        assert_ne!(key, "in the body");
        Ok(())
    }

    let store = database.store().await.with_lease(secs(3600));
    for key in ["in the body", "in the closure", "sound"] {
        leave_pending(&store, key, QUICK, ()).await;
    }
    let call = |key: String, ()| {
        assert_ne!(key, "in the closure");
        work(&store, key)
    };
    let two_wait_out_the_lease = async || {
        let left = store.list("task").await.unwrap();
        left.iter()
            .map(|it| (it.state, it.attempts))
            .eq([(RecordState::Pending, 2), (RecordState::Pending, 1)])
            && left.iter().all(|it| it.due_at > std::time::SystemTime::now() + secs(3000))
    };
    tokio::select! {
        ended = store.worker().job(Job::new("task"), call).concurrency(1).run() => panic!("{ended:?}"),
        () = eventually(two_wait_out_the_lease) => {}
    }
}

async fn a_slow_hook_is_part_of_the_wait(database: &Database) {
    #[retry(fixed(1h), name = "task", durable(store, key = 1), on_retry = async |_, _| tokio::time::sleep(millis(200)).await)]
    async fn work(store: &Store, flaky: &Flaky) -> io::Result<usize> {
        flaky.step()
    }

    let (result, report) = skip_waits(work(&database.store().await, Flaky::failing(1))).await;
    assert!(
        result.is_ok() && (secs(3000)..=secs(3600) - millis(200)).contains(&report.total()),
        "{report:?}"
    );
}

async fn a_float_comes_back_exactly(database: &Database) {
    let (store, flaky, mut seen) = (database.store().await, Flaky::failing(0), Vec::<f64>::new());
    leave_pending(&store, "a", QUICK, 0.37 * 3.0).await;
    let call = |key, input| {
        seen.push(input);
        task(&store, key, QUICK, flaky)
    };
    store.worker().job(Job::new("task"), call).concurrency(1).drain().await.unwrap();
    assert_eq!(seen, [0.37 * 3.0]);
}

#[tokio::test]
async fn bytes_that_are_no_text_block_no_other_record() {
    let (database, flaky) = (Database::sqlite().await, Flaky::failing(0));
    let store = database.store().await;
    for key in ["a", "b", "c"] {
        leave_pending(&store, key, QUICK, ()).await;
    }
    database.execute("UPDATE retry_records SET input = CAST(x'ff' AS TEXT) WHERE key = 'b'").await;
    store
        .worker()
        .job(Job::new("task"), |key, ()| task(&store, key, QUICK, flaky))
        .concurrency(3)
        .drain()
        .await
        .unwrap();
    assert_eq!((flaky.calls(), record(&store, "b").await.state), (2, RecordState::Unreadable));
}
