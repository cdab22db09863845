//! Where a worker's closures run, and how many of each kind.

use std::io;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use retry_runtime::durable::{Job, RecordState, Store};
use retry_runtime::{DurableError, GiveUp, retry};
use retry_tests::{Flaky, millis, secs};
use tokio::sync::{Notify, Semaphore};
use tokio::task::JoinSet;

use crate::durable::{QUICK, record, task};
use crate::support::child::eventually;
use crate::support::database::{Database, on_both};

on_both! {
    a_closure_may_spawn_its_function,
    a_shutdown_cuts_a_spawned_attempt_short,
    a_spawned_write_that_is_cut_short_is_told_that_it_gave_up,
    a_function_that_outlives_its_closure_begins_no_new_work,
    a_spawned_function_does_not_replace_the_work_that_replaced_its_own,
    a_spawned_function_with_another_key_runs_only_once,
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

async fn a_spawned_write_that_is_cut_short_is_told_that_it_gave_up(database: &Database) {
    #[retry(network, idempotent = false, durable(store, job = TASK, key))]
    async fn pay(store: Store, key: String, began: Arc<Notify>) -> io::Result<()> {
        began.notify_one();
        std::future::pending().await
    }

    let (store, began, mut tasks) = (database.store().await, Arc::new(Notify::new()), JoinSet::new());
    TASK.enqueue(&store, "a", &()).await.unwrap();
    let worker = store.worker().job(TASK, |key, ()| {
        tasks.spawn(pay(store.clone(), key, Arc::clone(&began)));
        std::future::pending::<()>()
    });
    worker.grace(millis(10)).run_until(began.notified()).await.unwrap();
    let error = tasks.join_all().await.remove(0).unwrap_err().downcast();
    assert!(matches!(error, Ok(DurableError::Exhausted { reason: GiveUp::NotIdempotent, .. })), "{error:?}");
}

const SAVE: Job<u32> = Job::new("task");

/// Each task says that it has begun, and waits for a permit before it calls its function.
#[derive(Clone)]
struct Late {
    store: Store,
    began: Arc<Notify>,
    permits: Arc<Semaphore>,
    saved: Arc<Mutex<Vec<u32>>>,
}

impl Late {
    async fn with_version_1(database: &Database) -> Self {
        let store = database.store().await;
        SAVE.enqueue(&store, "a", &1).await.unwrap();
        Self { store, began: Arc::default(), permits: Semaphore::new(0).into(), saved: Arc::default() }
    }

    #[retry(network, idempotent = false, durable(store = self.store, job = SAVE, key, input = &version, replace))]
    async fn save(&self, key: String, version: u32) -> io::Result<()> {
        self.saved.lock().unwrap().push(version);
        Ok(())
    }

    fn task(&self, key: String, version: u32) -> impl Future<Output = io::Result<()>> + use<> {
        let late = self.clone();
        async move {
            late.began.notify_one();
            late.permits.acquire().await.unwrap().forget();
            late.save(key, version).await
        }
    }
}

async fn a_function_that_outlives_its_closure_begins_no_new_work(database: &Database) {
    for is_cancelled in [false, true] {
        let (late, mut tasks) = (Late::with_version_1(database).await, JoinSet::new());
        let worker = late.store.worker().job(SAVE, |key, version| {
            tasks.spawn(late.task(key, version));
            std::future::pending::<()>()
        });
        worker.run_until(late.began.notified()).await.unwrap();
        if is_cancelled {
            assert!(late.store.cancel("task", "a").await.unwrap());
        } else {
            let elsewhere = Late { store: database.store().await, ..late.clone() };
            elsewhere
                .store
                .worker()
                .job(SAVE, |key, version| elsewhere.save(key, version))
                .drain()
                .await
                .unwrap();
        }
        late.permits.add_permits(1);
        let error = tasks.join_all().await.remove(0).unwrap_err().downcast();
        assert!(matches!(error, Ok(DurableError::Elsewhere)), "{error:?}");
        assert_eq!(late.saved.lock().unwrap().len(), usize::from(!is_cancelled));
        late.save("a".into(), 1).await.expect("a later call is new work");
    }
}

async fn a_spawned_function_does_not_replace_the_work_that_replaced_its_own(database: &Database) {
    let late = Late::with_version_1(database).await;
    let replace = async {
        late.began.notified().await;
        SAVE.enqueue(&late.store, "a", &2).replace().await.unwrap();
        late.began.notified().await;
        late.permits.add_permits(2);
    };
    let worker = late.store.worker().job(SAVE, |key, version| tokio::spawn(late.task(key, version)));
    tokio::join!(worker.drain(), replace).0.unwrap();
    assert_eq!(*late.saved.lock().unwrap(), [2]);
}

async fn a_spawned_function_with_another_key_runs_only_once(database: &Database) {
    let late = Late::with_version_1(database).await;
    late.permits.add_permits(9);
    let spawn = |key, version| tokio::spawn(late.task(format!("order-{key}"), version));
    late.store.worker().job(SAVE, spawn).drain().await.unwrap();
    let left = record(&late.store, "a").await;
    assert_eq!((late.saved.lock().unwrap().len(), left.state), (1, RecordState::Exhausted(GiveUp::Store)));
    assert!(left.last_error.unwrap().contains("`key` differs"));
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
