//! `max_attempts = unlimited`, and the preset `reconnect`.

use std::io::{self, ErrorKind};
use std::time::Duration;

use retry_runtime::testing::skip_all_waits;
use retry_runtime::{Breaker, GiveUp, Policy, Transient, retry, retrying};
use retry_tests::log::logged;
use retry_tests::{Flaky, millis, secs, waits};
use tokio::time::{Instant, sleep};

#[derive(Debug, thiserror::Error, Transient)]
#[error("rate limited")]
#[transient]
struct Limited(#[retry_after] Duration);

fn reset<T>() -> io::Result<T> {
    Err(ErrorKind::ConnectionReset.into())
}

#[tokio::test(start_paused = true)]
async fn counts_and_waits_stay_right_for_a_million_failures() {
    // A timer for each failure would take most of the test's time.
    let (mut attempts, mut retries) = (0, 0);
    let result = retrying!(
        exponential(1s),
        foreground,
        max_delay = 1m,
        max_attempts = unlimited,
        context = cx,
        level = trace,
        sleep = |_| std::future::ready(()),
        on_retry = |_, info| {
            retries += 1;
            assert_eq!((info.attempt(), info.wait()), (retries, secs(60.min(1 << (retries - 1).min(6)))));
        },
        async || {
            attempts += 1;
            assert_eq!(cx.attempt(), attempts);
            if attempts > 1_000_000 { Ok(attempts) } else { reset() }
        }
    );
    assert_eq!(result.await.unwrap(), 1_000_001);
}

#[tokio::test(start_paused = true)]
async fn every_curve_and_jitter_stays_in_its_band_past_255_failures() {
    for (text, least) in [
        ("exponential(1s, factor = 10)", 30),
        ("exponential(1s, factor = 1.1)", 30),
        ("linear(1s)", 30),
        ("exponential(1s), jitter", 22),
        ("exponential(1s), jitter = equal", 15),
        ("exponential(1s), jitter = decorrelated", 1),
    ] {
        let policy: Policy =
            format!("{text}, foreground, max_delay = 30s, max_attempts = unlimited").parse().unwrap();
        let flaky = Flaky::failing(1200);
        assert_eq!(policy.run(|| flaky.call()).await.unwrap(), 1201);
        assert!(flaky.gaps()[40..].iter().all(|gap| (secs(least)..=secs(30)).contains(gap)), "{text}");
    }
}

#[tokio::test(start_paused = true)]
async fn an_unlimited_case_goes_on_while_the_main_rule_keeps_its_count() {
    let (mut calls, mut ending) = (0, None);
    let result = retrying!(
        fixed(10s),
        max_attempts = 3,
        case(on = ErrorKind::ConnectionReset, linear(10s), max_delay = 1h, max_attempts = unlimited),
        on_retry = |error, info| if error.kind() == ErrorKind::ConnectionReset {
            assert_eq!(info.wait(), secs(3600.min(10 * u64::from(info.attempt() - 1))));
        },
        on_give_up = |_, info| ending = Some((info.attempt(), info.reason())),
        async || -> io::Result<()> {
            calls += 1;
            if (2..=600).contains(&calls) { reset() } else { Err(ErrorKind::TimedOut.into()) }
        }
    );
    result.await.unwrap_err();
    assert_eq!(ending, Some((602, GiveUp::AttemptsExhausted)));
}

#[tokio::test(start_paused = true)]
async fn a_deadline_ends_it_and_allows_short_waits() {
    assert_eq!(waits!(fixed(10ms), foreground, max_attempts = unlimited, deadline = 5s), [millis(10); 500]);

    let (_waits, mut calls) = (skip_all_waits(), 0);
    let result = retrying!(fixed(10s), max_attempts = unlimited, deadline = 3005s, blocking, || {
        calls += 1;
        reset::<()>()
    });
    assert_eq!((result.is_err(), calls), (true, 301));
}

#[test]
fn an_endless_policy_from_run_time_stops_a_blocking_call_at_the_highest_count() {
    let (_waits, flaky) = (skip_all_waits(), Flaky::down());
    retrying!(policy = Policy::reconnect().build(), blocking, || flaky.step()).unwrap_err();
    assert_eq!(flaky.calls(), 30);
}

#[tokio::test(start_paused = true)]
async fn reconnect_outlives_a_weekend_and_starts_afresh_after_a_healthy_minute() {
    #[retry(reconnect)]
    async fn stay_connected(flaky: &Flaky, back_at: Instant, was_up: &mut bool) -> io::Result<()> {
        let _ = flaky.count();
        if Instant::now() < back_at {
            return reset();
        }
        if std::mem::replace(was_up, true) {
            return Ok(());
        }
        sleep(secs(60)).await;
        reset()
    }

    let flaky = Flaky::down();
    stay_connected(flaky, Instant::now() + secs(60 * 3600), &mut false).await.unwrap();
    let gaps = flaky.gaps();
    let (last, outage) = gaps.split_last().unwrap();
    assert!(outage[0] <= millis(125) && outage[10..].iter().all(|gap| (secs(22)..=secs(30)).contains(gap)));
    assert!(*last <= millis(60_126), "{last:?}");
}

#[tokio::test(start_paused = true)]
async fn an_open_breaker_holds_an_endless_call_and_stops_one_with_a_deadline() {
    let (breaker, flaky) = (Breaker::new().after_failures(1), Flaky::failing(1));
    retrying!(reconnect, breaker = &breaker, async || flaky.call().await).await.unwrap();
    assert!(flaky.gaps()[0] >= secs(10));

    let flaky = Flaky::failing(1);
    retrying!(reconnect, deadline = 1h, breaker = &breaker, async || flaky.call().await).await.unwrap_err();
    assert_eq!(flaky.calls(), 1);
}

#[tokio::test(start_paused = true)]
async fn an_endless_call_obeys_hints_up_to_five_hours() {
    for (hint, is_obeyed) in [(5 * 3600, true), (5 * 3600 + 1, false)] {
        let (flaky, start) = (Flaky::failing(1), Instant::now());
        let result = retrying!(reconnect, async || flaky.count().map_err(|_| Limited(secs(hint)))).await;
        assert_eq!((result.is_ok(), start.elapsed() >= secs(hint)), (is_obeyed, is_obeyed));
    }
}

#[tokio::test(start_paused = true)]
async fn it_logs_ever_more_rarely_and_shows_no_limit() {
    let flaky = Flaky::failing(1000);
    let call = retrying!(fixed(10s), max_attempts = unlimited, name = "feed", async || flaky.step());
    let (_, lines) = logged(call).await;
    let attempt = |line: &String| line.split("attempt=").nth(1)?.split(' ').next()?.parse::<u32>().ok();
    let attempts: Vec<_> = lines.iter().filter_map(attempt).collect();
    assert_eq!(attempts, (1..=30).chain([32, 64, 128, 256, 512, 1001]).collect::<Vec<_>>());
    assert_eq!(
        lines[30],
        r#"WARN retry: attempt failed, retrying name="feed" attempt=32 wait_ms=10000 error=failure 32"#
    );
}

#[test]
fn text_and_the_builder_agree_and_print_what_reads_back() {
    let reconnect = Policy::reconnect().build();
    for text in [
        "reconnect",
        "exponential(100ms), foreground, jitter, max_delay = 30s, reset_after = 1m, max_attempts = unlimited",
        "maxAttempts = \"Unlimited\", Reconnect",
        &reconnect.to_string(),
    ] {
        assert_eq!(text.parse(), Ok(reconnect), "{text}");
    }
    let built = Policy::fixed(secs(10)).unlimited().build();
    assert_eq!(
        serde_json::from_str::<Policy>(r#"{"fixed": "10s", "max_attempts": "unlimited"}"#).unwrap(),
        built
    );
    assert_eq!(serde_json::from_value::<Policy>(serde_json::to_value(built).unwrap()).unwrap(), built);
    assert_eq!("max_delay = 5s, reconnect".parse(), Ok(Policy::reconnect().max_delay(secs(5)).build()));
    assert_eq!("reconnect, deadline = 5s".parse(), Ok(Policy::reconnect().deadline(secs(5)).build()));
}

#[test]
fn a_wrong_endless_policy_is_refused_and_no_number_stands_for_unlimited() {
    for (text, advice) in [
        ("network, max_attempts = unlimited", "`max_delay = 30s`"),
        ("fixed(999ms), foreground, max_attempts = unlimited", "`fixed(1s)`"),
        ("reconnect, max_delay = 999ms", "`max_delay = 1s`"),
        ("reconnect, max_attempts = 4294967295", "1 to 30"),
        ("reconnect, max_attempts = -1", "1 to 30"),
        ("reconnect, max_attempts = 0", "1 to 30"),
    ] {
        let message = text.parse::<Policy>().unwrap_err().to_string();
        assert!(message.contains(advice), "{text}: {message}");
    }
    assert!(Policy::reconnect().max_attempts(u32::MAX).try_build().is_err());
}

#[tokio::test(start_paused = true)]
async fn a_slow_timeout_to_connect_is_no_healthy_run() {
    #[derive(Debug, thiserror::Error, Transient)]
    #[error("cannot connect")]
    #[transient(no_effect)]
    struct Connect(#[from] io::Error);

    let flaky = Flaky::failing(3);
    let connect = async || (sleep(secs(127)).await, flaky.step().map_err(Connect)).1;
    retrying!(linear(10s), reset_after = 1m, async || connect().await).await.unwrap();
    assert_eq!(flaky.gaps(), [137, 147, 157].map(secs));
}
