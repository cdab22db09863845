//! The small interface behind which SQLite and Postgres look alike.

use std::str::FromStr;
use std::time::Duration;

use sqlx::Row as _;

use super::DurableError;
use super::record::Row;
use super::sql::Statement;

/// A pool on either database.
#[derive(Clone)]
pub(super) enum Database {
    #[cfg(feature = "sqlite")]
    Sqlite(sqlx::SqlitePool),
    #[cfg(feature = "postgres")]
    Postgres(sqlx::PgPool),
}

/// A value for a placeholder. Users' text reaches SQL in no other way.
#[derive(Clone, Copy)]
pub(super) enum Param<'a> {
    Number(i64),
    Text(Option<&'a str>),
}

impl From<i64> for Param<'_> {
    fn from(number: i64) -> Self {
        Self::Number(number)
    }
}

/// Milliseconds, rounded up so that no wait shrinks, and small enough to add to a time.
impl From<Duration> for Param<'_> {
    fn from(duration: Duration) -> Self {
        Self::Number(
            i64::try_from(duration.as_nanos().div_ceil(1_000_000)).unwrap_or(i64::MAX).min(i64::MAX / 2),
        )
    }
}

impl<'a> From<&'a str> for Param<'a> {
    fn from(text: &'a str) -> Self {
        Self::Text(Some(text))
    }
}

/// A stored number of milliseconds. One below zero is zero.
pub(super) fn millis(number: i64) -> Duration {
    Duration::from_millis(number.try_into().unwrap_or(0))
}

/// Expands `$run` once for each database, since sqlx's queries and rows are of a different type in each.
macro_rules! on_either {
    ($database:expr, $statement:expr, $params:expr, |$query:ident, $pool:ident| $run:expr) => {
        match *$database {
            #[cfg(feature = "sqlite")]
            Database::Sqlite(ref $pool) => on_either!(@bind $statement.sqlite, $params, $query, $run),
            #[cfg(feature = "postgres")]
            Database::Postgres(ref $pool) => on_either!(@bind $statement.postgres, $params, $query, $run),
        }
    };
    (@bind $sql:expr, $params:expr, $query:ident, $run:expr) => {{
        let $query = $params.iter().fold(sqlx::query($sql), |query, param| match *param {
            Param::Number(number) => query.bind(number),
            Param::Text(text) => query.bind(text),
        });
        async { $run }.await.map_err(DurableError::Database)
    }};
}

impl Database {
    /// The number of rows that `statement` changed.
    pub(super) async fn execute(
        &self,
        statement: &Statement,
        params: &[Param<'_>],
    ) -> Result<u64, DurableError> {
        on_either!(self, statement, params, |query, pool| Ok(query.execute(pool).await?.rows_affected()))
    }

    /// The first column of the first row.
    pub(super) async fn number(
        &self,
        statement: &Statement,
        params: &[Param<'_>],
    ) -> Result<Option<i64>, DurableError> {
        on_either!(self, statement, params, |query, pool| {
            query.fetch_all(pool).await?.first().map(|row| row.try_get(0)).transpose()
        })
    }

    /// Every row. SQLite commits a statement with `RETURNING` only once all its rows are read.
    pub(super) async fn rows(
        &self,
        statement: &Statement,
        params: &[Param<'_>],
    ) -> Result<Vec<Row>, DurableError> {
        on_either!(self, statement, params, |query, pool| {
            let rows = query.fetch_all(pool).await?;
            let rows = rows.iter().map(|row| {
                // Bytes that are no text become a mark that fails to decode later, for this record alone.
                let optional =
                    |column| row.try_get(column).unwrap_or_else(|_| Some(String::from("\u{FFFD}")));
                let text = |column| optional(column).unwrap_or_default();
                Ok(Row {
                    key: text("key"),
                    state: text("state"),
                    attempts: row.try_get("attempts")?,
                    leased: row.try_get::<i64, _>("leased")? != 0,
                    unreadable: row.try_get::<i64, _>("unreadable")? != 0,
                    token: row.try_get("token")?,
                    started_at: row.try_get("started_at")?,
                    written_at: row.try_get("written_at")?,
                    due_at: row.try_get("due_at")?,
                    previous_wait: row.try_get("previous_wait")?,
                    policy: text("policy"),
                    idempotency_key: text("idempotency_key"),
                    reason: optional("reason"),
                    last_error: optional("last_error"),
                    input: optional("input"),
                    now: row.try_get("now")?,
                })
            });
            rows.collect::<Result<Vec<_>, sqlx::Error>>()
        })
    }

    /// Makes a pool for `url`.
    pub(super) async fn connect(url: &str) -> Result<Self, DurableError> {
        let refuse =
            |cause: &str| Err(DurableError::Invalid(format!("cannot open the retry store: {cause}")));
        match url.split_once(':').map(|(scheme, _)| scheme) {
            // Each connection would get a temporary database of its own.
            Some("sqlite") if matches!(url.split('?').next(), Some("sqlite:" | "sqlite://")) => {
                refuse("its URL names no file; write `sqlite://retries.db`, or `sqlite::memory:` for a test")
            }
            #[cfg(feature = "sqlite")]
            Some("sqlite") => connect_sqlite(url).await.map(Self::Sqlite).map_err(DurableError::Database),
            #[cfg(not(feature = "sqlite"))]
            Some("sqlite") => refuse("turn on retry-runtime's `sqlite` feature"),
            // sqlx would log the value of a parameter that it does not know.
            Some("postgres" | "postgresql") if url.contains("sslpassword=") => {
                refuse("`sslpassword` is not supported; use a key without one")
            }
            #[cfg(feature = "postgres")]
            Some("postgres" | "postgresql") => {
                connect_postgres(url).await.map(Self::Postgres).map_err(DurableError::Database)
            }
            #[cfg(not(feature = "postgres"))]
            Some("postgres" | "postgresql") => refuse("turn on retry-runtime's `postgres` feature"),
            // The URL is not repeated, since it may hold a password.
            _ => refuse("its URL must start with `sqlite:` or `postgres:`, as in `sqlite://retries.db`"),
        }
    }

    pub(super) async fn close(&self) {
        match *self {
            #[cfg(feature = "sqlite")]
            Self::Sqlite(ref pool) => pool.close().await,
            #[cfg(feature = "postgres")]
            Self::Postgres(ref pool) => pool.close().await,
        }
    }
}

#[cfg(feature = "sqlite")]
async fn connect_sqlite(url: &str) -> Result<sqlx::SqlitePool, sqlx::Error> {
    use sqlx::sqlite::{SqliteConnectOptions, SqlitePoolOptions};

    let options =
        SqliteConnectOptions::from_str(url)?.create_if_missing(true).busy_timeout(Duration::from_secs(30));
    // A database in memory lives as long as its connection, and a second one would lock the first out.
    let in_memory = url.contains(":memory:") || url.contains("mode=memory");
    let pool = SqlitePoolOptions::new().max_connections(if in_memory { 1 } else { 4 });
    pool.idle_timeout(None).max_lifetime(None).test_before_acquire(false).connect_with(options).await
}

#[cfg(feature = "postgres")]
async fn connect_postgres(url: &str) -> Result<sqlx::PgPool, sqlx::Error> {
    use sqlx::Connection;

    let options = sqlx::postgres::PgConnectOptions::from_str(url)?;
    // A pool would try for half a minute and then report only that it timed out.
    sqlx::PgConnection::connect_with(&options).await?.close().await?;
    Ok(sqlx::PgPool::connect_lazy_with(options))
}
