//! One measurement of the store, printed as `name=figure` pairs. `benches/queues/run` makes tables of them.
//!
//! Give it a throw-away database.

use std::io;
use std::str::FromStr;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, Instant, UNIX_EPOCH};

use anyhow::{Context, Result, bail, ensure};
use retry_runtime::durable::{Job, Store};
use retry_runtime::retry;
use sqlx::postgres::PgPoolOptions;
use sqlx::sqlite::{SqliteConnectOptions, SqliteJournalMode, SqlitePoolOptions};
use sqlx::{AssertSqlSafe, Connection, PgPool};
use tokio::sync::Notify;
use tokio::task::JoinSet;

const USAGE: &str = "usage: durable URL VERB
  fill JOBS                 enqueue empty jobs
  backlog JOBS WHEN         the same by SQL, which is quicker for a million; WHEN is due, later or held
  drain JOBS CONCURRENCY    run that many of them
  pass JOBS CONCURRENCY     the same with a `wait_for` that never ends for a backlog's records
  share CONCURRENCY         run jobs beside other processes, until there are none
  starts same|other         the delay from `enqueue` on the worker's `Store`, or another, to the body
  calls                     durable calls one at a time, beside hand-written SQL
  transactions CONNECTIONS  `enqueue` in the application's transactions on Postgres, beside a plain insert
  prepared CONNECTIONS      the same after `with_prepared_enqueue`";

const EMPTY: Job<()> = Job::new("empty");

#[retry(network, durable(store = store, job = EMPTY, key = key, input = &()))]
async fn empty(store: &Store, key: String, body: &(impl Fn() + Sync)) -> io::Result<()> {
    body();
    Ok(())
}

#[retry(network, durable(store = store, job = EMPTY, key = key, input = &()), wait_for = outside_backlog(&key))]
async fn gated(store: &Store, key: String, body: &(impl Fn() + Sync)) -> io::Result<()> {
    body();
    Ok(())
}

async fn outside_backlog(key: &str) {
    if key.starts_with("backlog") {
        std::future::pending().await
    }
}

#[retry(network, name = "call", durable(store, key))]
async fn call(store: &Store, key: String) -> io::Result<()> {
    Ok(())
}

/// Runs `$run` on a pool with the settings of `Store::open`. The two databases' pools differ in type.
macro_rules! with_pool {
    ($url:expr, |$pool:ident| $run:expr) => {
        if $url.starts_with("sqlite") {
            let options = SqliteConnectOptions::from_str($url)?.journal_mode(SqliteJournalMode::Wal);
            let pool = SqlitePoolOptions::new().max_connections(4).test_before_acquire(false);
            let $pool = pool.connect_with(options).await?;
            let answer = $run;
            $pool.close().await;
            answer
        } else {
            let $pool = PgPool::connect($url).await?;
            $run
        }
    };
}

async fn fill(store: &Store, jobs: u32) -> Result<()> {
    // The keys of an earlier fill may still be there.
    let keys = (0..jobs).map(|number| format!("{}-{number}", std::process::id()));
    let enqueues: JoinSet<_> = keys.map(|key| EMPTY.enqueue(store, key, &()).into_future()).collect();
    for enqueued in enqueues.join_all().await {
        enqueued?;
    }
    Ok(())
}

/// Copies a record that `enqueue` wrote.
async fn backlog(store: &Store, url: &str, jobs: u32, state: &str, after: Duration) -> Result<()> {
    EMPTY.enqueue(store, "backlog", &()).after(after).await?;
    let same = "name, attempts, fence, started_at, written_at, policy, idempotency_key, input";
    let copy = format!(
        "WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n + 1 < {jobs}) \
         INSERT INTO retry_records (key, state, due_at, {same}) \
         SELECT key || n, '{state}', due_at - {jobs} + n, {same} FROM retry_records CROSS JOIN numbers WHERE key = 'backlog'"
    );
    with_pool!(url, |pool| sqlx::raw_sql(AssertSqlSafe(copy)).execute(&pool).await.map(drop)?);
    Ok(())
}

async fn records(store: &Store) -> Result<u64> {
    Ok(store.summary().await?.iter().map(|it| it.pending + it.running + it.exhausted + it.unreadable).sum())
}

/// The time is from the worker's start until the last result is committed.
async fn drain(store: &Store, jobs: u32, concurrency: usize, is_gated: bool) -> Result<()> {
    let (before, ran, enough) = (records(store).await?, AtomicU32::new(0), Notify::new());
    ensure!(before >= jobs.into(), "the store has only {before} records");
    let body = || {
        if ran.fetch_add(1, Ordering::Relaxed) + 1 == jobs {
            enough.notify_one();
        }
    };
    let start = Instant::now();
    let worker = match is_gated {
        true => store.worker().job(EMPTY, |key, ()| gated(store, key, &body)),
        false => store.worker().job(EMPTY, |key, ()| empty(store, key, &body)),
    };
    worker.concurrency(concurrency).run_until(enough.notified()).await?;
    let (elapsed, ran) = (start.elapsed(), ran.into_inner());
    ensure!(
        records(store).await? + u64::from(ran) == before,
        "the jobs that ran are not those that are gone"
    );
    println!("rate={:.0}", f64::from(ran) / elapsed.as_secs_f64());
    Ok(())
}

/// Prints how many bodies ran, and the time of day of the worker's start and of the last body.
async fn share(store: &Store, concurrency: usize) -> Result<()> {
    let now = || UNIX_EPOCH.elapsed().unwrap_or_default().as_secs_f64();
    let (start, tally) = (now(), Mutex::new((0, now())));
    let read = || *tally.lock().expect("nothing panics");
    let body = || {
        let mut tally = tally.lock().expect("nothing panics");
        *tally = (tally.0 + 1, now());
    };
    let idle = async {
        while now() - read().1 < 1.0 {
            tokio::time::sleep(Duration::from_millis(250)).await;
        }
    };
    let worker = store.worker().job(EMPTY, |key, ()| empty(store, key, &body));
    worker.concurrency(concurrency).run_until(idle).await?;
    println!("ran={} start={start} end={}", read().0, read().1);
    Ok(())
}

async fn starts(store: &Store, enqueuer: &Store) -> Result<()> {
    let (began, has_begun, mut delays) = (Mutex::new(Instant::now()), Notify::new(), Vec::new());
    let body = || {
        *began.lock().expect("nothing panics") = Instant::now();
        has_begun.notify_one();
    };
    let measure = async {
        tokio::time::sleep(Duration::from_millis(200)).await;
        for key in 0..100 {
            let start = Instant::now();
            EMPTY.enqueue(enqueuer, key, &()).await.expect("the store works");
            has_begun.notified().await;
            delays.push((*began.lock().expect("nothing panics") - start).as_secs_f64() * 1000.0);
            // The worker falls idle again.
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    };
    store.worker().job(EMPTY, |key, ()| empty(store, key, &body)).run_until(measure).await?;
    println!("median_ms={:.1} p95_ms={:.1}", percentile(&mut delays, 50), percentile(&mut delays, 95));
    Ok(())
}

async fn per_second(mut call: impl AsyncFnMut(String) -> Result<()>) -> Result<f64> {
    const CALLS: u32 = 100;
    let start = Instant::now();
    for key in 0..CALLS {
        call(key.to_string()).await?;
    }
    Ok(f64::from(CALLS) / start.elapsed().as_secs_f64())
}

async fn calls(store: &Store, url: &str) -> Result<()> {
    let (mut ours, mut theirs) = (Vec::new(), Vec::new());
    with_pool!(url, |pool| {
        let create = "CREATE TABLE IF NOT EXISTS by_hand (key TEXT PRIMARY KEY, attempts INTEGER)";
        sqlx::query(create).execute(&pool).await?;
        let by_hand = async |key: String| {
            let claim = "INSERT INTO by_hand VALUES ($1, 1) ON CONFLICT (key) DO UPDATE SET attempts = by_hand.attempts + 1";
            sqlx::query(claim).bind(&key).execute(&pool).await?;
            sqlx::query("DELETE FROM by_hand WHERE key = $1").bind(&key).execute(&pool).await?;
            Ok(())
        };
        for _ in 0..11 {
            ours.push(per_second(async |key| Ok(call(store, key).await?)).await?);
            theirs.push(per_second(by_hand).await?);
        }
    });
    compare(ours, theirs);
    Ok(())
}

/// Each transaction writes one row: a job, or a row of an outbox that the application has made itself.
async fn transactions(store: &Store, url: &str, connections: u32) -> Result<()> {
    const EACH: u32 = 50;
    let pool = PgPoolOptions::new().max_connections(connections).connect(url).await?;
    sqlx::query("CREATE TABLE outbox (key TEXT PRIMARY KEY, input TEXT)").execute(&pool).await?;
    let (mut ours, mut theirs) = (Vec::new(), Vec::new());
    for round in 0..22 {
        let (is_ours, start) = (round % 2 == 0, Instant::now());
        let write = |writer| {
            let (store, pool) = (store.clone(), pool.clone());
            async move {
                let mut connection = pool.acquire().await?;
                for key in (0..EACH).map(|number| format!("{round}-{writer}-{number}")) {
                    let mut transaction = connection.begin().await?;
                    if is_ours {
                        EMPTY.enqueue(&store, key, &()).in_transaction(&mut transaction).await?;
                    } else {
                        let insert = sqlx::query("INSERT INTO outbox VALUES ($1, $2)");
                        insert.bind(key).bind("null").execute(&mut *transaction).await?;
                    }
                    transaction.commit().await?;
                }
                anyhow::Ok(())
            }
        };
        let writers: JoinSet<_> = (0..connections).map(write).collect();
        writers.join_all().await.into_iter().collect::<Result<()>>()?;
        let rates = if is_ours { &mut ours } else { &mut theirs };
        rates.push(f64::from(connections * EACH) / start.elapsed().as_secs_f64());
    }
    compare(ours, theirs);
    Ok(())
}

/// Prints the medians of the rates of alternating rounds, and of their ratios.
fn compare(mut ours: Vec<f64>, mut theirs: Vec<f64>) {
    let mut ratios: Vec<_> = ours.iter().zip(&theirs).map(|(ours, theirs)| ours / theirs).collect();
    let [ours, theirs, ratio] = [&mut ours, &mut theirs, &mut ratios].map(|values| percentile(values, 50));
    println!("rate={ours:.0} by_hand={theirs:.0} ratio={ratio:.2}");
}

fn percentile(values: &mut [f64], percent: usize) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() * percent / 100]
}

#[tokio::main]
async fn main() -> Result<()> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let arguments: Vec<_> = arguments.iter().map(String::as_str).collect();
    let (url, verb) = arguments.split_first().context(USAGE)?;
    let store = Store::open(url).await?;
    match verb {
        ["fill", jobs] => fill(&store, jobs.parse()?).await?,
        ["backlog", jobs, "due"] => backlog(&store, url, jobs.parse()?, "waiting", Duration::ZERO).await?,
        ["backlog", jobs, "held"] => backlog(&store, url, jobs.parse()?, "held", Duration::ZERO).await?,
        ["backlog", jobs, "later"] => {
            backlog(&store, url, jobs.parse()?, "waiting", Duration::from_secs(86_400)).await?
        }
        ["drain", jobs, concurrency] => drain(&store, jobs.parse()?, concurrency.parse()?, false).await?,
        ["pass", jobs, concurrency] => drain(&store, jobs.parse()?, concurrency.parse()?, true).await?,
        ["share", concurrency] => share(&store, concurrency.parse()?).await?,
        ["starts", "same"] => starts(&store, &store).await?,
        ["starts", "other"] => starts(&store, &Store::open(url).await?).await?,
        ["calls"] => calls(&store, url).await?,
        ["prepared", connections] => {
            transactions(&store.clone().with_prepared_enqueue(), url, connections.parse()?).await?;
        }
        ["transactions", connections] => transactions(&store, url, connections.parse()?).await?,
        _ => bail!(USAGE),
    }
    store.close().await;
    let status = std::fs::read_to_string("/proc/self/status")?;
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.split_whitespace().next());
    println!("peak_kb={}", peak.context("no VmHWM")?);
    Ok(())
}
