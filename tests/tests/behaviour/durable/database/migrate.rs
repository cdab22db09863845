//! A store of any released format opens whole.

use std::fs;

use retry_runtime::durable::{Job, RecordState, Store};
use retry_runtime::testing::skip_waits;
use retry_runtime::{DurableError, GiveUp, Periodic};
use retry_tests::{Flaky, millis, secs};
use serde_json::Value;

use crate::durable::{QUICK, record, task, try_once};
use crate::support::child::{eventually, spawn};
use crate::support::database::{Database, on_both};

on_both! {
    a_store_of_format_1_opens_whole,
    a_store_of_format_2_opens_whole,
    a_store_of_format_3_opens_whole,
    each_mix_of_the_columns_of_format_2_becomes_its_state,
    a_worker_finishes_what_format_1_left,
    a_kill_during_the_upgrade_from_format_1_loses_nothing,
    a_kill_during_the_upgrade_from_format_2_loses_nothing,
    only_a_current_store_opens_as_it_is,
}

const CURRENT: i64 = 3;
/// The columns that every format has, and that no upgrade changes.
const LASTING: &str = "name, key, attempts, started_at, written_at, previous_wait, policy, idempotency_key, reason, last_error, input";

async fn load(database: &Database, format: i64) {
    let fixture = |kind| format!("{}/fixtures/format-{format}.{kind}", env!("CARGO_MANIFEST_DIR"));
    if database.is_sqlite() {
        fs::write(database.sqlite_file(), fs::read(fixture("sqlite")).unwrap()).unwrap();
    } else {
        database.execute(&fs::read_to_string(fixture("postgres.sql")).unwrap()).await;
    }
}

async fn format(database: &Database) -> i64 {
    database.number("SELECT max(version) FROM retry_migrations").await
}

/// Lets each record fail until it gives up, and checks how many attempts it has made by then.
async fn has_attempts_left(database: &Database, store: &Store, expected: &[(&str, u32)]) {
    for (key, attempts_left) in expected {
        let before = record(store, key).await;
        let input: Value = serde_json::from_str(before.input.as_deref().unwrap_or("null")).unwrap();
        for _ in 0..=*attempts_left {
            // Past every wait and lease, whatever the date.
            database.execute("UPDATE retry_records SET written_at = 0, due_at = 0").await;
            try_once(store, key, QUICK, &input).await.unwrap_err();
        }
        let after = record(store, key).await;
        assert_eq!(after.state, RecordState::Exhausted(GiveUp::AttemptsExhausted), "{key}");
        assert_eq!(
            (after.attempts - before.attempts, after.idempotency_key),
            (*attempts_left, before.idempotency_key)
        );
    }
    let (flaky, century) =
        (Flaky::down(), Periodic::every(secs(100 * 365 * 86_400)).durable(store, "century"));
    century.run_until(tokio::time::sleep(millis(300)), || flaky.call()).await.unwrap();
    assert_eq!(flaky.calls(), 0, "the stored grid has had its cycle");
}

async fn a_store_of_format_1_opens_whole(database: &Database) {
    load(database, 1).await;
    let store = database.store().await;
    let waiting = record(&store, "waiting 'é'").await;
    assert_eq!((waiting.attempts, waiting.input.as_deref()), (1, Some(r#"{"bytes":[1,2],"path":"a/b"}"#)));
    assert_eq!(
        waiting.policy,
        "exponential(30s, factor = 1.5), max_attempts = 4, jitter = 10%, max_delay = 1h"
    );
    assert_eq!((waiting.idempotency_key.len(), waiting.last_error.as_deref()), (36, Some("timed out")));
    has_attempts_left(database, &store, &[("waiting 'é'", 3), ("interrupted", 7), ("exhausted", 0)]).await;
}

const LEFT_SINCE_FORMAT_2: [(&str, u32); 5] =
    [("waiting 'é'", 3), ("interrupted", 7), ("exhausted", 0), ("enqueued", 3), ("replaced", 3)];

async fn open_with_history(database: &Database, format: i64) -> Store {
    load(database, format).await;
    let store = database.store().await;
    assert_eq!(record(&store, "replaced").await.input.as_deref(), Some("7"));
    let history = store.history("task", "exhausted").await.unwrap();
    let history: Vec<_> = history.iter().map(|it| (it.attempt, it.error.as_deref().unwrap())).collect();
    assert_eq!(history, [(1, "timed out"), (2, "timed out")]);
    store
}

async fn a_store_of_format_2_opens_whole(database: &Database) {
    let store = open_with_history(database, 2).await;
    has_attempts_left(database, &store, &LEFT_SINCE_FORMAT_2).await;
}

/// Its fixture has a record in each state.
async fn a_store_of_format_3_opens_whole(database: &Database) {
    let store = open_with_history(database, 3).await;
    assert_eq!(record(&store, "unreadable").await.state, RecordState::Unreadable);
    assert_eq!(store.get("task", "removed").await.unwrap(), None);
    has_attempts_left(database, &store, &LEFT_SINCE_FORMAT_2).await;
    has_attempts_left(database, &store, &[("held", 3), ("kept", 7), ("reserved", 3), ("unreadable", 3)])
        .await;
    assert_eq!(skip_waits(task(&store, "removed".into(), QUICK, Flaky::failing(2))).await.0.unwrap(), 3);
}

async fn each_mix_of_the_columns_of_format_2_becomes_its_state(database: &Database) {
    // Each was written at 1000. What is expected is the state, the end of the wait, the lease, and `ran` or -1.
    let mixes = [
        ("state = 'waiting'", "'waiting', 5000, 0, -1"),
        ("state = 'waiting', kept = 700", "'kept', 5000, 700, -1"),
        ("state = 'waiting', leased = 1", "'reserved', 1000, 4000, -1"),
        ("state = 'running', leased = 1, ran = 20", "'running', 1000, 4000, 20"),
        ("state = 'running', ran = 20", "'waiting', 5000, 0, 20"),
        ("state = 'running', unreadable = 1", "'unreadable', 5000, 0, 0"),
        ("state = 'waiting', ousted = 9, kept = 700", "'replaced', 5000, 700, -1"),
        ("state = 'exhausted', reason = 'removed', ousted = 9, kept = 700", "'removed', 5000, 700, -1"),
        ("state = 'exhausted', reason = 'permanent'", "'exhausted', 5000, 0, -1"),
    ];
    load(database, 2).await;
    for (key, (columns, _)) in mixes.iter().enumerate() {
        let insert = format!(
            "INSERT INTO retry_records (name, key, state, attempts, leased, token, started_at, written_at, due_at, policy, \
             idempotency_key, cases, misses) VALUES ('mix', '{key}', 'waiting', 1, 0, 7, 0, 1000, 5000, 'network', '', 258, 3); \
             UPDATE retry_records SET {columns} WHERE name = 'mix' AND key = '{key}'"
        );
        database.execute(&insert).await;
    }
    database.store().await;
    for (key, (columns, expected)) in mixes.iter().enumerate() {
        let same = format!(
            "SELECT count(*) FROM retry_records WHERE name = 'mix' AND key = '{key}' \
             AND (state, due_at, lease, coalesce(ran, -1), cases, misses) = ({expected}, 258, 3)"
        );
        assert_eq!(database.number(&same).await, 1, "{columns}");
    }
}

async fn a_worker_finishes_what_format_1_left(database: &Database) {
    load(database, 1).await;
    database.execute("UPDATE retry_records SET due_at = written_at").await;
    let (store, flaky) = (database.store().await, Flaky::failing(0));
    let worker = || store.worker().job(Job::new("task"), |key, _: Value| task(&store, key, QUICK, flaky));
    worker().drain().await.unwrap();
    let exhausted = record(&store, "exhausted").await;
    assert_eq!((flaky.calls(), store.history("task", "exhausted").await.unwrap()), (2, vec![]));
    assert!(store.replay("task", "exhausted").await.unwrap());
    assert_eq!(record(&store, "exhausted").await.idempotency_key, exhausted.idempotency_key);
    worker().drain().await.unwrap();
    assert_eq!((flaky.calls(), store.summary().await.unwrap()), (3, vec![]));
}

async fn a_kill_during_the_upgrade_from_format_1_loses_nothing(database: &Database) {
    kill_during_the_upgrade(database, 1).await;
}

async fn a_kill_during_the_upgrade_from_format_2_loses_nothing(database: &Database) {
    kill_during_the_upgrade(database, 2).await;
}

async fn kill_during_the_upgrade(database: &Database, from: i64) {
    load(database, from).await;
    let columns = format!("{LASTING}, state, leased, token, due_at");
    let copies = columns.replacen("key", "key || n", 1);
    database
        .execute(&format!(
            "WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < 3000) \
             INSERT INTO retry_records ({columns}) SELECT {copies} FROM retry_records, numbers; \
             CREATE TABLE earlier AS SELECT * FROM retry_records; CREATE TABLE ballast (bytes TEXT)"
        ))
        .await;
    // The last statement of the upgrade takes its time, so that the kill falls after the tables have changed.
    let [stall, go_on] = if database.is_sqlite() {
        [
            "CREATE TRIGGER stall AFTER INSERT ON retry_migrations WHEN new.version = 3 BEGIN \
             INSERT INTO ballast VALUES (zeroblob(40000000)); \
             SELECT count(*) FROM earlier AS a, earlier AS b, earlier AS c; END",
            "DROP TRIGGER stall",
        ]
    } else {
        [
            "CREATE FUNCTION stall() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_sleep(3); RETURN new; END'; \
             CREATE TRIGGER stall AFTER INSERT ON retry_migrations FOR EACH ROW WHEN (new.version = 3) \
             EXECUTE FUNCTION stall()",
            "DROP TRIGGER stall ON retry_migrations",
        ]
    };
    database.execute(stall).await;
    let size = || {
        let files = fs::read_dir(database.folder()).unwrap();
        files.filter_map(|file| Some(file.ok()?.metadata().ok()?.len())).sum::<u64>()
    };
    let sleepers =
        "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'PgSleep'";
    let (before, mut opener) = (size(), spawn(database, &["open"]));
    eventually(async || {
        if database.is_sqlite() { size() > before + 30_000_000 } else { database.number(sleepers).await == 1 }
    })
    .await;
    opener.kill().await.unwrap();
    database.execute(go_on).await;

    let unchanged = async |columns: &str| {
        let both = format!("SELECT {columns} FROM retry_records INTERSECT SELECT {columns} FROM earlier");
        database.number(&format!("SELECT count(*) FROM ({both}) AS same")).await
    };
    let records = database.number("SELECT count(*) FROM earlier").await;
    assert_eq!((format(database).await, unchanged("*").await), (from, records));
    database.store().await;
    assert_eq!((format(database).await, unchanged(LASTING).await), (CURRENT, records));
}

async fn only_a_current_store_opens_as_it_is(database: &Database) {
    let refusal = async || match Store::open_existing(&database.url).await {
        Err(DurableError::Invalid(cause)) => cause,
        other => panic!("{other:?}"),
    };
    assert!(refusal().await.contains("there is no retry store") && !database.sqlite_file().exists());
    database.execute("SELECT 1").await;
    assert!(refusal().await.contains("there is no retry store"));
    load(database, 1).await;
    assert!(refusal().await.contains("format version 1") && format(database).await == 1);
    database.store().await.close().await;
    assert_eq!(Store::open_existing(&database.url).await.unwrap().list("task").await.unwrap().len(), 3);
}
