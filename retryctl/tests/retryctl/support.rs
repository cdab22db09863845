//! The process, and a new database of either kind.

use std::io;
use std::path::PathBuf;
use std::process::Command;

use retry_runtime::durable::{Job, Store};
use retry_runtime::retry;
use serde_json::Value;
use sqlx::{AssertSqlSafe, Connection, PgConnection, SqliteConnection};

pub(crate) const DELIVER: Job<String> = Job::new("deliver");

#[retry(
    fixed(1ms), foreground, max_attempts = 2, on = _,
    durable(store = store, job = DELIVER, key = key, input = &input),
)]
pub(crate) async fn deliver(
    store: &Store,
    key: &str,
    input: String,
    body: &impl Fn() -> io::Result<()>,
) -> io::Result<()> {
    body()
}

/// Leaves an exhausted record whose input and errors are `text`.
pub(crate) async fn exhaust(store: &Store, key: &str, text: &str) {
    deliver(store, key, text.into(), &|| Err(io::Error::other(text))).await.unwrap_err();
}

pub(crate) async fn enqueue(store: &Store, key: &str) {
    DELIVER.enqueue(store, key, &"hook".into()).await.unwrap();
}

pub(crate) fn retryctl(arguments: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_retryctl"));
    command.args(arguments).env_remove("RETRY_STORE");
    command
}

pub(crate) trait Run {
    /// What it prints, if it succeeds.
    fn text(&mut self) -> String;
    fn json(&mut self) -> Value;
    /// Its message, if it fails with this code and prints nothing else.
    fn fails(&mut self, code: i32) -> String;
}

impl Run for Command {
    #[track_caller]
    fn text(&mut self) -> String {
        let output = self.output().unwrap();
        assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
        String::from_utf8(output.stdout).unwrap()
    }

    #[track_caller]
    fn json(&mut self) -> Value {
        serde_json::from_str(&self.arg("--json").text()).unwrap()
    }

    #[track_caller]
    fn fails(&mut self, code: i32) -> String {
        let output = self.output().unwrap();
        assert!(output.status.code() == Some(code) && output.stdout.is_empty(), "{output:?}");
        String::from_utf8(output.stderr).unwrap()
    }
}

#[track_caller]
pub(crate) fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "no {part:?} in:\n{text}");
}

pub(crate) struct Database {
    pub(crate) url: String,
    folder: tempfile::TempDir,
}

impl Database {
    pub(crate) async fn sqlite() -> Self {
        let folder = tempfile::tempdir().unwrap();
        Self { url: format!("sqlite://{}", folder.path().join("store.db").display()), folder }
    }

    pub(crate) async fn postgres() -> Self {
        let server =
            std::env::var("RETRY_TEST_POSTGRES").expect("RETRY_TEST_POSTGRES names a throw-away server");
        let mut database = Self { url: format!("{server}/postgres"), folder: tempfile::tempdir().unwrap() };
        let name = format!("test_{}", fastrand::u64(..));
        database.execute(&format!("CREATE DATABASE {name}")).await;
        database.url = format!("{server}/{name}");
        database
    }

    pub(crate) fn sqlite_file(&self) -> Option<PathBuf> {
        self.url.starts_with("sqlite").then(|| self.folder.path().join("store.db"))
    }

    pub(crate) async fn store(&self) -> Store {
        Store::open(&self.url).await.unwrap()
    }

    pub(crate) fn retryctl(&self, arguments: &[&str]) -> Command {
        let mut command = retryctl(&["--store", &self.url]);
        command.args(arguments);
        command
    }

    pub(crate) async fn execute(&self, sql: &str) {
        let sql = sqlx::raw_sql(AssertSqlSafe(sql));
        if self.sqlite_file().is_some() {
            sql.execute(&mut SqliteConnection::connect(&self.url).await.unwrap()).await.unwrap();
        } else {
            sql.execute(&mut PgConnection::connect(&self.url).await.unwrap()).await.unwrap();
        }
    }
}

/// Makes a test on each database out of each function that takes one.
macro_rules! on_both {
    ($($test:ident),* $(,)?) => {
        mod sqlite {
            $(#[tokio::test]
            async fn $test() {
                super::$test(&super::Database::sqlite().await).await;
            })*
        }

        mod postgres {
            $(#[tokio::test]
            #[ignore = "needs Postgres; see CONTRIBUTING.md"]
            async fn $test() {
                super::$test(&super::Database::postgres().await).await;
            })*
        }
    };
}

pub(crate) use on_both;
