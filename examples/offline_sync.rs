//! Queues uploads against a flaky local server, is killed, and finishes them after a restart.
//!
//! `cargo run --example offline_sync`
//!
//! The program is the server, and starts itself twice as the app.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::extract::{Path, State};
use reqwest::StatusCode;
use retry_examples::{client, serve};
use retry_runtime::durable::Store;
use retry_runtime::http::{HttpError, ResponseExt};
use retry_runtime::retry;
use serde::{Deserialize, Serialize};
use tokio::process::Command;

const NOTES: [&str; 3] = ["groceries", "ideas", "trip"];

#[derive(Serialize, Deserialize)]
struct Note {
    text: String,
}

#[derive(Clone)]
struct App {
    store: Store,
    client: reqwest::Client,
    server: String,
}

impl App {
    #[retry(
        exponential(300ms), foreground, on = transient(HttpError), context = cx,
        name = "upload", durable(store = self.store, key = id, input = &note),
    )]
    async fn upload(&self, id: String, note: Note) -> anyhow::Result<()> {
        println!("  {id}: attempt {}, key {}", cx.attempt(), cx.idempotency_key());
        let request = self.client.put(format!("{}/{id}", self.server)).body(note.text);
        let request = request.header("Idempotency-Key", cx.idempotency_key().to_string());
        request.send().await.map_err(HttpError::from)?.check_status()?;
        println!("  {id}: uploaded");
        Ok(())
    }

    async fn write_notes(&self) {
        let mut uploads = tokio::task::JoinSet::new();
        for id in NOTES {
            let app = self.clone();
            uploads
                .spawn(async move { app.upload(id.into(), Note { text: format!("notes on {id}") }).await });
        }
        uploads.join_all().await;
    }
}

/// The requests for each note. The first three fail.
type Requests = Arc<Mutex<BTreeMap<String, u32>>>;

async fn receive(State(requests): State<Requests>, Path(id): Path<String>) -> StatusCode {
    let seen = *requests.lock().unwrap().entry(id).and_modify(|seen| *seen += 1).or_insert(1);
    if seen > 3 { StatusCode::OK } else { StatusCode::SERVICE_UNAVAILABLE }
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    if let [run, database, server] = &std::env::args().skip(1).collect::<Vec<_>>()[..] {
        let store = Store::open(database).await?.with_lease(Duration::from_secs(2));
        let app = App { store, client: client()?, server: server.clone() };
        match &**run {
            "first" => app.write_notes().await,
            // A long-lived app would spawn `resume`, which does not return.
            _ => app.store.drain("upload", 4, |id, note| app.upload(id, note)).await?,
        }
        return Ok(());
    }

    let (requests, folder) = (Requests::default(), tempfile::tempdir()?);
    let routes = axum::Router::new().route("/{id}", axum::routing::put(receive));
    let server = serve(routes.with_state(Arc::clone(&requests))).await?;
    let database = format!("sqlite://{}", folder.path().join("retries.db").display());
    let start = |run: &str| Command::new(std::env::current_exe()?).args([run, &database, &server]).spawn();

    println!("The app queues three uploads:");
    let mut app = start("first")?;
    while requests.lock().unwrap().values().filter(|seen| **seen >= 2).count() < NOTES.len() {
        anyhow::ensure!(app.try_wait()?.is_none(), "the app ended by itself");
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
    app.kill().await?;

    println!("It is killed. The store holds:");
    let store = Store::open(&database).await?;
    for record in store.list("upload").await? {
        println!(
            "  {}: {} attempts made, input {}",
            record.key,
            record.attempts,
            record.input.unwrap_or_default()
        );
    }

    println!("It starts again:");
    anyhow::ensure!(start("second")?.wait().await?.success(), "the app failed");
    println!("Records left: {}", store.list("upload").await?.len());
    Ok(())
}
