//! Curves, presets and limits, on a paused clock.

use std::io::{self, Result};
use std::time::Duration;

use retry_runtime::testing::skip_waits;
use retry_runtime::{WorkResult, retry};
use retry_tests::{Flaky, NO_WAITS, millis, secs, waits};
use tokio::time::{Instant, sleep, timeout};

#[derive(Debug, thiserror::Error)]
#[error("503 on call {0}")]
struct TransientHttpError(usize);

#[derive(Debug, thiserror::Error, retry_runtime::Transient)]
enum UploadError {
    #[error("the server is unwell")]
    Transient(#[from] TransientHttpError),
    #[error("403")]
    Forbidden,
}

#[retry(exponential(30s), max_attempts = 8, on = TransientHttpError)]
async fn upload(flaky: &Flaky, allowed: bool) -> std::result::Result<usize, UploadError> {
    let reply = flaky.count();
    if allowed { Ok(reply.map_err(TransientHttpError)?) } else { Err(UploadError::Forbidden) }
}

#[tokio::test(start_paused = true)]
async fn the_headline_makes_eight_calls_and_returns_the_last_error() {
    let (flaky, start) = (Flaky::down(), Instant::now());
    assert!(matches!(upload(flaky, true).await, Err(UploadError::Transient(TransientHttpError(8)))));
    assert_eq!(flaky.gaps(), [30, 60, 120, 240, 480, 960, 1920].map(secs));
    assert_eq!(start.elapsed(), secs(3810), "there is no wait after the last attempt");
}

#[tokio::test(start_paused = true)]
async fn a_permanent_error_returns_at_once() {
    let (flaky, start) = (Flaky::down(), Instant::now());
    assert!(matches!(upload(flaky, false).await, Err(UploadError::Forbidden)));
    assert_eq!((flaky.calls(), start.elapsed()), (1, Duration::ZERO));
}

#[tokio::test(start_paused = true)]
async fn dropping_the_future_ends_it() {
    let flaky = Flaky::down();
    timeout(secs(45), upload(flaky, true)).await.unwrap_err();
    sleep(secs(86_400)).await;
    assert_eq!(flaky.calls(), 2);
}

#[tokio::test(start_paused = true)]
async fn concurrent_calls_share_no_count() {
    let (a, b) = (Flaky::failing(7), Flaky::failing(7));
    let (first, second) = tokio::join!(upload(a, true), upload(b, true));
    assert_eq!((first.unwrap(), second.unwrap()), (8, 8));
    assert_eq!(a.gaps(), b.gaps());
}

#[tokio::test(start_paused = true)]
async fn curves_and_presets() {
    assert_eq!(waits!(linear(30s), max_attempts = 6), [30, 60, 90, 120, 150].map(secs));
    assert_eq!(waits!(fixed(30s)), [secs(30); 9]);
    assert_eq!(waits!(exponential(40s, factor = 1.5), max_attempts = 4), [40, 60, 90].map(secs));
    assert_eq!(waits!(network), [30, 60, 120, 240, 480, 960, 1920].map(secs));
    assert_eq!(waits!(local_io), [10, 20].map(secs));
    assert_eq!(waits!(batch), [60, 120, 240, 480].map(secs));
    assert_eq!(waits!(max_attempts = 4, network, max_delay = 45s), [30, 45, 45].map(secs));
    assert_eq!(waits!(exponential(1ms), foreground, max_attempts = 4), [1, 2, 4].map(millis));
    assert_eq!(waits!(network, max_attempts = 1), NO_WAITS);
}

#[tokio::test(start_paused = true)]
async fn every_curve_clamps_at_five_hours() {
    assert_eq!(waits!(exponential(1h, factor = 10), max_attempts = 30)[1..], [secs(18_000); 28]);
    assert_eq!(waits!(exponential(30s), max_attempts = 30)[10..], [secs(18_000); 19]);
    assert_eq!(waits!(linear(2h), max_attempts = 30)[2..], [secs(18_000); 27]);
}

#[tokio::test(start_paused = true)]
async fn duration_spellings() {
    macro_rules! each {
        ($([$($text:tt)*] $millis:literal)*) => {$(
            assert_eq!(waits!(fixed($($text)*), foreground, max_attempts = 2u8), [millis($millis)]);
        )*};
    }
    each!([250ms] 250 [1.5s] 1500 [5m] 300_000 [5min] 300_000 [2h] 7_200_000 [1h30m] 5_400_000);
    each!([1_000ms] 1000 ["1h30m"] 5_400_000 [1m 30 s] 90_000 [Duration::from_secs(3)] 3000);
}

#[tokio::test(start_paused = true)]
async fn constants_stand_for_values() {
    const FIRST: Duration = secs(20);
    const COUNT: usize = 2;

    struct Client<const N: u32>;

    impl<const N: u32> Client<N> {
        const CAP: Duration = secs(50);

        #[retry(linear(FIRST), max_delay = Self::CAP, max_attempts = N)]
        async fn call(flaky: &Flaky) -> Result<usize> {
            flaky.step()
        }
    }

    assert_eq!(waits!(exponential(FIRST), max_attempts = 2 * COUNT, max_delay = 1m), [20, 40, 60].map(secs));
    let flaky = Flaky::down();
    Client::<4>::call(flaky).await.unwrap_err();
    assert_eq!(flaky.gaps(), [20, 40, 50].map(secs));
}

#[tokio::test(start_paused = true)]
async fn work_results() {
    #[retry(local_io)]
    async fn work(flaky: &Flaky, otherwise: WorkResult) -> WorkResult {
        if flaky.count().is_err() { WorkResult::Retry } else { otherwise }
    }

    #[retry(local_io, on = _)]
    async fn anything(flaky: &Flaky) -> WorkResult {
        WorkResult::Failure(format!("{:?}", flaky.count()))
    }

    assert_eq!(work(Flaky::failing(2), WorkResult::Success).await, WorkResult::Success);
    let out_of_attempts = WorkResult::Failure("gave up after 3 attempts: no attempts are left".into());
    assert_eq!(work(Flaky::down(), WorkResult::Success).await, out_of_attempts);
    let (flaky, failure) = (Flaky::failing(1), WorkResult::Failure("no".into()));
    assert_eq!((work(flaky, failure.clone()).await, flaky.calls()), (failure, 2));
    assert_eq!(anything(Flaky::down()).await, WorkResult::Failure("Err(1)".into()));
}

#[tokio::test(start_paused = true)]
async fn the_context_describes_each_attempt() {
    type Seen = (u32, u32, bool, Option<Duration>, String);

    #[retry(local_io, deadline = 1m, context = cx)]
    async fn look(seen: &mut Vec<Seen>) -> Result<()> {
        seen.push((
            cx.attempt(),
            cx.max_attempts(),
            cx.is_last(),
            cx.remaining(),
            cx.idempotency_key().to_string(),
        ));
        Err(io::ErrorKind::TimedOut.into())
    }

    let mut seen = Vec::new();
    look(&mut seen).await.unwrap_err();
    let key = seen[0].4.clone();
    let expected = [(1, false, 60), (2, false, 50), (3, true, 30)];
    assert_eq!(seen, expected.map(|(attempt, last, left)| (attempt, 3, last, Some(secs(left)), key.clone())));
    look(&mut seen).await.unwrap_err();
    assert_ne!(seen[3].4, key, "the next call has another key");
}

#[tokio::test]
async fn skipped_waits_are_reported_and_count_toward_the_deadline() {
    #[retry(network, deadline = 100s)]
    async fn call(flaky: &Flaky) -> Result<usize> {
        flaky.call().await
    }

    let (result, report) = skip_waits(call(Flaky::down())).await;
    assert_eq!(result.unwrap_err().to_string(), "failure 3");
    assert_eq!(report.waits(), [30, 60].map(secs));
}

#[tokio::test(start_paused = true)]
async fn skipping_affects_one_future_alone() {
    let (skipped, other) = (Flaky::failing(2), Flaky::failing(2));
    let ((_, report), _) = tokio::join!(skip_waits(upload(skipped, true)), upload(other, true));
    assert_eq!((report.total(), skipped.gaps()), (secs(90), vec![Duration::ZERO; 2]));
    assert_eq!(other.gaps(), [30, 60].map(secs));
}

#[test]
fn a_sleeper_of_ones_own_needs_no_runtime() {
    #[retry(local_io, sleep = |wait| { slept.push(wait); std::future::ready(()) })]
    async fn call(flaky: &Flaky, slept: &mut Vec<Duration>) -> Result<usize> {
        flaky.step()
    }

    let mut slept = Vec::new();
    let mut context = std::task::Context::from_waker(std::task::Waker::noop());
    assert!(std::pin::pin!(call(Flaky::failing(2), &mut slept)).poll(&mut context).is_ready());
    assert_eq!(slept, [10, 20].map(secs));
}
