//! Real refusals from SQLite and Postgres.

use std::time::Duration;

use retry_runtime::testing::skip_waits;
use retry_runtime::{Transient, retry};
use retry_tests::millis;
use sqlx::sqlite::{SqliteConnectOptions, SqliteJournalMode, SqlitePoolOptions};
use sqlx::{Connection, Executor, PgConnection, SqliteConnection};
use tokio::sync::Barrier;

use crate::support::database::Database;

fn says(error: &sqlx::Error) -> (String, bool, bool) {
    let code = error.as_database_error().and_then(|error| error.code()).unwrap_or_default();
    (code.into_owned(), error.is_transient(), error.had_no_effect())
}

async fn two_sqlite_connections(folder: &tempfile::TempDir) -> [SqliteConnection; 2] {
    let options = SqliteConnectOptions::new().filename(folder.path().join("db")).create_if_missing(true);
    let options = options.journal_mode(SqliteJournalMode::Wal).busy_timeout(Duration::ZERO);
    let mut first = SqliteConnection::connect_with(&options).await.unwrap();
    first.execute("CREATE TABLE t (n INTEGER UNIQUE)").await.unwrap();
    [first, SqliteConnection::connect_with(&options).await.unwrap()]
}

#[tokio::test]
async fn a_busy_sqlite_file_is_retried_until_it_is_free() {
    #[retry(local_io, idempotent = false, on_retry = async |error, info| {
        assert_eq!(says(error), ("5".into(), true, true));
        if info.attempt() == 2 {
            holder.execute("COMMIT").await.unwrap();
        }
    })]
    async fn insert(writer: &mut SqliteConnection, holder: &mut SqliteConnection) -> sqlx::Result<u64> {
        Ok(writer.execute("INSERT INTO t VALUES (1)").await?.rows_affected())
    }

    let folder = tempfile::tempdir().unwrap();
    let [mut writer, mut holder] = two_sqlite_connections(&folder).await;
    holder.execute("BEGIN IMMEDIATE").await.unwrap();
    let (result, report) = skip_waits(insert(&mut writer, &mut holder)).await;
    assert_eq!((result.unwrap(), report.waits().len()), (1, 2));
    assert_eq!(says(&insert(&mut writer, &mut holder).await.unwrap_err()), ("2067".into(), false, false));
}

#[tokio::test]
async fn an_extended_busy_code_and_a_pool_timeout_had_no_effect() {
    let folder = tempfile::tempdir().unwrap();
    let [mut stale, mut other] = two_sqlite_connections(&folder).await;
    stale.execute("BEGIN; SELECT * FROM t").await.unwrap();
    other.execute("INSERT INTO t VALUES (1)").await.unwrap();
    assert_eq!(
        says(&stale.execute("INSERT INTO t VALUES (2)").await.unwrap_err()),
        ("517".into(), true, true)
    );

    let pool = SqlitePoolOptions::new()
        .max_connections(1)
        .acquire_timeout(millis(500))
        .connect_lazy("sqlite::memory:")
        .unwrap();
    let _held = pool.acquire().await;
    assert_eq!(says(&pool.acquire().await.unwrap_err()), (String::new(), true, true));
}

#[tokio::test]
async fn a_locked_table_had_no_effect_and_io_speaks_for_itself() {
    let folder = tempfile::tempdir().unwrap();
    let [mut connection, _] = two_sqlite_connections(&folder).await;
    let locked = connection.execute("BEGIN; SELECT * FROM t; PRAGMA wal_checkpoint").await.unwrap_err();
    assert_eq!(says(&locked), ("6".into(), true, true));

    use std::io::ErrorKind::{ConnectionRefused, ConnectionReset, InvalidData};
    let kinds =
        [ConnectionRefused, ConnectionReset, InvalidData].map(|kind| says(&sqlx::Error::Io(kind.into())));
    assert_eq!(
        kinds.map(|(_, transient, no_effect)| (transient, no_effect)),
        [(true, true), (true, false), (false, false)]
    );
}

/// Runs `first`, meets the other transaction, and runs `second`. The second attempt meets nobody.
#[retry(fixed(20ms), foreground, max_attempts = 30, idempotent = false, context = cx, on_retry = |error, _| codes.push(says(error).0))]
async fn transaction(
    url: &str,
    [first, second]: [&'static str; 2],
    meet: &Barrier,
    codes: &mut Vec<String>,
) -> sqlx::Result<()> {
    let mut connection = PgConnection::connect(url).await?;
    connection.execute(first).await?;
    if cx.attempt() == 1 {
        meet.wait().await;
    }
    connection.execute(second).await?;
    connection.execute("COMMIT").await.map(drop)
}

/// The codes that were retried, and the sum of the table afterwards.
async fn collide(one: [&'static str; 2], other: [&'static str; 2]) -> (Vec<String>, i64) {
    let database = Database::postgres().await;
    database.execute("CREATE TABLE t (id int, n int); INSERT INTO t VALUES (1, 0), (2, 0)").await;
    let (meet, mut codes, mut more) = (Barrier::new(2), Vec::new(), Vec::new());
    let url = &database.url;
    tokio::try_join!(transaction(url, one, &meet, &mut codes), transaction(url, other, &meet, &mut more))
        .unwrap();
    ([codes, more].concat(), database.number("SELECT sum(n) FROM t").await)
}

#[tokio::test]
#[ignore = "needs Postgres; see CONTRIBUTING.md"]
async fn a_postgres_serialization_failure_is_retried() {
    let add = ["BEGIN ISOLATION LEVEL SERIALIZABLE; SELECT * FROM t", "UPDATE t SET n = n + 1 WHERE id = 1"];
    assert_eq!(collide(add, add).await, (vec!["40001".into()], 2));
}

#[tokio::test]
#[ignore = "needs Postgres; see CONTRIBUTING.md"]
async fn a_postgres_deadlock_is_retried() {
    let one = ["BEGIN; UPDATE t SET n = n + 1 WHERE id = 1", "UPDATE t SET n = n + 1 WHERE id = 2"];
    let other = ["BEGIN; UPDATE t SET n = n + 1 WHERE id = 2", "UPDATE t SET n = n + 1 WHERE id = 1"];
    assert_eq!(collide(one, other).await, (vec!["40P01".into()], 4));
}

#[tokio::test]
#[ignore = "needs Postgres; see CONTRIBUTING.md"]
async fn a_postgres_code_is_not_read_as_one_of_sqlites() {
    // 42501 ends in the byte that means "busy" in SQLite.
    let mut connection = PgConnection::connect(&Database::postgres().await.url).await.unwrap();
    let error = connection.execute("DO $$ BEGIN RAISE insufficient_privilege; END $$").await.unwrap_err();
    assert_eq!(says(&error), ("42501".into(), false, false));
}

#[tokio::test]
#[ignore = "needs Postgres; see CONTRIBUTING.md"]
async fn a_postgres_server_that_is_full_or_starting_had_no_effect() {
    let mut connection = PgConnection::connect(&Database::postgres().await.url).await.unwrap();
    for (raise, code) in [
        ("DO $$ BEGIN RAISE too_many_connections; END $$", "53300"),
        ("DO $$ BEGIN RAISE cannot_connect_now; END $$", "57P03"),
    ] {
        assert_eq!(says(&connection.execute(raise).await.unwrap_err()), (code.into(), true, true));
    }
}

#[tokio::test]
#[ignore = "needs Postgres; see CONTRIBUTING.md"]
async fn a_postgres_session_that_is_shut_down_is_retried_and_may_have_had_an_effect() {
    /// `pg_terminate_backend` sends what an ordinary restart sends to every session.
    #[retry(local_io, context = cx, on_retry = |error, _| seen.push(says(error)))]
    async fn query(url: &str, seen: &mut Vec<(String, bool, bool)>) -> sqlx::Result<()> {
        let end = "SELECT pg_terminate_backend(pg_backend_pid()), pg_sleep(60)";
        let mut connection = PgConnection::connect(url).await?;
        connection.execute(if cx.attempt() == 1 { end } else { "SELECT 1" }).await.map(drop)
    }

    let (database, mut seen) = (Database::postgres().await, Vec::new());
    skip_waits(query(&database.url, &mut seen)).await.0.unwrap();
    assert_eq!(seen, [("57P01".into(), true, false)]);

    let mut connection = PgConnection::connect(&database.url).await.unwrap();
    let lost = ["57P02", "08000", "08001", "08003", "08004", "08006", "08007"];
    // A breach of the protocol, a cancelled query and a dropped database.
    for code in lost.into_iter().chain(["08P01", "57014", "57P04"]) {
        let raise = sqlx::AssertSqlSafe(format!("DO $$ BEGIN RAISE SQLSTATE '{code}'; END $$"));
        let error = connection.execute(raise).await.unwrap_err();
        assert_eq!(says(&error), (code.into(), lost.contains(&code), false));
    }
}
