//! A real database that reads the simulated clock, and answers before any other task runs.

use std::collections::HashMap;
use std::pin::pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll};
use std::time::SystemTime;

use sqlx::{AssertSqlSafe, Connection, Executor, PgConnection, SqliteConnection};

use super::guarantees::StoredWork;
use crate::durable::DurableError;
use crate::durable::database::{
    Access, Borrowed, CommitError, Database, DbRow, Limits, Results, Session, Step,
};
use crate::durable::open::{background, connect};
use crate::durable::sql::Statement;

pub(super) struct Backend {
    url: String,
    database: Arc<dyn Database>,
    session: Mutex<Box<dyn Session>>,
    /// Sets the clock, and reads the records.
    observer: Mutex<SimulatedClient>,
    /// Each statement, with the table `clock` in the place of the database's own clock.
    statements: Mutex<HashMap<&'static str, &'static Statement>>,
    _folder: Option<tempfile::TempDir>,
}

/// A connection to either database.
pub(super) enum SimulatedClient {
    Sqlite(SqliteConnection),
    Postgres(PgConnection),
}

macro_rules! on_either {
    ($client:expr, |$connection:ident| $query:expr) => {
        match $client {
            SimulatedClient::Sqlite($connection) => at_once($query).unwrap(),
            SimulatedClient::Postgres($connection) => at_once($query).unwrap(),
        }
    };
}

impl SimulatedClient {
    fn to(url: &str) -> Self {
        if url.starts_with("sqlite") {
            Self::Sqlite(at_once(SqliteConnection::connect(url)).unwrap())
        } else {
            Self::Postgres(at_once(PgConnection::connect(url)).unwrap())
        }
    }

    pub(super) fn execute(&mut self, sql: &str) {
        on_either!(self, |connection| async { connection.execute(AssertSqlSafe(sql)).await.map(drop) });
    }
}

impl Backend {
    pub(super) fn sqlite() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let backend =
            Self::at(format!("sqlite://{}", folder.path().join("store.db").display()), Some(folder));
        backend.observer.lock().unwrap().execute("PRAGMA synchronous = off");
        backend
    }

    pub(super) fn postgres() -> Self {
        let server =
            std::env::var("RETRY_TEST_POSTGRES").expect("RETRY_TEST_POSTGRES names a throw-away server");
        let name = format!("simulation_{}", fastrand::u64(..));
        SimulatedClient::to(&format!("{server}/postgres")).execute(&format!("CREATE DATABASE {name}"));
        let backend = Self::at(format!("{server}/{name}"), None);
        // The server does not crash here, so no commit needs the disk.
        backend
            .observer
            .lock()
            .unwrap()
            .execute("ALTER TABLE retry_records SET UNLOGGED; ALTER TABLE clock SET UNLOGGED");
        backend
    }

    fn at(url: String, folder: Option<tempfile::TempDir>) -> Self {
        let database = at_once(connect(url.clone(), Access::CreateOrUpgrade)).unwrap();
        let mut observer = SimulatedClient::to(&url);
        observer.execute("CREATE TABLE clock (millis BIGINT); INSERT INTO clock VALUES (0)");
        let (session, observer) = (Mutex::new(database.session()), Mutex::new(observer));
        Self { url, database, session, observer, statements: Mutex::default(), _folder: folder }
    }

    pub(super) fn is_sqlite(&self) -> bool {
        self.url.starts_with("sqlite")
    }

    pub(super) fn clear(&self) {
        let mut observer = self.observer.lock().unwrap();
        observer.execute("DELETE FROM retry_records");
        observer.execute("VACUUM");
    }

    pub(super) fn set_clock(&self, now: SystemTime) {
        let millis = now.duration_since(SystemTime::UNIX_EPOCH).unwrap().as_millis() as i64;
        let update = "UPDATE clock SET millis = $1";
        on_either!(&mut *self.observer.lock().unwrap(), |connection| async {
            sqlx::query(update).bind(millis).execute(connection).await.map(drop)
        });
    }

    pub(super) fn commit(&self, steps: &[Step], limits: Limits) -> Result<Results, CommitError> {
        let steps: Vec<_> = steps.iter().map(|step| self.on_the_clock(step)).collect();
        at_once(self.session.lock().unwrap().commit(&steps, limits))
    }

    /// A connection of the application's, in a transaction.
    pub(super) fn begin(&self) -> SimulatedClient {
        let mut client = SimulatedClient::to(&self.url);
        client.execute("BEGIN");
        client
    }

    pub(super) fn run_in(
        &self,
        transaction: &mut Borrowed<'_>,
        step: &Step,
    ) -> Result<Vec<DbRow>, DurableError> {
        at_once(self.database.run_in(transaction, &self.on_the_clock(step), false))
    }

    pub(super) fn records(&self) -> Vec<StoredWork> {
        let all = "SELECT key, idempotency_key, input, state, attempts, crashes FROM retry_records \
            WHERE state <> 'removed' ORDER BY key";
        let rows: Vec<(String, String, String, String, i64, i64)> =
            on_either!(&mut *self.observer.lock().unwrap(), |connection| sqlx::query_as(all)
                .fetch_all(connection));
        let stored = |(key, work, input, state, attempts, crashes): (_, _, String, _, i64, i64)| StoredWork {
            key,
            work,
            input: input.parse().unwrap(),
            state,
            attempts: attempts as u32,
            crashes: crashes as u32,
        };
        rows.into_iter().map(stored).collect()
    }

    fn on_the_clock(&self, Step { statement, json }: &Step) -> Step {
        let replace = |sql: &str, clock| &*sql.replace(clock, "(SELECT millis FROM clock)").leak();
        let rewrite = || {
            let sqlite = replace(statement.sqlite, "unixepoch('subsec') * 1000");
            let postgres = replace(statement.postgres, "extract(epoch FROM statement_timestamp()) * 1000");
            &*Box::leak(Box::new(Statement { sqlite, postgres, ..**statement }))
        };
        let statement = *self.statements.lock().unwrap().entry(statement.name).or_insert_with(rewrite);
        Step { statement, json: json.clone() }
    }
}

/// A pool's connection needs a runtime to go back to its pool.
impl Drop for Backend {
    fn drop(&mut self) {
        at_once(async { *self.session.get_mut().unwrap() = self.database.session() });
    }
}

/// Waits for the database in real time, without letting any other task run, so that its speed changes no
/// order.
fn at_once<F: Future>(work: F) -> F::Output {
    let _real_runtime = background().unwrap().enter();
    let mut work = pin!(tokio::task::coop::unconstrained(work));
    let waker = crate::platform::thread_waker();
    loop {
        match work.as_mut().poll(&mut Context::from_waker(&waker)) {
            Poll::Ready(output) => return output,
            Poll::Pending => std::thread::park(),
        }
    }
}
