//! The manual's lines for tokio-postgres.

use std::io::{self, ErrorKind};

use retry_client_tests::postgres::number;
use tokio_postgres::Error;

use crate::support::network::{Fault, faulty, refusing};
use crate::support::postgres::{address, connect, lock, run, url};
use crate::support::{ALL_RETRIES, counted};

/// The code with which a call fails, and how often it was retried.
async fn failure(url: &str, query: &str) -> (String, usize) {
    let (result, retries) = counted(number(url, query)).await;
    (result.unwrap_err().downcast_ref::<Error>().unwrap().code().unwrap().code().into(), retries)
}

async fn after(fault: Fault, word: &'static str) -> (i32, usize) {
    let (result, retries) = counted(number(&url(faulty(address(), fault, word).await), "SELECT 7")).await;
    (result.unwrap(), retries)
}

#[tokio::test]
async fn a_refused_connection_is_retried() {
    let (address, _port) = refusing();
    let (result, retries) = counted(number(&url(address), "SELECT 7")).await;
    let kind = result.unwrap_err().root_cause().downcast_ref().map(io::Error::kind);
    assert_eq!((kind, retries), (Some(ErrorKind::ConnectionRefused), ALL_RETRIES));
}

#[tokio::test]
async fn a_connection_that_closes_in_the_login_or_before_the_reply_is_retried() {
    assert_eq!(after(Fault::Close, "user").await, (7, 1));
    assert_eq!(after(Fault::Close, "SELECT").await, (7, 1));
}

#[tokio::test]
async fn silence_is_retried() {
    assert_eq!(after(Fault::Silence, "SELECT").await, (7, 1));
}

#[tokio::test]
async fn too_many_connections_are_retried() {
    let (mut admin, role) = (connect().await, format!("full_{}", fastrand::u64(..)));
    run(&mut admin, &format!("CREATE ROLE {role} LOGIN CONNECTION LIMIT 0")).await.unwrap();
    let failure = failure(&format!("postgres://{role}@{}/postgres", address()), "SELECT 7").await;
    run(&mut admin, &format!("DROP ROLE {role}")).await.unwrap();
    assert_eq!(failure, ("53300".into(), ALL_RETRIES));
}

#[tokio::test]
async fn a_lock_timeout_is_retried() {
    let (_holder, query) = lock().await;
    let url = format!("{}?options=-c%20lock_timeout%3D10", url(address()));
    assert_eq!(failure(&url, &query).await, ("55P03".into(), ALL_RETRIES));
}

#[tokio::test]
async fn a_syntax_error_or_a_wrong_type_is_not_retried() {
    assert_eq!(failure(&url(address()), "SELEKT 7").await, ("42601".into(), 0));
    let (result, retries) = counted(number(&url(address()), "SELECT 'seven'")).await;
    assert_eq!((result.unwrap_err().to_string(), retries), ("error deserializing column 0".into(), 0));
}
