//! The layer among tower's own, on a paused clock.

use std::cell::Cell;
use std::future::{Ready, ready};
use std::io;
use std::rc::Rc;
use std::task::{Context, Poll};

use http::{HeaderMap, Request, Response, StatusCode};
use retry_runtime::http::HttpError;
use retry_runtime::tower::RetryLayer;
use retry_runtime::{Breaker, BreakerState, Budget, Cooldown, GiveUp, Policy, Refused, Transient, within};
use retry_tests::log::logged;
use retry_tests::{Flaky, millis, secs};
use tokio::time::{Instant, sleep, timeout};
use tower::limit::ConcurrencyLimit;
use tower::{BoxError, Layer, Service, ServiceBuilder, ServiceExt, service_fn};

const POLICY: Policy = Policy::linear(secs(10)).max_attempts(3).build();

/// One permit, around a service whose request says what to call.
fn one_at_a_time() -> impl Service<&'static Flaky, Response = usize, Error = io::Error, Future: Send> + Clone
{
    ConcurrencyLimit::new(service_fn(Flaky::call), 1)
}

fn hinted(seconds: u64) -> HttpError {
    HttpError::new(
        StatusCode::TOO_MANY_REQUESTS,
        &HeaderMap::from_iter([(http::header::RETRY_AFTER, seconds.into())]),
    )
}

#[tokio::test(start_paused = true)]
async fn a_wait_holds_no_permit_and_a_retry_waits_for_one() {
    let (mut inner, flaky) = (one_at_a_time(), Flaky::failing(1));
    let call = RetryLayer::new(POLICY).layer(inner.clone()).oneshot(flaky);
    let other = async move {
        sleep(secs(1)).await;
        inner.ready().await.unwrap();
        assert_eq!(flaky.calls(), 1);
        sleep(secs(60)).await;
        drop(inner);
    };
    assert_eq!(tokio::join!(call, other).0.unwrap(), 2);
    assert_eq!(flaky.gaps(), [secs(61)]);
}

#[tokio::test(start_paused = true)]
async fn a_call_that_is_held_or_refused_gives_its_permit_back() {
    static BREAKER: Breaker = Breaker::new().after_failures(1).open_for(secs(100));
    let (inner, flaky, start) = (one_at_a_time(), Flaky::failing(1), Instant::now());
    let once = Policy::fixed(secs(1)).foreground().max_attempts(1).build();
    let mut hurried = RetryLayer::new(once).breaker(&BREAKER).layer(inner.clone());
    hurried.ready().await.unwrap().call(flaky).await.unwrap_err();

    let mut refused = Box::pin(hurried.ready().await.unwrap().call(flaky));
    assert!(refused.as_mut().await.unwrap_err().get_ref().unwrap().is::<Refused>());
    let mut patient = RetryLayer::new(POLICY).breaker(&BREAKER).layer(inner.clone());
    let held = timeout(secs(1), patient.ready()).await.expect("a permit is free").unwrap().call(flaky);
    let other = async {
        inner.oneshot(Flaky::failing(0)).await.unwrap();
        start.elapsed()
    };
    let (held, other) = tokio::join!(held, other);
    assert_eq!((held.unwrap(), other), (2, secs(0)));
    assert!(flaky.gaps()[0] >= secs(100));
    assert_eq!(BREAKER.state(), BreakerState::Closed);
}

#[tokio::test(start_paused = true)]
async fn a_hold_fits_a_deadline_that_is_put_around_the_future() {
    let layer = RetryLayer::new(POLICY).cooldown(Cooldown::new());
    let (mut service, start) = (layer.layer(service_fn(async |()| Err::<(), _>(hinted(60)))), Instant::now());
    for expected in ["HTTP 429".into(), format!("HTTP request not sent: {}", GiveUp::HintTooLong)] {
        let (call, events) = logged(async { Some(service.ready().await.unwrap().call(())) }).await;
        assert_eq!(events, [""; 0]);
        assert!(
            within(secs(30), call.unwrap()).await.unwrap_err().to_string().starts_with::<&str>(&expected)
        );
    }
    assert_eq!(start.elapsed(), secs(0));
}

/// Is ready once, and then broken. It is not `Send`.
#[derive(Clone, Default)]
struct Breaks(Rc<Cell<u32>>);

impl Service<&str> for Breaks {
    type Response = ();
    type Error = io::Error;
    type Future = Ready<io::Result<()>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(if self.0.get() == 0 { Ok(()) } else { Err(io::ErrorKind::BrokenPipe.into()) })
    }

    fn call(&mut self, _: &str) -> Self::Future {
        self.0.set(self.0.get() + 1);
        ready(Err(io::ErrorKind::TimedOut.into()))
    }
}

#[tokio::test(start_paused = true)]
async fn an_error_from_poll_ready_ends_the_call_and_refunds_the_retry() {
    static BUDGET: Budget = Budget::new(5);
    let (inner, borrowed) = (Breaks::default(), String::from("request"));
    let error =
        RetryLayer::new(POLICY).budget(&BUDGET).layer(inner.clone()).oneshot(&*borrowed).await.unwrap_err();
    assert_eq!((error.kind(), inner.0.get(), BUDGET.available()), (io::ErrorKind::BrokenPipe, 1, 5.0));
}

#[tokio::test(start_paused = true)]
async fn it_stands_between_a_buffer_and_a_timeout() {
    let flaky = Flaky::failing(2);
    let service = ServiceBuilder::new()
        .buffer(4)
        .layer(RetryLayer::new(POLICY).when(|error: &BoxError| error.is::<tower::timeout::error::Elapsed>()))
        .timeout(millis(500))
        .buffer(1)
        .service_fn(move |()| async move {
            let Ok(calls) = flaky.count() else { return std::future::pending().await };
            Ok::<_, BoxError>(calls)
        });
    assert_eq!(tokio::spawn(service.oneshot(())).await.unwrap().unwrap(), 3);
    assert_eq!(flaky.gaps(), [millis(10_500), millis(20_500)]);
}

#[tokio::test(start_paused = true)]
async fn when_follows_known_hints_and_those_that_it_is_told_of() {
    async fn time<E: 'static>(layer: RetryLayer<(), retry_runtime::tower::When<E>>, error: fn() -> E) -> u64 {
        let start = Instant::now();
        assert!(layer.layer(service_fn(|()| ready(Err::<(), _>(error())))).oneshot(()).await.is_err());
        start.elapsed().as_secs()
    }
    let layer = || RetryLayer::new(POLICY);
    assert_eq!(time(layer().when(|_| true), || hinted(50)).await, 100);
    assert_eq!(time(layer().when(|_| true), || BoxError::from(hinted(50))).await, 100);
    assert_eq!(time(layer().when(|_| false), || BoxError::from(hinted(50))).await, 0);
    assert_eq!(time(layer().when(|_| true), || 40).await, 30);
    assert_eq!(time(layer().when(|_| true).retry_after(|wait| Some(secs(*wait))), || 40).await, 80);

    let write = || layer().idempotent(false).when(|_| true);
    assert_eq!(time(write(), || hinted(50)).await, 0);
    assert_eq!(time(write().had_no_effect(HttpError::had_no_effect), || hinted(50)).await, 100);
}

#[tokio::test(start_paused = true)]
async fn a_retry_has_all_of_the_request() {
    let flaky = Flaky::failing(1);
    let echo = service_fn(async |request: Request<&str>| {
        flaky.step()?;
        Ok::<_, io::Error>(Response::new((format!("{request:?}"), request.extensions().get::<u8>().copied())))
    });
    let request =
        Request::put("/a?b").version(http::Version::HTTP_2).header("c", "d").extension(7_u8).body("e");
    let request = request.unwrap();
    let expected = (format!("{request:?}"), Some(7));
    assert_eq!(RetryLayer::http(POLICY).layer(echo).oneshot(request).await.unwrap().into_body(), expected);
}

#[tokio::test(start_paused = true)]
async fn after_when_an_error_that_derives_transient_still_speaks() {
    #[derive(Debug, Transient)]
    enum Own {
        Slow(#[retry_after] std::time::Duration),
        Http(HttpError),
    }

    async fn time<E: 'static>(error: fn() -> E) -> u64 {
        let (layer, start) = (RetryLayer::new(POLICY).when(|_| true), Instant::now());
        let service = ServiceBuilder::new().layer(layer).service_fn(|()| ready(Err::<(), _>(error())));
        assert!(service.oneshot(()).await.is_err());
        start.elapsed().as_secs()
    }

    let forbidden = || {
        let headers = HeaderMap::from_iter([("x-should-retry".parse().unwrap(), "false".parse().unwrap())]);
        Own::Http(HttpError::new(StatusCode::BAD_GATEWAY, &headers))
    };
    assert_eq!(time(|| Own::Slow(secs(50))).await, 100);
    assert_eq!(time(|| std::sync::Arc::new(Own::Slow(secs(50)))).await, 100);
    assert_eq!(time(forbidden).await, 0);
}
