//! Records whose `wait_for` is false, in a worker.

use std::io;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use futures_util::future::try_join_all;
use retry_runtime::durable::{Job, Store};
use retry_runtime::retry;
use retry_tests::{millis, secs};
use tokio::sync::watch;
use tokio::time::sleep;

use crate::support::child::eventually;
use crate::support::database::{Database, on_both};

on_both! {
    looks_at_a_false_condition_do_not_grow_with_the_records,
    a_record_that_can_run_passes_those_that_are_held,
    a_condition_that_is_slow_is_met_all_the_same,
    a_condition_is_looked_at_again_after_a_wait_for_a_slot,
    work_that_replaces_a_held_record_runs_at_once,
}

/// The input is how many milliseconds the condition takes.
const SYNC: Job<u64> = Job::new("sync");
const NEVER: u64 = 1 << 40;

struct App {
    store: Store,
    looks: AtomicUsize,
    done: AtomicUsize,
}

impl App {
    async fn with(database: &Database, records: u32, takes: u64) -> Self {
        let store = database.store().await.with_lease(secs(3600));
        try_join_all((0..records).map(|key| SYNC.enqueue(&store, key, &takes).into_future())).await.unwrap();
        Self { store, looks: AtomicUsize::new(0), done: AtomicUsize::new(0) }
    }

    async fn condition(&self, takes: Duration) {
        self.looks.fetch_add(1, Relaxed);
        if !takes.is_zero() {
            sleep(takes).await;
        }
    }

    #[retry(network, wait_for = self.condition(millis(takes)), durable(store = self.store, job = SYNC, key, input = &takes))]
    async fn sync(&self, key: String, takes: u64) -> io::Result<()> {
        self.done.fetch_add(1, Relaxed);
        Ok(())
    }

    async fn work_until(&self, end: impl Future) {
        let worker = self.store.worker().job(SYNC, |key, takes| self.sync(key, takes));
        worker.concurrency(1).run_until(end).await.unwrap();
    }

    async fn has_looked(&self, times: usize) {
        eventually(async || self.looks.load(Relaxed) >= times).await;
    }

    async fn has_done(&self, records: usize) {
        eventually(async || self.done.load(Relaxed) == records).await;
    }
}

async fn looks_at_a_false_condition_do_not_grow_with_the_records(database: &Database) {
    tokio::time::pause();
    let app = App::with(database, 400, NEVER).await;
    app.work_until(sleep(secs(10))).await;
    // Each record is looked at when it falls due. After that there are at most 16 looks in a second.
    let looks = app.looks.load(Relaxed);
    assert!((400 + 16..=400 + 16 * 11).contains(&looks), "{looks}");
    let summary = app.store.summary().await.unwrap();
    assert_eq!((summary[0].pending, summary[0].oldest_due.is_some()), (400, true));
}

async fn a_record_that_can_run_passes_those_that_are_held(database: &Database) {
    tokio::time::pause();
    let app = App::with(database, 400, NEVER).await;
    let enqueue_and_wait = async {
        app.has_looked(420).await;
        SYNC.enqueue(&app.store, "ready", &0).await.unwrap();
        sleep(millis(1)).await;
    };
    app.work_until(enqueue_and_wait).await;
    assert_eq!(app.done.load(Relaxed), 1);
}

async fn a_condition_that_is_slow_is_met_all_the_same(database: &Database) {
    tokio::time::pause();
    for (records, takes) in [(100, 100), (3, 5000)] {
        let app = App::with(database, records, takes).await;
        app.work_until(sleep(millis(takes * 10))).await;
        assert_eq!(app.done.load(Relaxed), records as usize, "{takes}ms");
    }
}

async fn a_condition_is_looked_at_again_after_a_wait_for_a_slot(database: &Database) {
    #[retry(network, wait_for = online.subscribe().wait_for(|is_up| *is_up), durable(store, job = SYNC, key, input = &0))]
    async fn sync(
        store: &Store,
        key: String,
        online: &watch::Sender<bool>,
        begun: &AtomicUsize,
    ) -> io::Result<()> {
        begun.fetch_add(1, Relaxed);
        sleep(millis(200)).await;
        online.send_replace(false);
        Ok(())
    }

    tokio::time::pause();
    let (app, online) = (App::with(database, 10, 0).await, watch::Sender::new(false));
    let briefly_online = async {
        sleep(millis(500)).await;
        online.send_replace(true);
        sleep(secs(30)).await;
    };
    let worker = app.store.worker().job(SYNC, |key, _| sync(&app.store, key, &online, &app.done));
    worker.concurrency(1).run_until(briefly_online).await.unwrap();
    assert_eq!(app.done.load(Relaxed), 1);
}

async fn work_that_replaces_a_held_record_runs_at_once(database: &Database) {
    let app = App::with(database, 1, NEVER).await;
    let replace = async {
        app.has_looked(1).await;
        SYNC.enqueue(&app.store, 0, &0).replace().await.unwrap();
        app.has_done(1).await;
    };
    app.work_until(replace).await;
}
