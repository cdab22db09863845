//! A key is one piece of work, with one input.

use std::io;
use std::sync::Mutex;

use retry_runtime::durable::{Enqueued, Job, RecordState, Store};
use retry_runtime::{DurableError, retry};
use retry_tests::{Flaky, millis};
use serde::Serialize;
use serde_json::{Value, json};
use tokio::sync::Notify;

use crate::durable::{QUICK, leave_pending, record, task, try_once};
use crate::support::child::eventually;
use crate::support::database::{Database, on_both, with_pool};

on_both! {
    another_input_is_a_conflict_and_changes_nothing,
    inputs_are_compared_as_json_values,
    a_call_with_replace_makes_another_input_new_work,
    a_call_whose_key_is_freed_at_that_moment_runs_only_another_input,
    an_enqueue_says_when_an_attempt_has_begun,
    work_that_a_transaction_keeps_does_not_start_before_the_commit,
    a_cancel_leaves_the_attempt_of_replaced_work_running,
    a_burst_on_one_key_stores_one_piece_of_work,
}

const SAVE: Job<Value> = Job::new("task");
const TASK: Job<()> = Job::new("task");

async fn another_input_is_a_conflict_and_changes_nothing(database: &Database) {
    let store = database.store().await;
    SAVE.enqueue(&store, "enqueued", &json!(1)).await.unwrap();
    leave_pending(&store, "tried", QUICK, 1).await;
    for key in ["enqueued", "tried"] {
        let before = record(&store, key).await;
        let enqueued = SAVE.enqueue(&store, key, &json!(2)).await;
        assert!(matches!(enqueued, Err(DurableError::Conflict)), "{enqueued:?}");
        let called = try_once(&store, key, QUICK, &2).await.unwrap_err();
        assert!(matches!(called.downcast(), Ok(DurableError::Conflict)));
        assert_eq!(record(&store, key).await, before);
    }
}

async fn inputs_are_compared_as_json_values(database: &Database) {
    #[derive(Serialize)]
    struct Backwards {
        b: u8,
        a: u8,
    }

    let store = database.store().await;
    Job::new("task").enqueue(&store, "a", &Backwards { b: 2, a: 1 }).await.unwrap();
    assert_eq!(SAVE.enqueue(&store, "a", &json!({ "a": 1, "b": 2 })).await.unwrap(), Enqueued::Kept);
    SAVE.enqueue(&store, "a", &json!({ "a": 2, "b": 1 })).await.unwrap_err();

    let large = |order: [&str; 2]| format!("{{\"{}\":1e19,\"{}\":1e19}}", order[0], order[1]);
    SAVE.enqueue(&store, "c", &serde_json::from_str(&large(["a", "b"])).unwrap()).await.unwrap();
    database
        .execute(&format!("UPDATE retry_records SET input = '{}' WHERE key = 'c'", large(["b", "a"])))
        .await;
    SAVE.enqueue(&store, "c", &json!({ "a": 1e19, "b": 1e19 })).await.unwrap();

    // A float could not tell these apart.
    Job::new("task").enqueue(&store, "b", &u128::MAX).await.unwrap();
    Job::new("task").enqueue(&store, "b", &(u128::MAX - 1)).await.unwrap_err();
}

async fn a_call_with_replace_makes_another_input_new_work(database: &Database) {
    #[retry(fixed(1ms), foreground, name = "task", durable(store, key = "a", input = &text, replace), context = cx)]
    async fn save(store: &Store, text: &str) -> io::Result<(u32, String)> {
        Ok((cx.attempt(), cx.idempotency_key().to_string()))
    }

    let store = database.store().await;
    for (text, attempt, keeps_its_key) in [("old", 2, true), ("new", 1, false)] {
        leave_pending(&store, "a", QUICK, "old").await;
        let before = record(&store, "a").await.idempotency_key;
        let (number, key) = save(&store, text).await.unwrap();
        assert_eq!((number, key == before), (attempt, keeps_its_key), "{text}");
    }
}

async fn a_call_whose_key_is_freed_at_that_moment_runs_only_another_input(database: &Database) {
    #[retry(network, name = "task", durable(store, key = "a", input = &version, replace))]
    async fn save(store: &Store, version: u32) -> io::Result<u32> {
        Ok(version)
    }

    let store = database.store().await;
    for (version, runs) in [(1, false), (2, true)] {
        leave_pending(&store, "a", QUICK, 1).await;
        let mut call = Box::pin(save(&store, version));
        assert!(futures_util::poll!(&mut call).is_pending());
        // Writes to one key keep their order. So the call's insert has met the record by then, and it has not read that.
        SAVE.enqueue(&store, "a", &json!(1)).await.unwrap();
        database.execute("DELETE FROM retry_records").await;
        assert_eq!(call.await.ok(), runs.then_some(version));
    }
}

/// An attempt that goes on until it is told to end.
#[derive(Default)]
struct Slow {
    began: Notify,
    may_end: Notify,
    ended: Mutex<Vec<Value>>,
}

impl Slow {
    #[retry(network, durable(store, job = SAVE, key, input = &value))]
    async fn save(&self, store: &Store, key: String, value: Value) -> io::Result<()> {
        self.began.notify_one();
        self.may_end.notified().await;
        self.ended.lock().unwrap().push(value.clone());
        Ok(())
    }

    /// Does `meanwhile` during an attempt with the key "a" and the input 1.
    async fn during_an_attempt(&self, store: &Store, meanwhile: impl Future<Output = ()>) {
        let beside = async {
            self.began.notified().await;
            meanwhile.await;
            self.may_end.notify_one();
        };
        tokio::join!(self.save(store, "a".into(), json!(1)), beside).0.unwrap();
    }
}

async fn an_enqueue_says_when_an_attempt_has_begun(database: &Database) {
    let store = database.store().await;
    let enqueue = async {
        assert_eq!(SAVE.enqueue(&store, "a", &json!(1)).await.unwrap(), Enqueued::Running);
        assert!(matches!(SAVE.enqueue(&store, "a", &json!(2)).await, Err(DurableError::Conflict)));
    };
    Slow::default().during_an_attempt(&store, enqueue).await;
}

async fn work_that_a_transaction_keeps_does_not_start_before_the_commit(database: &Database) {
    with_pool!(database, |pool, store| {
        let flaky = Flaky::failing(0);
        TASK.enqueue(&store, "a", &()).await.unwrap();
        let mut transaction = pool.begin().await.unwrap();
        let kept = TASK.enqueue(&store, "a", &()).in_transaction(&mut transaction).await;
        assert_eq!(kept.unwrap(), Enqueued::Kept);
        let commit = async {
            tokio::time::sleep(millis(700)).await;
            assert_eq!(flaky.calls(), 0);
            transaction.commit().await.unwrap();
        };
        let worker = store.worker().job(TASK, |key, ()| task(&store, key, QUICK, flaky));
        tokio::join!(worker.drain(), commit).0.unwrap();
        assert_eq!(flaky.calls(), 1);
    });
}

async fn a_cancel_leaves_the_attempt_of_replaced_work_running(database: &Database) {
    let (store, slow) = (database.store().await.with_lease(millis(3000)), Slow::default());
    let replace_and_cancel = async {
        SAVE.enqueue(&store, "a", &json!(2)).replace().await.unwrap();
        assert!(store.cancel("task", "a").await.unwrap());
        let written_at = async || database.number("SELECT written_at FROM retry_records").await;
        let cancelled_at = written_at().await;
        eventually(async || written_at().await > cancelled_at).await;
    };
    slow.during_an_attempt(&store, replace_and_cancel).await;
    assert_eq!(slow.ended.into_inner().unwrap(), [json!(1)]);
    assert_eq!(database.number("SELECT count(*) FROM retry_records").await, 0);
}

async fn a_burst_on_one_key_stores_one_piece_of_work(database: &Database) {
    let store = database.store().await;
    let enqueue = |number: u32| SAVE.enqueue(&store, "a", &json!(number % 2)).into_future();
    let outcomes = futures_util::future::join_all((0..200).map(enqueue)).await;
    for (number, outcome) in outcomes.iter().enumerate() {
        match (number, outcome) {
            (0, Ok(Enqueued::New)) => {}
            (2.., Ok(Enqueued::Kept)) if number % 2 == 0 => {}
            (_, Err(DurableError::Conflict)) if number % 2 == 1 => {}
            _ => panic!("{number}: {outcome:?}"),
        }
    }
    let left = record(&store, "a").await;
    assert_eq!((left.state, left.input.as_deref()), (RecordState::Pending, Some("0")));
}
