//! Opening a store, and an operator's view of it.

use std::fmt;
use std::time::Duration;

use super::database::{Database, Param};
use super::error::check_text;
use super::migrate::migrate;
use super::{DurableError, MAX_NAME_BYTES, Record, sql};

const DEFAULT_LEASE: Duration = Duration::from_secs(30);
const LEASES: std::ops::RangeInclusive<Duration> = Duration::from_millis(10)..=Duration::from_secs(24 * 3600);

/// The database that holds durable work. Clones share one pool.
#[derive(Clone)]
pub struct Store {
    pub(super) database: Database,
    pub(super) lease: Duration,
}

impl Store {
    /// Opens `sqlite://path` or `postgres://…`, and creates or upgrades the tables.
    ///
    /// An SQLite file is created if it is missing, and put in WAL mode. Any number of processes may open
    /// one store at once.
    ///
    /// # Errors
    ///
    /// If the database cannot be reached or written, is corrupt, or comes from a newer release. It is
    /// then left as it was.
    pub async fn open(url: &str) -> Result<Self, DurableError> {
        let database = Database::connect(url).await?;
        let store = Self::on(database.clone()).await;
        if store.is_err() {
            database.close().await;
        }
        let store = store?;
        #[cfg(feature = "sqlite")]
        match &store.database {
            Database::Sqlite(pool) => {
                // Only now that the file is known to be ours to change. Openers that switch at the same
                // time get "busy" at once, whatever the busy timeout.
                let switch = || async {
                    sqlx::query("PRAGMA journal_mode = WAL")
                        .execute(pool)
                        .await
                        .map_err(DurableError::Database)
                };
                super::lease::persist(tokio::time::Instant::now() + DEFAULT_LEASE, switch).await?;
            }
            #[cfg(feature = "postgres")]
            Database::Postgres(_) => {}
        }
        Ok(store)
    }

    /// A store on the application's own SQLite pool, whose settings stay as they are.
    ///
    /// # Errors
    ///
    /// As for [`open`](Self::open).
    #[cfg(feature = "sqlite")]
    pub async fn from_sqlite_pool(pool: sqlx::SqlitePool) -> Result<Self, DurableError> {
        Self::on(Database::Sqlite(pool)).await
    }

    /// A store on the application's own Postgres pool. Leave a connection free to renew leases.
    ///
    /// # Errors
    ///
    /// As for [`open`](Self::open).
    #[cfg(feature = "postgres")]
    pub async fn from_postgres_pool(pool: sqlx::PgPool) -> Result<Self, DurableError> {
        Self::on(Database::Postgres(pool)).await
    }

    async fn on(database: Database) -> Result<Self, DurableError> {
        migrate(&database).await?;
        Ok(Self { database, lease: DEFAULT_LEASE })
    }

    /// Sets how long a silent holder keeps its work. The default is 30 seconds.
    ///
    /// A running attempt renews its lease each third of this, so it may run for any time. A short lease
    /// recovers sooner from a crash, and gives up sooner on a slow database. With one outside 10ms to 24h,
    /// calls fail with [`DurableError::Invalid`].
    #[must_use]
    pub fn with_lease(self, lease: Duration) -> Self {
        Self { lease, ..self }
    }

    /// The record of one key, if it is unfinished or exhausted.
    ///
    /// # Errors
    ///
    /// If the database fails.
    pub async fn get(&self, name: &str, key: &str) -> Result<Option<Record>, DurableError> {
        Ok(self.records(sql::GET, &[name.into(), key.into()]).await?.pop())
    }

    /// Every record of `name`, by key. For a large store, use [`list_page`](Self::list_page).
    ///
    /// # Errors
    ///
    /// If the database fails.
    pub async fn list(&self, name: &str) -> Result<Vec<Record>, DurableError> {
        self.list_page(name, None, usize::MAX).await
    }

    /// Up to `limit` records of `name`, by key, starting after the key `after`.
    ///
    /// # Errors
    ///
    /// If the database fails.
    pub async fn list_page(
        &self,
        name: &str,
        after: Option<&str>,
        limit: usize,
    ) -> Result<Vec<Record>, DurableError> {
        let limit = Param::Number(limit.try_into().unwrap_or(i64::MAX));
        match after {
            None => self.records(sql::LIST, &[name.into(), limit]).await,
            Some(key) => self.records(sql::LIST_AFTER, &[name.into(), limit, key.into()]).await,
        }
    }

    /// Deletes a record and its input, so that the next call starts afresh. Returns whether there was one.
    ///
    /// An attempt that is running loses its lease.
    ///
    /// # Errors
    ///
    /// If the database fails.
    pub async fn reset(&self, name: &str, key: &str) -> Result<bool, DurableError> {
        Ok(self.database.execute(sql::RESET, &[name.into(), key.into()]).await? > 0)
    }

    /// Deletes the records of `name` that gave up at least `age` ago, and returns their number.
    ///
    /// # Errors
    ///
    /// If the database fails.
    pub async fn prune(&self, name: &str, age: Duration) -> Result<u64, DurableError> {
        self.database.execute(sql::PRUNE, &[name.into(), age.into()]).await
    }

    /// Closes the pool, for every clone and for an application that shares it.
    pub async fn close(&self) {
        self.database.close().await;
    }

    async fn records(
        &self,
        statement: &sql::Statement,
        params: &[Param<'_>],
    ) -> Result<Vec<Record>, DurableError> {
        Ok(self.database.rows(statement, params).await?.into_iter().map(Record::from).collect())
    }

    /// Whether work can be done under `name` with this store's settings.
    pub(super) fn check(&self, name: &str) -> Result<(), DurableError> {
        if !LEASES.contains(&self.lease) {
            return Err(DurableError::Invalid(format!(
                "a lease of {:?} is out of range; use 10ms to 24h",
                self.lease
            )));
        }
        check_text("name", name, MAX_NAME_BYTES)
    }
}

/// A pool's own `Debug` shows its password.
impl fmt::Debug for Store {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Store").field("lease", &self.lease).finish_non_exhaustive()
    }
}
