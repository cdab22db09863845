//! How a failure is read, whatever wraps the error. The model checks what the options then make of it.

use std::future::pending;
use std::io::{self, ErrorKind};

use anyhow::Context as _;
use http::{HeaderMap, HeaderName, HeaderValue};
use retry_runtime::http::HttpError;
use retry_runtime::{Breaker, BreakerState, Cooldown, GiveUp, Policy, Refused, Transient, WorkResult, retry};
use retry_tests::log::logged;
use retry_tests::{Flaky, millis, secs};
use tokio::time::{Instant, sleep, timeout};

fn reply(status: u16, headers: &[(&'static str, &'static str)]) -> HttpError {
    let header = |&(name, value)| (HeaderName::from_static(name), HeaderValue::from_static(value));
    HttpError::new(status.try_into().unwrap(), &HeaderMap::from_iter(headers.iter().map(header)))
}

#[retry(fixed(1ms), foreground, max_attempts = 1, breaker = breaker)]
async fn refused(breaker: &Breaker) -> Result<(), Refused> {
    Ok(())
}

async fn open_breaker() -> Breaker {
    let breaker = Breaker::new().after_failures(1);
    let runner = Policy::network().max_attempts(1).build().runner().breaker(&breaker);
    runner.run(async || Err::<(), io::Error>(ErrorKind::TimedOut.into())).await.unwrap_err();
    breaker
}

#[derive(Debug, PartialEq)]
enum Seen {
    Answer,
    Throttle,
    Fault,
    Ours,
}

/// How a breaker and a cooldown take `$error`, in a function with these options.
macro_rules! kind {
    ($ty:ty = $error:expr, $($options:tt)*) => {{
        #[retry(network, max_attempts = 1, breaker = breaker, cooldown = cooldown, $($options)*)]
        async fn fail(breaker: &Breaker, cooldown: &Cooldown, error: &mut Option<$ty>) -> Result<(), $ty> {
            Err(error.take().unwrap())
        }
        let (breaker, cooldown) = (Breaker::new().after_failures(2), Cooldown::new());
        let fault = async || {
            let runner = Policy::network().max_attempts(1).build().runner().breaker(&breaker);
            runner.run(async || Err::<(), io::Error>(ErrorKind::TimedOut.into())).await.unwrap_err();
        };
        fault().await;
        fail(&breaker, &cooldown, &mut Some($error)).await.unwrap_err();
        match (breaker.state(), cooldown.remaining()) {
            (BreakerState::Open, _) => Seen::Fault,
            (_, Some(_)) => Seen::Throttle,
            _ if (fault().await, breaker.state()).1 == BreakerState::Open => Seen::Ours,
            _ => Seen::Answer,
        }
    }};
}

#[tokio::test(start_paused = true)]
async fn a_known_error_has_its_kind_whatever_on_says() {
    let refusal = refused(&open_breaker().await).await.unwrap_err();
    let elapsed = timeout(secs(0), pending::<()>()).await.unwrap_err();
    let wrapped = |error: anyhow::Error| Err::<(), _>(error).context("while asking").unwrap_err();
    let errors = || -> [(anyhow::Error, Seen); 10] {
        [
            (io::Error::from(ErrorKind::ConnectionRefused).into(), Seen::Fault),
            (reply(500, &[]).into(), Seen::Fault),
            (tonic::Status::unavailable("").into(), Seen::Fault),
            (reply(404, &[]).into(), Seen::Answer),
            (tonic::Status::not_found("").into(), Seen::Answer),
            (sqlx::Error::RowNotFound.into(), Seen::Answer),
            (reply(429, &[]).into(), Seen::Throttle),
            (io::Error::other(reply(503, &[("retry-after", "9")])).into(), Seen::Throttle),
            (io::Error::from(refusal).into(), Seen::Ours),
            (retry_runtime::DurableError::Elsewhere.into(), Seen::Ours),
        ]
    };
    for (error, expected) in errors() {
        assert_eq!(kind!(anyhow::Error = wrapped(error), on = _), expected);
    }
    for (error, expected) in errors() {
        assert_eq!(kind!(anyhow::Error = wrapped(error), on = status(418)), expected);
    }
    assert_eq!(kind!(anyhow::Error = elapsed.into(), on = status(418)), Seen::Fault);
    let expired = tonic::Status::from_error(Box::new(tonic::TimeoutExpired(())));
    assert_eq!(kind!(anyhow::Error = expired.into(), on = status(418)), Seen::Fault);
    assert_eq!(kind!(anyhow::Error = anyhow::anyhow!("odd"), on = _), Seen::Fault);
    assert_eq!(kind!(anyhow::Error = anyhow::anyhow!("odd"), on = status(418)), Seen::Answer);
}

#[tokio::test(start_paused = true)]
async fn a_derived_error_shows_what_its_source_means_though_it_does_not_forward() {
    #[derive(Debug, thiserror::Error, Transient)]
    enum Own {
        #[error(transparent)]
        #[transient]
        Refused(#[from] Refused),
        #[error(transparent)]
        #[transient]
        Http(HttpError),
        #[error(transparent)]
        Other(anyhow::Error),
    }

    let refusal = refused(&open_breaker().await).await.unwrap_err();
    assert_eq!(kind!(Own = refusal.into(),), Seen::Ours);
    assert_eq!(kind!(Own = Own::Http(reply(429, &[])),), Seen::Throttle);
    assert_eq!(kind!(Own = Own::Other(reply(503, &[]).into()),), Seen::Fault);
}

#[tokio::test(start_paused = true)]
async fn no_option_repeats_what_the_peer_has_forbidden() {
    #[retry(local_io, on = _, case(when = |_| true, fixed(1m)), recover(on = _, with = async { anyhow::Ok(()) }),
            fallback = |_, _| Ok(()))]
    async fn call(calls: &mut u32, error: fn() -> anyhow::Error) -> anyhow::Result<()> {
        *calls += 1;
        Err(error())
    }

    let errors: [fn() -> anyhow::Error; 3] = [
        || reply(503, &[("x-should-retry", "false")]).into(),
        || reply(500, &[("stripe-should-retry", "false")]).into(),
        || {
            let mut status = tonic::Status::unavailable("");
            status.metadata_mut().insert("grpc-retry-pushback-ms", "-1".parse().unwrap());
            status.into()
        },
    ];
    for error in errors {
        let mut calls = 0;
        let (result, lines) = logged(call(&mut calls, error)).await;
        assert_eq!((result.is_err(), calls), (true, 1));
        assert!(lines[0].contains("reason=\"permanent\" forbidden=true"), "{lines:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_runner_that_asks_no_trait_still_ends_at_a_failure_of_work() {
    let flaky = Flaky::down();
    let work = async || (flaky.count(), WorkResult::Failure("no".into())).1;
    let _ = Policy::network().build().runner_when(|_| true).run(work).await;
    assert_eq!(flaky.calls(), 1);
}

#[retry(fixed(1ms), foreground)]
async fn charge(charges: &Flaky, takes: u64) -> io::Result<()> {
    let _ = charges.count();
    sleep(millis(takes)).await;
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn an_inner_call_that_succeeded_or_was_dropped_is_not_repeated() {
    #[retry(local_io, idempotent = false)]
    async fn order(charges: &Flaky, takes: u64) -> io::Result<()> {
        let _ = timeout(millis(50), charge(charges, takes)).await;
        Err(ErrorKind::ConnectionRefused.into())
    }

    for takes in [0, 10, 100] {
        let charges = Flaky::down();
        assert!(order(charges, takes).await.is_err());
        assert_eq!(charges.calls(), 1, "{takes}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_call_beside_it_is_no_inner_call() {
    #[retry(local_io, idempotent = false)]
    async fn connect(flaky: &Flaky) -> io::Result<usize> {
        sleep(millis(10)).await;
        flaky.count().map_err(|_| ErrorKind::ConnectionRefused.into())
    }

    let beside = async {
        for _ in 0..5 {
            charge(Flaky::down(), 3).await.unwrap();
        }
    };
    assert_eq!(tokio::join!(connect(Flaky::failing(2)), beside).0.unwrap(), 3);
}

#[tokio::test(start_paused = true)]
async fn once_an_attempt_has_shown_output_no_other_runs_beside_it() {
    /// The first attempt shows output after so long, and a hedge after 20ms.
    #[retry(local_io, hedge = 50ms, context = cx, on_give_up = |_, info| assert_eq!(info.reason(), GiveUp::Permanent))]
    async fn reply(shown: &std::sync::Mutex<Vec<u32>>, first_after: u64) -> io::Result<()> {
        sleep(millis(if cx.attempt() == 1 { first_after } else { 20 })).await;
        cx.stop_retrying();
        shown.lock().unwrap().push(cx.attempt());
        sleep(secs(1)).await;
        Err(ErrorKind::ConnectionReset.into())
    }

    for (first_after, attempt) in [(10, 1), (60, 1), (90, 2)] {
        let (shown, start) = (Default::default(), Instant::now());
        reply(&shown, first_after).await.unwrap_err();
        assert_eq!(shown.into_inner().unwrap(), [attempt]);
        assert_eq!(start.elapsed(), millis(1000 + first_after.min(70)));
    }
}
