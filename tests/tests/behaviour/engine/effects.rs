//! The effects of inner calls, where the model cannot go: across tasks, and in futures that are shared or dropped.

use std::io::{self, ErrorKind};

use futures_util::FutureExt;
use futures_util::future::LocalBoxFuture;
use retry_runtime::tower::RetryLayer;
use retry_runtime::{GiveUp, Policy, retry};
use retry_tests::{Flaky, millis};
use tokio::time::{sleep, timeout};
use tower::{ServiceBuilder, ServiceExt};

const POLICY: Policy = Policy::fixed(millis(10)).foreground().max_attempts(3).build();

fn refused<T>() -> io::Result<T> {
    Err(ErrorKind::ConnectionRefused.into())
}

#[retry(policy = POLICY)]
async fn slowly(result: fn() -> io::Result<()>) -> io::Result<()> {
    sleep(millis(20)).await;
    result()
}

/// How often a write runs whose attempts do `work` and are then refused, and why it stops.
async fn write<'a>(work: impl Fn() -> LocalBoxFuture<'a, ()>) -> (usize, GiveUp) {
    let (attempts, mut why) = (Flaky::failing(0), None);
    let runner = POLICY.runner().idempotent(false).on_give_up(|_, info| why = Some(info.reason()));
    let attempt = || async {
        attempts.count().unwrap();
        work().await;
        refused::<()>()
    };
    runner.run(attempt).await.unwrap_err();
    (attempts.calls(), why.unwrap())
}

const ONCE: (usize, GiveUp) = (1, GiveUp::NotIdempotent);

#[tokio::test(start_paused = true)]
async fn a_request_counts_for_its_caller_though_a_buffer_has_begun_it() {
    let service = ServiceBuilder::new()
        .buffer(4)
        .layer(RetryLayer::new(POLICY))
        .service_fn(|works: bool| async move { if works { Ok(()) } else { refused() } });
    let send = |works| service.clone().oneshot(works).map(drop).boxed_local();
    assert_eq!(write(|| send(true)).await, ONCE);
    assert_eq!(write(|| send(false)).await, (3, GiveUp::AttemptsExhausted));
    assert_eq!(write(|| slowly(|| Ok(())).then(|_| send(false)).boxed_local()).await, ONCE);
}

#[tokio::test(start_paused = true)]
async fn a_refusal_of_a_call_that_began_elsewhere_does_not_hide_a_write() {
    let shared = slowly(refused).map(drop).shared();
    assert!(timeout(millis(1), shared.clone()).await.is_err());
    assert_eq!(write(|| slowly(|| Ok(())).then(|_| shared.clone()).boxed_local()).await, ONCE);
}

#[tokio::test(start_paused = true)]
async fn an_inner_attempt_that_is_dropped_may_have_worked() {
    assert_eq!(write(|| timeout(millis(1), slowly(refused)).map(drop).boxed_local()).await, ONCE);
    let run = || POLICY.run(|| sleep(millis(20)).map(|()| refused::<()>()));
    assert_eq!(write(|| timeout(millis(1), run()).map(drop).boxed_local()).await, ONCE);
    let service = ServiceBuilder::new()
        .layer(RetryLayer::new(POLICY))
        .service_fn(|()| sleep(millis(20)).map(|()| refused::<()>()));
    assert_eq!(write(|| timeout(millis(1), service.clone().oneshot(())).map(drop).boxed_local()).await, ONCE);
}
