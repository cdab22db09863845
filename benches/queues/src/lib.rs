//! What the peers' programs share. They take the `fill` and `drain` verbs of `benches/src/bin/durable.rs`.

use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use tokio::sync::Notify;

static LEFT: AtomicU32 = AtomicU32::new(0);
static ALL_RAN: Notify = Notify::const_new();

pub struct Task {
    pub url: String,
    pub jobs: u32,
    /// None to fill the queue.
    pub concurrency: Option<u16>,
}

impl Task {
    pub fn from_arguments() -> Result<Self> {
        let arguments: Vec<_> = std::env::args().skip(1).collect();
        let (url, jobs, concurrency) = match &arguments[..] {
            [url, verb, jobs] if verb == "fill" => (url, jobs.parse()?, None),
            [url, verb, jobs, concurrency] if verb == "drain" => {
                (url, jobs.parse()?, Some(concurrency.parse()?))
            }
            _ => bail!("give `URL fill JOBS` or `URL drain JOBS CONCURRENCY`"),
        };
        LEFT.store(jobs, Ordering::Relaxed);
        Ok(Self { url: url.clone(), jobs, concurrency })
    }

    /// Prints the rate from `start` until the last result is committed. The database is left alone until every
    /// body has run.
    pub async fn report(
        &self,
        start: Instant,
        mut is_empty: impl AsyncFnMut() -> Result<bool>,
    ) -> Result<()> {
        ALL_RAN.notified().await;
        while !is_empty().await? {
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
        ensure!(LEFT.load(Ordering::Relaxed) == 0, "a job ran twice");
        println!("rate={:.0}", f64::from(self.jobs) / start.elapsed().as_secs_f64());
        Ok(())
    }
}

/// All that a job does.
pub fn body() {
    if LEFT.fetch_sub(1, Ordering::Relaxed) == 1 {
        ALL_RAN.notify_one();
    }
}
