//! Queues uploads while offline, tries them against a flaky local server once the network is up, is killed, and
//! finishes them after a restart.
//!
//! `cargo run --example offline_sync`
//!
//! The program is the server, and starts itself twice as the app. A line on the app's input stands for the
//! system's notice that the network is up.

use std::collections::BTreeMap;
use std::process::Stdio;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::Context;
use axum::extract::{Path, State};
use reqwest::StatusCode;
use retry_examples::{client, serve};
use retry_runtime::durable::{Job, Store};
use retry_runtime::http::{HttpError, RequestExt};
use retry_runtime::retry;
use serde::{Deserialize, Serialize};
use tokio::io::AsyncWriteExt;
use tokio::process::{Child, Command};
use tokio::sync::watch;

const UPLOAD: Job<Note> = Job::new("upload");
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
    online: watch::Sender<bool>,
}

impl App {
    #[retry(
        exponential(300ms), foreground, on = transient(HttpError), context = cx,
        wait_for = self.online.subscribe().wait_for(|is_up| *is_up),
        durable(store = self.store, job = UPLOAD, key = id, input = &note),
    )]
    async fn upload(&self, id: String, note: Note) -> anyhow::Result<()> {
        println!("  {id}: attempt {}, key {}", cx.attempt(), cx.idempotency_key());
        let request = self.client.put(format!("{}/{id}", self.server)).body(note.text);
        let request = request.header("Idempotency-Key", cx.idempotency_key().to_string());
        request.send_checked().await?;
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

async fn connect(app: &mut Child) -> anyhow::Result<()> {
    Ok(app.stdin.as_mut().context("the app has no input")?.write_all(b"up\n").await?)
}

async fn until(app: &mut Child, holds: impl AsyncFn() -> anyhow::Result<bool>) -> anyhow::Result<()> {
    while !holds().await? {
        anyhow::ensure!(app.try_wait()?.is_none(), "the app ended by itself");
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
    Ok(())
}

async fn show(store: &Store) -> anyhow::Result<()> {
    for record in store.list("upload").await? {
        let input = record.input.unwrap_or_default();
        println!("  {}: {} attempts made, input {input}", record.key, record.attempts);
    }
    Ok(())
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    if let [run, database, server] = &std::env::args().skip(1).collect::<Vec<_>>()[..] {
        let store = Store::open(database).await?.with_lease(Duration::from_secs(2));
        let app = App { store, client: client()?, server: server.clone(), online: watch::Sender::new(false) };
        let online = app.online.clone();
        std::thread::spawn(move || std::io::stdin().lines().for_each(|_| _ = online.send_replace(true)));
        match &**run {
            "first" => app.write_notes().await,
            // A long-lived app would spawn `run`, which does not return.
            _ => {
                app.store.worker().job(UPLOAD, |id, note| app.upload(id, note)).concurrency(4).drain().await?
            }
        }
        return Ok(());
    }

    let (requests, folder) = (Requests::default(), tempfile::tempdir()?);
    let routes = axum::Router::new().route("/{id}", axum::routing::put(receive));
    let server = serve(routes.with_state(Arc::clone(&requests))).await?;
    let database = format!("sqlite://{}", folder.path().join("retries.db").display());
    let store = Store::open(&database).await?;
    let start = |run: &str| {
        let mut app = Command::new(std::env::current_exe()?);
        app.args([run, &database, &server]).stdin(Stdio::piped()).kill_on_drop(true).spawn()
    };

    println!("The app queues three uploads while it is offline. The store holds:");
    let mut app = start("first")?;
    until(&mut app, async || Ok(store.list("upload").await?.len() == NOTES.len())).await?;
    show(&store).await?;
    anyhow::ensure!(requests.lock().unwrap().is_empty(), "a request was sent while offline");

    println!("The network comes up:");
    connect(&mut app).await?;
    let tried_twice = || requests.lock().unwrap().values().filter(|seen| **seen >= 2).count();
    until(&mut app, async || Ok(tried_twice() == NOTES.len())).await?;
    app.kill().await?;

    println!("The app is killed. The store holds:");
    show(&store).await?;

    println!("It starts again, online:");
    let mut app = start("second")?;
    connect(&mut app).await?;
    anyhow::ensure!(app.wait().await?.success(), "the app failed");
    println!("Records left: {}", store.list("upload").await?.len());
    Ok(())
}

#[tokio::test]
async fn an_upload_is_safe_to_repeat() {
    retry_runtime::testing::rehearse(async || {
        let routes = axum::Router::new().route("/{id}", axum::routing::put(receive));
        let (server, store) =
            (serve(routes.with_state(Requests::default())).await?, Store::open("sqlite::memory:").await?);
        let app = App { store, client: client()?, server, online: watch::Sender::new(true) };
        app.upload("trip".into(), Note { text: "pack".into() }).await?;
        assert_eq!(app.store.list("upload").await?, []);
        anyhow::Ok(())
    })
    .await;
}
