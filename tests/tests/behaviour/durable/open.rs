//! Opening stores: shared, old, new, damaged and out of reach.

use std::fs;

use retry_runtime::DurableError;
use retry_runtime::durable::{Job, Store};
use retry_tests::Flaky;
use sqlx::SqlSafeStr;
use sqlx::migrate::{Migration, MigrationType, Migrator};

use crate::durable::{QUICK, leave_pending, task};
use crate::support::database::{Database, on_both};

on_both! {
    a_store_shares_the_applications_pool_and_leaves_its_migrations_alone,
    a_newer_format_is_refused_untouched,
}

async fn a_store_shares_the_applications_pool_and_leaves_its_migrations_alone(database: &Database) {
    let migrator = |versions: i64| {
        let sql =
            |version| sqlx::AssertSqlSafe(format!("CREATE TABLE app_{version} (n INTEGER)")).into_sql_str();
        let migration =
            |version| Migration::new(version, "app".into(), MigrationType::Simple, sql(version), false);
        Migrator::with_migrations((1..=versions).map(migration).collect())
    };
    macro_rules! share {
        ($pool:expr, $from_pool:ident) => {{
            let pool = $pool.await.unwrap();
            migrator(1).run(&pool).await.unwrap();
            let store = Store::$from_pool(pool.clone()).await.unwrap();
            migrator(2).run(&pool).await.unwrap();
            Store::$from_pool(pool.clone()).await.unwrap().close().await;
            assert!(!pool.is_closed());
            store
        }};
    }
    let store = if database.is_sqlite() {
        share!(sqlx::SqlitePool::connect(&format!("{}?mode=rwc", database.url)), from_sqlite_pool)
    } else {
        share!(sqlx::PgPool::connect(&database.url), from_postgres_pool)
    };
    assert_eq!(task(&store, "a".into(), QUICK, Flaky::failing(1)).await.unwrap(), 2);
    assert_eq!(database.number("SELECT count(*) FROM _sqlx_migrations").await, 2);
    assert_eq!(database.store().await.list("task").await.unwrap(), []);
}

async fn a_newer_format_is_refused_untouched(database: &Database) {
    let store = database.store().await;
    leave_pending(&store, "a", QUICK, ()).await;
    store.close().await;
    let columns = "version, description, success, checksum, execution_time";
    database.execute(&format!("INSERT INTO retry_migrations ({columns}) SELECT 4, 'next', success, checksum, 0 FROM retry_migrations WHERE version = 1")).await;
    let before = fs::read(database.sqlite_file()).ok();
    let error = Store::open(&database.url).await.unwrap_err();
    assert!(
        matches!(error, DurableError::NewerFormat { version: 4, .. })
            && error.to_string().contains("upgrade")
    );
    assert_eq!(fs::read(database.sqlite_file()).ok(), before);
    assert_eq!(database.number("SELECT count(*) FROM retry_records").await, 1);
}

#[tokio::test]
async fn a_damaged_or_read_only_file_is_refused_and_stays_as_it_was() {
    let whole = include_bytes!("../../../fixtures/format-1.sqlite");
    let scrambled = [&whole[..100], &[0xAA; 3996], &whole[4096..]].concat();
    let cases: [(&[u8], _, _); 4] = [
        (b"a shopping list, not a database", "", "corrupt"),
        (&whole[..5000], "", "corrupt"),
        (&scrambled, "", "corrupt"),
        (whole, "?mode=ro", "read-only"),
    ];
    for (bytes, mode, cause) in cases {
        let database = Database::sqlite().await;
        fs::write(database.sqlite_file(), bytes).unwrap();
        let message = Store::open(&format!("{}{mode}", database.url)).await.unwrap_err().to_string();
        assert!(message.contains(cause), "{message}");
        assert!(fs::read(database.sqlite_file()).unwrap() == bytes, "{message}");
    }
}

#[tokio::test]
async fn no_error_prints_a_password() {
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let refusing = socket.local_addr().unwrap();
    for url in [
        format!("postgres://me:SECRET@{refusing}/db"),
        format!("postgres://{refusing}/db?password=SECRET&sslmode=sometimes"),
        format!("mysql://me:SECRET@{refusing}/db"),
        format!("me:SECRET@{refusing}"),
        "postgres://me:SECRET@127.0.0.1:port/db".into(),
    ] {
        let error = Store::open(&url).await.unwrap_err();
        assert!(!format!("{error} {error:?}").contains("SECRET"), "{error:?}");
    }
}

#[tokio::test]
async fn a_url_that_cannot_work_is_explained() {
    let database = Database::sqlite().await;
    let no_folder = format!("sqlite://{}", database.folder().join("no/store.db").display());
    for (url, cause) in [
        ("sqlite://", "names no file"),
        ("sqlite:?mode=rwc", "names no file"),
        (&no_folder, "a folder that exists"),
        ("postgres://127.0.0.1:port/db?sslpassword=SECRET", "`sslpassword` is not supported"),
    ] {
        let message = Store::open(url).await.unwrap_err().to_string();
        assert!(message.contains(cause), "{message}");
    }
}

#[tokio::test]
#[ignore = "needs Postgres; see CONTRIBUTING.md"]
async fn rights_to_the_data_are_enough_and_losing_them_ends_a_worker() {
    let (database, role) = (Database::postgres().await, format!("app_{}", fastrand::u64(..)));
    database.store().await;
    let grant = "GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA public";
    database
        .execute(&format!(
            "REVOKE CREATE ON SCHEMA public FROM public; CREATE ROLE {role}; {grant} TO {role}"
        ))
        .await;
    let store = Store::open(&format!("{}?options[role]={role}", database.url)).await.unwrap();
    assert_eq!(task(&store, "a".into(), QUICK, Flaky::failing(1)).await.unwrap(), 2);

    database.execute(&format!("REVOKE ALL ON retry_records FROM {role}")).await;
    let error =
        store.worker().job(Job::new("task"), |_, ()| async {}).concurrency(1).run().await.unwrap_err();
    assert!(error.to_string().contains("permission denied"), "{error}");
}

#[tokio::test]
async fn a_store_in_memory_serves_tests() {
    let store = Store::open("sqlite::memory:").await.unwrap();
    let (a, b) = tokio::join!(
        task(&store, "a".into(), QUICK, Flaky::failing(2)),
        task(&store, "b".into(), QUICK, Flaky::failing(1))
    );
    assert_eq!((a.unwrap(), b.unwrap()), (3, 2));
}

#[cfg(unix)]
#[tokio::test]
async fn only_its_owner_can_read_a_new_file() {
    use std::os::unix::fs::PermissionsExt;

    let database = Database::sqlite().await;
    let store = database.store().await;
    leave_pending(&store, "a", QUICK, "SECRET").await;
    let files = fs::read_dir(database.folder()).unwrap();
    let modes: Vec<_> =
        files.map(|file| file.unwrap().metadata().unwrap().permissions().mode() & 0o777).collect();
    assert_eq!(modes, [0o600; 3], "the database, its log and its index");
}
