//! A transaction on Postgres, and its notices.

use std::future::pending;
use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use futures_util::future::{Either, select};
use sqlx::pool::PoolConnection;
use sqlx::postgres::{PgListener, PgPoolOptions};
use sqlx::{AssertSqlSafe, Connection, Executor, PgConnection, PgPool, Postgres};
use tokio::time::{sleep, timeout};

use super::{Fetched, Limits, Link, Results, Step};
use crate::durable::error::has_code;

/// A prepared statement that exists already, does not exist, or is another than was meant.
const MIXED_UP: [&str; 4] = ["42P05", "26000", "08P01", "22023"];
const STARTING_OR_STOPPING: &str = "57P03";

#[derive(Clone)]
pub(in crate::durable) struct Server {
    pub(in crate::durable) pool: PgPool,
    /// Until a pooler that does not track prepared statements shows itself.
    names_work: Arc<AtomicBool>,
}

impl Server {
    pub(in crate::durable) fn new(pool: PgPool) -> Self {
        Self { pool, names_work: Arc::new(AtomicBool::new(true)) }
    }

    pub(super) fn session(&self) -> Session {
        Session { link: Link::new(self.pool.clone()), names_work: Arc::clone(&self.names_work) }
    }

    /// Calls `heard` with the name of new work from any process, and with `None` where some may have been missed.
    pub(in crate::durable) async fn listen(self, heard: impl Fn(Option<&str>)) {
        // A pool of its own, so that the application's loses no connection.
        let pool = PgPoolOptions::new().max_connections(1).idle_timeout(None).max_lifetime(None);
        let pool = pool.connect_lazy_with((*self.pool.connect_options()).clone());
        loop {
            // Polling covers for a listener that fails, and reports the cause.
            let _: sqlx::Result<()> = async {
                let mut listener = PgListener::connect_with(&pool).await?;
                listener.eager_reconnect(false);
                listener.listen("retry_records").await?;
                heard(None);
                while let Some(notice) = listener.try_recv().await? {
                    heard(Some(notice.payload()));
                }
                Ok(())
            }
            .await;
            sleep(Duration::from_secs(1)).await;
        }
    }
}

pub(in crate::durable) struct Session {
    link: Link<Postgres>,
    names_work: Arc<AtomicBool>,
}

impl Session {
    pub(super) async fn commit(&mut self, steps: &[Step], limits: Limits) -> sqlx::Result<Results> {
        loop {
            let connection = match self.link.reuse() {
                Some(connection) => connection,
                None => acquire(&self.link.pool, limits.total).await?,
            };
            let (connection, is_named) =
                (self.link.connection.insert(connection), self.names_work.load(Relaxed));
            self.link.is_unfit = true;
            let results = within(limits.total, async {
                let results = transact(connection, steps, limits, is_named).await;
                self.link.is_unfit = match &results {
                    Ok(_) => false,
                    Err(sqlx::Error::Database(_)) => connection.execute("ROLLBACK").await.is_err(),
                    Err(_) => true,
                };
                results
            })
            .await;
            self.link.rest();
            match results {
                Err(error) if is_named && has_code(&error, &MIXED_UP) => {
                    self.names_work.store(false, Relaxed)
                }
                results => return results,
            }
        }
    }
}

/// The settings last for the transaction alone, so they suit a shared pool and a pooler. The server has the
/// time limit too, and so frees the locks of a client that has gone silent. A queue's statistics are
/// always stale, so the planner is left nothing but the indexes.
async fn transact(
    connection: &mut PgConnection,
    steps: &[Step],
    limits: Limits,
    is_named: bool,
) -> sqlx::Result<Results> {
    let (total, lock) = (limits.total.as_millis(), limits.lock.as_millis());
    let begin = format!(
        "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL statement_timeout = {total}; SET LOCAL lock_timeout = {lock}; \
         SET LOCAL idle_in_transaction_session_timeout = {total}; SET LOCAL plan_cache_mode = force_generic_plan; \
         SET LOCAL enable_seqscan = off; SET LOCAL enable_bitmapscan = off; SET LOCAL enable_hashjoin = off; \
         SET LOCAL enable_mergejoin = off; SET LOCAL enable_sort = off; SET LOCAL jit = off"
    );
    connection.execute(AssertSqlSafe(begin)).await?;
    let mut results = Vec::with_capacity(steps.len());
    for step in steps {
        results.push(run(connection, step, is_named).await?);
    }
    connection.execute("COMMIT").await?;
    Ok(results)
}

pub(super) async fn run(
    connection: &mut PgConnection,
    step: &Step,
    is_named: bool,
) -> sqlx::Result<Vec<Fetched>> {
    let query = if is_named {
        sqlx::query(step.statement.postgres)
    } else {
        // With the same text, sqlx would use the name that it has cached.
        sqlx::query(AssertSqlSafe(format!("{} ", step.statement.postgres))).persistent(false)
    };
    let rows = query.bind(&step.json).bind(step.statement.name).fetch_all(connection).await?;
    Ok(rows.into_iter().map(Fetched::Postgres).collect())
}

/// A pool hides a server that is down behind its own timeout, so a slow one is checked on.
pub(in crate::durable) async fn acquire(
    pool: &PgPool,
    limit: Duration,
) -> sqlx::Result<PoolConnection<Postgres>> {
    let down = async {
        sleep(Duration::from_millis(250)).await;
        match PgConnection::connect_with(&pool.connect_options()).await {
            Err(error)
                if matches!(error, sqlx::Error::Io(_)) || has_code(&error, &[STARTING_OR_STOPPING]) =>
            {
                return Err(error);
            }
            Err(_) => {}
            Ok(connection) => drop(connection.close().await),
        }
        pending().await
    };
    let (acquired, down) = (std::pin::pin!(pool.acquire()), std::pin::pin!(down));
    within(limit, async {
        let (Either::Left((result, _)) | Either::Right((result, _))) = select(acquired, down).await;
        result
    })
    .await
}

pub(in crate::durable) async fn within<T>(
    limit: Duration,
    work: impl Future<Output = sqlx::Result<T>>,
) -> sqlx::Result<T> {
    timeout(limit, work).await.unwrap_or_else(|_| {
        let cause = format!("the database gave no answer, or had no connection free, within {limit:?}");
        Err(io::Error::new(io::ErrorKind::TimedOut, cause).into())
    })
}
