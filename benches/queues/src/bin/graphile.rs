//! graphile_worker, with batched completions and a local queue of `LOCAL_QUEUE` jobs, as its guide advises.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use graphile_worker::{
    IntoTaskHandlerResult, JobSpec, LocalQueueConfig, TaskHandler, WorkerContext, WorkerOptions,
};
use queues::{Task, body};
use serde::{Deserialize, Serialize};

const IS_EMPTY: &str = "SELECT NOT EXISTS (SELECT 1 FROM graphile_worker._private_jobs)";

#[derive(Clone, Deserialize, Serialize)]
struct Empty {}

impl TaskHandler for Empty {
    const IDENTIFIER: &'static str = "empty";

    async fn run(self, _: WorkerContext) -> impl IntoTaskHandlerResult {
        body();
        Ok::<_, String>(())
    }
}

#[tokio::main]
async fn main() -> Result<()> {
    let task = Task::from_arguments()?;
    // The size of the pool that it would make itself.
    let pool = sqlx::postgres::PgPoolOptions::new().max_connections(20).connect(&task.url).await?;
    let options = WorkerOptions::default().pg_pool(pool.clone()).define_job::<Empty>();
    let Some(concurrency) = task.concurrency else {
        let spec = JobSpec::default();
        options.init().await?.create_utils().add_jobs(&vec![(Empty {}, &spec); task.jobs as usize]).await?;
        return Ok(());
    };
    let size = std::env::var("LOCAL_QUEUE").context("set LOCAL_QUEUE")?.parse()?;
    let options = options
        .concurrency(concurrency.into())
        .poll_interval(Duration::from_millis(500))
        .complete_job_batch_delay(Duration::from_millis(5))
        .local_queue(LocalQueueConfig::default().with_size(size));
    let worker = Arc::new(options.init().await?);
    let start = Instant::now();
    let running = tokio::spawn({
        let worker = Arc::clone(&worker);
        async move { worker.run().await }
    });
    task.report(start, async || Ok(sqlx::query_scalar(IS_EMPTY).fetch_one(&pool).await?)).await?;
    worker.request_shutdown();
    Ok(running.await??)
}
