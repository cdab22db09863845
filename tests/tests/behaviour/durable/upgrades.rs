//! From format 1 to format 2, and beside a process that still writes format 1.

use std::fs;

use retry_runtime::durable::{Job, Store};
use retry_runtime::testing::skip_waits;
use retry_runtime::{DurableError, Periodic};
use retry_tests::{Flaky, millis, secs};
use serde_json::Value;

use super::{QUICK, record, task};
use crate::child::{eventually, spawn};
use crate::database::{Database, on_both};

on_both! {
    a_store_of_format_2_opens_whole,
    a_worker_finishes_what_format_1_left,
    a_kill_during_the_upgrade_loses_nothing,
    only_a_current_store_opens_as_it_is,
    a_holder_of_format_1_cannot_delete_the_work_that_replaced_its_own,
    a_job_that_a_worker_of_format_1_set_aside_still_runs,
}

const TASK: Job<()> = Job::new("task");
const COLUMNS: &str = "name, key, state, attempts, leased, unreadable, token, started_at, written_at, due_at, \
    previous_wait, policy, idempotency_key, reason, last_error, input";

async fn load(database: &Database, sqlite: &[u8], postgres: &str) {
    if database.is_sqlite() {
        fs::write(database.sqlite_file(), sqlite).unwrap()
    } else {
        database.execute(postgres).await
    }
}

async fn load_format_1(database: &Database) {
    let postgres = include_str!("../../../fixtures/format-1.postgres.sql");
    load(database, include_bytes!("../../../fixtures/format-1.sqlite"), postgres).await;
}

async fn format(database: &Database) -> i64 {
    database.number("SELECT max(version) FROM retry_migrations").await
}

async fn a_store_of_format_2_opens_whole(database: &Database) {
    let postgres = include_str!("../../../fixtures/format-2.postgres.sql");
    load(database, include_bytes!("../../../fixtures/format-2.sqlite"), postgres).await;
    let store = database.store().await;
    assert_eq!(record(&store, "replaced").await.input.as_deref(), Some("7"));
    let history = store.history("task", "exhausted").await.unwrap();
    let history: Vec<_> = history.iter().map(|it| (it.attempt, it.error.as_deref().unwrap())).collect();
    assert_eq!(history, [(1, "timed out"), (2, "timed out")]);

    // Past every lease, whatever the date.
    database.execute("UPDATE retry_records SET written_at = 0, due_at = 0").await;
    for (key, attempts_left) in
        [("waiting 'é'", 3), ("interrupted", 7), ("exhausted", 0), ("enqueued", 3), ("replaced", 3)]
    {
        let flaky = Flaky::down();
        skip_waits(task(&store, key.into(), QUICK, flaky)).await.0.unwrap_err();
        assert_eq!(flaky.calls(), attempts_left, "{key}");
    }
    let (flaky, century) =
        (Flaky::down(), Periodic::every(secs(100 * 365 * 86_400)).durable(&store, "century"));
    century.run_until(tokio::time::sleep(millis(300)), || flaky.call()).await.unwrap();
    assert_eq!(flaky.calls(), 0, "the stored grid has had its cycle");
}

async fn a_worker_finishes_what_format_1_left(database: &Database) {
    load_format_1(database).await;
    database.execute("UPDATE retry_records SET due_at = written_at").await;
    let (store, flaky) = (database.store().await, Flaky::failing(0));
    let drain =
        async || store.drain("task", 2, |key, _: Value| task(&store, key, QUICK, flaky)).await.unwrap();
    drain().await;
    let exhausted = record(&store, "exhausted").await;
    assert_eq!((flaky.calls(), store.history("task", "exhausted").await.unwrap()), (2, vec![]));
    assert!(store.replay("task", "exhausted").await.unwrap());
    assert_eq!(record(&store, "exhausted").await.idempotency_key, exhausted.idempotency_key);
    drain().await;
    assert_eq!((flaky.calls(), store.summary().await.unwrap()), (3, vec![]));
}

async fn a_kill_during_the_upgrade_loses_nothing(database: &Database) {
    load_format_1(database).await;
    let copies = COLUMNS.replacen("key", "key || n", 1);
    database
        .execute(&format!(
            "WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < 5000) \
             INSERT INTO retry_records SELECT {copies} FROM retry_records, numbers; \
             CREATE TABLE earlier AS SELECT * FROM retry_records"
        ))
        .await;
    // The last statement of the upgrade takes its time, so that the kill falls after the tables have changed.
    let [stall, go_on] = if database.is_sqlite() {
        [
            "CREATE TRIGGER stall AFTER INSERT ON retry_migrations BEGIN INSERT INTO earlier (input) VALUES (zeroblob(9000000)); \
             SELECT count(*) FROM earlier AS a, earlier AS b, earlier AS c; END",
            "DROP TRIGGER stall",
        ]
    } else {
        [
            "CREATE FUNCTION stall() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_sleep(3); RETURN new; END'; \
             CREATE TRIGGER stall AFTER INSERT ON retry_migrations FOR EACH ROW EXECUTE FUNCTION stall()",
            "DROP TRIGGER stall ON retry_migrations",
        ]
    };
    database.execute(stall).await;
    let size = || {
        fs::read_dir(database.folder())
            .unwrap()
            .filter_map(|file| Some(file.ok()?.metadata().ok()?.len()))
            .sum::<u64>()
    };
    let sleepers =
        "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'PgSleep'";
    let (before, mut opener) = (size(), spawn(database, &["open"]));
    eventually(async || {
        if database.is_sqlite() { size() > before + 4_000_000 } else { database.number(sleepers).await == 1 }
    })
    .await;
    opener.kill().await.unwrap();
    database.execute(go_on).await;

    let unchanged = format!(
        "SELECT count(*) FROM (SELECT {COLUMNS} FROM retry_records INTERSECT SELECT * FROM earlier) AS same"
    );
    assert_eq!((format(database).await, database.number(&unchanged).await), (1, 15_003));
    database.store().await;
    assert_eq!((format(database).await, database.number(&unchanged).await), (2, 15_003));
}

async fn only_a_current_store_opens_as_it_is(database: &Database) {
    let refusal = async || match Store::open_existing(&database.url).await {
        Err(DurableError::Invalid(cause)) => cause,
        other => panic!("{other:?}"),
    };
    assert!(refusal().await.contains("there is no retry store") && !database.sqlite_file().exists());
    database.execute("SELECT 1").await;
    assert!(refusal().await.contains("there is no retry store"));
    load_format_1(database).await;
    assert!(refusal().await.contains("format version 1") && format(database).await == 1);
    database.store().await.close().await;
    assert_eq!(Store::open_existing(&database.url).await.unwrap().list("task").await.unwrap().len(), 3);
}

/// Its statements name only format 1's columns, and are fenced by the token alone.
async fn a_holder_of_format_1_cannot_delete_the_work_that_replaced_its_own(database: &Database) {
    let (store, flaky) = (database.store().await, Flaky::failing(0));
    let now = std::time::UNIX_EPOCH.elapsed().unwrap().as_millis();
    let (until, work) = (now + 3_600_000, "'network', '00000000-0000-4000-8000-000000000000'");
    let begin =
        format!("'task', 'a', 'running', 1, 1, 0, 77, {now}, {now}, {until}, 0, {work}, NULL, NULL, NULL");
    database.execute(&format!("INSERT INTO retry_records ({COLUMNS}) VALUES ({begin})")).await;
    TASK.enqueue(&store, "a", &()).replace().await.unwrap();
    database.execute("DELETE FROM retry_records WHERE token = 77").await;

    TASK.enqueue(&store, "b", &()).after(millis(5)).await.unwrap();
    let worker = || store.worker().job(TASK, |key, ()| task(&store, key, QUICK, flaky));
    worker().run_until(eventually(async || flaky.calls() > 0)).await.unwrap();
    assert_eq!(record(&store, "a").await.attempts, 0, "the old attempt may still be running");
    database.age(3600).await;
    worker().drain().await.unwrap();
    assert_eq!(flaky.calls(), 2);
}

async fn a_job_that_a_worker_of_format_1_set_aside_still_runs(database: &Database) {
    let (store, flaky) = (database.store().await, Flaky::failing(0));
    TASK.enqueue(&store, "a", &()).await.unwrap();
    database.execute("UPDATE retry_records SET unreadable = 1, token = 77, last_error = 'no policy'").await;
    store.drain("task", 1, |key, ()| task(&store, key, QUICK, flaky)).await.unwrap();
    assert_eq!(flaky.calls(), 1);
}
