//! The manual's lines for redis.

use std::net::SocketAddr;
use std::time::Duration;

use redis::aio::MultiplexedConnection;
use redis::{AsyncConnectionConfig, Client, RedisResult};
use retry_client_tests::redis::get;

use crate::support::network::{Fault, faulty, refusing};
use crate::support::process::{Server, folder, program};
use crate::support::{ALL_RETRIES, PATIENCE, counted, eventually};

/// A server in which `greeting` is "hello", and a connection to it.
async fn start() -> (Server, MultiplexedConnection) {
    let server = Server::start(folder().0, "Ready to accept connections", |port| {
        let mut command = program("redis-server");
        command.args(["--bind", "127.0.0.1", "--port", &port.to_string()]);
        command.args(["--save", "", "--enable-debug-command", "yes"]);
        command
    })
    .await;
    let mut admin = connect(server.address).await;
    run(&mut admin, &["SET", "greeting", "hello"]).await.unwrap();
    (server, admin)
}

fn client(address: SocketAddr) -> Client {
    Client::open(format!("redis://{address}")).unwrap()
}

/// The client's own limits are too short for a machine under load.
fn config(limit: Duration) -> AsyncConnectionConfig {
    AsyncConnectionConfig::new().set_connection_timeout(Some(limit)).set_response_timeout(Some(limit))
}

async fn connect(address: SocketAddr) -> MultiplexedConnection {
    client(address).get_multiplexed_async_connection_with_config(&config(PATIENCE)).await.unwrap()
}

async fn run(connection: &mut MultiplexedConnection, words: &[&str]) -> RedisResult<()> {
    redis::cmd(words[0]).arg(&words[1..]).exec_async(connection).await
}

async fn greeting(address: SocketAddr, limit: Duration) -> (RedisResult<Option<String>>, usize) {
    counted(get(&client(address), &config(limit), "greeting")).await
}

/// Starts a command that does not end, and checks that the `code` that others then get is retried.
async fn is_retried_during(address: SocketAddr, command: &'static [&str], code: &str) {
    let (mut hog, mut watcher) = (connect(address).await, connect(address).await);
    tokio::spawn(async move { run(&mut hog, command).await });
    eventually(async || run(&mut watcher, &["GET", "greeting"]).await.is_err()).await;
    let (result, retries) = greeting(address, PATIENCE).await;
    assert_eq!((result.unwrap_err().code(), retries), (Some(code), ALL_RETRIES));
}

#[tokio::test]
async fn a_refused_connection_is_retried() {
    let (address, _port) = refusing();
    let (result, retries) = greeting(address, PATIENCE).await;
    assert_eq!((result.unwrap_err().is_connection_refusal(), retries), (true, ALL_RETRIES));
}

#[tokio::test]
async fn a_connection_that_closes_in_the_setup_or_before_the_reply_is_retried() {
    let (server, _) = start().await;
    for word in ["SETINFO", "greeting"] {
        let proxy = faulty(server.address, Fault::Close, word).await;
        assert_eq!(greeting(proxy, PATIENCE).await, (Ok(Some("hello".into())), 1));
    }
}

#[tokio::test]
async fn silence_is_retried() {
    let (server, _) = start().await;
    let proxy = faulty(server.address, Fault::Silence, "greeting").await;
    assert_eq!(greeting(proxy, Duration::from_secs(5)).await, (Ok(Some("hello".into())), 1));
}

#[tokio::test]
async fn a_server_that_is_busy_with_a_script_is_retried() {
    let (server, mut admin) = start().await;
    run(&mut admin, &["CONFIG", "SET", "busy-reply-threshold", "1"]).await.unwrap();
    is_retried_during(server.address, &["EVAL", "while true do end", "0"], "BUSY").await;
}

#[tokio::test]
async fn a_server_that_is_loading_is_retried() {
    let (server, mut admin) = start().await;
    // It loads for over a minute, and answers after each kilobyte.
    let slowly = ["CONFIG", "SET", "key-load-delay", "1000", "loading-process-events-interval-bytes", "1024"];
    run(&mut admin, &slowly).await.unwrap();
    run(&mut admin, &["DEBUG", "POPULATE", "100000", "key", "100"]).await.unwrap();
    is_retried_during(server.address, &["DEBUG", "RELOAD"], "LOADING").await;
}

#[tokio::test]
async fn a_server_with_too_many_clients_is_retried() {
    let (server, mut admin) = start().await;
    run(&mut admin, &["CONFIG", "SET", "maxclients", "1"]).await.unwrap();
    let (result, retries) = greeting(server.address, PATIENCE).await;
    assert_eq!((result.is_err(), retries), (true, ALL_RETRIES));

    // The server's words reach only a client that does not first send its name. Any other sees a broken pipe.
    let info = client(server.address).get_connection_info().clone();
    let settings = info.redis_settings().clone().set_skip_set_lib_name();
    let terse = Client::open(info.set_redis_settings(settings)).unwrap();
    let (result, retries) = counted(get(&terse, &config(PATIENCE), "greeting")).await;
    assert_eq!((result.is_err(), retries), (true, ALL_RETRIES));

    run(&mut admin, &["CONFIG", "SET", "maxclients", "10"]).await.unwrap();
    assert_eq!(greeting(server.address, PATIENCE).await, (Ok(Some("hello".into())), 0));
}

#[tokio::test]
async fn a_wrong_type_is_not_retried() {
    let (server, mut admin) = start().await;
    run(&mut admin, &["RPUSH", "list", "item"]).await.unwrap();
    let (result, retries) = counted(get(&client(server.address), &config(PATIENCE), "list")).await;
    assert_eq!((result.unwrap_err().code(), retries), (Some("WRONGTYPE"), 0));
}
