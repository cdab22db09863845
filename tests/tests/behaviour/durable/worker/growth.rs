//! A worker's effort does not grow with the records that it has nothing to do for.

use std::io;
use std::str::FromStr;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use retry_runtime::durable::{Job, Store};
use retry_runtime::retry;
use sqlx::sqlite::{SqliteConnectOptions, SqlitePoolOptions};
use tokio::sync::Notify;

use crate::support::database::Database;

const SYNC: Job<()> = Job::new("sync");
/// The records in each state. A statement that reads all those of one state takes several steps for each.
const BACKLOG: u32 = 20_000;

#[retry(network, wait_for = is_the_one(&key), durable(store, job = SYNC, key, input = &()))]
async fn sync(store: &Store, key: String, done: &Notify) -> io::Result<()> {
    done.notify_one();
    Ok(())
}

async fn is_the_one(key: &str) {
    if key != "one" {
        std::future::pending().await
    }
}

#[tokio::test]
async fn no_statement_of_a_worker_on_sqlite_reads_a_whole_backlog() {
    let database = Database::sqlite().await;
    let options = SqliteConnectOptions::from_str(&database.url).unwrap().create_if_missing(true);
    let pool = SqlitePoolOptions::new().max_connections(1).connect_with(options).await.unwrap();
    let store = Store::from_sqlite_pool(pool.clone()).await.unwrap();
    SYNC.enqueue(&store, "one", &()).await.unwrap();
    let same = "name, attempts, started_at, written_at, policy, idempotency_key, input";
    let later = "due_at + 86400000";
    for (state, due_at) in
        [("waiting", later), ("held", "due_at"), ("exhausted", "due_at"), ("unreadable", "due_at")]
    {
        let copy = format!(
            "WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < {BACKLOG}) \
             INSERT INTO retry_records (key, state, due_at, {same}) SELECT '{state}' || n, '{state}', {due_at}, {same} \
             FROM retry_records CROSS JOIN numbers WHERE key = 'one'"
        );
        sqlx::raw_sql(sqlx::AssertSqlSafe(copy)).execute(&pool).await.unwrap();
    }

    // SQLite calls the handler each time that a statement has taken that many more steps of its virtual machine.
    let long_runs = Arc::new(AtomicU32::new(0));
    let counter = Arc::clone(&long_runs);
    let count = move || counter.fetch_add(1, Relaxed) < u32::MAX;
    pool.acquire()
        .await
        .unwrap()
        .lock_handle()
        .await
        .unwrap()
        .set_progress_handler(2 * BACKLOG as i32, count);

    let done = Notify::new();
    let worker = store.worker().job(SYNC, |key, ()| sync(&store, key, &done));
    worker.concurrency(4).run_until(done.notified()).await.unwrap();
    assert_eq!(long_runs.load(Relaxed), 0);
}
