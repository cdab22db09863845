//! riverqueue, with the pool that its readme gives for SQLite, and its shortest fetch cooldown.

use std::convert::Infallible;
use std::str::FromStr;
use std::time::{Duration, Instant};

use anyhow::Result;
use queues::{Task, body};
use riverqueue::migrate::{PostgresMigrator, SqliteMigrator};
use riverqueue::{Client, ClientBuilder, Job, JobArgs, QueueConfig, WorkOutcome, Workers};
use serde::{Deserialize, Serialize};
use sqlx::sqlite::{SqliteConnectOptions, SqliteJournalMode, SqlitePoolOptions};

const IS_EMPTY: &str = "SELECT NOT EXISTS (SELECT 1 FROM river_job WHERE state IN ('available', 'running'))";

#[derive(Clone, Debug, Deserialize, JobArgs, Serialize)]
#[river(kind = "empty")]
struct Empty {}

async fn run(task: &Task, client: ClientBuilder, is_empty: impl AsyncFnMut() -> Result<bool>) -> Result<()> {
    let Some(concurrency) = task.concurrency else {
        client.build()?.insert_many::<Empty, _>((0..task.jobs).map(|_| Empty {})).await?;
        return Ok(());
    };
    let mut workers = Workers::new();
    workers.add_fn(|_, _: Job<Empty>| async {
        body();
        Ok::<_, Infallible>(WorkOutcome::Complete)
    })?;
    let queue = QueueConfig::new(concurrency.into()).with_fetch_poll_interval(Duration::from_millis(20));
    let client =
        client.workers(workers).fetch_cooldown(Duration::from_millis(1)).queue("default", queue).build()?;
    let start = Instant::now();
    let mut running = client.start()?;
    task.report(start, is_empty).await?;
    Ok(running.stop().await?)
}

#[tokio::main]
async fn main() -> Result<()> {
    let task = Task::from_arguments()?;
    if task.url.starts_with("sqlite") {
        let options = SqliteConnectOptions::from_str(&task.url)?.create_if_missing(true);
        let options = options.journal_mode(SqliteJournalMode::Wal).busy_timeout(Duration::from_secs(5));
        let pool = SqlitePoolOptions::new().max_connections(5).connect_with(options).await?;
        SqliteMigrator::new(pool.clone()).migrate_up().await?;
        let is_empty = async || Ok(sqlx::query_scalar(IS_EMPTY).fetch_one(&pool).await?);
        run(&task, Client::builder(pool.clone()), is_empty).await?;
        pool.close().await;
        Ok(())
    } else {
        let pool = sqlx::PgPool::connect(&task.url).await?;
        PostgresMigrator::new(pool.clone()).migrate_up().await?;
        let is_empty = async || Ok(sqlx::query_scalar(IS_EMPTY).fetch_one(&pool).await?);
        run(&task, Client::builder(pool.clone()), is_empty).await
    }
}
