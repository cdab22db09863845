//! A stored retry pays the budget.

use std::io;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use retry_runtime::durable::{Job, Store};
use retry_runtime::{Budget, retry};
use retry_tests::{Flaky, secs};
use tokio::time::sleep;

use crate::support::database::{Database, on_both};

on_both! {
    a_spent_budget_lets_one_retry_through_every_ten_seconds,
    a_backlog_starts_again_once_a_retry_succeeds,
}

const SEND: Job<()> = Job::new("send");
const JOBS: usize = 40;
const TOKENS: usize = 5;

struct Outbox {
    store: Store,
    budget: Budget,
    requests: &'static Flaky,
    is_up: AtomicBool,
}

impl Outbox {
    async fn full(database: &Database) -> Self {
        tokio::time::pause();
        let store = database.store().await;
        for key in 0..JOBS {
            SEND.enqueue(&store, key, &()).await.unwrap();
        }
        Self {
            store,
            budget: Budget::new(TOKENS as u32),
            requests: Flaky::down(),
            is_up: AtomicBool::new(false),
        }
    }

    #[retry(fixed(1ms), foreground, max_attempts = 30, budget = &self.budget, durable(store = self.store, job = SEND, key))]
    async fn send(&self, key: String) -> io::Result<()> {
        self.requests
            .step()
            .map(drop)
            .or_else(|error| if self.is_up.load(Relaxed) { Ok(()) } else { Err(error) })
    }

    async fn work_for(&self, seconds: u64) {
        let worker = self.store.worker().job(SEND, |key, ()| self.send(key));
        worker.run_until(sleep(secs(seconds))).await.unwrap();
    }
}

async fn a_spent_budget_lets_one_retry_through_every_ten_seconds(database: &Database) {
    let outbox = Outbox::full(database).await;
    outbox.work_for(35).await;
    assert_eq!(outbox.requests.calls(), JOBS + TOKENS + 4);
    let records = outbox.store.list("send").await.unwrap();
    assert_eq!(records.iter().map(|it| it.attempts as usize).sum::<usize>(), outbox.requests.calls());
}

async fn a_backlog_starts_again_once_a_retry_succeeds(database: &Database) {
    let outbox = Outbox::full(database).await;
    outbox.work_for(5).await;
    outbox.is_up.store(true, Relaxed);
    outbox.work_for(30).await;
    assert_eq!(outbox.store.summary().await.unwrap(), []);
    assert!(outbox.budget.available() >= 1.0);
}
