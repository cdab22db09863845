//! The manual's lines for ureq.

use std::io::ErrorKind;
use std::net::SocketAddr;
use std::time::Duration;

use axum::extract::Path;
use axum::http::StatusCode;
use axum::routing::get;
use retry_client_tests::ureq::fetch;
use retry_runtime::http::HttpError;
use retry_runtime::testing::skip_all_waits;
use ureq::{Agent, Error};

use crate::support::ALL_RETRIES;
use crate::support::network::{Fault, faulty, listen, refusing};

/// A server that says hello at `/`, and answers `/503` with that status and a hint of two hours.
async fn start() -> SocketAddr {
    let refuse = async |Path(status)| (StatusCode::from_u16(status).unwrap(), [("retry-after", "7200")]);
    let routes = axum::Router::new().route("/", get("hello")).route("/{status}", get(refuse));
    let (address, listener) = listen().await;
    tokio::spawn(axum::serve(listener, routes).into_future());
    address
}

/// The result of a call on a thread of its own, and its waits.
async fn call(url: String) -> (anyhow::Result<String>, Vec<Duration>) {
    let config = Agent::config_builder().proxy(None).timeout_global(Some(Duration::from_secs(5)));
    let call = move || {
        let skipped = skip_all_waits();
        (fetch(&config.build().into(), &url), skipped.report().waits().to_vec())
    };
    tokio::task::spawn_blocking(call).await.unwrap()
}

async fn after(fault: Fault) -> (String, usize) {
    let (result, waits) = call(format!("http://{}", faulty(start().await, fault, "\r\n\r\n").await)).await;
    (result.unwrap(), waits.len())
}

async fn waits_for(status: u16) -> Vec<Duration> {
    let (result, waits) = call(format!("http://{}/{status}", start().await)).await;
    assert_eq!(result.unwrap_err().downcast_ref::<HttpError>().unwrap().status().unwrap(), status);
    waits
}

#[tokio::test]
async fn a_refused_connection_is_retried() {
    let (address, _port) = refusing();
    let (result, waits) = call(format!("http://{address}")).await;
    let error = result.unwrap_err().downcast::<Error>().unwrap().into_io();
    assert_eq!((error.kind(), waits.len()), (ErrorKind::ConnectionRefused, ALL_RETRIES));
}

#[tokio::test]
async fn a_connection_that_closes_before_the_reply_is_retried() {
    assert_eq!(after(Fault::Close).await, ("hello".into(), 1));
}

#[tokio::test]
async fn silence_is_retried() {
    assert_eq!(after(Fault::Silence).await, ("hello".into(), 1));
}

#[tokio::test]
async fn a_busy_server_is_retried_after_its_hint() {
    for status in [429, 503] {
        assert_eq!(waits_for(status).await, [Duration::from_secs(7200); ALL_RETRIES]);
    }
}

#[tokio::test]
async fn a_missing_page_is_not_retried() {
    assert_eq!(waits_for(404).await, []);
}
