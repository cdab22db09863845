//! A store on a test's clock.

use std::io;

use retry_runtime::durable::{Job, RecordState, Store};
use retry_runtime::{GiveUp, retry};
use retry_tests::{Flaky, secs};
use tokio::time::{Instant, sleep};

use crate::durable::{record, task};
use crate::support::database::{Database, on_both};

on_both! {
    a_call_works_on_a_paused_clock,
    a_worker_works_on_a_paused_clock,
}

async fn a_call_works_on_a_paused_clock(database: &Database) {
    #[retry(network, name = "task", durable(store, key = 1))]
    async fn slow(store: &Store, flaky: &Flaky) -> io::Result<usize> {
        sleep(secs(100)).await;
        flaky.step()
    }

    tokio::time::pause();
    let (store, start) = (database.store().await, Instant::now());
    assert_eq!(slow(&store, Flaky::failing(2)).await.unwrap(), 3);
    assert_eq!(start.elapsed().as_secs(), 100 + 30 + 100 + 60 + 100);
    store.close().await;
}

async fn a_worker_works_on_a_paused_clock(database: &Database) {
    tokio::time::pause();
    let (store, flaky, start) = (database.store().await, Flaky::down(), Instant::now());
    Job::new("task").enqueue(&store, "a", &()).after(secs(86_400)).await.unwrap();
    store
        .worker()
        .job(Job::new("task"), |key, ()| task(&store, key, "fixed(1h), deadline = 150m", flaky))
        .concurrency(1)
        .drain()
        .await
        .unwrap();
    assert_eq!(
        (flaky.calls(), record(&store, "a").await.state),
        (3, RecordState::Exhausted(GiveUp::DeadlineExceeded))
    );
    assert!((secs(93_500)..secs(93_700)).contains(&start.elapsed()), "{:?}", start.elapsed());
}

#[test]
fn a_store_serves_one_runtime_while_another_stands_still() {
    let runtime = || tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let (first, flaky) = (runtime(), Flaky::failing(0));
    let database = first.block_on(Database::sqlite());
    let store = first.block_on(database.store());
    first.block_on(task(&store, "a".into(), "network", flaky)).unwrap();
    for call in 2..=9 {
        assert_eq!(runtime().block_on(task(&store, "a".into(), "network", flaky)).unwrap(), call);
    }
}

#[test]
fn a_store_in_memory_outlives_the_runtime_that_opened_it() {
    let runtime = || tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let store = runtime().block_on(Store::open("sqlite::memory:")).unwrap();
    for key in 1..=3 {
        runtime().block_on(Job::new("task").enqueue(&store, key, &()).into_future()).unwrap();
        assert_eq!(runtime().block_on(store.list("task")).unwrap().len(), key);
    }
}
