//! gRPC statuses, from a real tonic server.

use std::time::Duration;

use retry_runtime::testing::skip_waits;
use retry_runtime::tower::RetryLayer;
use retry_runtime::{Policy, Transient, retry};
use retry_tests::{Flaky, NO_WAITS, millis, secs};
use tonic::transport::server::TcpIncoming;
use tonic::transport::{Channel, Endpoint, Server};
use tonic::{Code, Request, Status};
use tonic_health::pb::HealthCheckRequest;
use tonic_health::pb::health_client::HealthClient;
use tonic_health::pb::health_server::HealthServer;
use tower::{ServiceBuilder, ServiceExt};

use crate::support::http_server::{Reply, refusing, serve};

#[retry(local_io)]
async fn check(client: &mut HealthClient<Channel>, request: HealthCheckRequest) -> Result<(), Status> {
    client.check(request).await.map(drop)
}

/// The waits against a server that first answers `code`, with this pushback.
async fn waits_after(code: Code, pushback: Option<&'static str>) -> Vec<Duration> {
    let flaky = Flaky::failing(1);
    let refuse_once = move |request: Request<()>| {
        let mut status = Status::new(code, "not now");
        pushback.map(|value| status.metadata_mut().insert("grpc-retry-pushback-ms", value.parse().unwrap()));
        flaky.count().map(|_| request).map_err(|_| status)
    };
    let health = tonic_health::server::HealthService::from_health_reporter(
        tonic_health::server::HealthReporter::new(),
    );
    let incoming = TcpIncoming::bind(([127, 0, 0, 1], 0).into()).unwrap();
    let url = format!("http://{}", incoming.local_addr().unwrap());
    tokio::spawn(
        Server::builder().serve_with_incoming(HealthServer::with_interceptor(health, refuse_once), incoming),
    );
    let mut client = HealthClient::new(Endpoint::new(url).unwrap().connect_lazy());
    let (result, report) = skip_waits(check(&mut client, HealthCheckRequest::default())).await;
    assert_eq!(result.map_err(|status| status.code()).err(), report.waits().is_empty().then_some(code));
    report.waits().to_vec()
}

#[tokio::test]
async fn unavailable_is_retried_as_pushback_says() {
    assert_eq!(waits_after(Code::Unavailable, None).await, [secs(10)]);
    assert_eq!(waits_after(Code::Unavailable, Some("45500")).await, [millis(45_500)]);
    for stop in ["-1", "soon", ""] {
        assert_eq!(waits_after(Code::Unavailable, Some(stop)).await, NO_WAITS, "{stop}");
    }
    for code in [Code::InvalidArgument, Code::DeadlineExceeded, Code::Unauthenticated] {
        assert_eq!(waits_after(code, None).await, NO_WAITS);
    }
}

#[tokio::test]
async fn a_refused_connection_and_tonics_own_timeout_are_transient() {
    let fail = async |endpoint: Endpoint| {
        HealthClient::new(endpoint.connect_lazy()).check(HealthCheckRequest::default()).await.unwrap_err()
    };
    let (url, _socket) = refusing();
    assert!(fail(Endpoint::new(url).unwrap()).await.is_transient());
    let timed_out = fail(Endpoint::new(serve(|_| Reply::Never).await).unwrap().timeout(millis(50))).await;
    assert_eq!((timed_out.code(), timed_out.is_transient()), (Code::Cancelled, true));
    assert!(!Status::cancelled("by the user").is_transient());
}

/// A status whose details are a `google.rpc.Status` with one `RetryInfo` of 45 seconds.
fn with_retry_info(code: Code) -> Status {
    let field = |number: u8, bytes: &[u8]| [&[number << 3 | 2, bytes.len() as u8], bytes].concat();
    let retry_info = [field(1, b"type.googleapis.com/google.rpc.RetryInfo"), field(2, &field(1, &[8, 45]))];
    Status::with_details(code, "later", field(3, &retry_info.concat()).into())
}

#[tokio::test(start_paused = true)]
async fn a_status_in_a_replys_headers_means_what_tonics_does() {
    type Make = fn() -> Status;
    let statuses: [(Make, &[Duration]); 7] = [
        (|| Status::unavailable("down"), &[secs(10)]),
        (|| Status::cancelled("Timeout expired"), &[secs(10)]),
        (|| with_retry_info(Code::Unavailable), &[secs(45)]),
        (|| with_retry_info(Code::ResourceExhausted), &[secs(45)]),
        (|| with_retry_info(Code::NotFound), &[]),
        (|| Status::resource_exhausted("too large"), &[]),
        (|| Status::ok(""), &[]),
    ];
    let policy: Policy = "fixed(10s), max_attempts = 2".parse().unwrap();
    for (status, waits) in statuses {
        let service = ServiceBuilder::new()
            .layer(RetryLayer::http(policy).idempotent(true))
            .service_fn(async |_| Ok::<_, Status>(status().into_http::<String>()));
        let by_layer = skip_waits(service.oneshot(http::Request::post("/").body(()).unwrap())).await.1;
        let by_runner = skip_waits(policy.run(|| async { Err::<(), _>(status()) })).await.1;
        assert_eq!([by_layer.waits(), by_runner.waits()], [waits; 2], "{:?}", status());
    }
}

#[test]
fn details_that_cannot_be_read_give_no_hint() {
    for details in ["%%%", "AAAA", ""] {
        let error =
            crate::http::headers::reply(200, &format!("grpc-status:14\ngrpc-status-details-bin:{details}"));
        assert_eq!((error.is_transient(), error.retry_after()), (true, None));
    }
}
