//! Faults that are planted in realistic code, against real servers and databases. Each has a mended twin.
//!
//! Each runs on both kinds of runtime: once, or with `RETRY_TEST_LONG=1` 100 times in all.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use anyhow::Result;
use axum::extract::{Path, State};
use axum::http::{HeaderMap, StatusCode};
use axum::routing::{get, post, put};
use futures_util::{StreamExt, stream};
use retry_runtime::http::{HttpError, RequestExt};
use retry_runtime::retry;
use retry_runtime::testing::rehearse;
use sqlx::{AnyPool, Executor};
use tokio::io::{AsyncReadExt, AsyncSeekExt, AsyncWriteExt};
use tokio::runtime::Builder;

use super::failure;
use crate::drivers::middleware::client;
use crate::support::database::Database;

/// The writes that a server has applied, by their idempotency keys.
type Ledger = Arc<Mutex<HashMap<String, u64>>>;

struct Api {
    http: reqwest::Client,
    url: String,
    ledger: Ledger,
    server: tokio::task::AbortHandle,
    next_invoice: u64,
}

impl Api {
    async fn start() -> Self {
        let charge = async |State(ledger): State<Ledger>, headers: HeaderMap, cents: String| {
            let key = headers.get("idempotency-key").map(|key| key.to_str().unwrap().to_owned());
            let key = key.unwrap_or_else(|| fastrand::u64(..).to_string());
            ledger.lock().unwrap().insert(key, cents.parse().unwrap());
        };
        let create = async |State(ledger): State<Ledger>, Path(name): Path<String>| {
            let existed = ledger.lock().unwrap().insert(name, 1).is_some();
            if existed { StatusCode::CONFLICT } else { StatusCode::CREATED }
        };
        let file = async || {
            let parts = stream::iter(["first ", "second"]).then(async |part| {
                tokio::task::yield_now().await;
                std::io::Result::Ok(part)
            });
            axum::body::Body::from_stream(parts)
        };
        let page = async |Path(cursor): Path<u8>| if cursor < 2 { vec![cursor + 1] } else { Vec::new() };
        let routes = axum::Router::new()
            .route("/charges", post(charge))
            .route("/buckets/{name}", put(create))
            .route("/file", get(file))
            .route("/pages/{cursor}", get(page))
            .route("/checkpoint", put(()));
        let (listener, ledger) =
            (tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap(), Ledger::default());
        let url = format!("http://{}", listener.local_addr().unwrap());
        let server = tokio::spawn(axum::serve(listener, routes.with_state(ledger.clone())).into_future());
        Self { http: client(), url, ledger, server: server.abort_handle(), next_invoice: 0 }
    }

    async fn charge(&self, key: Option<String>) -> Result<(), HttpError> {
        let request = self.http.post(format!("{}/charges", self.url)).body("100");
        key.into_iter()
            .fold(request, |request, key| request.header("Idempotency-Key", key))
            .send_checked()
            .await?;
        Ok(())
    }

    async fn get(&self, path: &str) -> Result<reqwest::Response, HttpError> {
        self.http.get(format!("{}{path}", self.url)).send_checked().await
    }

    async fn put(&self, path: &str) -> Result<(), HttpError> {
        self.http.put(format!("{}{path}", self.url)).send_checked().await.map(drop)
    }

    fn charged(&self) -> u64 {
        self.ledger.lock().unwrap().values().sum()
    }
}

impl Drop for Api {
    fn drop(&mut self) {
        self.server.abort();
    }
}

async fn a_payment_with_no_key(is_mended: bool) {
    #[retry(network, context = cx)]
    async fn pay(api: &Api, is_mended: bool) -> Result<(), HttpError> {
        api.charge(is_mended.then(|| cx.idempotency_key().to_string())).await
    }

    let api = Api::start().await;
    pay(&api, is_mended).await.unwrap();
    assert_eq!(api.charged(), 100);
}

async fn a_key_that_is_made_inside_the_body(is_mended: bool) {
    #[retry(network)]
    async fn pay(api: &Api, key: Option<u64>) -> Result<(), HttpError> {
        api.charge(Some(key.unwrap_or_else(|| fastrand::u64(..)).to_string())).await
    }

    let api = Api::start().await;
    pay(&api, is_mended.then(|| fastrand::u64(..))).await.unwrap();
    assert_eq!(api.charged(), 100);
}

async fn a_create_that_trips_over_its_own_write(is_mended: bool) {
    #[retry(network, context = cx)]
    async fn create(api: &Api, is_mended: bool) -> Result<(), HttpError> {
        match api.put("/buckets/photos").await {
            Err(error)
                if error.status() == Some(StatusCode::CONFLICT) && is_mended && cx.may_have_had_effect() =>
            {
                Ok(())
            }
            result => result,
        }
    }

    create(&Api::start().await, is_mended).await.unwrap();
}

async fn a_download_that_appends_twice(is_mended: bool) {
    #[retry(network, on = transient, keep(file))]
    async fn download(api: &Api, file: &mut tokio::fs::File, is_mended: bool) -> Result<()> {
        if is_mended {
            file.set_len(0).await?;
            file.rewind().await?;
        }
        let mut reply = api.get("/file").await?;
        while let Some(chunk) = reply.chunk().await? {
            file.write_all(&chunk).await?;
        }
        api.put("/checkpoint").await?;
        Ok(file.flush().await?)
    }

    let (mut file, mut text) = (tokio::fs::File::from(tempfile::tempfile().unwrap()), String::new());
    download(&Api::start().await, &mut file, is_mended).await.unwrap();
    file.rewind().await.unwrap();
    file.read_to_string(&mut text).await.unwrap();
    assert_eq!(text, "first second");
}

async fn a_page_that_is_pushed_before_the_cursor_moves(is_mended: bool) {
    #[retry(network)]
    async fn sync(api: &Api, cursor: &mut u8, items: &mut Vec<u8>, is_mended: bool) -> Result<(), HttpError> {
        while let Some(&item) = api.get(&format!("/pages/{cursor}")).await?.bytes().await?.first() {
            if !is_mended {
                items.push(item);
            }
            api.put("/checkpoint").await?;
            if is_mended {
                items.push(item);
            }
            *cursor = item;
        }
        Ok(())
    }

    let mut items = Vec::new();
    sync(&Api::start().await, &mut 0, &mut items, is_mended).await.unwrap();
    assert_eq!(items, [1, 2]);
}

impl Api {
    #[retry(network)]
    async fn bill(&mut self, is_mended: bool) -> Result<(), HttpError> {
        let invoice = self.next_invoice;
        self.next_invoice += u64::from(!is_mended);
        self.charge(Some(format!("invoice {invoice}"))).await?;
        self.next_invoice += u64::from(is_mended);
        Ok(())
    }
}

async fn a_counter_in_self(is_mended: bool) {
    let mut api = Api::start().await;
    api.bill(is_mended).await.unwrap();
    assert_eq!((api.charged(), api.next_invoice), (100, 1));
}

async fn an_inner_key_that_changes_when_the_outer_call_repeats(is_mended: bool) {
    #[retry(network, context = cx)]
    async fn pay(api: &Api, key: Option<String>) -> Result<(), HttpError> {
        api.charge(key.or(Some(cx.idempotency_key().to_string()))).await
    }

    #[retry(network, context = cx)]
    async fn check_out(api: &Api, is_mended: bool) -> Result<(), HttpError> {
        pay(api, is_mended.then(|| cx.idempotency_key().to_string())).await?;
        api.put("/checkpoint").await
    }

    let api = Api::start().await;
    check_out(&api, is_mended).await.unwrap();
    assert_eq!(api.charged(), 100);
}

async fn two_statements_outside_a_transaction(pool: &AnyPool, is_mended: bool) {
    const WITHDRAW: &str = "UPDATE accounts SET cents = cents - 10 WHERE id = 1";
    const DEPOSIT: &str = "UPDATE accounts SET cents = cents + 10 WHERE id = 2";

    #[retry(network)]
    async fn transfer(pool: &AnyPool, is_mended: bool) -> sqlx::Result<()> {
        if !is_mended {
            pool.execute(WITHDRAW).await?;
            return pool.execute(DEPOSIT).await.map(drop);
        }
        // A transaction alone would not do, since the reply to its commit can be lost.
        let mut transaction = pool.begin().await?;
        if transaction
            .execute("INSERT INTO transfers VALUES (7) ON CONFLICT DO NOTHING")
            .await?
            .rows_affected()
            == 1
        {
            transaction.execute(WITHDRAW).await?;
            transaction.execute(DEPOSIT).await?;
        }
        transaction.commit().await
    }

    pool.execute("DELETE FROM transfers; UPDATE accounts SET cents = 100").await.unwrap();
    transfer(pool, is_mended).await.unwrap();
    let cents = sqlx::query_scalar::<_, i64>("SELECT cents FROM accounts ORDER BY id").fetch_all(pool).await;
    assert_eq!(cents.unwrap(), [90, 110]);
}

/// The file's thread may be done before the attempt waits for it, and then that run has nothing to cut.
async fn one_write_on_another_thread(is_mended: bool) {
    #[retry(local_io)]
    async fn record(path: &std::path::Path, is_mended: bool) -> std::io::Result<()> {
        if is_mended {
            return tokio::fs::write(path, "x").await;
        }
        let mut file = tokio::fs::File::from(std::fs::File::options().append(true).open(path)?);
        file.write_all(b"x").await?;
        file.flush().await
    }

    let file = tempfile::NamedTempFile::new().unwrap();
    record(file.path(), is_mended).await.unwrap();
    // A write that was cut goes on by itself, and may have just emptied the file.
    assert!(std::fs::read(&file).unwrap().len() <= 1);
}

/// Checks so many `times` in a row that the fault is found in `culprit`, and that its mended twin passes.
async fn check(times: u32, culprit: &str, scenario: impl AsyncFn(bool)) {
    for _ in 0..times {
        let message = failure(rehearse(async || scenario(false).await)).await;
        assert!(message.contains(&format!("`{culprit}` is not safe to repeat")), "{message}");
        rehearse(async || scenario(true).await).await;
    }
}

async fn check_database(times: u32, database: Database) {
    database
        .execute(
            "CREATE TABLE accounts (id BIGINT, cents BIGINT); INSERT INTO accounts VALUES (1, 0), (2, 0)",
        )
        .await;
    database.execute("CREATE TABLE transfers (id BIGINT PRIMARY KEY)").await;
    sqlx::any::install_default_drivers();
    check(times, "transfer", async |is_mended| {
        let pool = AnyPool::connect(&database.url).await.unwrap();
        two_statements_outside_a_transaction(&pool, is_mended).await;
        pool.close().await;
    })
    .await;
}

macro_rules! planted {
    ($($name:ident: $check:expr;)*) => {$(
        #[test]
        fn $name() {
            let times = if std::env::var_os("RETRY_TEST_LONG").is_some() { 50 } else { 1 };
            for mut runtime in [Builder::new_current_thread(), Builder::new_multi_thread()] {
                runtime.enable_all().build().unwrap().block_on(($check)(times));
            }
        }
    )*};
}

planted! {
    no_key: |times| check(times, "pay", a_payment_with_no_key);
    key_inside: |times| check(times, "pay", a_key_that_is_made_inside_the_body);
    already_exists: |times| check(times, "create", a_create_that_trips_over_its_own_write);
    appends_twice: |times| check(times, "download", a_download_that_appends_twice);
    page_before_cursor: |times| check(times, "sync", a_page_that_is_pushed_before_the_cursor_moves);
    counter_in_self: |times| check(times, "bill", a_counter_in_self);
    inner_key: |times| check(times, "check_out", an_inner_key_that_changes_when_the_outer_call_repeats);
    other_thread: |times| check(times, "record", one_write_on_another_thread);
    no_transaction: async |times| check_database(times, Database::sqlite().await).await;
}

#[tokio::test]
#[ignore = "needs Postgres"]
async fn two_statements_outside_a_transaction_are_found_on_postgres() {
    check_database(3, Database::postgres().await).await;
}
