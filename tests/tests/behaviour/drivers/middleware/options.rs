//! The options that middleware has from `Runner`. The model has their rules; these tests use real clients.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::{future, io};

use http::{Request, Response};
use reqwest_middleware::ClientBuilder;
use retry_runtime::http::RequestExt;
use retry_runtime::reqwest_middleware::RetryMiddleware;
use retry_runtime::testing::skip_waits;
use retry_runtime::tower::RetryLayer;
use retry_runtime::{Policy, Renewal, TimedOut};
use retry_tests::{Flaky, millis, secs};
use tokio::net::TcpListener;
use tower::{Layer, ServiceExt, service_fn};

use super::server::{BUSY, LIMITED, OK, Reply, Server, client};

const POLICY: Policy = Policy::linear(secs(1)).foreground().max_attempts(3).build();
const SLOWLY: Policy = Policy::fixed(secs(20)).max_attempts(2).build();
const EXPIRED: Reply = (401, &[]);

#[tokio::test]
async fn a_post_is_sent_again_after_a_recovery_that_vouches_and_not_otherwise() {
    for (replies, vouches, expected) in [
        ([EXPIRED, OK], true, (200, 2, 1)),
        ([EXPIRED, EXPIRED], true, (401, 2, 1)),
        ([EXPIRED, BUSY], true, (503, 2, 1)),
        ([BUSY, OK], true, (503, 1, 0)),
        ([EXPIRED, OK], false, (401, 1, 0)),
    ] {
        let (server, renewals) = (Server::start(&replies).await, Arc::new(AtomicU32::new(0)));
        let counter = Arc::clone(&renewals);
        let renew = move || future::ready(anyhow::Ok(counter.fetch_add(1, Relaxed)));
        let retries = RetryMiddleware::new(POLICY).recover(|failed| failed.has_status(401), renew);
        let retries = if vouches { retries.no_effect().shared(&Renewal::new()) } else { retries };
        let reply =
            ClientBuilder::new(client()).with(retries).build().post(&server.url).body("order").send().await;
        assert_eq!((reply.unwrap().status().as_u16(), server.requests(), renewals.load(Relaxed)), expected);
        assert!(server.seen().iter().all(|(_, body)| body == "order"));
    }
}

#[tokio::test]
async fn hooks_see_each_reply_and_a_case_has_its_own_waits() {
    let (server, seen) = (Server::start(&[BUSY, LIMITED]).await, Arc::new(Mutex::new(Vec::new())));
    let (retried, ended) = (Arc::clone(&seen), Arc::clone(&seen));
    let retries = RetryMiddleware::new(POLICY)
        .case(|failed| failed.has_status(429), SLOWLY)
        .on_retry(move |failed, info| retried.lock().unwrap().push(format!("{failed}, {:?}", info.wait())))
        .on_give_up(move |failed, info| ended.lock().unwrap().push(format!("{failed}, {:?}", info.reason())));
    let (reply, _) =
        skip_waits(ClientBuilder::new(client()).with(retries).build().get(&server.url).send()).await;
    assert_eq!(reply.unwrap().text().await.unwrap(), "3");
    assert_eq!(
        *seen.lock().unwrap(),
        [
            "HTTP 503 Service Unavailable, 1s",
            "HTTP 429 Too Many Requests, 20s",
            "HTTP 429 Too Many Requests, AttemptsExhausted"
        ]
    );
}

#[tokio::test]
async fn a_silent_server_times_out_a_get_three_times_and_a_post_once() {
    let silent = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/", silent.local_addr().unwrap());
    let http =
        ClientBuilder::new(client()).with(RetryMiddleware::new(POLICY).attempt_timeout(millis(20))).build();
    for (request, waits) in [(http.get(&url), 2), (http.post(&url), 0)] {
        let (reply, report) = skip_waits(request.send()).await;
        assert!(matches!(reply, Err(reqwest_middleware::Error::Middleware(error)) if error.is::<TimedOut>()));
        assert_eq!(report.waits().len(), waits);
    }
}

#[tokio::test]
async fn a_request_may_bring_its_own_policy() {
    let server = Server::start(&[BUSY]).await;
    let http = ClientBuilder::new(client()).with(RetryMiddleware::new(POLICY)).build();
    assert_eq!(skip_waits(http.get(&server.url).with_extension(SLOWLY).send()).await.1.waits(), [secs(20)]);
    assert_eq!(skip_waits(http.get(&server.url).send()).await.1.waits(), [secs(1), secs(2)]);

    let busy = service_fn(async |_| io::Result::Ok(Response::builder().status(503).body(()).unwrap()));
    let request = || Request::get("/").extension(SLOWLY).body(()).unwrap();
    let (plain, hooked) = (RetryLayer::http(POLICY), RetryLayer::http(POLICY).on_retry(|_, _| {}));
    assert_eq!(skip_waits(plain.layer(busy).oneshot(request())).await.1.waits(), [secs(20)]);
    assert_eq!(skip_waits(hooked.layer(busy).oneshot(request())).await.1.waits(), [secs(20)]);
}

#[tokio::test]
async fn a_builder_among_the_extensions_counts_as_its_policy_or_else_allows_no_retry() {
    let server = Server::start(&[BUSY]).await;
    let http = ClientBuilder::new(client()).with(RetryMiddleware::new(POLICY)).build();
    let busy = service_fn(async |_| io::Result::Ok(Response::builder().status(503).body(()).unwrap()));
    let (plain, hooked) = (RetryLayer::http(POLICY), RetryLayer::http(POLICY).on_retry(|_, _| {}));
    let (valid, too_short) = (Policy::fixed(secs(20)).max_attempts(2), Policy::fixed(secs(1)));
    for (builder, waits) in [(valid, &[secs(20)][..]), (too_short, &[])] {
        let request = || Request::get("/").extension(builder).body(()).unwrap();
        assert_eq!(skip_waits(http.get(&server.url).with_extension(builder).send()).await.1.waits(), waits);
        assert_eq!(skip_waits(plain.layer(busy).oneshot(request())).await.1.waits(), waits);
        assert_eq!(skip_waits(hooked.layer(busy).oneshot(request())).await.1.waits(), waits);
    }

    // Nothing says which of two was added last.
    let both = http.get(&server.url).with_extension(POLICY).with_extension(valid);
    assert!(skip_waits(both.send()).await.1.waits().is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_body_with_no_copy_is_sent_once_whatever_the_options() {
    let flaky = Flaky::down();
    let slow = service_fn(move |_: Request<()>| async move {
        tokio::time::sleep(secs(120)).await;
        flaky.step().map(|_| Response::new(()))
    });
    let layer = RetryLayer::http(Policy::reconnect().build()).clone_body(|()| None);
    let hooked =
        layer.clone().case(|_| true, SLOWLY).recover(|_| true, async || io::Result::Ok(())).no_effect();
    layer.layer(slow).oneshot(Request::new(())).await.unwrap_err();
    hooked.layer(slow).oneshot(Request::new(())).await.unwrap_err();
    assert_eq!(flaky.calls(), 2);
}

#[tokio::test(start_paused = true)]
async fn a_layer_with_options_waits_for_a_permit_and_keeps_none_through_a_wait() {
    let (inner, flaky) = (tower::limit::ConcurrencyLimit::new(service_fn(Flaky::call), 1), Flaky::failing(1));
    let call = tokio::spawn(RetryLayer::new(POLICY).on_retry(|_, _| {}).layer(inner.clone()).oneshot(flaky));
    tokio::time::sleep(millis(500)).await;
    let permit = inner.ready_oneshot().await.unwrap();
    tokio::time::sleep(secs(60)).await;
    drop(permit);
    assert_eq!((call.await.unwrap().unwrap(), flaky.gaps()), (2, vec![millis(60_500)]));
}

#[tokio::test]
async fn a_recovery_that_fails_for_now_is_a_failed_attempt() {
    for (replies, expected) in [([BUSY, OK], Some(200)), ([(403, &[]), OK], None)] {
        let (server, tokens) = (Server::start(&[EXPIRED, EXPIRED, OK]).await, Server::start(&replies).await);
        let renew = move || client().get(&tokens.url).send_checked();
        let retries = RetryMiddleware::new(POLICY).recover(|failed| failed.has_status(401), renew);
        let (reply, _) =
            skip_waits(ClientBuilder::new(client()).with(retries).build().get(&server.url).send()).await;
        assert_eq!(reply.ok().map(|reply| reply.status().as_u16()), expected);
    }
}
