//! A write that a server has redirected is never sent again, and one that it has turned away is.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};

use axum::extract::Path;
use axum::http::StatusCode;
use axum::routing::any;
use reqwest::{Client, ClientBuilder, Method};
use retry_runtime::http::{HttpError, RequestExt, ResponseExt};
use retry_runtime::reqwest_middleware::RetryMiddleware;
use retry_runtime::{Transient, retry};
use tokio::net::{TcpListener, TcpSocket};

use crate::support::faulty::{self, provider};
use crate::support::http_server::refusing;

/// `/{status}/{next}` redirects to a port that refuses, to `/limited`, or to `/expired`.
struct Shop {
    url: String,
    refusing: String,
    redirects: Arc<AtomicU32>,
    _socket: TcpSocket,
}

async fn shop() -> Shop {
    let ((refusing, _socket), redirects) = (refusing(), Arc::new(AtomicU32::new(0)));
    let (closed, count) = (refusing.clone(), Arc::clone(&redirects));
    let redirect = async move |Path((status, next)): Path<(u16, String)>| {
        count.fetch_add(1, SeqCst);
        let location = if next == "refused" { closed } else { format!("/{next}") };
        (StatusCode::from_u16(status).unwrap(), [("location", location)])
    };
    let routes = axum::Router::new()
        .route("/limited", any(async |_: axum::body::Bytes| StatusCode::TOO_MANY_REQUESTS))
        .route("/expired", any(StatusCode::UNAUTHORIZED))
        .route("/{status}/{next}", any(redirect));
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(async { axum::serve(listener, routes).await });
    Shop { url, refusing, redirects, _socket }
}

fn builder() -> ClientBuilder {
    provider();
    ClientBuilder::new().no_proxy()
}

fn clients() -> [Client; 3] {
    [builder(), builder().http2_prior_knowledge(), builder().retry(reqwest::retry::never())]
        .map(|builder| builder.build().unwrap())
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn send_checked_proves_no_effect_only_where_no_server_has_acted() {
    let shop = shop().await;
    for client in clients() {
        // The server does not read the largest body, so the connection still holds it after the redirect.
        for (method, size) in
            [(Method::POST, 0), (Method::POST, 3), (Method::POST, 1 << 20), (Method::PATCH, 3)]
        {
            let fail = async |url: String| {
                let request = client.request(method.clone(), url).body(vec![0; size]);
                request.send_checked().await.unwrap_err()
            };
            for url in [shop.refusing.clone(), format!("{}/limited", shop.url)] {
                let error = fail(url).await;
                assert!(error.had_no_effect(), "{method} of {size}: {error:?}");
            }
            for path in
                ["301/refused", "302/refused", "303/refused", "301/limited", "302/limited", "303/limited"]
            {
                let error = fail(format!("{}/{path}", shop.url)).await;
                assert!(!error.had_no_effect(), "{method} of {size} to {path}: {error:?}");
            }
        }
    }
}

#[tokio::test]
async fn a_body_that_the_server_leaves_unread_does_not_hide_its_redirect() {
    let (refusing, _socket) = refusing();
    let server = faulty::listen(move |stream| {
        let reply = http::Response::builder().status(303).header("location", &refusing).body(()).unwrap();
        async move {
            // With no window, the client's connection keeps the body.
            let opening = h2::server::Builder::new().initial_window_size(0).handshake::<_, &[u8]>(stream);
            let mut connection = opening.await.map_err(std::io::Error::other)?;
            let mut open = Vec::new();
            while let Some(Ok((request, mut respond))) = connection.accept().await {
                let end = request.method() == Method::GET;
                let status = if end { StatusCode::OK } else { reply.status() };
                let mut reply = reply.clone();
                *reply.status_mut() = status;
                open.push((request, respond.send_response(reply, end)));
            }
            Ok(())
        }
    });
    let (url, client) = (format!("http://{}", server.await), &clients()[1]);
    // This gives the client the server's settings.
    client.get(&url).send_checked().await.unwrap();
    let error = client.post(&url).body("100").send_checked().await.unwrap_err();
    assert_eq!((error.is_transient(), error.had_no_effect()), (true, false), "{error:?}");
}

#[tokio::test]
async fn a_streaming_body_gives_no_proof() {
    let body = reqwest::Body::wrap_stream(futures_util::stream::iter([std::io::Result::Ok("100")]));
    let error = clients()[0].post(&shop().await.refusing).body(body).send_checked().await.unwrap_err();
    assert_eq!((error.is_transient(), error.had_no_effect()), (true, false));
}

#[tokio::test]
async fn no_driver_sends_a_redirected_payment_again() {
    #[retry(fixed(1ms), foreground, idempotent = false, on = transient | transient(std::io::Error))]
    async fn bare(client: &Client, url: &str) -> anyhow::Result<()> {
        Ok(client.post(url).body("100").send().await?.check_status().map(drop)?)
    }

    #[retry(
        fixed(1ms),
        foreground,
        idempotent = false,
        recover(on = status(401), no_effect, with = async { Ok::<_, HttpError>(()) })
    )]
    async fn checked(client: &Client, url: &str) -> Result<(), HttpError> {
        client.post(url).body("100").send_checked().await.map(drop)
    }

    /// It keeps a copy of the body, as one does that renews a token.
    fn keeps_copy<'a>(
        request: reqwest::Request,
        extensions: &'a mut http::Extensions,
        next: reqwest_middleware::Next<'a>,
    ) -> futures_util::future::BoxFuture<'a, reqwest_middleware::Result<reqwest::Response>> {
        Box::pin(async move { next.run(request.try_clone().unwrap(), extensions).await })
    }

    let (shop, client) = (shop().await, builder().build().unwrap());
    let retries = RetryMiddleware::new("fixed(1ms), foreground".parse().unwrap());
    let layered =
        reqwest_middleware::ClientBuilder::new(client.clone()).with(retries).with(keeps_copy).build();
    for next in ["refused", "limited", "expired"] {
        let url = format!("{}/303/{next}", shop.url);
        bare(&client, &url).await.unwrap_err();
        checked(&client, &url).await.unwrap_err();
        let _ = layered.post(&url).body("100").send().await;
        assert_eq!(shop.redirects.swap(0, SeqCst), 3, "{next}");
    }
}

#[tokio::test]
async fn a_redirect_that_was_not_followed_is_no_success() {
    let (shop, client) =
        (shop().await, builder().redirect(reqwest::redirect::Policy::none()).build().unwrap());
    for status in [301, 302, 303, 307, 308] {
        let request = || client.post(format!("{}/{status}/limited", shop.url));
        let error = request().send_checked().await.unwrap_err();
        assert_eq!((error.status().unwrap().as_u16(), error.is_transient()), (status, false));
        assert_eq!(error.headers().unwrap()["location"], "/limited");
        assert_eq!(request().send().await.unwrap().check_status().is_ok(), status == 303);
    }
}
