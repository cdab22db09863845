//! The manual's snippet for tokio-postgres.

use retry_runtime::{Transient, postgres_sqlstate, retry};
use tokio_postgres::{Error, NoTls};

fn may_pass(error: &Error) -> bool {
    let Some(reply) = error.as_db_error() else { return error.is_closed() };
    postgres_sqlstate(reply.code().code(), reply.message()).is_transient()
}

/// Runs a query that gives one number.
#[retry(network, attempt_timeout = 5s, on = transient | cause(error @ Error { .. } if may_pass(error)))]
pub async fn number(url: &str, query: &str) -> anyhow::Result<i32> {
    let (client, connection) = tokio_postgres::connect(url, NoTls).await?;
    tokio::spawn(connection);
    Ok(client.query_one(query, &[]).await?.try_get(0)?)
}
