//! The Postgres server that `RETRY_TEST_POSTGRES` names, as `.ci/postgres` starts it.

use std::net::SocketAddr;

use retry_runtime::Transient;
use sqlx::{AssertSqlSafe, Connection, Executor, PgConnection};

pub(crate) fn address() -> SocketAddr {
    let url = std::env::var("RETRY_TEST_POSTGRES").expect("RETRY_TEST_POSTGRES names a throw-away server");
    let address = url.rsplit_once('@').and_then(|(_, address)| address.parse().ok());
    address.expect("RETRY_TEST_POSTGRES is a URL such as postgres://postgres@127.0.0.1:5432")
}

/// The URL of the server's own database, by way of `address`.
pub(crate) fn url(address: SocketAddr) -> String {
    format!("postgres://postgres@{address}/postgres")
}

pub(crate) async fn connect() -> PgConnection {
    PgConnection::connect(&url(address())).await.unwrap()
}

pub(crate) async fn run(connection: &mut PgConnection, sql: &str) -> sqlx::Result<()> {
    connection.execute(AssertSqlSafe(sql)).await.map(drop)
}

/// A connection that holds a new lock, and a query that waits for it.
pub(crate) async fn lock() -> (PgConnection, String) {
    let query = format!("SELECT 1 FROM pg_advisory_lock({})", fastrand::u32(..));
    let mut holder = connect().await;
    run(&mut holder, &query).await.unwrap();
    (holder, query)
}

/// The error's code, whether it is transient, and whether it had no effect.
pub(crate) fn says(error: &sqlx::Error) -> (String, bool, bool) {
    let code = error.as_database_error().and_then(|error| error.code());
    (
        code.unwrap_or_else(|| panic!("no code: {error}")).into_owned(),
        error.is_transient(),
        error.had_no_effect(),
    )
}
