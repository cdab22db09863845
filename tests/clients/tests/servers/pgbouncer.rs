//! PgBouncer has one code for errors that pass and errors that do not. These are read through sqlx.

use std::fs;
use std::net::SocketAddr;

use retry_runtime::Transient;
use sqlx::{Connection, PgConnection};

use crate::support::network::{Fault, faulty};
use crate::support::postgres::{address, run, says};
use crate::support::process::{Server, folder, program};

/// A pooler with one connection to `postgres`, which it offers as the database `app`.
async fn start(postgres: SocketAddr, setting: &str) -> Server {
    let (folder, is_root) = folder();
    let (settings, users) = (folder.path().join("ini"), folder.path().join("users"));
    fs::write(&users, "\"postgres\" \"right\"\n").unwrap();
    Server::start(folder, "process up", |port| {
        let text = format!(
            "[databases]\napp = host={} port={} dbname=postgres\n\
             [pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n\
             auth_type = md5\nauth_file = {}\nadmin_users = postgres\npool_mode = transaction\n\
             default_pool_size = 1\nignore_startup_parameters = extra_float_digits\n{setting}\n",
            postgres.ip(),
            postgres.port(),
            users.display(),
        );
        fs::write(&settings, text).unwrap();
        let mut command = program("pgbouncer");
        // It refuses to run as root.
        command.args(is_root.then_some("--user=postgres")).arg(&settings);
        command
    })
    .await
}

async fn log_in(pooler: &Server, password: &str, database: &str) -> sqlx::Result<PgConnection> {
    PgConnection::connect(&format!("postgres://postgres:{password}@{}/{database}", pooler.address)).await
}

async fn connect(pooler: &Server) -> sqlx::Result<PgConnection> {
    log_in(pooler, "right", "app").await
}

/// Starts a timer only now, since on a machine under load it could have ended the test's own logins.
async fn limit(pooler: &Server, timer: &str) {
    let url = format!("postgres://postgres:right@{}/pgbouncer", pooler.address);
    let (console, connection) = tokio_postgres::connect(&url, tokio_postgres::NoTls).await.unwrap();
    tokio::spawn(connection);
    console.batch_execute(&format!("SET {timer} = 1")).await.unwrap();
}

/// Whether the error is transient, once it is seen to be the pooler's own and to hold `words`.
#[track_caller]
fn is_transient(error: &sqlx::Error, words: &str) -> bool {
    assert!(says(error).0 == "08P01" && error.to_string().contains(words), "{error:?}");
    error.is_transient()
}

#[tokio::test]
async fn a_query_that_waits_too_long_for_a_connection_is_transient() {
    let pooler = start(address(), "").await;
    let (mut holder, mut waiter) = (connect(&pooler).await.unwrap(), connect(&pooler).await.unwrap());
    run(&mut holder, "BEGIN").await.unwrap();
    limit(&pooler, "query_wait_timeout").await;
    assert!(is_transient(&run(&mut waiter, "SELECT 1").await.unwrap_err(), "query_wait_timeout"));
}

#[tokio::test]
async fn too_many_clients_are_transient() {
    let pooler = start(address(), "max_client_conn = 1").await;
    let _first = connect(&pooler).await.unwrap();
    assert!(is_transient(&connect(&pooler).await.unwrap_err(), "max_client_conn"));
}

#[tokio::test]
async fn a_server_connection_that_is_cut_is_transient_and_may_have_had_an_effect() {
    let pooler = start(faulty(address(), Fault::Close, "doomed").await, "").await;
    let error = run(&mut connect(&pooler).await.unwrap(), "SELECT 'doomed'").await.unwrap_err();
    assert_eq!((is_transient(&error, "server conn crashed?"), error.had_no_effect()), (true, false));
}

#[tokio::test]
async fn a_server_connection_that_postgres_ends_is_transient_and_may_have_had_an_effect() {
    let pooler = start(address(), "").await;
    let end = "SELECT pg_terminate_backend(pg_backend_pid()), pg_sleep(60)";
    let error = run(&mut connect(&pooler).await.unwrap(), end).await.unwrap_err();
    assert_eq!(says(&error), ("57P01".into(), true, false));
}

#[test]
fn a_queue_that_times_out_and_a_full_server_behind_the_pooler_are_transient() {
    for message in
        ["query_timeout", "too many connections for role \"app\"", "sorry, too many clients already"]
    {
        assert!(retry_runtime::postgres_sqlstate("08P01", message).is_transient(), "{message}");
    }
}

#[tokio::test]
async fn a_wrong_database_or_password_is_not_transient() {
    let pooler = start(address(), "").await;
    assert!(!is_transient(&log_in(&pooler, "right", "other").await.unwrap_err(), "no such database"));
    assert!(!is_transient(&log_in(&pooler, "wrong", "app").await.unwrap_err(), "authentication failed"));
}
