//! A transaction on SQLite.

use std::pin::pin;

use futures_util::TryStreamExt;
use sqlx::{AssertSqlSafe, Either, Executor, Sqlite, SqliteConnection};

use super::{Fetched, Link, Results, Step};

/// What commits for a pool in a simulation.
#[cfg(test)]
pub(in crate::durable) type StandIn = Box<
    dyn Fn(&sqlx::SqlitePool, &[Step]) -> futures_util::future::BoxFuture<'static, sqlx::Result<Results>>,
>;

#[cfg(test)]
thread_local! {
    pub(in crate::durable) static STAND_IN: std::cell::RefCell<Option<StandIn>> = const { std::cell::RefCell::new(None) };
}

/// The transaction goes to sqlx's thread as one script. Were it awaited step by step, a task that blocked
/// this thread would keep the write lock from every process.
pub(super) async fn commit(link: &mut Link<Sqlite>, steps: &[Step]) -> sqlx::Result<Results> {
    #[cfg(test)]
    if let Some(commit) =
        STAND_IN.with_borrow(|commit| commit.as_ref().map(|commit| commit(&link.pool, steps)))
    {
        return commit.await;
    }
    let connection = match link.reuse() {
        Some(connection) => connection,
        None => link.pool.acquire().await?,
    };
    let connection = link.connection.insert(connection);
    let is_wrapped = steps.len() > 1 && steps.iter().any(|step| step.statement.role.writes);
    link.is_unfit = is_wrapped;
    let statements = steps.iter().map(|step| step.statement.sqlite).collect::<Vec<_>>().join(";");
    let results = run_script(connection, statements, is_wrapped, steps).await;
    link.is_unfit = false;
    link.rest();
    results
}

pub(in crate::durable) async fn run_script(
    connection: &mut SqliteConnection,
    statements: String,
    is_wrapped: bool,
    steps: &[Step],
) -> sqlx::Result<Results> {
    let script = if is_wrapped { format!("BEGIN IMMEDIATE;{statements};COMMIT") } else { statements };
    let query = steps.iter().fold(sqlx::query(AssertSqlSafe(script)), |query, step| query.bind(&step.json));
    let results = async {
        let (mut replies, mut results, mut rows) =
            (pin!(connection.fetch_many(query)), Vec::new(), Vec::new());
        while let Some(reply) = replies.try_next().await? {
            match reply {
                Either::Left(_) => results.push(std::mem::take(&mut rows)),
                Either::Right(row) => rows.push(Fetched::Sqlite(row)),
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

pub(super) async fn run(connection: &mut SqliteConnection, step: &Step) -> sqlx::Result<Vec<Fetched>> {
    let rows = sqlx::query(step.statement.sqlite).bind(&step.json).fetch_all(connection).await?;
    Ok(rows.into_iter().map(Fetched::Sqlite).collect())
}
