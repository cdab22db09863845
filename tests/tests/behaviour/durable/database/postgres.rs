//! What only Postgres can do wrong: its connections, settings, locks and poolers.

use std::io;
use std::os::unix::fs::PermissionsExt;

use futures_util::future::join_all;
use retry_runtime::durable::{Enqueued, Job, Store};
use retry_runtime::{DurableError, retry};
use retry_tests::{Flaky, secs};
use tokio::net::{TcpListener, TcpStream};

use super::relay::{Relay, address};
use crate::durable::{QUICK, leave_pending, record, task};
use crate::support::child::eventually;
use crate::support::database::Database;

const TASK: Job<()> = Job::new("task");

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
            store
                .worker()
                .job(Job::new("task"), |key, ()| task(&store, key, QUICK, flaky))
                .concurrency(1)
                .drain()
                .await
                .unwrap();
        } else {
            task(&store, "a".into(), "fixed(1ms), foreground, max_attempts = 2", flaky).await.unwrap();
        }
        let left = store.list("task").await.unwrap();
        assert_eq!((flaky.calls(), *relay.mark.lock().unwrap(), left), (2, None, vec![]), "{mark}");
    };
    let marks = ["BEGIN", "\"work\":", "COMMIT\0", "failure 1", "DELETE", "RESERVE"];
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
    let error =
        store.worker().job(Job::new("task"), |_, ()| async {}).concurrency(1).run().await.unwrap_err();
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
        store
            .worker()
            .job(Job::new("task"), |key, ()| task(store, key, QUICK, jobs))
            .concurrency(4)
            .drain()
            .await
            .unwrap();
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
async fn an_enqueue_in_a_transaction_is_named_only_on_request() {
    let database = Database::postgres().await;
    let (store, pool) = (database.store().await, sqlx::PgPool::connect(&database.url).await.unwrap());
    let mut transaction = pool.begin().await.unwrap();
    // A name that has been prepared once, as by sqlx's migrator, does not show that a pooler would find it again.
    sqlx::query("SELECT 1").execute(&mut *transaction).await.unwrap();
    for (store, key, names) in [(store.clone(), "a", 0), (store.clone().with_prepared_enqueue(), "b", 1)] {
        for outcome in [Enqueued::New, Enqueued::Kept] {
            assert_eq!(
                TASK.enqueue(&store, key, &()).in_transaction(&mut transaction).await.unwrap(),
                outcome
            );
        }
        let named =
            sqlx::raw_sql("SELECT FROM pg_prepared_statements WHERE statement LIKE '%retry_records%'");
        assert_eq!(named.fetch_all(&mut *transaction).await.unwrap().len(), names);
    }
    transaction.commit().await.unwrap();
    assert_eq!(store.list("task").await.unwrap().len(), 2);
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
    leave_pending(&store, "1", QUICK, ()).await;
    let mut transaction = pool.begin().await.unwrap();
    let locked: Vec<_> = (0..12).map(|key| key.to_string()).collect();
    for key in &locked {
        TASK.enqueue(&store, key, &()).replace().in_transaction(&mut transaction).await.unwrap();
    }
    let call = async |key: &str| task(&store, key.into(), QUICK, flaky).await.unwrap();
    let other = async {
        for number in 1..=20 {
            assert_eq!(call("c").await, number);
        }
        transaction.commit().await.unwrap();
    };
    // Those behind the lock would fail, if the others had to wait for their time limit.
    let behind_the_lock = join_all(locked.iter().map(|key| call(key)));
    tokio::join!(behind_the_lock, other);
    assert_eq!(store.list("task").await.unwrap(), []);
}

#[tokio::test]
#[ignore = "needs Postgres; see CONTRIBUTING.md"]
async fn new_work_is_announced_to_other_processes_but_not_from_the_applications_transaction() {
    let database = Database::postgres().await;
    let (store, pool) = (database.store().await, sqlx::PgPool::connect(&database.url).await.unwrap());
    let mut listener = sqlx::postgres::PgListener::connect(&database.url).await.unwrap();
    listener.listen("retry_records").await.unwrap();
    task(&store, "a call is no news".into(), QUICK, Flaky::failing(1)).await.unwrap();
    let mut transaction = pool.begin().await.unwrap();
    Job::new("quiet").enqueue(&store, 1, &()).in_transaction(&mut transaction).await.unwrap();
    Job::new("first").enqueue(&store, 1, &()).await.unwrap();
    transaction.commit().await.unwrap();
    Job::new("second").enqueue(&store, 1, &()).await.unwrap();
    for name in ["first", "second"] {
        assert_eq!(listener.recv().await.unwrap().payload(), name);
    }
    let listeners =
        "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND query LIKE 'LISTEN%'";
    let worker = store.worker().job(TASK, |_, ()| async {});
    worker.run_until(eventually(async || database.number(listeners).await == 2)).await.unwrap();
    eventually(async || database.number(listeners).await == 1).await;
}

#[tokio::test]
#[ignore = "needs Postgres; see CONTRIBUTING.md"]
async fn an_enqueue_whose_reply_is_lost_runs_at_most_once() {
    let case = async |(is_committed, has_a_worker): (bool, bool)| {
        let (database, flaky) = (Database::postgres().await, Flaky::failing(0));
        let (relay, direct) = (Relay::to(&database, is_committed).await, database.store().await);
        let store = Store::open(&relay.url).await.unwrap().with_lease(secs(9));
        let worker = || direct.worker().job(TASK, |key, ()| task(&direct, key, QUICK, flaky));
        *relay.mark.lock().unwrap() = Some("COMMIT\0");
        let enqueued: Result<_, _> = tokio::select! {
            enqueued = TASK.enqueue(&store, "a", &()).into_future() => enqueued,
            ended = worker().run(), if has_a_worker => panic!("{ended:?}"),
        };
        // A busy disk may keep the commit for longer than the store waits.
        let commits = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND backend_xid IS NOT NULL";
        eventually(async || database.number(commits).await == 0).await;
        worker().drain().await.unwrap();
        assert_eq!(flaky.calls(), usize::from(is_committed), "{enqueued:?}, with a worker: {has_a_worker}");
        let is_known = matches!(enqueued, Ok(Enqueued::New)) && is_committed;
        assert!(is_known || matches!(enqueued, Err(DurableError::InDoubt(_))), "{enqueued:?}");
    };
    join_all([(false, false), (true, false), (true, true)].map(case)).await;
}

#[tokio::test]
#[ignore = "needs Postgres; see CONTRIBUTING.md"]
async fn connections_to_a_server_that_has_become_read_only_are_dropped() {
    let database = Database::postgres().await;
    let (name, store) = (database.url.rsplit('/').next().unwrap(), database.store().await);
    let set_read_only = async |value| {
        let alter = format!("ALTER DATABASE {name} SET default_transaction_read_only = {value}");
        database.execute(&format!("BEGIN READ WRITE; {alter}; COMMIT")).await;
    };
    set_read_only("on").await;
    join_all((0..4).map(|_| store.summary())).await;
    set_read_only("off").await;
    assert_eq!(task(&store, "a".into(), QUICK, Flaky::failing(1)).await.unwrap(), 2);
}

#[tokio::test]
#[ignore = "needs Postgres; see CONTRIBUTING.md"]
async fn statistics_of_an_empty_queue_do_not_make_a_backlog_dearer() {
    const JOBS: i64 = 2000;
    let (database, flaky) = (Database::postgres().await, Flaky::failing(0));
    let store = database.store().await;
    let drain = async |jobs| {
        let enqueues = (0..jobs).map(|key| TASK.enqueue(&store, key, &()).into_future());
        futures_util::future::try_join_all(enqueues).await.unwrap();
        store.worker().job(TASK, |key, ()| task(&store, key, QUICK, flaky)).drain().await.unwrap();
    };
    TASK.enqueue(&store, "one", &()).await.unwrap();
    database.execute("ALTER TABLE retry_records SET (autovacuum_enabled = off); ANALYZE retry_records").await;
    for _ in 0..8 {
        drain(2).await;
    }
    drain(JOBS).await;
    store.close().await;
    // A connection reports its counts when it ends.
    let table = "FROM pg_stat_user_tables WHERE relname = 'retry_records'";
    eventually(async || database.number(&format!("SELECT n_tup_del {table}")).await == JOBS + 17).await;
    // The other indexes keep dead entries for as long as any transaction on the server is open.
    let entries = "SELECT idx_tup_read FROM pg_stat_user_indexes WHERE indexrelname = 'retry_records_pkey'";
    let read = database.number(&format!("SELECT (seq_tup_read + ({entries}))::bigint {table}")).await;
    assert!(read < JOBS * 30, "{} rows and entries for each job", read / JOBS);
}

/// Each commit that has a notice waits for one lock of the whole server. A trigger stands in for that here.
#[tokio::test]
#[ignore = "needs Postgres; see CONTRIBUTING.md"]
async fn a_commit_that_waits_for_a_lock_is_not_begun_again() {
    let database = Database::postgres().await;
    let (store, pool) = (database.store().await, sqlx::PgPool::connect(&database.url).await.unwrap());
    let trigger = "CREATE SEQUENCE commits; CREATE FUNCTION wait() RETURNS trigger LANGUAGE plpgsql \
        AS 'BEGIN PERFORM nextval(''commits''), pg_advisory_xact_lock(1); RETURN new; END'; \
        CREATE CONSTRAINT TRIGGER wait AFTER INSERT ON retry_records INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION wait()";
    database.execute(trigger).await;
    let mut other = pool.begin().await.unwrap();
    sqlx::query("SELECT pg_advisory_xact_lock(1)").execute(&mut *other).await.unwrap();
    let let_go = async {
        tokio::time::sleep(retry_tests::millis(300)).await;
        other.commit().await.unwrap();
    };
    tokio::join!(TASK.enqueue(&store, "a", &()), let_go).0.unwrap();
    assert_eq!(database.number("SELECT last_value FROM commits").await, 1);
}
