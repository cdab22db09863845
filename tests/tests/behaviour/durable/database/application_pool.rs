//! A store in the application's own database keeps to its pool, its schema and its settings.

use futures_util::future::join_all;
use retry_runtime::durable::{Job, Store};
use retry_tests::{Flaky, millis};
use sqlx::Executor;
use sqlx::postgres::PgPoolOptions;
use tokio::time::sleep;

use crate::durable::{QUICK, record, task};
use crate::support::child::eventually;
use crate::support::database::Database;

const TASK: Job<()> = Job::new("task");

#[tokio::test]
#[ignore = "needs Postgres; see CONTRIBUTING.md"]
async fn calls_that_wait_for_a_full_pool_open_no_connection_of_their_own() {
    let (database, flaky) = (Database::postgres().await, Flaky::failing(0));
    let url = format!("{}?application_name=pooled", database.url);
    let pool = PgPoolOptions::new().max_connections(2).connect(&url).await.unwrap();
    let store = Store::from_postgres_pool(pool.clone()).await.unwrap();
    let taken = [pool.acquire().await.unwrap(), pool.acquire().await.unwrap()];
    let watch = async {
        let count = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND application_name = 'pooled'";
        for _ in 0..15 {
            sleep(millis(100)).await;
            assert_eq!(database.number(count).await, 2);
        }
        drop(taken);
    };
    tokio::join!(join_all((0..60).map(|key| task(&store, key.to_string(), QUICK, flaky))), watch);
    assert_eq!(flaky.calls(), 60);
}

#[tokio::test]
#[ignore = "needs Postgres; see CONTRIBUTING.md"]
async fn a_transaction_with_another_search_path_enqueues_in_the_stores_schema() {
    let database = Database::postgres().await;
    database.execute(r#"CREATE SCHEMA "Odd-name"; CREATE SCHEMA tenant"#).await;
    let in_schema =
        async |schema| Store::open(&format!("{}?options[search_path]={schema}", database.url)).await;
    let (store, tenants) = (in_schema(r#""Odd-name""#).await.unwrap(), in_schema("tenant").await.unwrap());
    let mut transaction = sqlx::PgPool::connect(&database.url).await.unwrap().begin().await.unwrap();
    transaction.execute("SET LOCAL search_path = tenant").await.unwrap();
    TASK.enqueue(&store, "a", &()).in_transaction(&mut transaction).await.unwrap();
    transaction.commit().await.unwrap();
    assert_eq!((record(&store, "a").await.attempts, tenants.summary().await.unwrap()), (0, vec![]));
}

#[tokio::test]
#[ignore = "needs Postgres; see CONTRIBUTING.md"]
async fn the_stores_commits_wait_for_the_disk_though_the_pools_do_not() {
    let database = Database::postgres().await;
    let url = format!("{}?options[synchronous_commit]=off", database.url);
    let pool = PgPoolOptions::new().max_connections(1).connect(&url).await.unwrap();
    let store = Store::from_postgres_pool(pool.clone()).await.unwrap();
    database
        .execute("ALTER TABLE retry_records ADD CHECK (current_setting('synchronous_commit') = 'on')")
        .await;
    assert_eq!(task(&store, "a".into(), QUICK, Flaky::failing(1)).await.unwrap(), 2);
    let setting: String = sqlx::query_scalar("SHOW synchronous_commit").fetch_one(&pool).await.unwrap();
    assert_eq!(setting, "off");
}

#[tokio::test]
async fn an_enqueue_waits_for_a_transaction_on_a_shared_pool_in_memory() {
    let pool = sqlx::SqlitePool::connect("sqlite::memory:").await.unwrap();
    let store = Store::from_sqlite_pool(pool.clone()).await.unwrap();
    let mut transaction = pool.begin().await.unwrap();
    TASK.enqueue(&store, "a", &()).in_transaction(&mut transaction).await.unwrap();
    let commit = async {
        sleep(millis(100)).await;
        transaction.commit().await.unwrap();
    };
    tokio::join!(TASK.enqueue(&store, "b", &()), commit).0.unwrap();
    eventually(async || store.list("task").await.unwrap().len() == 2).await;
}

#[tokio::test]
async fn an_input_that_does_not_fit_the_disk_fails_only_its_own_caller() {
    let database = Database::sqlite().await;
    let options: sqlx::sqlite::SqliteConnectOptions = database.url.parse().unwrap();
    let pool = sqlx::SqlitePool::connect_with(options.create_if_missing(true).pragma("max_page_count", "60"));
    let store = Store::from_sqlite_pool(pool.await.unwrap()).await.unwrap();
    let enqueue =
        |key| Job::new("task").enqueue(&store, key, &"x".repeat(if key == 3 { 900_000 } else { 9 }));
    let outcomes = join_all((0..8).map(enqueue).map(IntoFuture::into_future)).await;
    assert!(outcomes.iter().map(Result::is_ok).eq((0..8).map(|key| key != 3)), "{outcomes:?}");
}
