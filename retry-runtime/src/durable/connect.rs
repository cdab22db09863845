//! Making a pool from a URL.

use std::str::FromStr;
use std::time::Duration;

use super::DurableError;
use super::database::Database;

/// What opening a store may do to it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Access {
    CreateOrUpgrade,
    AsItIs,
}

pub(super) async fn connect(url: &str, access: Access) -> Result<Database, DurableError> {
    #[cfg(not(feature = "sqlite"))]
    let _ = access;
    let refuse = |cause: &str| Err(DurableError::Invalid(format!("cannot open the retry store: {cause}")));
    match url.split_once(':').map(|(scheme, _)| scheme) {
        // Each connection would get a temporary database of its own.
        Some("sqlite") if matches!(url.split('?').next(), Some("sqlite:" | "sqlite://")) => {
            refuse("its URL names no file; write `sqlite://retries.db`, or `sqlite::memory:` for a test")
        }
        #[cfg(feature = "sqlite")]
        Some("sqlite") => sqlite(url, access).await,
        #[cfg(not(feature = "sqlite"))]
        Some("sqlite") => refuse("turn on retry-runtime's `sqlite` feature"),
        // sqlx would log the value of a parameter that it does not know.
        Some("postgres" | "postgresql") if url.contains("sslpassword=") => {
            refuse("`sslpassword` is not supported; use a key without one")
        }
        #[cfg(feature = "postgres")]
        Some("postgres" | "postgresql") => postgres(url).map_err(DurableError::Database),
        #[cfg(not(feature = "postgres"))]
        Some("postgres" | "postgresql") => refuse("turn on retry-runtime's `postgres` feature"),
        // The URL is not repeated, since it may hold a password.
        _ => refuse("its URL must start with `sqlite:` or `postgres:`, as in `sqlite://retries.db`"),
    }
}

#[cfg(feature = "sqlite")]
async fn sqlite(url: &str, access: Access) -> Result<Database, DurableError> {
    use sqlx::sqlite::{SqliteConnectOptions, SqlitePoolOptions};

    let options = SqliteConnectOptions::from_str(url)
        .map_err(DurableError::Database)?
        .create_if_missing(access == Access::CreateOrUpgrade)
        .busy_timeout(Duration::from_secs(30))
        // Room for a whole batch, so that its transaction never waits for this thread.
        .row_buffer_size(1 << 16);
    // A database in memory lives as long as its connection, and a second one would lock the first out.
    let in_memory = url.contains(":memory:") || url.contains("mode=memory");
    let pool = SqlitePoolOptions::new().max_connections(if in_memory { 1 } else { 4 });
    let pool = pool.idle_timeout(None).max_lifetime(None).test_before_acquire(false);
    let file = options.get_filename().to_owned();
    pool.connect_with(options).await.map(Database::Sqlite).map_err(|error| match access {
        Access::AsItIs if !file.exists() => {
            DurableError::Invalid(format!("there is no retry store at {}: no such file", file.display()))
        }
        _ => DurableError::Database(error),
    })
}

#[cfg(feature = "postgres")]
fn postgres(url: &str) -> sqlx::Result<Database> {
    let options = sqlx::postgres::PgConnectOptions::from_str(url)?;
    let pool = sqlx::postgres::PgPoolOptions::new().acquire_timeout(Duration::from_secs(30));
    Ok(Database::Postgres(super::database::postgres::Server::new(pool.connect_lazy_with(options))))
}
