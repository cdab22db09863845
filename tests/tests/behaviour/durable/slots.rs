//! Where a worker's closures run, and how many of each kind.

use std::io;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use retry_runtime::durable::{Job, RecordState, Store};
use retry_runtime::{GiveUp, retry};
use retry_tests::{Flaky, millis, secs};
use tokio::sync::Notify;

use super::{QUICK, record, task};
use crate::child::eventually;
use crate::database::{Database, on_both};

on_both! {
    a_closure_may_spawn_its_function,
    a_shutdown_cuts_a_spawned_attempt_short,
    kinds_are_added_in_a_loop_and_each_keeps_to_its_limit,
    a_body_that_computes_costs_no_other_its_lease,
}

const TASK: Job<()> = Job::new("task");

async fn a_closure_may_spawn_its_function(database: &Database) {
    let (store, results) = (database.store().await, Mutex::new(Vec::new()));
    let (recovers, stays_down) = (Flaky::failing(2), Flaky::down());
    for key in ["recovers", "stays down"] {
        TASK.enqueue(&store, key, &()).await.unwrap();
    }
    let spawn = |key: String, ()| {
        let (store, results, flaky) =
            (store.clone(), &results, if key == "recovers" { recovers } else { stays_down });
        async move {
            let result = tokio::spawn(async move { task(&store, key, QUICK, flaky).await }).await.unwrap();
            results.lock().unwrap().push(result.map_err(|error| error.to_string()));
        }
    };
    store.worker().job(TASK, spawn).drain().await.unwrap();
    let mut results = results.into_inner().unwrap();
    results.sort();
    assert_eq!(results, [Ok(3), Err("failure 3".into())]);
    assert_eq!(record(&store, "stays down").await.state, RecordState::Exhausted(GiveUp::AttemptsExhausted));
}

async fn a_shutdown_cuts_a_spawned_attempt_short(database: &Database) {
    #[retry(network, durable(store, job = TASK, key))]
    async fn hang(store: Store, key: String, began: Arc<Notify>) -> io::Result<()> {
        began.notify_one();
        std::future::pending().await
    }

    let (store, began) = (database.store().await, Arc::new(Notify::new()));
    TASK.enqueue(&store, "a", &()).await.unwrap();
    let worker =
        store.worker().job(TASK, |key, ()| tokio::spawn(hang(store.clone(), key, Arc::clone(&began))));
    worker.grace(millis(10)).run_until(began.notified()).await.unwrap();
    let left = record(&store, "a").await;
    assert_eq!((left.state, left.attempts), (RecordState::Pending, 0));
}

async fn kinds_are_added_in_a_loop_and_each_keeps_to_its_limit(database: &Database) {
    const SLOW: Job<()> = Job::new("slow");

    #[retry(network, durable(store, job = SLOW, key))]
    async fn slow(store: &Store, key: String, begun: &AtomicUsize) -> io::Result<()> {
        begun.fetch_add(1, Relaxed);
        std::future::pending().await
    }

    let (store, begun, flaky) = (&database.store().await, &AtomicUsize::new(0), Flaky::failing(0));
    let mut worker = store.worker().concurrency(4).grace(millis(0));
    for (job, limit) in [(SLOW, 2), (TASK, 1)] {
        for key in 0..10 {
            job.enqueue(store, key, &()).await.unwrap();
        }
        let call = move |key, ()| async move {
            match job.name() {
                "slow" => drop(slow(store, key, begun).await),
                _ => drop(task(store, key, QUICK, flaky).await),
            }
        };
        worker = worker.job(job, call).limit(limit);
    }
    worker.run_until(eventually(async || flaky.calls() == 10 && begun.load(Relaxed) >= 2)).await.unwrap();
    assert_eq!(begun.load(Relaxed), 2);
}

async fn a_body_that_computes_costs_no_other_its_lease(database: &Database) {
    #[retry(network, durable(store, job = TASK, key))]
    async fn work(store: &Store, key: String, attempts: &Flaky) -> io::Result<()> {
        let _ = attempts.count();
        eventually(async || attempts.calls() >= 2).await;
        if key == "computes" {
            std::thread::sleep(secs(4));
        }
        tokio::time::sleep(millis(50)).await;
        Ok(())
    }

    let (store, attempts) = (database.store().await.with_lease(secs(3)), Flaky::down());
    for key in ["computes", "waits"] {
        TASK.enqueue(&store, key, &()).await.unwrap();
    }
    store.local_worker().job(TASK, |key, ()| work(&store, key, attempts)).drain().await.unwrap();
    assert_eq!((attempts.calls(), store.summary().await.unwrap()), (2, vec![]));
}
