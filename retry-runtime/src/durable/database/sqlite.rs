//! A store on SQLite.

use std::fs::OpenOptions;
use std::path::Path;
use std::pin::pin;
use std::str::FromStr;
use std::time::{Duration, Instant};

use futures_util::future::BoxFuture;
use futures_util::{FutureExt, TryStreamExt};
use sqlx::sqlite::{SqliteConnectOptions, SqlitePoolOptions};
use sqlx::{AssertSqlSafe, Either, Executor, SqliteConnection, SqlitePool};

use super::commit_error::is_cache_locked;
use super::migrate::{self, Access};
use super::{
    Borrowed, CommitError, Database, DbRow, ErrorScope, HeldConnection, Limits, PoolOwner, Results, Session,
    Step,
};
use crate::durable::DurableError;

/// How long a write waits for the one lock that a file has.
const LOCK_WAIT: Duration = Duration::from_secs(30);
/// The oldest SQLite that a store accepts. Earlier versions can corrupt a file in WAL mode, when one
/// connection writes while another checkpoints.
const LOWEST_VERSION: [u32; 3] = [3, 51, 3];

pub(in crate::durable) struct Sqlite {
    pool: SqlitePool,
    owner: PoolOwner,
}

impl Sqlite {
    /// Makes a pool, and opens the store on that.
    pub(in crate::durable) async fn connect(url: &str, access: Access) -> Result<Self, DurableError> {
        let pool = connect(url, access).await?;
        let opened = async {
            let sqlite = Self::open(pool.clone(), PoolOwner::Store, access).await?;
            // The journal mode is changed only now that the file is known to be a store that we may write.
            if access == Access::CreateOrUpgrade {
                turn_wal_on(&pool).await?;
            }
            Ok(sqlite)
        };
        let opened = opened.await;
        if opened.is_err() {
            pool.close().await;
        }
        opened
    }

    pub(in crate::durable) async fn open(
        pool: SqlitePool,
        owner: PoolOwner,
        access: Access,
    ) -> Result<Self, DurableError> {
        let version = sqlx::query_scalar("SELECT sqlite_version()").fetch_one(&pool);
        let version: String = version.await.map_err(DurableError::database)?;
        check_version(&version)?;
        migrate::sqlite(&pool, access).await?;
        Ok(Self { pool, owner })
    }
}

fn check_version(version: &str) -> Result<(), DurableError> {
    if version.split('.').map(|part| part.parse().unwrap_or(0)).ge(LOWEST_VERSION) {
        return Ok(());
    }
    Err(DurableError::Invalid(format!(
        "the retry store needs SQLite 3.51.3 or later, which mends a corruption of WAL files, and this program has \
         {version}; link the SQLite that libsqlite3-sys bundles, or a newer one of your own"
    )))
}

async fn connect(url: &str, access: Access) -> Result<SqlitePool, DurableError> {
    let options = SqliteConnectOptions::from_str(url)
        .map_err(DurableError::database)?
        .create_if_missing(access == Access::CreateOrUpgrade)
        .busy_timeout(LOCK_WAIT)
        // The buffer holds a whole batch, so that a transaction never waits for the thread that reads its
        // rows.
        .row_buffer_size(1 << 16);
    let (file, is_in_memory) =
        (options.get_filename().to_owned(), url.contains(":memory:") || url.contains("mode=memory"));
    if access == Access::CreateOrUpgrade && !is_in_memory && !url.split(['?', '&']).any(|it| it == "mode=ro")
    {
        create_privately(&file);
    }
    // A database in memory lives as long as its connection, and a second one would lock the first out.
    let pool = SqlitePoolOptions::new().max_connections(if is_in_memory { 1 } else { 4 });
    let pool = pool.idle_timeout(None).max_lifetime(None).test_before_acquire(false);
    pool.connect_with(options).await.map_err(|error| match access {
        Access::AsItIs if !file.exists() => {
            DurableError::Invalid(format!("there is no retry store at {}: no such file", file.display()))
        }
        _ => DurableError::database(error),
    })
}

/// Makes a file that only its owner can read, unless there is one. SQLite gives its other files the same
/// mode.
fn create_privately(file: &Path) {
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    // SQLite reads a name that starts with `file:` as a URI.
    let name = file.to_str().and_then(|name| name.strip_prefix("file:")).map_or(file, Path::new);
    // An error is ignored, because SQLite meets the same trouble next and reports it.
    let _ = options.write(true).create_new(true).open(name);
}

async fn turn_wal_on(pool: &SqlitePool) -> Result<(), DurableError> {
    // Openers that switch at the same time get "busy" at once, whatever the busy timeout.
    let began = Instant::now();
    loop {
        match pool.execute("PRAGMA journal_mode = WAL").await.map_err(CommitError::refused) {
            Err(error) if error.scope() == ErrorScope::LockedDatabase && began.elapsed() < LOCK_WAIT => {
                tokio::time::sleep(Duration::from_millis(5)).await;
            }
            ended => return Ok(ended.map(drop)?),
        }
    }
}

impl Database for Sqlite {
    fn session(&self) -> Box<dyn Session> {
        Box::new(HeldConnection::new(self.pool.clone()))
    }

    fn run_in<'a>(
        &'a self,
        transaction: &'a mut Borrowed<'_>,
        step: &'a Step,
        _is_named: bool,
    ) -> BoxFuture<'a, Result<Vec<DbRow>, DurableError>> {
        match transaction {
            Borrowed::Sqlite(connection) => run(connection, step).boxed(),
            #[cfg(feature = "postgres")]
            Borrowed::Postgres(_) => async { Err(super::other_database()) }.boxed(),
        }
    }

    fn close(&self) -> BoxFuture<'_, ()> {
        Box::pin(async {
            if self.owner == PoolOwner::Store {
                self.pool.close().await;
            }
        })
    }
}

/// Runs one statement in the application's transaction.
async fn run(connection: &mut SqliteConnection, step: &Step) -> Result<Vec<DbRow>, DurableError> {
    let began = Instant::now();
    loop {
        match sqlx::query(step.statement.sqlite).bind(&step.json).fetch_all(&mut *connection).await {
            Ok(rows) => return Ok(rows.into_iter().map(DbRow::Sqlite).collect()),
            Err(error) if is_cache_locked(&error) && began.elapsed() < LOCK_WAIT => {
                tokio::time::sleep(Duration::from_millis(5)).await;
            }
            Err(error) => return Err(DurableError::database(error)),
        }
    }
}

impl Session for HeldConnection<sqlx::Sqlite> {
    fn commit<'a>(&'a mut self, steps: &'a [Step], _: Limits) -> BoxFuture<'a, Result<Results, CommitError>> {
        Box::pin(async {
            let connection = match self.reuse() {
                Some(connection) => connection,
                None => self.pool.acquire().await.map_err(CommitError::refused)?,
            };
            let results = run_script(self.connection.insert(connection), steps).await;
            self.end_transaction();
            results.map_err(CommitError::at_commit)
        })
    }
}

/// Sends the transaction to sqlx's thread as one script, so that it keeps the write lock no longer than it
/// must.
async fn run_script(connection: &mut SqliteConnection, steps: &[Step]) -> sqlx::Result<Results> {
    let is_wrapped = steps.len() > 1 && steps.iter().any(|step| step.statement.role.writes);
    let statements = steps.iter().map(|step| step.statement.sqlite).collect::<Vec<_>>().join(";");
    let script = if is_wrapped { format!("BEGIN IMMEDIATE;{statements};COMMIT") } else { statements };
    let query = steps.iter().fold(sqlx::query(AssertSqlSafe(script)), |query, step| query.bind(&step.json));
    let results = async {
        let mut replies = pin!(connection.fetch_many(query));
        let (mut results, mut rows) = (Vec::new(), Vec::new());
        while let Some(reply) = replies.try_next().await? {
            match reply {
                Either::Left(_) => results.push(std::mem::take(&mut rows)),
                Either::Right(row) => rows.push(DbRow::Sqlite(row)),
            }
        }
        Ok(results.into_iter().skip(is_wrapped.into()).take(steps.len()).collect())
    }
    .await;
    if is_wrapped && results.is_err() {
        // This fails only where there is nothing to roll back.
        let _ = connection.execute("ROLLBACK").await;
    }
    results
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_version_that_can_corrupt_a_wal_file_is_refused() {
        let versions = ["3.9.9", "3.51.2", "3.51.3", "3.100.0", "4.0.0"];
        assert_eq!(versions.map(|it| super::check_version(it).is_ok()), [false, false, true, true, true]);
    }
}
