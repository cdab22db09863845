//! How jitter and hints decide the length of a wait.

use crate::support::child;
use retry_runtime::http::parse_retry_after;
use retry_runtime::testing::{seed_jitter, skip_waits};
use retry_runtime::{GiveUp, Policy, Transient, retry};
use retry_tests::{millis, secs, waits};
use std::time::{Duration, SystemTime};

#[derive(Debug, Transient, thiserror::Error)]
#[error("throttled")]
#[transient]
struct Throttled(#[retry_after] Option<Duration>);

#[retry(policy = policy.parse::<Policy>().unwrap(), on_give_up = |_, info| *reason = Some(info.reason()))]
async fn throttled(
    policy: &str,
    hint: Option<Duration>,
    reason: &mut Option<GiveUp>,
) -> Result<(), Throttled> {
    Err(Throttled(hint))
}

/// The waits of a call that is always given `hint`, and why it stopped.
pub(super) async fn run(policy: &str, hint: Option<Duration>) -> (Vec<Duration>, GiveUp) {
    let mut reason = None;
    let (_, report) = skip_waits(throttled(policy, hint, &mut reason)).await;
    (report.waits().to_vec(), reason.unwrap())
}

/// Checks that the wait at `index` is spread evenly from `low` to `high` seconds.
async fn assert_uniform(policy: &str, hint: Option<Duration>, index: usize, low: f64, high: f64) {
    let mut bins = [0; 10];
    for _ in 0..2000 {
        let wait = run(policy, hint).await.0[index].as_secs_f64();
        assert!(low < wait && wait < high, "{policy}: {wait} is on or past a limit");
        bins[((wait - low) / (high - low) * 10.0) as usize] += 1;
    }
    assert!(bins.iter().all(|count| (150..250).contains(count)), "{policy}: {bins:?}");
}

#[tokio::test(start_paused = true)]
async fn each_jitter_fills_its_band() {
    seed_jitter(1);
    assert_uniform("fixed(100s), max_attempts = 2, jitter", None, 0, 75.0, 125.0).await;
    assert_uniform("fixed(100s), max_attempts = 2, jitter = 10%", None, 0, 90.0, 110.0).await;
    assert_uniform("fixed(100s), max_attempts = 2, jitter = full", None, 0, 10.0, 100.0).await;
    assert_uniform("linear(50s), max_attempts = 3, jitter = equal", None, 1, 50.0, 100.0).await;
    assert_uniform("fixed(100s), max_attempts = 2, jitter = decorrelated", None, 0, 100.0, 300.0).await;
}

#[tokio::test(start_paused = true)]
async fn jitter_neither_passes_a_limit_nor_piles_up_on_it() {
    seed_jitter(2);
    assert_uniform("exponential(60s), max_attempts = 4, max_delay = 100s, jitter", None, 2, 75.0, 100.0)
        .await;
    assert_uniform("fixed(5h), max_attempts = 2, jitter = 50%", None, 0, 9000.0, 18_000.0).await;
    assert_uniform("fixed(10s), max_attempts = 2, jitter", None, 0, 10.0, 12.5).await;
    assert_uniform("fixed(10s), max_attempts = 2, jitter", Some(secs(100)), 0, 100.0, 125.0).await;
    assert_uniform(
        "fixed(10s), max_attempts = 2, max_delay = 110s, jitter",
        Some(secs(100)),
        0,
        100.0,
        110.0,
    )
    .await;
}

#[tokio::test(start_paused = true)]
async fn decorrelated_jitter_grows_from_the_previous_wait() {
    seed_jitter(3);
    let waits = waits!(fixed(10s), max_attempts = 30, jitter = decorrelated);
    assert!(waits.windows(2).all(|pair| pair[1] >= secs(10) && pair[1] <= pair[0] * 3));
    assert!(waits.iter().any(|wait| *wait > secs(90)));
}

#[test]
fn separate_processes_draw_differently() {
    let draw = || child::command(&["jitter"]).output().unwrap().stdout;
    assert_ne!(draw(), draw());
}

#[tokio::test(start_paused = true)]
async fn the_wait_is_the_longer_of_hint_and_policy_and_the_limit_stands() {
    let expected = [100, 100, 120].map(secs).to_vec();
    assert_eq!(
        run("network, max_attempts = 4", Some(secs(100))).await,
        (expected, GiveUp::AttemptsExhausted)
    );
    assert_eq!(run("local_io", Some(Duration::ZERO)).await.0, [10, 20].map(secs));
    assert_eq!(waits!(local_io, retry_after = |_| Some(secs(15))), [15, 20].map(secs));
}

#[tokio::test(start_paused = true)]
async fn a_hint_that_cannot_be_followed_stops_the_call_at_once() {
    for (policy, limit) in [
        ("network", 18_000),
        ("network, max_delay = 1m", 60),
        ("network, deadline = 2m", 120),
        ("fixed(1s), foreground", 60),
        ("fixed(1s), foreground, deadline = 5m", 300),
    ] {
        assert_eq!(run(policy, Some(secs(limit))).await.0[0], secs(limit), "{policy}");
        for hint in [secs(limit) + millis(1), Duration::MAX] {
            assert_eq!(run(policy, Some(hint)).await, (vec![], GiveUp::HintTooLong), "{policy}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn the_type_that_on_matched_gives_the_hint() {
    #[retry(local_io, on = Throttled)]
    async fn wrapped() -> anyhow::Result<()> {
        Err(anyhow::Error::new(Throttled(Some(secs(77)))).context("get"))
    }

    assert_eq!(skip_waits(wrapped()).await.1.waits(), [secs(77); 2]);
}

#[test]
fn retry_after_in_every_form() {
    let now = SystemTime::UNIX_EPOCH + secs(1_000_000_000);
    let read = |text: &str| parse_retry_after(text, now);
    assert_eq!([" 120 ", "0", "1.5", "007"].map(read), [secs(120), secs(0), millis(1500), secs(7)].map(Some));
    let dates =
        ["Sun, 09 Sep 2001 01:47:40 GMT", "Sunday, 09-Sep-01 01:47:40 GMT", "Sun Sep  9 01:47:40 2001"];
    assert_eq!(dates.map(read), [Some(secs(60)); 3]);
    assert_eq!(read("Thu, 01 Jan 1970 00:00:00 GMT"), Some(Duration::ZERO));
    assert_eq!(read(&"9".repeat(400)), Some(Duration::MAX));
    assert_eq!(["", "-5", "+5", ".", "1.2.3", "1e3", "NaN", "inf", "soon", "５"].map(read), [None; 10]);
}
