//! Opening stores: shared, old, new, damaged and out of reach.

use std::fs;

use retry_runtime::durable::{RecordState, Store};
use retry_runtime::testing::skip_waits;
use retry_runtime::{DurableError, GiveUp, Periodic};
use retry_tests::{Flaky, secs};
use sqlx::SqlSafeStr;
use sqlx::migrate::{Migration, MigrationType, Migrator};

use super::{QUICK, leave_pending, record, task};
use crate::database::{Database, on_both};

on_both! {
    a_store_shares_the_applications_pool_and_leaves_its_migrations_alone,
    a_newer_format_is_refused_untouched,
    a_store_of_format_1_opens_whole,
}

async fn a_store_shares_the_applications_pool_and_leaves_its_migrations_alone(database: &Database) {
    let migrator = |versions: i64| {
        let sql =
            |version| sqlx::AssertSqlSafe(format!("CREATE TABLE app_{version} (n INTEGER)")).into_sql_str();
        let migration =
            |version| Migration::new(version, "app".into(), MigrationType::Simple, sql(version), false);
        Migrator::with_migrations((1..=versions).map(migration).collect())
    };
    macro_rules! share {
        ($pool:expr, $from_pool:ident) => {{
            let pool = $pool.await.unwrap();
            migrator(1).run(&pool).await.unwrap();
            let store = Store::$from_pool(pool.clone()).await.unwrap();
            migrator(2).run(&pool).await.unwrap();
            store
        }};
    }
    let store = if database.is_sqlite() {
        share!(sqlx::SqlitePool::connect(&format!("{}?mode=rwc", database.url)), from_sqlite_pool)
    } else {
        share!(sqlx::PgPool::connect(&database.url), from_postgres_pool)
    };
    assert_eq!(task(&store, "a".into(), QUICK, Flaky::failing(1)).await.unwrap(), 2);
    assert_eq!(database.number("SELECT count(*) FROM _sqlx_migrations").await, 2);
    assert_eq!(database.store().await.list("task").await.unwrap(), []);
}

async fn a_newer_format_is_refused_untouched(database: &Database) {
    let store = database.store().await;
    leave_pending(&store, "a", QUICK, ()).await;
    store.close().await;
    let columns = "version, description, success, checksum, execution_time";
    database.execute(&format!("INSERT INTO retry_migrations ({columns}) SELECT 3, 'next', success, checksum, 0 FROM retry_migrations WHERE version = 1")).await;
    let before = fs::read(database.sqlite_file()).ok();
    let error = Store::open(&database.url).await.unwrap_err();
    assert!(
        matches!(error, DurableError::NewerFormat { version: 3, .. })
            && error.to_string().contains("upgrade")
    );
    assert_eq!(fs::read(database.sqlite_file()).ok(), before);
    assert_eq!(database.number("SELECT count(*) FROM retry_records").await, 1);
}

async fn a_store_of_format_1_opens_whole(database: &Database) {
    if database.is_sqlite() {
        fs::write(database.sqlite_file(), include_bytes!("../../../fixtures/format-1.sqlite")).unwrap();
    } else {
        database.execute(include_str!("../../../fixtures/format-1.postgres.sql")).await;
    }
    let store = database.store().await;
    let waiting = record(&store, "waiting 'é'").await;
    assert_eq!((waiting.attempts, waiting.input.as_deref()), (1, Some(r#"{"bytes":[1,2],"path":"a/b"}"#)));
    assert_eq!(
        waiting.policy,
        "exponential(30s, factor = 1.5), max_attempts = 4, jitter = 10%, max_delay = 1h"
    );
    assert_eq!((waiting.idempotency_key.len(), waiting.last_error.as_deref()), (36, Some("timed out")));
    assert_eq!(record(&store, "exhausted").await.state, RecordState::Exhausted(GiveUp::AttemptsExhausted));

    for (key, attempts_left) in [("waiting 'é'", 3), ("interrupted", 7), ("exhausted", 0)] {
        let flaky = Flaky::down();
        skip_waits(task(&store, key.into(), QUICK, flaky)).await.0.unwrap_err();
        assert_eq!(flaky.calls(), attempts_left, "{key}");
    }
    let (flaky, century) =
        (Flaky::down(), Periodic::every(secs(100 * 365 * 86_400)).durable(&store, "century"));
    century.run_until(tokio::time::sleep(secs(1)), || flaky.call()).await.unwrap();
    assert_eq!(flaky.calls(), 0, "the stored grid has had its cycle");
}

#[tokio::test]
async fn a_damaged_or_read_only_file_is_refused_and_stays_as_it_was() {
    let whole = include_bytes!("../../../fixtures/format-1.sqlite");
    let scrambled = [&whole[..100], &[0xAA; 3996], &whole[4096..]].concat();
    let cases: [(&[u8], _, _); 4] = [
        (b"a shopping list, not a database", "", "corrupt"),
        (&whole[..5000], "", "corrupt"),
        (&scrambled, "", "corrupt"),
        (whole, "?mode=ro", "read-only"),
    ];
    for (bytes, mode, cause) in cases {
        let database = Database::sqlite().await;
        fs::write(database.sqlite_file(), bytes).unwrap();
        let message = Store::open(&format!("{}{mode}", database.url)).await.unwrap_err().to_string();
        assert!(message.contains(cause), "{message}");
        assert!(fs::read(database.sqlite_file()).unwrap() == bytes, "{message}");
    }
}

#[tokio::test]
async fn no_error_prints_a_password() {
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let refusing = socket.local_addr().unwrap();
    for url in [
        format!("postgres://me:SECRET@{refusing}/db"),
        format!("postgres://{refusing}/db?password=SECRET&sslmode=sometimes"),
        format!("mysql://me:SECRET@{refusing}/db"),
        format!("me:SECRET@{refusing}"),
        "postgres://me:SECRET@127.0.0.1:port/db".into(),
    ] {
        let error = Store::open(&url).await.unwrap_err();
        assert!(!format!("{error} {error:?}").contains("SECRET"), "{error:?}");
    }
}

#[tokio::test]
async fn a_url_that_cannot_work_is_explained() {
    let database = Database::sqlite().await;
    let no_folder = format!("sqlite://{}", database.folder().join("no/store.db").display());
    for (url, cause) in [
        ("sqlite://", "names no file"),
        ("sqlite:?mode=rwc", "names no file"),
        (&no_folder, "a folder that exists"),
        ("postgres://127.0.0.1:port/db?sslpassword=SECRET", "`sslpassword` is not supported"),
    ] {
        let message = Store::open(url).await.unwrap_err().to_string();
        assert!(message.contains(cause), "{message}");
    }
}

#[tokio::test]
#[ignore = "needs Postgres; see CONTRIBUTING.md"]
async fn rights_to_the_data_are_enough_and_losing_them_ends_a_worker() {
    let (database, role) = (Database::postgres().await, format!("app_{}", fastrand::u64(..)));
    database.store().await;
    let grant = "GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA public";
    database
        .execute(&format!(
            "REVOKE CREATE ON SCHEMA public FROM public; CREATE ROLE {role}; {grant} TO {role}"
        ))
        .await;
    let store = Store::open(&format!("{}?options[role]={role}", database.url)).await.unwrap();
    assert_eq!(task(&store, "a".into(), QUICK, Flaky::failing(1)).await.unwrap(), 2);

    database.execute(&format!("REVOKE ALL ON retry_records FROM {role}")).await;
    let error = store.resume("task", 1, |_, ()| async {}).await.unwrap_err();
    assert!(error.to_string().contains("permission denied"), "{error}");
}

#[tokio::test]
async fn a_store_in_memory_serves_tests() {
    let store = Store::open("sqlite::memory:").await.unwrap();
    let (a, b) = tokio::join!(
        task(&store, "a".into(), QUICK, Flaky::failing(2)),
        task(&store, "b".into(), QUICK, Flaky::failing(1))
    );
    assert_eq!((a.unwrap(), b.unwrap()), (3, 2));
}
