//! The manual's snippet for tokio-tungstenite.

use futures_util::{SinkExt, TryStreamExt};
use retry_runtime::{http::HttpError, retry};
use tokio_tungstenite::tungstenite::error::ProtocolError::{
    HandshakeIncomplete, ResetWithoutClosingHandshake,
};
use tokio_tungstenite::tungstenite::{Error, Message};

fn with_status(error: Error) -> anyhow::Error {
    let Error::Http(reply) = &error else { return error.into() };
    HttpError::new(reply.status(), reply.headers()).into()
}

/// Sends a message, and waits for the next one.
#[retry(network, attempt_timeout = 5s,
        on = transient | Error::Protocol(HandshakeIncomplete | ResetWithoutClosingHandshake))]
pub async fn ask(url: &str, question: &str) -> anyhow::Result<Option<Message>> {
    let (mut socket, _) = tokio_tungstenite::connect_async(url).await.map_err(with_status)?;
    socket.send(question.into()).await?;
    Ok(socket.try_next().await?)
}
