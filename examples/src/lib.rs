//! What the examples share: a local server, a client for it, and log lines.

use std::io;

use futures_util::StreamExt;
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::prelude::*;

/// Serves `routes` on loopback, and returns the server's URL.
pub async fn serve(routes: axum::Router) -> io::Result<String> {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
    let url = format!("http://{}", listener.local_addr()?);
    tokio::spawn(axum::serve(listener, routes).into_future());
    Ok(url)
}

/// A client that reaches loopback whatever proxy is set, and follows no redirects. It keeps no idle connections, whose
/// timers would move a paused clock.
///
/// The examples use no TLS, but the workspace's tests turn it on in reqwest, which then wants a provider.
#[allow(deprecated, reason = "ring is quick to build, and nothing here is encrypted")]
pub fn client() -> reqwest::Result<reqwest::Client> {
    let _ = tokio_rustls::rustls::crypto::ring::default_provider().install_default();
    reqwest::Client::builder()
        .no_proxy()
        .pool_max_idle_per_host(0)
        .redirect(reqwest::redirect::Policy::none())
        .tls_certs_only([])
        .build()
}

/// A reply's body that has these chunks, and then ends or breaks off.
pub fn body(chunks: Vec<Vec<u8>>, breaks_off: bool) -> axum::body::Body {
    let end = breaks_off.then(|| Err(io::Error::other("the connection is cut")));
    let chunks = futures_util::stream::iter(chunks.into_iter().map(Ok).chain(end));
    // The server sends what it has whenever the body is not ready.
    axum::body::Body::from_stream(chunks.then(async |chunk| (tokio::task::yield_now().await, chunk).1))
}

/// Prints the events with the target `retry`.
pub fn show_retries() {
    let lines = tracing_subscriber::fmt::layer().without_time();
    tracing_subscriber::registry()
        .with(lines)
        .with(Targets::new().with_target("retry", LevelFilter::DEBUG))
        .init();
}
