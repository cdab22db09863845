use std::time::Duration;

use retry_runtime::testing::skip_waits;
use retry_runtime::{Transient, retry};
use retry_tests::{Flaky, NO_WAITS, millis, secs};
use tonic::transport::server::TcpIncoming;
use tonic::transport::{Channel, Endpoint, Server};
use tonic::{Code, Request, Status};
use tonic_health::pb::HealthCheckRequest;
use tonic_health::pb::health_client::HealthClient;
use tonic_health::pb::health_server::HealthServer;

use super::server::{Reply, refusing, serve};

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
