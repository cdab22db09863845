//! A webhook outbox: an order and its hook are committed together, and a worker delivers the hook.
//!
//! `cargo run --example outbox`
//!
//! The program is the shop, its customers and the flaky receiver. It stops itself with SIGTERM during a
//! delivery, starts again, and replays the hook that gave up.

use std::collections::HashSet;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Result, ensure};
use axum::Router;
use axum::extract::{Path, State};
use axum::http::{HeaderMap, StatusCode};
use axum::routing::post;
use retry_examples::{client, serve};
use retry_runtime::durable::{Job, RecordState, Store};
use retry_runtime::http::{HttpError, RequestExt};
use retry_runtime::retry;
use serde::{Deserialize, Serialize};
use sqlx::SqlitePool;
use sqlx::sqlite::{SqliteConnectOptions, SqliteJournalMode};
use tokio::sync::Notify;
use tokio::time::sleep;

const DELIVER: Job<Hook> = Job::new("deliver");

#[derive(Serialize, Deserialize)]
struct Hook {
    item: String,
}

#[derive(Clone)]
struct Shop {
    pool: SqlitePool,
    store: Store,
    client: reqwest::Client,
    receiver: String,
}

impl Shop {
    async fn order(&self, id: &str, item: String) -> Result<()> {
        let mut transaction = self.pool.begin_with("BEGIN IMMEDIATE").await?;
        DELIVER
            .enqueue(&self.store, id, &Hook { item: item.clone() })
            .in_transaction(&mut transaction)
            .await?;
        // If the row is refused, the hook is rolled back with it.
        sqlx::query("INSERT INTO orders VALUES ($1, $2)")
            .bind(id)
            .bind(item)
            .execute(&mut *transaction)
            .await?;
        Ok(transaction.commit().await?)
    }

    #[retry(
        exponential(100ms), foreground, max_attempts = 3, on = transient(HttpError), context = cx,
        durable(store = self.store, job = DELIVER, key = id, input = &hook),
    )]
    async fn deliver(&self, id: String, hook: Hook) -> Result<()> {
        println!("  {id}: attempt {}, key {}", cx.attempt(), cx.idempotency_key());
        let request = self.client.post(&self.receiver).body(hook.item);
        let request = request.header("Idempotency-Key", cx.idempotency_key().to_string());
        request.send_checked().await?;
        println!("  {id}: delivered");
        Ok(())
    }

    async fn work_until(&self, shutdown: impl Future) -> Result<()> {
        let worker = self.store.worker().job(DELIVER, |id, hook| self.deliver(id, hook));
        Ok(worker.concurrency(4).grace(Duration::from_secs(30)).run_until(shutdown).await?)
    }
}

async fn place_order(State(shop): State<Shop>, Path(id): Path<String>, item: String) -> (StatusCode, String) {
    match shop.order(&id, item).await {
        Ok(()) => (StatusCode::CREATED, String::new()),
        Err(error) => (StatusCode::INTERNAL_SERVER_ERROR, error.to_string()),
    }
}

/// It fails each hook's first request, and every one for a kettle until it is mended. It is slow with a piano.
#[derive(Default)]
struct Receiver {
    keys: Mutex<HashSet<Vec<u8>>>,
    accepted: Mutex<Vec<String>>,
    /// A hook may come again after it was accepted, if the reply was lost. Only its key tells.
    accepted_keys: Mutex<HashSet<Vec<u8>>>,
    is_mended: AtomicBool,
    has_piano: Notify,
}

async fn receive(State(receiver): State<Arc<Receiver>>, headers: HeaderMap, item: String) -> StatusCode {
    let key = headers["Idempotency-Key"].as_bytes();
    let is_first = receiver.keys.lock().unwrap().insert(key.into());
    if is_first || (item == "kettle" && !receiver.is_mended.load(Ordering::Relaxed)) {
        return StatusCode::SERVICE_UNAVAILABLE;
    }
    if item == "piano" {
        receiver.has_piano.notify_one();
        sleep(Duration::from_millis(500)).await;
    }
    if receiver.accepted_keys.lock().unwrap().insert(key.into()) {
        receiver.accepted.lock().unwrap().push(item);
    }
    StatusCode::OK
}

async fn customers(shop: &Shop, url: &str, receiver: &Receiver) -> Result<()> {
    let order = async |id, item: &'static str| {
        let status = shop.client.post(format!("{url}/orders/{id}")).body(item).send().await?.status();
        println!("  {id}: ordered {item:?}, {status}");
        anyhow::Ok(())
    };
    order("order-1", "book").await?;
    order("order-2", "kettle").await?;
    order("order-3", "").await?;
    while shop
        .store
        .list("deliver")
        .await?
        .iter()
        .any(|hook| !matches!(hook.state, RecordState::Exhausted(_)))
    {
        sleep(Duration::from_millis(20)).await;
    }
    order("order-4", "piano").await?;
    receiver.has_piano.notified().await;
    println!("SIGTERM comes during a delivery, which may finish:");
    signal::send().await
}

async fn open_shop(folder: &tempfile::TempDir, receiver: &Arc<Receiver>) -> Result<Shop> {
    let options = SqliteConnectOptions::new().filename(folder.path().join("shop.db")).create_if_missing(true);
    let pool = SqlitePool::connect_with(options.journal_mode(SqliteJournalMode::Wal)).await?;
    sqlx::query("CREATE TABLE orders (id TEXT PRIMARY KEY, item TEXT CHECK (item <> ''))")
        .execute(&pool)
        .await?;
    Ok(Shop {
        store: Store::from_sqlite_pool(pool.clone()).await?,
        pool,
        client: client()?,
        receiver: serve(Router::new().route("/", post(receive)).with_state(Arc::clone(receiver))).await?,
    })
}

#[tokio::main]
async fn main() -> Result<()> {
    let (receiver, folder) = (Arc::<Receiver>::default(), tempfile::tempdir()?);
    let shop = open_shop(&folder, &receiver).await?;
    let url = serve(Router::new().route("/orders/{id}", post(place_order)).with_state(shop.clone())).await?;

    println!("The shop takes orders, and its worker delivers their hooks:");
    tokio::try_join!(shop.work_until(signal::listen()?), customers(&shop, &url, &receiver))?;

    println!("The worker has stopped. The store holds:");
    for hook in shop.store.list("deliver").await? {
        println!("  {}: {:?}", hook.key, hook.state);
        for failure in shop.store.history("deliver", &hook.key).await? {
            println!("    attempt {}: {}", failure.attempt, failure.error.unwrap_or_default());
        }
    }

    println!("The receiver is mended. The hook is replayed, as by `retryctl replay deliver order-2`:");
    receiver.is_mended.store(true, Ordering::Relaxed);
    ensure!(shop.store.replay("deliver", "order-2").await?, "order-2 had not given up");
    shop.store.worker().job(DELIVER, |id, hook| shop.deliver(id, hook)).drain().await?;
    shop.store.close().await;

    let accepted = receiver.accepted.lock().unwrap();
    println!("The receiver accepted {accepted:?}");
    ensure!(*accepted == ["book", "piano", "kettle"], "a hook was lost or repeated");
    Ok(())
}

#[cfg(unix)]
mod signal {
    use tokio::signal::unix::{SignalKind, signal};

    /// It listens from now on, and not only once the future is polled.
    pub(crate) fn listen() -> std::io::Result<impl Future> {
        let mut terminate = signal(SignalKind::terminate())?;
        Ok(async move { terminate.recv().await })
    }

    pub(crate) async fn send() -> anyhow::Result<()> {
        let kill = format!("kill -TERM {}", std::process::id());
        let status = tokio::process::Command::new("sh").args(["-c", &kill]).status().await?;
        anyhow::ensure!(status.success(), "`{kill}` failed");
        Ok(())
    }
}

#[cfg(not(unix))]
mod signal {
    pub(crate) fn listen() -> std::io::Result<impl Future> {
        Ok(tokio::signal::ctrl_c())
    }

    pub(crate) async fn send() -> anyhow::Result<()> {
        println!("  This system has no SIGTERM: press Ctrl-C.");
        Ok(())
    }
}

#[tokio::test]
async fn a_delivery_is_safe_to_repeat() {
    retry_runtime::testing::rehearse(async || {
        let (receiver, folder) = (Arc::<Receiver>::default(), tempfile::tempdir()?);
        let shop = open_shop(&folder, &receiver).await?;
        shop.order("order-1", "book".into()).await?;
        shop.store.worker().job(DELIVER, |id, hook| shop.deliver(id, hook)).drain().await?;
        shop.store.close().await;
        assert_eq!(*receiver.accepted.lock().unwrap(), ["book"]);
        anyhow::Ok(())
    })
    .await;
}
