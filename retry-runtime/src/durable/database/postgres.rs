//! A store on Postgres.

use std::collections::HashMap;
use std::io;
use std::str::FromStr;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use sqlx::pool::PoolConnection;
use sqlx::postgres::{PgConnectOptions, PgListener, PgPoolOptions};
use sqlx::{AssertSqlSafe, Connection, Executor, PgConnection, PgPool};
use tokio::time::{sleep, timeout};

use super::commit_error::{POSTGRES_READ_ONLY, has_code};
use super::migrate::{self, Access};
use super::{
    Borrowed, CommitError, Database, DbRow, HeldConnection, Limits, NoticeHandler, PoolOwner, Results,
    Session, Step,
};
use crate::durable::DurableError;
use crate::durable::sql::Statement;

/// The codes for a prepared statement that already exists, does not exist, or is not the one that was meant.
/// A pooler causes them.
const MIXED_UP: [&str; 4] = ["42P05", "26000", "08P01", "22023"];
/// How long to wait for an idle connection to answer, or for a server to say that it is down.
const SIGN_OF_LIFE: Duration = Duration::from_secs(1);
const OPENING: Duration = Duration::from_secs(30);

/// Makes the commit wait for the disk, and for a synchronous standby.
pub(super) const SYNCHRONOUS: &str = "SET LOCAL synchronous_commit = on";

pub(in crate::durable) struct Postgres {
    pool: PgPool,
    owner: PoolOwner,
    statements: Arc<Statements>,
}

impl Postgres {
    /// Opens the store on a pool of its own.
    pub(in crate::durable) async fn connect(url: &str, access: Access) -> Result<Self, DurableError> {
        let options = PgConnectOptions::from_str(url).map_err(DurableError::database)?;
        // The first connection is made without the pool, which would report a server that is down only as a
        // timeout.
        let connection = within(OPENING, PgConnection::connect_with(&options)).await;
        let mut connection = connection.map_err(DurableError::database)?;
        let schema = migrate::postgres(&mut connection, access).await?;
        let _ = within(SIGN_OF_LIFE, connection.close()).await;
        let pool = PgPoolOptions::new().acquire_timeout(OPENING).connect_lazy_with(options);
        Ok(Self::new(pool, PoolOwner::Store, schema))
    }

    /// Opens the store on the application's pool.
    pub(in crate::durable) async fn open(pool: PgPool) -> Result<Self, DurableError> {
        let mut connection = acquire(&pool, OPENING).await.map_err(DurableError::database)?;
        let schema = migrate::postgres(&mut connection, Access::CreateOrUpgrade).await;
        let schema = schema.inspect_err(|_| connection.close_on_drop())?;
        Ok(Self::new(pool, PoolOwner::Application, schema))
    }

    fn new(pool: PgPool, owner: PoolOwner, schema: String) -> Self {
        let statements = Statements { schema, texts: Mutex::default(), names_work: AtomicBool::new(true) };
        Self { pool, owner, statements: Arc::new(statements) }
    }
}

impl Database for Postgres {
    fn session(&self) -> Box<dyn Session> {
        Box::new(Transactions {
            held: HeldConnection::new(self.pool.clone()),
            statements: Arc::clone(&self.statements),
        })
    }

    fn run_in<'a>(
        &'a self,
        transaction: &'a mut Borrowed<'_>,
        step: &'a Step,
        is_named: bool,
    ) -> BoxFuture<'a, Result<Vec<DbRow>, DurableError>> {
        match transaction {
            Borrowed::Postgres(connection) => self
                .statements
                .run(connection, step, is_named)
                .map(|rows| rows.map_err(DurableError::database))
                .boxed(),
            #[cfg(feature = "sqlite")]
            Borrowed::Sqlite(_) => async { Err(super::other_database()) }.boxed(),
        }
    }

    fn listen(&self, on_notice: NoticeHandler) -> Option<BoxFuture<'static, ()>> {
        Some(listen((*self.pool.connect_options()).clone(), on_notice).boxed())
    }

    fn close(&self) -> BoxFuture<'_, ()> {
        Box::pin(async {
            if self.owner == PoolOwner::Store {
                // A connection that has gone silent is not waited for.
                let _ = timeout(SIGN_OF_LIFE * 3, self.pool.close()).await;
            }
        })
    }
}

async fn listen(options: PgConnectOptions, on_notice: NoticeHandler) {
    // The listener has a pool of its own, since it never gives its connection back.
    let pool = PgPoolOptions::new().max_connections(1).idle_timeout(None).max_lifetime(None);
    let pool = pool.connect_lazy_with(options);
    loop {
        // If the listener fails, workers still find work by polling, and the poll reports the cause.
        let _: sqlx::Result<()> = async {
            let mut listener = PgListener::connect_with(&pool).await?;
            listener.eager_reconnect(false);
            listener.listen("retry_records").await?;
            on_notice(None);
            while let Some(notice) = listener.try_recv().await? {
                on_notice(Some(notice.payload()));
            }
            Ok(())
        }
        .await;
        sleep(Duration::from_secs(1)).await;
    }
}

/// The statements of one store.
struct Statements {
    /// The schema that the store was opened in, quoted. Statements name it because a transaction may have any
    /// `search_path`.
    schema: String,
    texts: Mutex<HashMap<&'static str, Arc<str>>>,
    /// Whether named prepared statements work. This becomes `false` once a pooler has mixed them up.
    names_work: AtomicBool,
}

impl Statements {
    fn text(&self, statement: &Statement) -> Arc<str> {
        let mut texts = self.texts.lock().unwrap_or_else(PoisonError::into_inner);
        let in_schema = || statement.postgres.replace(" retry_", &format!(" {}.retry_", self.schema)).into();
        Arc::clone(texts.entry(statement.name).or_insert_with(in_schema))
    }

    async fn run(
        &self,
        connection: &mut PgConnection,
        step: &Step,
        is_named: bool,
    ) -> sqlx::Result<Vec<DbRow>> {
        let text = self.text(step.statement);
        let query = if is_named {
            sqlx::query(AssertSqlSafe(text))
        } else {
            // The added space changes the text. With the same text, sqlx would use the name that it has
            // cached.
            sqlx::query(AssertSqlSafe(format!("{text} "))).persistent(false)
        };
        let rows = query.bind(&step.json).bind(step.statement.name).fetch_all(connection).await?;
        Ok(rows.into_iter().map(DbRow::Postgres).collect())
    }
}

struct Transactions {
    held: HeldConnection<sqlx::Postgres>,
    statements: Arc<Statements>,
}

impl Session for Transactions {
    fn commit<'a>(
        &'a mut self,
        steps: &'a [Step],
        limits: Limits,
    ) -> BoxFuture<'a, Result<Results, CommitError>> {
        Box::pin(async move {
            loop {
                let is_named = self.statements.names_work.load(Relaxed);
                match self.try_once(steps, limits, is_named).await {
                    Err(error) if is_named && !error.is_in_doubt && has_code(&error.cause, &MIXED_UP) => {
                        self.statements.names_work.store(false, Relaxed);
                    }
                    results => return results,
                }
            }
        })
    }
}

impl Transactions {
    async fn try_once(
        &mut self,
        steps: &[Step],
        limits: Limits,
        is_named: bool,
    ) -> Result<Results, CommitError> {
        let Self { held, statements } = self;
        let connection = match held.reuse() {
            Some(connection) => connection,
            None => acquire(&held.pool, limits.total).await.map_err(CommitError::refused)?,
        };
        let (connection, mut is_committing) = (&mut **held.connection.insert(connection), false);
        held.is_unfit = true;
        let transaction = async {
            connection.execute(AssertSqlSafe(begin(limits))).await?;
            let mut results = Vec::with_capacity(steps.len());
            for step in steps {
                results.push(statements.run(connection, step, is_named).await?);
            }
            is_committing = true;
            // A commit that sends a notice waits for other such commits. That wait is not for a locked
            // record, so it has no limit.
            connection.execute("SET LOCAL lock_timeout = 0; COMMIT").await?;
            Ok(results)
        };
        let results = within(limits.total, transaction).await;
        held.is_unfit = match &results {
            Ok(_) => false,
            // After a failover, the connection leads to a standby for as long as it lives.
            Err(error) if has_code(error, &[POSTGRES_READ_ONLY]) => true,
            Err(sqlx::Error::Database(_)) => {
                within(SIGN_OF_LIFE, connection.execute("ROLLBACK")).await.is_err()
            }
            Err(_) => true,
        };
        held.end_transaction();
        results.map_err(if is_committing { CommitError::at_commit } else { CommitError::refused })
    }
}

/// Returns the SQL that begins a transaction. Its settings last only for the transaction, so they suit a
/// shared pool and a pooler.
///
/// The server has the time limit too, and so frees the locks of a client that has gone silent. A queue's
/// statistics are always stale, so every plan but an index scan is turned off.
fn begin(limits: Limits) -> String {
    let (total, lock) = (limits.total.as_millis(), limits.lock.as_millis());
    format!(
        "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL statement_timeout = {total}; SET LOCAL lock_timeout = {lock}; \
         SET LOCAL idle_in_transaction_session_timeout = {total}; SET LOCAL plan_cache_mode = force_generic_plan; \
         SET LOCAL enable_seqscan = off; SET LOCAL enable_bitmapscan = off; SET LOCAL enable_hashjoin = off; \
         SET LOCAL enable_mergejoin = off; SET LOCAL enable_sort = off; SET LOCAL jit = off; {SYNCHRONOUS}"
    )
}

async fn acquire(pool: &PgPool, limit: Duration) -> sqlx::Result<PoolConnection<sqlx::Postgres>> {
    let acquired = within(limit, async {
        // The pool tests an idle connection, and would wait for ever on one that has gone silent. Dropping
        // that wait discards the connection.
        while pool.num_idle() > 0 {
            if let Ok(acquired) = timeout(SIGN_OF_LIFE, pool.acquire()).await {
                return acquired;
            }
        }
        pool.acquire().await
    });
    match acquired.await {
        // A pool hides why it cannot connect, so a direct connection finds out. That is done only while the
        // pool is empty, so that its limit is kept.
        Err(error @ (sqlx::Error::Io(_) | sqlx::Error::PoolTimedOut)) if pool.size() == 0 => {
            let probe = timeout(SIGN_OF_LIFE, PgConnection::connect_with(&pool.connect_options())).await;
            Err(probe.ok().and_then(Result::err).unwrap_or(error))
        }
        acquired => acquired,
    }
}

pub(super) async fn within<T>(
    limit: Duration,
    work: impl Future<Output = sqlx::Result<T>>,
) -> sqlx::Result<T> {
    timeout(limit, work).await.unwrap_or_else(|_| {
        let cause = format!("the database gave no answer, or had no connection free, within {limit:?}");
        Err(io::Error::new(io::ErrorKind::TimedOut, cause).into())
    })
}
