//! The database goes away and comes back.

use std::io;
use std::path::Path;

use retry_runtime::durable::{Job, Store};
use retry_runtime::retry;
use retry_tests::{Flaky, millis, secs};
use sqlx::{Connection, Executor};
use tokio::time::sleep;

use crate::durable::leave_pending;
use crate::support::child::eventually;
use crate::support::database::Database;

#[retry(network, name = "task", durable(store, key))]
async fn finish(
    store: &Store,
    key: String,
    done: &std::sync::Mutex<Vec<String>>,
    calls: &Flaky,
) -> io::Result<()> {
    let _ = calls.count();
    sleep(millis(50)).await;
    done.lock().unwrap().push(key.clone());
    Ok(())
}

async fn a_worker_carries_on(database: &Database, outage: impl Future<Output = ()>) {
    let (store, done, calls) =
        (database.store().await.with_lease(secs(1)), Default::default(), Flaky::down());
    let keys: Vec<_> = (10..40).map(|key| key.to_string()).collect();
    for key in &keys {
        leave_pending(&store, key, "fixed(1ms), foreground", ()).await;
    }
    let trouble = async {
        eventually(async || calls.calls() >= 4).await;
        outage.await;
    };
    let (drained, ()) = tokio::join!(
        store
            .worker()
            .job(Job::new("task"), |key, ()| finish(&store, key, &done, calls))
            .concurrency(2)
            .drain(),
        trouble
    );
    drained.unwrap();
    let mut done = done.into_inner().unwrap();
    done.sort();
    done.dedup();
    assert_eq!((done, store.list("task").await.unwrap()), (keys, vec![]));
}

#[tokio::test]
async fn an_sqlite_file_that_is_locked_for_two_leases() {
    let database = Database::sqlite().await;
    let outage = async {
        let mut hog = sqlx::SqliteConnection::connect(&database.url).await.unwrap();
        hog.execute("BEGIN EXCLUSIVE").await.unwrap();
        sleep(secs(2)).await;
        hog.close().await.unwrap();
    };
    a_worker_carries_on(&database, outage).await;
}

/// A server of this test's own, since it stops it.
struct Server(tempfile::TempDir);

impl Server {
    fn command(&self, verb: &str) -> std::process::Command {
        let mut command =
            std::process::Command::new(Path::new(env!("CARGO_MANIFEST_DIR")).join("../.ci/postgres"));
        command.arg(verb).arg(self.0.path());
        command
    }

    async fn run(&self, verb: &str) -> String {
        let output = tokio::process::Command::from(self.command(verb)).output().await.unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap().trim().into()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.command("stop").output();
    }
}

#[tokio::test]
#[ignore = "needs Postgres; see CONTRIBUTING.md"]
async fn a_postgres_server_that_stops_and_starts() {
    let server = Server(tempfile::tempdir().unwrap());
    let database = Database::on_server(&server.run("start").await).await;
    let outage = async {
        server.run("stop").await;
        sleep(secs(2)).await;
        server.run("start").await;
    };
    a_worker_carries_on(&database, outage).await;
}
