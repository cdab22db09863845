use retry_runtime::durable::{Job, Store};
use retry_runtime::http::RequestExt;
use retry_runtime::retry;

const DELIVER: Job<String> = Job::new("deliver");

#[retry(network, jitter, on = transient, attempt_timeout = 30s, context = cx,
        durable(store = store, job = DELIVER, key = order, input = &url))]
async fn deliver(store: &Store, http: &reqwest::Client, order: String, url: String) -> anyhow::Result<()> {
    http.post(&url).header("Idempotency-Key", cx.idempotency_key().to_string()).send_checked().await?;
    Ok(())
}

async fn place_order(pool: &sqlx::SqlitePool, store: &Store, order: &str, url: String) -> anyhow::Result<()> {
    let mut transaction = pool.begin().await?;
    sqlx::query("INSERT INTO orders (id) VALUES ($1)").bind(order).execute(&mut *transaction).await?;
    DELIVER.enqueue(store, order, &url).in_transaction(&mut transaction).await?;
    Ok(transaction.commit().await?)
}

async fn work(pool: sqlx::SqlitePool, http: reqwest::Client, shutdown: impl Future) -> anyhow::Result<()> {
    let store = Store::from_sqlite_pool(pool).await?;
    let worker = store.worker().job(DELIVER, |order, url| deliver(&store, &http, order, url));
    Ok(worker.concurrency(16).run_until(shutdown).await?)
}

#[tokio::test]
async fn it_delivers_under_one_key() {
    retry_runtime::testing::rehearse(async || {
        let ((url, keys), folder) = (super::receiver().await?, tempfile::tempdir()?);
        let pool = sqlx::SqlitePool::connect(&format!("sqlite://{}/shop.db?mode=rwc", folder.path().display())).await?;
        sqlx::query("CREATE TABLE orders (id TEXT)").execute(&pool).await?;
        let store = Store::from_sqlite_pool(pool.clone()).await?;
        place_order(&pool, &store, "order-1", url).await?;
        let is_delivered = async {
            while !store.list("deliver").await.unwrap().is_empty() {}
        };
        work(pool, retry_examples::client()?, is_delivered).await?;
        assert_eq!(keys.lock().unwrap().len(), 1);
        anyhow::Ok(())
    })
    .await;
}
