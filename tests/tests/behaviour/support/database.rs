//! A new, empty database of either kind.

use std::path::{Path, PathBuf};

use retry_runtime::durable::Store;
use sqlx::{AssertSqlSafe, Connection, PgConnection, SqliteConnection};

pub(crate) struct Database {
    pub(crate) url: String,
    folder: tempfile::TempDir,
}

/// Runs `$run` with `$connection` open on the database, whichever kind it is.
macro_rules! connected {
    ($url:expr, |$connection:ident| $run:expr) => {
        if $url.starts_with("sqlite") {
            let mut $connection = SqliteConnection::connect(&format!("{}?mode=rwc", $url)).await.unwrap();
            let answer = $run;
            $connection.close().await.unwrap();
            answer
        } else {
            let mut $connection = PgConnection::connect(&$url).await.unwrap();
            $run
        }
    };
}

impl Database {
    pub(crate) async fn sqlite() -> Self {
        let folder = tempfile::tempdir().unwrap();
        Self { url: format!("sqlite://{}", folder.path().join("store.db").display()), folder }
    }

    pub(crate) async fn postgres() -> Self {
        Self::on_server(
            &std::env::var("RETRY_TEST_POSTGRES").expect("RETRY_TEST_POSTGRES names a throw-away server"),
        )
        .await
    }

    pub(crate) async fn on_server(server: &str) -> Self {
        let mut database = Self { url: format!("{server}/postgres"), folder: tempfile::tempdir().unwrap() };
        let name = format!("test_{}", fastrand::u64(..));
        database.execute(&format!("CREATE DATABASE {name}")).await;
        database.url = format!("{server}/{name}");
        database
    }

    pub(crate) fn is_sqlite(&self) -> bool {
        self.url.starts_with("sqlite")
    }

    /// A folder for the test's own files.
    pub(crate) fn folder(&self) -> &Path {
        self.folder.path()
    }

    pub(crate) fn sqlite_file(&self) -> PathBuf {
        self.folder().join("store.db")
    }

    pub(crate) async fn store(&self) -> Store {
        Store::open(&self.url).await.unwrap()
    }

    pub(crate) async fn execute(&self, sql: &str) {
        connected!(self.url, |connection| sqlx::raw_sql(AssertSqlSafe(sql))
            .execute(&mut connection)
            .await
            .map(drop)
            .unwrap());
    }

    pub(crate) async fn number(&self, sql: &str) -> i64 {
        connected!(self.url, |connection| sqlx::query_scalar(AssertSqlSafe(sql))
            .fetch_one(&mut connection)
            .await
            .unwrap())
    }

    /// Makes it look as if `seconds` had passed, or as if the clock had jumped back if that is negative.
    pub(crate) async fn age(&self, seconds: i64) {
        let shift = |columns: [&str; 3]| {
            columns.map(|column| format!("{column} = {column} - ({})", seconds * 1000)).join(", ")
        };
        let records = shift(["started_at", "written_at", "due_at"]);
        let schedules = shift(["cycle_at", "written_at", "lease_until"]);
        self.execute(&format!("UPDATE retry_records SET {records}; UPDATE retry_schedules SET {schedules}"))
            .await;
    }
}

/// Makes a test on each database out of each function that takes one.
macro_rules! on_both {
    ($($(#[$attribute:meta])* $test:ident),* $(,)?) => {
        mod sqlite {
            $(#[tokio::test]
            $(#[$attribute])*
            async fn $test() {
                super::$test(&crate::support::database::Database::sqlite().await).await;
            })*
        }

        mod postgres {
            $(#[tokio::test]
            $(#[$attribute])*
            #[ignore = "needs Postgres; see CONTRIBUTING.md"]
            async fn $test() {
                super::$test(&crate::support::database::Database::postgres().await).await;
            })*
        }
    };
}

/// Runs `$body` with a pool of the application's on the database, and a store on that pool.
macro_rules! with_pool {
    ($database:expr, |$pool:ident, $store:ident| $body:block) => {
        if $database.is_sqlite() {
            let $pool = sqlx::SqlitePool::connect(&format!("{}?mode=rwc", $database.url)).await.unwrap();
            let $store = retry_runtime::durable::Store::from_sqlite_pool($pool.clone()).await.unwrap();
            $body
        } else {
            let $pool = sqlx::PgPool::connect(&$database.url).await.unwrap();
            let $store = retry_runtime::durable::Store::from_postgres_pool($pool.clone()).await.unwrap();
            $body
        }
    };
}

pub(crate) use {on_both, with_pool};
