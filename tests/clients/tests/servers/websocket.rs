//! The manual's lines for tokio-tungstenite.

use std::io::{self, ErrorKind};
use std::net::SocketAddr;
use std::time::Duration;

use futures_util::{SinkExt, StreamExt};
use retry_client_tests::websocket::ask;
use retry_runtime::http::HttpError;
use retry_runtime::testing::skip_waits;
use tokio_tungstenite::tungstenite::Message;
use tokio_tungstenite::tungstenite::handshake::server::{Callback, ErrorResponse, Request, Response};

use crate::support::network::{Fault, faulty, listen, refusing};
use crate::support::{ALL_RETRIES, counted};

/// Refuses a handshake for `/busy` or `/forbidden`.
struct StatusByPath;

impl Callback for StatusByPath {
    fn on_request(self, request: &Request, accept: Response) -> Result<Response, ErrorResponse> {
        let refusal = match request.uri().path() {
            "/busy" => Response::builder().status(503).header("retry-after", "7200"),
            "/forbidden" => Response::builder().status(403),
            _ => return Ok(accept),
        };
        Err(refusal.body(None).unwrap())
    }
}

/// A server that echoes one message, but drops the first `drops` connections once it has read theirs.
async fn start(mut drops: usize) -> SocketAddr {
    let (address, listener) = listen().await;
    tokio::spawn(async move {
        loop {
            let (stream, _) = listener.accept().await.unwrap();
            let Ok(mut socket) = tokio_tungstenite::accept_hdr_async(stream, StatusByPath).await else {
                continue;
            };
            let Some(Ok(message)) = socket.next().await else { continue };
            match drops {
                0 => socket.send(message).await.unwrap(),
                _ => drops -= 1,
            }
        }
    });
    address
}

async fn echo(address: SocketAddr) -> (Option<Message>, usize) {
    let (result, retries) = counted(ask(&format!("ws://{address}"), "hello")).await;
    (result.unwrap(), retries)
}

async fn waits_for(path: &str, status: u16) -> Vec<Duration> {
    let (result, report) = skip_waits(ask(&format!("ws://{}/{path}", start(0).await), "hello")).await;
    assert_eq!(result.unwrap_err().downcast_ref::<HttpError>().unwrap().status().unwrap(), status);
    report.waits().to_vec()
}

#[tokio::test]
async fn a_refused_connection_is_retried() {
    let (address, _port) = refusing();
    let (result, retries) = counted(ask(&format!("ws://{address}"), "hello")).await;
    let kind = result.unwrap_err().root_cause().downcast_ref().map(io::Error::kind);
    assert_eq!((kind, retries), (Some(ErrorKind::ConnectionRefused), ALL_RETRIES));
}

#[tokio::test]
async fn a_connection_that_closes_in_the_handshake_or_before_the_reply_is_retried() {
    assert_eq!(echo(faulty(start(0).await, Fault::Close, "\r\n\r\n").await).await, (Some("hello".into()), 1));
    assert_eq!(echo(start(1).await).await, (Some("hello".into()), 1));
}

#[tokio::test]
async fn silence_is_retried() {
    assert_eq!(
        echo(faulty(start(0).await, Fault::Silence, "\r\n\r\n").await).await,
        (Some("hello".into()), 1)
    );
}

#[tokio::test]
async fn a_busy_server_is_retried_after_its_hint() {
    assert_eq!(waits_for("busy", 503).await, [Duration::from_secs(7200); ALL_RETRIES]);
}

#[tokio::test]
async fn a_forbidden_handshake_is_not_retried() {
    assert_eq!(waits_for("forbidden", 403).await, []);
}
