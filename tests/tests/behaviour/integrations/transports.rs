//! One failure gets one verdict, whichever client and protocol it came by.

use std::error::Error;
use std::io;
use std::net::SocketAddr;
use std::sync::Arc;

use h2::Reason;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::proxy::Tunnel;
use hyper_util::rt::TokioIo;
use reqwest::{Body, ClientBuilder, RequestBuilder};
use retry_runtime::Transient;
use retry_runtime::http::{HttpError, RequestExt};
use tokio::io::AsyncReadExt;
use tokio_rustls::rustls::{ClientConfig, RootCertStore};
use tonic::transport::{Channel, Endpoint};
use tonic_health::pb::HealthCheckRequest;
use tonic_health::pb::health_client::HealthClient;

use crate::support::faulty::{self, Fault};
use crate::support::http_server::{client, refusing};

type Says = (bool, bool);
const PERMANENT: Says = (false, false);
const TRANSIENT: Says = (true, false);
const NO_EFFECT: Says = (true, true);

#[track_caller]
fn check(error: &(impl Transient + std::fmt::Debug), expected: Says, case: impl std::fmt::Debug) {
    assert_eq!((error.is_transient(), error.had_no_effect()), expected, "{case:?}: {error:?}");
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Client {
    Http1,
    Http2,
    Grpc,
}

#[derive(Clone, Copy, Debug)]
struct Route {
    client: Client,
    proxy: Option<SocketAddr>,
}

async fn routes(clients: &[Client]) -> Vec<Route> {
    let proxies = [None, Some(faulty::proxy(None).await)];
    clients.iter().flat_map(|&client| proxies.map(|proxy| Route { client, proxy })).collect()
}

const ALL: &[Client] = &[Client::Http1, Client::Http2, Client::Grpc];

impl Route {
    /// reqwest opens a tunnel only for TLS.
    fn has_tls(self) -> bool {
        self.proxy.is_some() && self.client != Client::Grpc
    }

    async fn serve(self, fault: Fault) -> SocketAddr {
        faulty::serve(fault, self.client != Client::Http1, self.has_tls()).await
    }

    fn builder(self) -> ClientBuilder {
        faulty::provider();
        let root = reqwest::Certificate::from_der(&faulty::certificate()).unwrap();
        let mut builder =
            ClientBuilder::new().no_proxy().tls_certs_only([root]).retry(reqwest::retry::never());
        if let Some(proxy) = self.proxy {
            builder = builder.proxy(reqwest::Proxy::all(format!("http://{proxy}")).unwrap());
        }
        if self.client == Client::Http1 { builder.http1_only() } else { builder.http2_prior_knowledge() }
    }

    fn request(self, server: SocketAddr) -> RequestBuilder {
        let url = format!("{}://{server}", if self.has_tls() { "https" } else { "http" });
        self.builder().build().unwrap().post(url)
    }

    async fn post(self, server: SocketAddr, body: Body) -> reqwest::Error {
        async { self.request(server).body(body).send().await?.bytes().await }.await.unwrap_err()
    }

    fn grpc(self, server: SocketAddr) -> HealthClient<Channel> {
        let endpoint = Endpoint::new(format!("http://{server}")).unwrap();
        HealthClient::new(match self.proxy {
            None => endpoint.connect_lazy(),
            Some(proxy) => endpoint.connect_with_connector_lazy(Tunnel::new(
                format!("http://{proxy}").parse().unwrap(),
                HttpConnector::new(),
            )),
        })
    }

    async fn check(self, server: SocketAddr, expected: Says, case: impl std::fmt::Debug) {
        if self.client == Client::Grpc {
            let status = self.grpc(server).check(HealthCheckRequest::default()).await.unwrap_err();
            return check(&status, expected, (self, case));
        }
        // A bare error may follow a redirect, so it proves nothing.
        let error = self.post(server, Body::default()).await;
        check(&error, (expected.0, false), (self, &case));
        check(&HttpError::from(error), (expected.0, false), (self, &case));
        let checked = async { Ok::<_, HttpError>(self.request(server).send_checked().await?.bytes().await?) };
        check(&checked.await.unwrap_err(), expected, (self, &case));
    }
}

fn refusing_address() -> (SocketAddr, tokio::net::TcpSocket) {
    let (_, socket) = refusing();
    (socket.local_addr().unwrap(), socket)
}

#[tokio::test]
async fn a_lost_connection_is_transient_and_a_malformed_reply_is_not() {
    use Fault::*;
    for route in routes(ALL).await {
        for fault in [Reset, Closed, ClosedInHead, ClosedInBody, ResetInBody] {
            route.check(route.serve(fault).await, TRANSIENT, fault).await;
        }
        for fault in [MalformedHead, MalformedBody, OversizedHead] {
            route.check(route.serve(fault).await, PERMANENT, fault).await;
        }
    }
}

#[tokio::test]
async fn each_http2_error_code() {
    let objections = [
        Reason::PROTOCOL_ERROR,
        Reason::FLOW_CONTROL_ERROR,
        Reason::STREAM_CLOSED,
        Reason::FRAME_SIZE_ERROR,
        Reason::COMPRESSION_ERROR,
        Reason::INADEQUATE_SECURITY,
        Reason::HTTP_1_1_REQUIRED,
    ];
    for route in routes(&[Client::Http2, Client::Grpc]).await {
        // The last has no meaning yet.
        for reason in (0..=14).map(Reason::from) {
            let unless_objection = |says| if objections.contains(&reason) { PERMANENT } else { says };
            let of_reset = if reason == Reason::REFUSED_STREAM { NO_EFFECT } else { TRANSIENT };
            for (fault, expected) in [
                (Fault::ResetStream(reason), unless_objection(of_reset)),
                (Fault::ResetStreamInBody(reason), unless_objection(TRANSIENT)),
                (Fault::TurnedAway(reason), unless_objection(NO_EFFECT)),
                (Fault::Abandoned(reason), TRANSIENT),
            ] {
                route.check(route.serve(fault).await, expected, fault).await;
            }
        }
    }
}

#[tokio::test]
async fn a_connection_that_never_opened_had_no_effect() {
    let (refused, _socket) = refusing_address();
    let hangs_up = faulty::listen(|_| async { Ok(()) }).await;
    for route in routes(ALL).await {
        route.check(refused, NO_EFFECT, "refused").await;
        // With no handshake to fail, the request may have been written.
        route.check(hangs_up, if route.has_tls() { NO_EFFECT } else { TRANSIENT }, "closed at once").await;
    }
}

#[tokio::test]
async fn requests_that_wait_for_one_connection_all_had_no_effect() {
    use retry_runtime::http::RequestExt;

    faulty::provider();
    let (refused, _socket) = refusing_address();
    let client = reqwest::Client::builder().no_proxy().http2_prior_knowledge().build().unwrap();
    let post = |_| client.post(format!("http://{refused}")).body("100").send_checked();
    for result in futures_util::future::join_all((0..4).map(post)).await {
        check(&result.unwrap_err(), NO_EFFECT, "shared");
    }
}

#[tokio::test]
async fn a_proxy_that_fails_had_no_effect_and_one_that_wants_a_password_is_permanent() {
    let (refused, _socket) = refusing_address();
    for (proxy, expected, case) in [
        (refused, NO_EFFECT, "refused"),
        (faulty::proxy(Some("")).await, NO_EFFECT, "closed"),
        (faulty::proxy(Some("HTTP/1.1 503 Busy\r\n\r\n")).await, NO_EFFECT, "503"),
        (faulty::proxy(Some("HTTP/1.1 407 Who\r\n\r\n")).await, PERMANENT, "407"),
    ] {
        for &client in ALL {
            Route { client, proxy: Some(proxy) }.check(refused, expected, case).await;
        }
    }
}

#[tokio::test]
async fn a_request_body_that_fails_is_permanent_whatever_its_error() {
    let (refused, _socket) = refusing();
    for route in routes(&[Client::Http1, Client::Http2]).await {
        let causes: [Box<dyn Error + Send + Sync>; 3] = [
            io::Error::from(io::ErrorKind::NotFound).into(),
            io::Error::from(io::ErrorKind::TimedOut).into(),
            // This other request had no effect, but the upload has begun.
            client().get(&refused).send().await.unwrap_err().into(),
        ];
        for cause in causes {
            let body = Body::wrap_stream(futures_util::stream::iter([Ok("start"), Err(cause)]));
            check(&route.post(route.serve(Fault::Silent).await, body).await, PERMANENT, route);
        }
    }
    for route in routes(&[Client::Grpc]).await {
        let mut client = route.grpc(route.serve(Fault::Silent).await).max_encoding_message_size(1);
        let status = client.check(HealthCheckRequest { service: "too long".into() }).await.unwrap_err();
        check(&status, PERMANENT, route);
    }
}

#[tokio::test]
async fn a_bad_certificate_is_permanent_for_grpc_too() {
    let server = faulty::serve(Fault::Silent, true, true).await;
    let config = ClientConfig::builder_with_provider(faulty::provider())
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_root_certificates(RootCertStore::empty())
        .with_no_client_auth();
    let tls = tokio_rustls::TlsConnector::from(Arc::new(config));
    let connector = tower::service_fn(move |_| {
        let tls = tls.clone();
        async move {
            tls.connect(server.ip().into(), tokio::net::TcpStream::connect(server).await?)
                .await
                .map(TokioIo::new)
        }
    });
    let channel = Endpoint::new(format!("http://{server}")).unwrap().connect_with_connector_lazy(connector);
    let status = HealthClient::new(channel).check(HealthCheckRequest::default()).await.unwrap_err();
    assert!(status.message().contains("certificate"), "{status:?}");
    check(&status, PERMANENT, "certificate");
}

#[tokio::test]
async fn a_dns_failure_is_transient_everywhere() {
    fn failure() -> io::Error {
        io::Error::other("failed to lookup address information: Temporary failure in name resolution")
    }

    struct Offline;

    impl reqwest::dns::Resolve for Offline {
        fn resolve(&self, _: reqwest::dns::Name) -> reqwest::dns::Resolving {
            Box::pin(async { Err(failure().into()) })
        }
    }

    check(&failure(), TRANSIENT, "io");
    check(&sqlx::Error::Io(failure()), TRANSIENT, "sqlx");
    // These two also know that they were still connecting.
    let client = routes(ALL).await[0].builder().dns_resolver(Offline).build().unwrap();
    check(&client.get("http://service.invalid").send_checked().await.unwrap_err(), NO_EFFECT, "reqwest");
    let connector = tower::service_fn(|_| async { Err::<TokioIo<tokio::net::TcpStream>, _>(failure()) });
    let channel = Endpoint::from_static("http://service.invalid").connect_with_connector_lazy(connector);
    check(
        &HealthClient::new(channel).check(HealthCheckRequest::default()).await.unwrap_err(),
        NO_EFFECT,
        "tonic",
    );
}

#[tokio::test]
async fn a_connection_whose_task_has_ended_is_lost_like_any_other() {
    let (ours, mut theirs) = tokio::io::duplex(1024);
    let (mut sender, connection) = hyper::client::conn::http1::handshake(TokioIo::new(ours)).await.unwrap();
    let (task, reply) = (tokio::spawn(connection), sender.send_request(http::Request::new(String::new())));
    theirs.read_u8().await.unwrap();
    // The same happens to each task of a runtime that ends.
    task.abort();
    let error = reply.await.unwrap_err();
    assert!(error.is_user(), "{error:?}");
    check(&error, TRANSIENT, "bare");
    check(&anyhow::Error::new(error), TRANSIENT, "as a cause");
}
