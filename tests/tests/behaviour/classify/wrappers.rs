//! An error is read alike wherever it is wrapped, and whichever driver has it.

use std::error::Error;
use std::io::{self, ErrorKind};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, anyhow};
use retry_runtime::http::HttpError;
use retry_runtime::testing::skip_waits;
use retry_runtime::tower::RetryLayer;
use retry_runtime::{Breaker, Policy, Transient, retry};
use retry_tests::log::logged;
use retry_tests::{Flaky, NO_WAITS, retries, secs};
use tower::{BoxError, ServiceBuilder, ServiceExt};

#[derive(Debug, thiserror::Error)]
#[error("busy")]
struct Busy;

#[derive(Debug, thiserror::Error, Transient)]
enum App {
    #[error(transparent)]
    Busy(#[from] Busy),
    #[error(transparent)]
    #[transient]
    Http(#[from] HttpError),
    #[error(transparent)]
    Any(#[from] anyhow::Error),
    #[error(transparent)]
    Shared(Arc<dyn Error + Send + Sync>),
    #[error("{0}")]
    SharedAnyhow(Arc<anyhow::Error>),
    #[error("HTTP 503, perhaps")]
    #[transient]
    Perhaps(#[source] Option<HttpError>),
    #[error("at line {line}")]
    Unmarked { line: u32, inner: Busy },
}

/// As the error of a client that is `Clone` has it.
#[derive(Debug, thiserror::Error)]
#[error("client")]
struct Client(#[source] Arc<dyn Error + Send + Sync>);

impl From<io::Error> for Client {
    fn from(error: io::Error) -> Self {
        Self(Arc::new(error))
    }
}

fn reply(status: u16, retry_after: Option<u16>) -> HttpError {
    let headers = retry_after.into_iter().map(|seconds| (http::header::RETRY_AFTER, seconds.into()));
    HttpError::new(status.try_into().unwrap(), &headers.collect())
}

fn reset() -> io::Error {
    ErrorKind::ConnectionReset.into()
}

#[tokio::test(start_paused = true)]
async fn on_sees_the_fields_of_a_type_that_derives_transient() {
    #[derive(Debug, thiserror::Error, Transient)]
    #[error(transparent)]
    struct Generic<E>(E);

    #[derive(Transient)]
    struct NoError(App);

    assert!(retries!(App = Busy.into(), on = Busy));
    assert!(retries!(App = anyhow!(Busy).context("sync").into(), on = Busy));
    assert!(retries!(App = App::Shared(Arc::new(Busy)), on = Busy));
    assert!(retries!(App = App::SharedAnyhow(Arc::new(Busy.into())), on = Busy));
    assert!(retries!(App = App::Unmarked { line: 1, inner: Busy }, on = Busy));
    assert!(retries!(Box<App> = Box::new(Busy.into()), on = Busy));
    assert!(retries!(Generic<App> = Generic(Busy.into()), on = Busy));
    assert!(retries!(NoError = NoError(Busy.into()), on = Busy));
    assert!(retries!(anyhow::Error = App::Busy(Busy).into(), on = Busy));
    assert!(retries!(App = anyhow!(reply(404, None)).into(), on = status(404)));
    assert!(!retries!(App = reply(503, None).into(), on = Busy));
    assert!(!retries!(App = Busy.into(), on = cause(Busy)));
}

#[tokio::test(start_paused = true)]
async fn on_sees_a_context_and_a_source_behind_an_arc() {
    assert!(retries!(anyhow::Error = None::<()>.context(Busy).unwrap_err().context("outer"), on = Busy));
    assert!(retries!(anyhow::Error = anyhow!(reset()).context(503_u16), on = u16));
    assert!(retries!(eyre::Report = eyre::eyre!("inner").wrap_err(Busy), on = Busy));
    assert!(retries!(App = anyhow!("inner").context(Busy).into(), on = Busy));
    assert!(retries!(anyhow::Error = Client::from(reset()).into(), on = transient(io::Error)));
    assert!(retries!(Client = reset().into(), on = cause(transient(io::Error))));
    assert!(retries!(Client = reset().into(), on = cause(Busy | ErrorKind::ConnectionReset)));
    assert!(retries!(Client = reset().into(), on = cause(transient)));
    assert!(retries!(Client = Client(Arc::new(reply(404, None))), on = cause(status(404))));
    assert!(!retries!(Client = io::Error::from(ErrorKind::NotFound).into(), on = cause(transient)));
}

#[tokio::test(start_paused = true)]
async fn a_bare_transient_asks_the_outermost_known_cause() {
    let elapsed = tokio::time::timeout(secs(1), std::future::pending::<()>());
    assert!(anyhow!(elapsed.await.unwrap_err()).is_transient());
    assert!(retries!(anyhow::Error = anyhow!(reset()).context("sync"), on = transient));
    assert!(retries!(eyre::Report = reply(503, None).into(), on = transient));
    assert!(retries!(Box<dyn Error> = Client::from(reset()).into(), on = transient));
    assert!(retries!(BoxError = io::Error::other(reply(503, None)).into(), on = transient));
    assert!(retries!(anyhow::Error = App::Http(reply(400, None)).into(), on = transient));
    assert!(retries!(anyhow::Error = reqwest_middleware::Error::middleware(reset()).into(), on = transient));
    assert!(!retries!(anyhow::Error = App::Any(reset().into()).into(), on = transient));
    assert!(!retries!(anyhow::Error = reply(400, None).into(), on = transient));
    assert!(!retries!(anyhow::Error = Busy.into(), on = transient));
}

#[tokio::test(start_paused = true)]
async fn only_the_cause_that_the_rule_asks_can_say_that_there_was_no_effect() {
    assert!(retries!(anyhow::Error = reply(429, None).into(), on = transient, idempotent = false));
    assert!(!retries!(anyhow::Error = reply(503, None).into(), on = transient, idempotent = false));
    assert!(!retries!(
        anyhow::Error = anyhow!(reply(429, None)).context(Busy),
        on = Busy | transient(io::Error),
        idempotent = false
    ));
}

/// The waits of each driver for an error that `make` gives, after `when`, and whether its text was logged.
macro_rules! by_each_driver {
    ($error:ty = $make:expr) => {{
        #[retry(fixed(10s), max_attempts = 2, when = |_| true)]
        async fn annotated() -> Result<(), $error> {
            Err($make)
        }

        let policy: Policy = "fixed(10s), max_attempts = 2".parse().unwrap();
        let fail = || async { Err::<(), $error>($make) };
        let layer = RetryLayer::new(policy).when(|_: &$error| true);
        let service = ServiceBuilder::new().layer(layer).service_fn(|()| fail());
        [
            observe(annotated()).await,
            observe(policy.runner().when(|_| true).run(fail)).await,
            observe(policy.runner_when(|_| true).run(fail)).await,
            observe(service.oneshot(())).await,
        ]
    }};
}

async fn observe(call: impl Future) -> (Vec<Duration>, bool) {
    let ((_, report), lines) = logged(skip_waits(call)).await;
    (report.waits().to_vec(), lines.iter().any(|line| line.contains("error=HTTP 503")))
}

#[tokio::test(start_paused = true)]
async fn every_driver_finds_the_hint_and_the_text() {
    let expected = [(); 4].map(|()| (vec![secs(70)], true));
    assert_eq!(by_each_driver!(HttpError = reply(503, Some(70))), expected);
    assert_eq!(by_each_driver!(anyhow::Error = reply(503, Some(70)).into()), expected);
    assert_eq!(by_each_driver!(eyre::Report = reply(503, Some(70)).into()), expected);
    assert_eq!(by_each_driver!(BoxError = reply(503, Some(70)).into()), expected);
    assert_eq!(by_each_driver!(App = reply(503, Some(70)).into()), expected);
    assert_eq!(by_each_driver!(App = anyhow!(reply(503, Some(70))).into()), expected);
    assert_eq!(by_each_driver!(App = App::Perhaps(Some(reply(503, Some(70))))), expected);
    assert_eq!(by_each_driver!(Arc<anyhow::Error> = Arc::new(reply(503, Some(70)).into())), expected);
    assert_eq!(by_each_driver!(reqwest_middleware::Error = anyhow!(reply(503, Some(70))).into()), expected);
    assert_eq!(by_each_driver!(io::Error = io::Error::other(reply(503, Some(70)))), expected);
}

#[tokio::test(start_paused = true)]
async fn every_driver_obeys_a_peer_that_forbids_a_retry() {
    fn forbidden() -> HttpError {
        let headers = [("x-should-retry".parse().unwrap(), "false".parse().unwrap())];
        HttpError::new(http::StatusCode::SERVICE_UNAVAILABLE, &headers.into_iter().collect())
    }

    for seen in
        [by_each_driver!(anyhow::Error = forbidden().into()), by_each_driver!(App = forbidden().into())]
    {
        assert_eq!(seen.map(|(waits, _)| waits), [NO_WAITS; 4]);
    }
}

#[tokio::test(start_paused = true)]
async fn the_text_can_be_turned_off() {
    let policy: Policy = "fixed(10s), max_attempts = 2".parse().unwrap();
    let fail = || async { Err::<(), _>(reply(503, None)) };
    let service =
        ServiceBuilder::new().layer(RetryLayer::new(policy).without_error_text()).service_fn(|()| fail());
    assert_eq!(observe(policy.runner().without_error_text().run(fail)).await, (vec![secs(10)], false));
    assert_eq!(observe(service.oneshot(())).await, (vec![secs(10)], false));
}

#[tokio::test(start_paused = true)]
async fn a_timeout_and_a_refusal_become_the_errors_of_other_crates() {
    macro_rules! last_errors {
        ($error:ty) => {{
            #[retry(fixed(10s), max_attempts = 2, on = _, attempt_timeout = 1s, deadline = 1m, breaker = breaker)]
            async fn hangs(breaker: &Breaker) -> Result<(), $error> {
                std::future::pending().await
            }

            let breaker = Breaker::new().after_failures(2).open_for(secs(3600));
            [hangs(&breaker).await.unwrap_err(), hangs(&breaker).await.unwrap_err()]
        }};
    }

    fn says(error: &(impl Transient + ?Sized)) -> (bool, bool, bool) {
        (error.is_transient(), error.had_no_effect(), error.retry_after().is_some())
    }

    let expected = [(true, false, false), (true, true, true)];
    let statuses = last_errors!(tonic::Status);
    assert_eq!(statuses.each_ref().map(says), expected);
    assert_eq!(
        statuses.map(|status| status.code()),
        [tonic::Code::DeadlineExceeded, tonic::Code::Unavailable]
    );
    assert_eq!(last_errors!(sqlx::Error).each_ref().map(says), expected);
    assert_eq!(last_errors!(Client).map(|error| says(&*error.0)), expected);
}

#[tokio::test(start_paused = true)]
async fn a_chain_of_derived_types_is_read_in_little_time() {
    #[derive(Debug, thiserror::Error, Transient)]
    #[error("nested")]
    #[transient(forward)]
    struct Nested(#[source] anyhow::Error);

    #[retry(fixed(10s), max_attempts = 2)]
    async fn deep(flaky: &Flaky) -> Result<(), Nested> {
        let _ = flaky.count();
        Err((0..60).fold(Nested(reply(503, Some(70)).into()), |inner, _| Nested(inner.into())))
    }

    // If any level asked the next one twice, this would never end.
    assert_eq!(skip_waits(deep(Flaky::down())).await.1.waits(), [secs(70)]);
    let statuses = (0..60).fold(tonic::Status::internal(""), |inner, _| {
        let mut status = tonic::Status::internal("");
        status.set_source(Arc::new(io::Error::other(inner)));
        status
    });
    assert!(!statuses.is_transient());
}

#[test]
fn a_derived_type_whose_source_is_itself_has_no_hint() {
    #[derive(Debug, Transient)]
    #[transient]
    struct Looped(u8, u8);

    impl std::fmt::Display for Looped {
        fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
            f.write_str("looped")
        }
    }

    impl Error for Looped {
        fn source(&self) -> Option<&(dyn Error + 'static)> {
            Some(self)
        }
    }

    assert_eq!(Looped(1, 2).retry_after(), None);
}

#[tokio::test(start_paused = true)]
async fn on_also_follows_a_source_that_is_not_the_field() {
    #[derive(Debug, thiserror::Error)]
    #[error("a newtype")]
    struct Newtype(io::Error);

    impl std::ops::Deref for Newtype {
        type Target = io::Error;

        fn deref(&self) -> &io::Error {
            &self.0
        }
    }

    #[derive(Debug, thiserror::Error, Transient)]
    #[error("outer")]
    struct Outer(#[source] Newtype);

    assert!(retries!(Outer = Outer(Newtype(reset())), on = Newtype));
    assert!(retries!(anyhow::Error = Outer(Newtype(reset())).into(), on = Newtype));
}

#[test]
fn a_generic_type_may_hold_itself_or_a_trait_object() {
    trait Fault<T> {}
    impl Fault<u8> for () {}

    #[derive(Transient)]
    enum Borrowing<'a> {
        Text(&'a str),
        #[transient]
        Nested {
            source: Box<Self>,
        },
    }

    #[derive(Transient)]
    enum Generic<T> {
        Object {
            source: Box<dyn Fault<T>>,
        },
        #[transient]
        Nested {
            source: Box<Self>,
        },
    }

    let text = String::from("busy");
    assert!(Borrowing::Nested { source: Box::new(Borrowing::Text(&text)) }.is_transient());
    assert!(Generic::Nested { source: Box::new(Generic::Object { source: Box::new(()) }) }.is_transient());
}

#[tokio::test(start_paused = true)]
async fn an_attempt_that_timed_out_does_not_take_the_mark_of_the_variant_that_it_lands_in() {
    #[derive(Debug, thiserror::Error, Transient)]
    #[error("cannot connect")]
    #[transient(no_effect)]
    struct Connect(#[from] io::Error);

    #[retry(fixed(10s), max_attempts = 2, idempotent = false, attempt_timeout = 1s)]
    async fn hangs() -> Result<(), Connect> {
        std::future::pending().await
    }

    assert!(!hangs().await.unwrap_err().had_no_effect());
    assert!(Connect(ErrorKind::TimedOut.into()).had_no_effect());
}
