//! A server on loopback that follows a script, and notes what it is sent.

use std::sync::{Arc, Mutex};

use axum::http::{HeaderMap, Response};
use tokio::net::TcpListener;

/// A status, and headers.
pub(crate) type Reply = (u16, &'static [(&'static str, &'static str)]);

pub(crate) const OK: Reply = (200, &[]);
pub(super) const BUSY: Reply = (503, &[]);
pub(super) const LIMITED: Reply = (429, &[]);

pub(crate) struct Server {
    pub(crate) url: String,
    seen: Arc<Mutex<Vec<(HeaderMap, String)>>>,
}

impl Server {
    /// The last reply repeats. Each has the number of its request as its body.
    pub(crate) async fn start(replies: &[Reply]) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let server =
            Self { url: format!("http://{}/", listener.local_addr().unwrap()), seen: Arc::default() };
        let (seen, replies) = (Arc::clone(&server.seen), replies.to_vec());
        let routes = axum::Router::new().fallback(async move |headers: HeaderMap, body: String| {
            let mut seen = seen.lock().unwrap();
            let (status, with) = replies[seen.len().min(replies.len() - 1)];
            seen.push((headers, body));
            let reply =
                with.iter().fold(Response::builder(), |reply, (name, value)| reply.header(*name, *value));
            reply.status(status).body(seen.len().to_string()).unwrap()
        });
        tokio::spawn(axum::serve(listener, routes).into_future());
        server
    }

    pub(super) fn seen(&self) -> Vec<(HeaderMap, String)> {
        self.seen.lock().unwrap().clone()
    }

    pub(crate) fn requests(&self) -> usize {
        self.seen().len()
    }
}

#[allow(deprecated, reason = "ring builds without CMake, and nothing here is encrypted")]
pub(crate) fn client() -> reqwest::Client {
    let _ = tokio_rustls::rustls::crypto::ring::default_provider().install_default();
    reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap()
}
