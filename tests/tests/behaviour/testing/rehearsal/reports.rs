//! The calls in a report, and how far a nest of them can multiply.

use std::io::Result;

use retry_runtime::testing::{skip_all_waits, skip_waits};
use retry_runtime::tower::RetryLayer;
use retry_runtime::{GiveUp, Policy, retry, retrying};
use retry_tests::{Flaky, secs};
use tower::{Layer, ServiceExt, service_fn};

#[retry(linear(10s), max_attempts = 4)]
async fn fetch(flaky: &Flaky) -> Result<usize> {
    flaky.call().await
}

#[tokio::test]
async fn it_lists_each_call_with_its_attempts_waits_reason_and_outer_calls() {
    #[retry(fixed(1m), max_attempts = 2)]
    async fn install(flaky: &Flaky) -> Result<usize> {
        fetch(flaky).await
    }

    let (_, report) = skip_waits(install(Flaky::failing(5))).await;
    let calls = report.calls().iter();
    let calls: Vec<_> = calls
        .map(|it| (it.name(), it.inside(), it.attempts(), it.waits(), it.reason(), it.has_succeeded()))
        .collect();
    assert_eq!(
        calls,
        [
            ("install", &[][..], 2, &[secs(60)][..], None, true),
            ("fetch", &["install"], 4, &[10, 20, 30].map(secs), Some(GiveUp::AttemptsExhausted), false),
            ("fetch", &["install"], 2, &[secs(10)], None, true),
        ]
    );
    let place = report.calls()[1].place();
    let line = format!(
        "install > fetch at {place}: 4 attempts, of at most 8; waited 60s in all; gave up: no attempts are left"
    );
    assert_eq!(report.to_string().lines().nth(1), Some(&*line));
}

#[tokio::test]
async fn the_most_attempts_of_a_nest_show_without_a_failure_and_are_what_an_outage_brings() {
    macro_rules! most {
        ($expected:expr, |$flaky:ident| $call:expr) => {{
            let $flaky = Flaky::failing(0);
            assert_eq!(skip_waits($call).await.1.most_attempts(), $expected);
            let $flaky = Flaky::down();
            skip_waits($call).await.0.unwrap_err();
            assert_eq!($flaky.calls(), $expected as usize);
        }};
    }

    const FOUR: Policy = Policy::fixed(secs(10)).max_attempts(4).build();
    let layered = |flaky| RetryLayer::new(FOUR).layer(service_fn(fetch)).oneshot(flaky);
    most!(4, |flaky| fetch(flaky));
    most!(16, |flaky| retrying!(policy = FOUR, async || fetch(flaky).await));
    most!(4, |flaky| retrying!(policy = FOUR, inner_retries = false, async || fetch(flaky).await));
    most!(32, |flaky| retrying!(
        policy = FOUR,
        recover(on = _, with = async { Result::Ok(()) }),
        async || fetch(flaky).await
    ));
    most!(12, |flaky| retrying!(
        policy = FOUR,
        recover(on = _, times = 2, with = async { Result::Ok(()) }),
        async || flaky.call().await
    ));
    most!(64, |flaky| FOUR.run(|| layered(flaky)));
    most!(16, |flaky| async {
        retrying!(policy = FOUR, blocking, || retrying!(policy = FOUR, blocking, || flaky.step()))
    });

    let (_, report) = skip_waits(retrying!(reconnect, async || fetch(Flaky::failing(0)).await)).await;
    assert_eq!(report.most_attempts(), u32::MAX);
}

#[tokio::test]
async fn calls_beside_each_other_or_in_a_fallback_are_no_nest() {
    let (waits, flaky) = (skip_all_waits(), Flaky::failing(2));
    let first =
        retrying!(local_io, fallback = async |_, _| fetch(flaky).await, async || Flaky::down().call().await);
    let _ = tokio::join!(first, fetch(flaky));
    assert!(waits.report().calls().iter().all(|call| call.inside().is_empty()));
    assert_eq!((waits.report().calls().len(), waits.report().most_attempts()), (3, 4));
}
