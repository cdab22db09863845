use std::cell::Cell;
use std::io;

use retry_runtime::durable::{RecordState, Store};
use retry_runtime::{DurableError, retry};
use retry_tests::log::logged;
use retry_tests::{Flaky, millis};

use super::{QUICK, leave_pending, record, task};
use crate::child::eventually;
use crate::database::{Database, on_both};

on_both! {
    concurrency_is_bounded_and_inputs_come_back,
    a_waiting_record_takes_no_slot,
    a_record_that_does_not_decode_blocks_nothing,
    a_clock_that_jumps_back_does_not_stall_a_worker,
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
    store.drain("task", 3, |key, number| add(&store, key, number, &counts)).await.unwrap();
    assert_eq!(counts.map(Cell::into_inner), [0, 3, 210]);
    assert!(matches!(store.resume("task", 0, |_, ()| async {}).await, Err(DurableError::Invalid(_))));
}

async fn a_waiting_record_takes_no_slot(database: &Database) {
    let (store, flaky) = (database.store().await, Flaky::down());
    for key in ["a", "b", "c"] {
        leave_pending(&store, key, "fixed(1h)", ()).await;
    }
    database.age(3600).await;
    let spawned = store.clone();
    let worker =
        tokio::spawn(
            async move { spawned.resume("task", 1, |key, ()| task(&spawned, key, QUICK, flaky)).await },
        );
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
    let (result, lines) = logged(store.drain("task", 1, |key, ()| task(&store, key, QUICK, flaky))).await;
    result.unwrap();
    assert_eq!((flaky.calls(), lines.iter().filter(|line| line.contains("set aside")).count()), (1, 2));
    assert!(!lines.concat().contains("SECRET"));
    let kept = record(&store, "bad input").await;
    assert_eq!(
        (kept.state, kept.attempts, kept.input.as_deref()),
        (RecordState::Unreadable, 1, Some("\"SECRET\""))
    );

    store.drain("task", 1, |key, _: String| task(&store, key, QUICK, flaky)).await.unwrap();
    assert_eq!(flaky.calls(), 2, "a release that can read the record finishes it");
}

async fn a_clock_that_jumps_back_does_not_stall_a_worker(database: &Database) {
    let (store, flaky) = (database.store().await, Flaky::failing(0));
    leave_pending(&store, "a", QUICK, ()).await;
    database.age(-86_400).await;
    let drained = store.drain("task", 1, |key, ()| task(&store, key, QUICK, flaky));
    tokio::time::timeout(millis(120_000), drained).await.unwrap().unwrap();
    assert_eq!(flaky.calls(), 1);
}
