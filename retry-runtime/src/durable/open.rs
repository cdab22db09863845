//! Opens a store, and starts the thread that all stores do their work on.

use std::sync::{Arc, LazyLock};

use tokio::runtime::{Builder, Handle, Runtime};

use super::database::{self, Access, Database};
use super::test_clock::ClockHold;
use super::{DurableError, Store};

/// The runtime that commits and renews leases for every store of the process.
///
/// With a thread of its own, a task that computes delays no renewal, and a store outlives the runtime that
/// opened it. It never ends, because a connection that it has made for the application's pool depends on it.
static BACKGROUND: LazyLock<Result<Runtime, Arc<sqlx::Error>>> = LazyLock::new(|| {
    let runtime =
        Builder::new_multi_thread().worker_threads(1).thread_name("retry-store").enable_all().build();
    runtime.map_err(|error| Arc::new(error.into()))
});

pub(super) fn background() -> Result<&'static Handle, DurableError> {
    BACKGROUND.as_ref().map(Runtime::handle).map_err(|error| DurableError::Database(Arc::clone(error)))
}

impl Store {
    /// Opens `sqlite://path` or `postgres://…`, and creates or upgrades the tables.
    ///
    /// An SQLite file that is missing is created, for its owner alone to read. It is put in WAL mode. Any
    /// number of processes may open one store at once.
    ///
    /// # Errors
    ///
    /// If the database cannot be reached or written, is corrupt, or comes from a newer release. It is
    /// then left as it was.
    pub async fn open(url: &str) -> Result<Self, DurableError> {
        Self::on(connect(url.into(), Access::CreateOrUpgrade)).await
    }

    /// Opens a store that exists and has this release's format. It creates and upgrades nothing, so it suits
    /// a tool that may be newer than the application.
    ///
    /// # Errors
    ///
    /// As for [`open`](Self::open), except that a read-only store opens. [`DurableError::Invalid`] if there
    /// is no store, or one of an older format.
    pub async fn open_existing(url: &str) -> Result<Self, DurableError> {
        Self::on(connect(url.into(), Access::AsItIs)).await
    }

    /// A store on the application's own SQLite pool, whose settings stay as they are.
    ///
    /// # Errors
    ///
    /// As for [`open`](Self::open).
    #[cfg(feature = "sqlite")]
    pub async fn from_sqlite_pool(pool: sqlx::SqlitePool) -> Result<Self, DurableError> {
        use database::{PoolOwner, sqlite::Sqlite};
        Self::on(async {
            Sqlite::open(pool, PoolOwner::Application, Access::CreateOrUpgrade).await.map(shared)
        })
        .await
    }

    /// A store on the application's own Postgres pool. Leave a connection free to renew leases.
    ///
    /// The store keeps to the schema that it finds or makes its tables in now, whatever a later `search_path`
    /// says.
    ///
    /// # Errors
    ///
    /// As for [`open`](Self::open).
    #[cfg(feature = "postgres")]
    pub async fn from_postgres_pool(pool: sqlx::PgPool) -> Result<Self, DurableError> {
        Self::on(async { database::postgres::Postgres::open(pool).await.map(shared) }).await
    }

    async fn on(
        opening: impl Future<Output = Result<Arc<dyn Database>, DurableError>> + Send + 'static,
    ) -> Result<Self, DurableError> {
        let background = background()?;
        let _clock = ClockHold::new(background);
        let opened = background.spawn(opening).await;
        let database = opened.unwrap_or_else(|_| Err(DurableError::database(sqlx::Error::WorkerCrashed)))?;
        Ok(Self::new(database, background.clone()))
    }
}

fn shared(database: impl Database + 'static) -> Arc<dyn Database> {
    Arc::new(database)
}

pub(super) async fn connect(url: String, access: Access) -> Result<Arc<dyn Database>, DurableError> {
    let refuse = |cause: &str| Err(DurableError::Invalid(format!("cannot open the retry store: {cause}")));
    match url.split_once(':').map(|(scheme, _)| scheme) {
        // With no file name, each connection would get a temporary database of its own.
        Some("sqlite") if matches!(url.split('?').next(), Some("sqlite:" | "sqlite://")) => {
            refuse("its URL names no file; write `sqlite://retries.db`, or `sqlite::memory:` for a test")
        }
        #[cfg(feature = "sqlite")]
        Some("sqlite") => database::sqlite::Sqlite::connect(&url, access).await.map(shared),
        #[cfg(not(feature = "sqlite"))]
        Some("sqlite") => refuse("turn on retry-runtime's `sqlite` feature"),
        // sqlx would log the value of a parameter that it does not know.
        Some("postgres" | "postgresql") if url.contains("sslpassword=") => {
            refuse("`sslpassword` is not supported; use a key without one")
        }
        #[cfg(feature = "postgres")]
        Some("postgres" | "postgresql") => {
            database::postgres::Postgres::connect(&url, access).await.map(shared)
        }
        #[cfg(not(feature = "postgres"))]
        Some("postgres" | "postgresql") => refuse("turn on retry-runtime's `postgres` feature"),
        // The URL is not repeated, since it may hold a password.
        _ => refuse("its URL must start with `sqlite:` or `postgres:`, as in `sqlite://retries.db`"),
    }
}
