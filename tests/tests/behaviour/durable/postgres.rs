//! What only Postgres can do wrong: its connections, settings, locks and poolers.

use std::io;
use std::os::unix::fs::PermissionsExt;
use std::sync::{Arc, Mutex};

use futures_util::future::join_all;
use retry_runtime::durable::{Job, Store};
use retry_runtime::{DurableError, retry};
use retry_tests::{Flaky, secs};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

use super::{QUICK, leave_pending, record, task};
use crate::child::eventually;
use crate::database::Database;

const TASK: Job<()> = Job::new("task");

fn address(database: &Database) -> &str {
    database.url.split(['@', '/']).nth(3).unwrap()
}

/// Passes bytes on to the server. The connection that next sends `mark` is never heard from again.
struct Relay {
    url: String,
    mark: Arc<Mutex<Option<&'static str>>>,
    tasks: tokio::task::JoinHandle<()>,
}

impl Relay {
    async fn to(database: &Database, passes_the_mark_on: bool) -> Self {
        let (listener, server) =
            (TcpListener::bind("127.0.0.1:0").await.unwrap(), address(database).to_owned());
        let (url, mark) =
            (database.url.replace(&server, &listener.local_addr().unwrap().to_string()), Arc::default());
        let shared: Arc<Mutex<Option<&str>>> = Arc::clone(&mark);
        let tasks = tokio::spawn(async move {
            let mut connections = tokio::task::JoinSet::<io::Result<()>>::new();
            loop {
                let (mut client, mark) = (listener.accept().await.unwrap().0, Arc::clone(&shared));
                let mut server = TcpStream::connect(&server).await.unwrap();
                connections.spawn(async move {
                    let (mut up, mut down) = ([0; 8192], [0; 8192]);
                    loop {
                        tokio::select! {
                            read = server.read(&mut down) => {
                                let count @ 1.. = read? else { return Ok(()) };
                                client.write_all(&down[..count]).await?;
                            }
                            read = client.read(&mut up) => {
                                let count @ 1.. = read? else { return Ok(()) };
                                let text = String::from_utf8_lossy(&up[..count]);
                                let is_last = mark.lock().unwrap().take_if(|mark| text.contains(*mark)).is_some();
                                if !is_last || passes_the_mark_on {
                                    server.write_all(&up[..count]).await?;
                                }
                                if is_last {
                                    std::future::pending::<()>().await;
                                }
                            }
                        }
                    }
                });
            }
        });
        Self { url, mark, tasks }
    }
}

#[tokio::test]
#[ignore = "needs Postgres; see CONTRIBUTING.md"]
async fn a_connection_that_goes_silent_hangs_nothing_and_repeats_nothing() {
    let case = async |(mark, passes_it_on)| {
        let (database, flaky) = (Database::postgres().await, Flaky::failing(1));
        let relay = Relay::to(&database, passes_it_on).await;
        let store = Store::open(&relay.url).await.unwrap().with_lease(secs(9));
        if mark == "RESERVE" {
            TASK.enqueue(&store, "a", &()).await.unwrap();
        }
        *relay.mark.lock().unwrap() = Some(mark);
        if mark == "RESERVE" {
            store.drain("task", 1, |key, ()| task(&store, key, QUICK, flaky)).await.unwrap();
        } else {
            task(&store, "a".into(), "fixed(1ms), foreground, max_attempts = 2", flaky).await.unwrap();
        }
        let left = store.list("task").await.unwrap();
        assert_eq!((flaky.calls(), *relay.mark.lock().unwrap(), left), (2, None, vec![]), "{mark}");
    };
    let marks = ["BEGIN", "idempotency_key\":", "COMMIT\0", "failure 1", "DELETE", "RESERVE"];
    join_all(marks.into_iter().flat_map(|mark| [(mark, false), (mark, true)]).map(case)).await;
}

#[tokio::test]
#[ignore = "needs Postgres; see CONTRIBUTING.md"]
async fn a_server_that_is_down_is_said_to_be() {
    let database = Database::postgres().await;
    let relay = Relay::to(&database, false).await;
    let store = Store::open(&relay.url).await.unwrap().with_lease(secs(1));
    relay.tasks.abort();
    relay.tasks.await.unwrap_err();
    for result in join_all(["a", "b"].map(|key| task(&store, key.into(), QUICK, Flaky::down()))).await {
        let message = result.unwrap_err().to_string();
        assert!(message.contains("refused"), "{message}");
    }
}

#[tokio::test]
#[ignore = "needs Postgres; see CONTRIBUTING.md"]
async fn a_login_that_is_revoked_ends_a_worker() {
    let (database, role) = (Database::postgres().await, format!("app_{}", fastrand::u64(..)));
    database.execute(&format!("CREATE ROLE {role} LOGIN SUPERUSER")).await;
    let store = Store::open(&database.url.replace("postgres@", &format!("{role}@"))).await.unwrap();
    database.execute(&format!("ALTER ROLE {role} NOLOGIN")).await;
    database
        .execute(&format!("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = '{role}'"))
        .await;
    let error = store.resume("task", 1, |_, ()| async {}).await.unwrap_err();
    assert!(error.to_string().contains("not permitted to log in"), "{error}");
}

/// Calls and jobs that each fail once, from several stores at a time.
async fn busy_stores_lose_nothing(url: &str) {
    let one = async |store: usize| {
        let (store, keys) = (&Store::open(url).await.unwrap(), (0..25).map(|key| format!("{store}-{key}")));
        let flakies = join_all(keys.map(|key| async move {
            let flaky = Flaky::failing(1);
            TASK.enqueue(store, format!("job {key}"), &()).await.unwrap();
            assert_eq!(task(store, key, QUICK, flaky).await.unwrap(), 2);
        }));
        flakies.await;
        let jobs = Flaky::failing(0);
        store.drain("task", 4, |key, ()| task(store, key, QUICK, jobs)).await.unwrap();
        jobs.calls()
    };
    assert_eq!(join_all((0..4).map(one)).await.iter().sum::<usize>(), 100);
    assert_eq!(Store::open_existing(url).await.unwrap().summary().await.unwrap(), []);
}

#[tokio::test]
#[ignore = "needs Postgres; see CONTRIBUTING.md"]
async fn a_default_of_serializable_fails_no_call() {
    let database = Database::postgres().await;
    busy_stores_lose_nothing(&format!(
        "{}?options[default_transaction_isolation]=serializable",
        database.url
    ))
    .await;
}

#[tokio::test]
#[ignore = "needs Postgres and PgBouncer; see CONTRIBUTING.md"]
async fn a_pooler_in_transaction_mode_mixes_nothing_up() {
    let database = Database::postgres().await;
    let port = TcpListener::bind("127.0.0.1:0").await.unwrap().local_addr().unwrap().port();
    let ((host, server_port), settings) =
        (address(&database).split_once(':').unwrap(), database.folder().join("ini"));
    let text = format!(
        "[databases]\n* = host={host} port={server_port} user=postgres\n[pgbouncer]\nlisten_addr = 127.0.0.1\n\
         listen_port = {port}\nunix_socket_dir =\nauth_type = any\npool_mode = transaction\ndefault_pool_size = 3\n\
         ignore_startup_parameters = extra_float_digits\n"
    );
    std::fs::write(&settings, text).unwrap();
    std::fs::set_permissions(database.folder(), PermissionsExt::from_mode(0o755)).unwrap();
    let mut pooler = tokio::process::Command::new("pgbouncer");
    // Debian puts it in a folder that only root has on its path, and it refuses to run as root.
    pooler.env("PATH", format!("{}:/usr/sbin", std::env::var("PATH").unwrap())).arg("--quiet");
    if std::os::unix::fs::MetadataExt::uid(&settings.metadata().unwrap()) == 0 {
        pooler.args(["--user", "postgres"]);
    }
    let _pooler = pooler.arg(&settings).kill_on_drop(true).spawn().expect("PgBouncer is installed");
    eventually(async || TcpStream::connect(("127.0.0.1", port)).await.is_ok()).await;

    let url = database.url.replace(address(&database), &format!("127.0.0.1:{port}"));
    for _ in 0..2 {
        busy_stores_lose_nothing(&url).await;
    }
    let (pool, store) = (sqlx::PgPool::connect(&url).await.unwrap(), Store::open(&url).await.unwrap());
    let mut transaction = pool.begin().await.unwrap();
    TASK.enqueue(&store, "a", &()).in_transaction(&mut transaction).await.unwrap();
    transaction.commit().await.unwrap();
    assert_eq!(record(&store, "a").await.attempts, 0);
}

#[tokio::test]
#[ignore = "needs Postgres; see CONTRIBUTING.md"]
async fn error_text_that_the_database_cannot_hold_is_escaped() {
    #[retry(fixed(1ms), foreground, max_attempts = 2, name = "task", durable(store, key = "é"))]
    async fn fail(store: &Store) -> io::Result<()> {
        Err(io::Error::new(io::ErrorKind::TimedOut, "5 €"))
    }

    let database = Database::postgres().await;
    let name = format!("latin_{}", fastrand::u64(..));
    database.execute(&format!("CREATE DATABASE {name} ENCODING LATIN1 TEMPLATE template0")).await;
    let store = Store::open(&format!("{}/{name}", database.url.rsplit_once('/').unwrap().0)).await.unwrap();
    let (failed, refused) = tokio::join!(fail(&store), TASK.enqueue(&store, "€", &()));
    assert_eq!(failed.unwrap_err().to_string(), "5 €");
    assert!(matches!(refused, Err(DurableError::Database(_))));
    let left = record(&store, "é").await;
    assert_eq!((left.attempts, left.last_error.as_deref()), (2, Some("5 \\u{20ac}")));
}

#[tokio::test]
#[ignore = "needs Postgres; see CONTRIBUTING.md"]
async fn a_record_that_a_transaction_has_locked_holds_up_no_other() {
    let (database, flaky) = (Database::postgres().await, Flaky::failing(0));
    let (store, pool) = (database.store().await, sqlx::PgPool::connect(&database.url).await.unwrap());
    leave_pending(&store, "b", QUICK, ()).await;
    let mut transaction = pool.begin().await.unwrap();
    for key in ["a", "b"] {
        TASK.enqueue(&store, key, &()).replace().in_transaction(&mut transaction).await.unwrap();
    }
    let call = async |key: &str| task(&store, key.into(), QUICK, flaky).await.unwrap();
    let other = async {
        assert_eq!(call("c").await, 1);
        transaction.commit().await.unwrap();
    };
    tokio::join!(call("a"), call("b"), other);
    assert_eq!(store.list("task").await.unwrap(), []);
}

#[tokio::test]
#[ignore = "needs Postgres; see CONTRIBUTING.md"]
async fn new_work_is_announced_to_other_processes_at_its_commit() {
    let database = Database::postgres().await;
    let (store, pool) = (database.store().await, sqlx::PgPool::connect(&database.url).await.unwrap());
    let mut listener = sqlx::postgres::PgListener::connect(&database.url).await.unwrap();
    listener.listen("retry_records").await.unwrap();
    task(&store, "a call is no news".into(), QUICK, Flaky::failing(1)).await.unwrap();
    let mut transaction = pool.begin().await.unwrap();
    Job::new("second").enqueue(&store, 1, &()).in_transaction(&mut transaction).await.unwrap();
    Job::new("first").enqueue(&store, 1, &()).await.unwrap();
    transaction.commit().await.unwrap();
    for name in ["first", "second"] {
        assert_eq!(listener.recv().await.unwrap().payload(), name);
    }
    let listeners =
        "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND query LIKE 'LISTEN%'";
    let worker = store.worker().job(TASK, |_, ()| async {});
    worker.run_until(eventually(async || database.number(listeners).await == 2)).await.unwrap();
    eventually(async || database.number(listeners).await == 1).await;
}
