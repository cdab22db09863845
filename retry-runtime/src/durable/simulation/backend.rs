//! One SQLite database, on the simulated clock, and the unreliable way to it.

use std::io;
use std::pin::pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Wake, Waker};
use std::time::{Duration, SystemTime};

use sqlx::sqlite::{SqliteConnectOptions, SqlitePoolOptions};
use sqlx::{Connection, Executor, SqliteConnection};
use tokio::time::sleep;

use super::guarantees::Stored;
use super::{LEASE, World};
use crate::durable::Store;
use crate::durable::clock::wall;
use crate::durable::database::sqlite::{STAND_IN, run_script};
use crate::durable::database::{Database, Results, Step};

const SCHEMA: &str = concat!(
    include_str!("../../../migrations/sqlite/1.sql"),
    include_str!("../../../migrations/sqlite/2.sql"),
    "CREATE TABLE clock (now INTEGER); INSERT INTO clock VALUES (0)"
);

#[derive(Clone)]
pub(super) struct Backend(Arc<Mutex<SqliteConnection>>);

/// The store of a process. Its pool never connects, and only carries the process's number.
pub(super) fn store(process: usize) -> Store {
    let pool = SqlitePoolOptions::new().idle_timeout(None).max_lifetime(None);
    let pool = pool.connect_lazy_with(SqliteConnectOptions::new().filename(process.to_string()));
    Store::new(Database::Sqlite(pool)).with_lease(LEASE)
}

impl Backend {
    pub(super) fn new() -> Self {
        let mut connection = at_once(SqliteConnection::connect("sqlite::memory:")).unwrap();
        at_once(connection.execute(SCHEMA)).unwrap();
        Self(Arc::new(Mutex::new(connection)))
    }

    /// Empties the database, and takes this thread's commits from now on.
    pub(super) fn serve(&self, world: &World) {
        at_once(self.0.lock().unwrap().execute("DELETE FROM retry_records")).unwrap();
        let (backend, world) = (self.clone(), world.clone());
        STAND_IN.set(Some(Box::new(move |pool, steps| {
            let process = pool.connect_options().get_filename().to_str().unwrap().parse().unwrap();
            Box::pin(backend.clone().carry(world.clone(), process, steps.to_vec()))
        })));
    }

    async fn carry(self, world: World, process: usize, steps: Vec<Step>) -> sqlx::Result<Results> {
        let delay = || world.up_to(if world.is_fault(60) { LEASE * 3 / 2 } else { Duration::from_millis(3) });
        if world.state().crashed[process] {
            return Err(sqlx::Error::PoolClosed);
        }
        sleep(delay()).await;
        if world.is_fault(30) {
            return Err(io::Error::from(io::ErrorKind::ConnectionRefused).into());
        }
        if world.is_fault(60) {
            // The client gives up on a commit that is still on its way.
            tokio::spawn(async move {
                sleep(world.up_to(LEASE)).await;
                self.commit(&world, process, &steps);
            });
            return Err(io::Error::from(io::ErrorKind::TimedOut).into());
        }
        let results = self.commit(&world, process, &steps);
        sleep(delay()).await;
        if world.is_fault(30) {
            Err(io::Error::from(io::ErrorKind::ConnectionReset).into())
        } else {
            Ok(results)
        }
    }

    fn commit(&self, world: &World, process: usize, steps: &[Step]) -> Results {
        let connection = &mut *self.0.lock().unwrap();
        let now = wall().duration_since(SystemTime::UNIX_EPOCH).unwrap().as_millis() as i64;
        at_once(sqlx::query("UPDATE clock SET now = $1").bind(now).execute(&mut *connection)).unwrap();
        let mut results = Vec::new();
        // One at a time, so that each is prepared once and what it does can be told apart.
        for step in steps {
            let sql = step.statement.sqlite.replace("unixepoch('subsec') * 1000", "(SELECT now FROM clock)");
            let rows =
                at_once(run_script(connection, sql, false, std::slice::from_ref(step))).unwrap().remove(0);
            if step.statement.role.writes && !rows.is_empty() {
                let all = "SELECT key, idempotency_key, input, state, attempts FROM retry_records \
                    WHERE reason IS NOT 'removed' ORDER BY key";
                let records: Vec<(_, _, String, _, _)> =
                    at_once(sqlx::query_as(all).fetch_all(&mut *connection)).unwrap();
                let records = records.into_iter().map(|(key, work, input, state, attempts)| Stored {
                    key,
                    work,
                    input: str::parse(&input).unwrap(),
                    state,
                    attempts,
                });
                let what = format!("process {process}: {} {}", step.statement.name, step.json);
                world.state().ledger.committed(what, records.collect());
            }
            results.push(rows);
        }
        results
    }
}

/// Waits for sqlx's thread without letting any other task run, so that a seed always gives the same order.
fn at_once<F: Future>(work: F) -> F::Output {
    struct Unpark(std::thread::Thread);

    impl Wake for Unpark {
        fn wake(self: Arc<Self>) {
            self.0.unpark();
        }
    }

    let (mut work, waker) = (pin!(work), Waker::from(Arc::new(Unpark(std::thread::current()))));
    loop {
        match work.as_mut().poll(&mut Context::from_waker(&waker)) {
            Poll::Ready(output) => return output,
            Poll::Pending => std::thread::park(),
        }
    }
}
