//! Durable calls beside hand-written SQL, and `resume` on a large store.
//!
//! It takes the URL of a throw-away database, whose records it deletes.

use std::cell::Cell;
use std::io;
use std::str::FromStr;
use std::time::Instant;

use anyhow::{Context, Result};
use retry_runtime::durable::Store;
use retry_runtime::retry;
use sqlx::AssertSqlSafe;
use sqlx::sqlite::{SqliteConnectOptions, SqliteJournalMode, SqlitePoolOptions};

const CALLS: u32 = 500;
const DUE: u32 = 2000;

#[retry(network, name = "bench", durable(store, key))]
async fn work(store: &Store, key: String) -> io::Result<()> {
    Ok(())
}

async fn per_second(mut call: impl AsyncFnMut(String) -> Result<()>) -> Result<f64> {
    let start = Instant::now();
    for key in 0..CALLS {
        call(key.to_string()).await?;
    }
    Ok(f64::from(CALLS) / start.elapsed().as_secs_f64())
}

/// Inserts `count` waiting records, which are due at `due_at`.
fn fill(prefix: &str, count: u32, due_at: &str) -> String {
    format!(
        "WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < {count}) \
         INSERT INTO retry_records (name, key, state, attempts, leased, token, started_at, written_at, due_at, policy, \
         idempotency_key) SELECT 'bench', '{prefix}' || n, 'waiting', 1, 0, n, 0, 0, {due_at}, 'network', \
         '00000000-0000-4000-8000-000000000000' FROM numbers"
    )
}

/// Finishes the records that are due, and returns how many that is each second.
async fn resume_rate(store: &Store) -> Result<f64> {
    let (start, done, finished) = (Instant::now(), Cell::new(0), tokio::sync::Notify::new());
    let (done, finished) = (&done, &finished);
    let call = |key, ()| async move {
        work(store, key).await.expect("the store works");
        if done.replace(done.get() + 1) + 1 == DUE {
            finished.notify_one();
        }
    };
    tokio::select! {
        ended = store.resume("bench", 16, call) => ended?,
        () = finished.notified() => {}
    }
    let rate = f64::from(DUE) / start.elapsed().as_secs_f64();
    // The dropped worker's last look may still run, and would lease records of the next round.
    tokio::time::sleep(std::time::Duration::from_millis(500)).await;
    Ok(rate)
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

/// The two databases' pools differ in type.
macro_rules! measure {
    ($store:expr, $pool:expr) => {{
        let (store, pool) = ($store, $pool);
        let run = async |sql: String| sqlx::raw_sql(AssertSqlSafe(sql)).execute(&pool).await;
        run("DELETE FROM retry_records; CREATE TABLE IF NOT EXISTS by_hand (key TEXT PRIMARY KEY, attempts INTEGER)".into()).await?;
        let by_hand = async |key: String| {
            let claim = "INSERT INTO by_hand VALUES ($1, 1) ON CONFLICT (key) DO UPDATE SET attempts = by_hand.attempts + 1";
            sqlx::query(claim).bind(&key).execute(&pool).await?;
            sqlx::query("DELETE FROM by_hand WHERE key = $1").bind(&key).execute(&pool).await?;
            Ok(())
        };
        let (mut ours, mut theirs) = (Vec::new(), Vec::new());
        for _ in 0..21 {
            ours.push(per_second(async |key| Ok(work(&store, key).await?)).await?);
            theirs.push(per_second(by_hand).await?);
        }
        let ratio = median(ours.iter().zip(&theirs).map(|(ours, theirs)| ours / theirs).collect());
        println!("calls per second: {:.0} durable, {:.0} by hand, ratio {ratio:.2}", median(ours), median(theirs));

        for waiting in [10_000, 1_000_000] {
            run(format!("DELETE FROM retry_records; {}; ANALYZE", fill("later", waiting, "9000000000000 + n"))).await?;
            let mut rates = Vec::new();
            for _ in 0..5 {
                run(fill("due", DUE, "n")).await?;
                rates.push(resume_rate(&store).await?);
            }
            println!("resume beside {waiting} waiting records: {:.0} per second", median(rates));
        }
        // Long enough for an idle worker's scan of every record.
        let _ = tokio::time::timeout(std::time::Duration::from_secs(3), store.resume("bench", 16, |key, ()| work(&store, key))).await;
    }};
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let url = std::env::args().nth(1).context("give a database URL, such as sqlite://bench.db")?;
    let store = Store::open(&url).await?;
    // The hand-written side gets the settings that `Store::open` uses.
    if url.starts_with("sqlite") {
        let options = SqliteConnectOptions::from_str(&url)?.journal_mode(SqliteJournalMode::Wal);
        measure!(
            store,
            SqlitePoolOptions::new()
                .max_connections(4)
                .test_before_acquire(false)
                .connect_with(options)
                .await?
        );
    } else {
        measure!(store, sqlx::PgPool::connect(&url).await?);
    }
    let status = std::fs::read_to_string("/proc/self/status")?;
    println!(
        "peak memory: {}",
        status.lines().find_map(|line| line.strip_prefix("VmHWM:")).context("no VmHWM")?.trim()
    );
    Ok(())
}
