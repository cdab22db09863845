//! Tracing events and metrics.

use std::io::{self, ErrorKind};

use metrics_util::debugging::{DebugValue, DebuggingRecorder};
use retry_runtime::retry;
use retry_tests::log::logged;
use retry_tests::{Flaky, retries, waits};

#[retry(local_io)]
async fn fetch(flaky: &Flaky, _password: &str) -> io::Result<usize> {
    flaky.step()
}

#[tokio::test(start_paused = true)]
async fn a_first_success_is_silent_and_a_later_one_is_not() {
    assert_eq!(logged(fetch(Flaky::failing(0), "secret")).await.1, [""; 0]);
    assert_eq!(
        logged(fetch(Flaky::failing(1), "secret")).await.1,
        [
            r#"WARN retry: attempt failed, retrying name="fetch" attempt=1 max_attempts=3 wait_ms=10000 error=failure 1"#,
            r#"INFO retry: succeeded after retrying name="fetch" attempt=2 max_attempts=3"#,
        ]
    );
}

#[tokio::test(start_paused = true)]
async fn giving_up_says_why() {
    assert_eq!(
        logged(fetch(Flaky::down(), "secret")).await.1[2],
        r#"WARN retry: giving up: no attempts are left name="fetch" attempt=3 max_attempts=3 reason="attempts_exhausted" error=failure 3"#
    );
    let (_, lines) = logged(async { retries!(io::Error = ErrorKind::NotFound.into()) }).await;
    assert!(
        matches!(&lines[..], [line] if line.starts_with("DEBUG") && line.contains(r#"reason="permanent""#))
    );
}

#[tokio::test(start_paused = true)]
async fn options_adjust_the_events() {
    let (_, lines) = logged(async { waits!(local_io, name = "{x}", level = debug, log_error = false) }).await;
    assert_eq!(
        lines[0],
        r#"DEBUG retry: attempt failed, retrying name="{x}" attempt=1 max_attempts=3 wait_ms=10000"#
    );
    assert!(lines.iter().all(|line| line.starts_with("DEBUG") && !line.contains("failure")));
}

#[tokio::test(start_paused = true)]
async fn an_error_is_printed_as_well_as_it_can_be_and_stays_one_line() {
    struct Opaque;

    let last_field =
        |(_, lines): (bool, Vec<String>)| lines[0].split_once("wait_ms=10000").unwrap().1.to_owned();
    assert_eq!(last_field(logged(async { retries!(Opaque = Opaque, on = _) }).await), "");
    assert_eq!(last_field(logged(async { retries!(Option<u8> = Some(1), on = _) }).await), " error=Some(1)");
    let forged = logged(async { retries!(&'static str = "a\nWARN forged", on = _) }).await;
    assert_eq!(last_field(forged), r" error=a\nWARN forged");
    let url =
        logged(async { retries!(&'static str = "get (https://me:pw@host/a?sig=secret) failed", on = _) })
            .await;
    assert_eq!(last_field(url), " error=get (https://host) failed");
    let list =
        logged(async { retries!(&'static str = "r://u:p@a:1,r://u:p@b:2?next=x://y&sig=s", on = _) }).await;
    assert_eq!(last_field(list), " error=r://a:1,r://b:2");
    let chain =
        logged(async { retries!(anyhow::Error = anyhow::anyhow!("refused").context("no settings"), on = _) });
    assert_eq!(last_field(chain.await), " error=no settings: refused");
    assert!(last_field(logged(async { retries!(String = "é".repeat(99_999), on = _) }).await).len() < 4200);
}

#[tokio::test(start_paused = true)]
async fn metrics_count_retries_give_ups_and_waits() {
    let recorder = DebuggingRecorder::new();
    let _guard = metrics::set_default_local_recorder(&recorder);
    fetch(Flaky::down(), "").await.unwrap_err();
    fetch(Flaky::failing(0), "").await.unwrap();
    fetch(Flaky::failing(0), "").await.unwrap();
    assert!(!retries!(io::Error = ErrorKind::NotFound.into()));
    let recorded = recorder.snapshotter().snapshot().into_vec().into_iter().map(|(key, _, _, value)| {
        let labels: Vec<_> =
            key.key().labels().map(|label| format!("{}={}", label.key(), label.value())).collect();
        (format!("{} {}", key.key().name(), labels.join(" ")), value)
    });
    let expected = [
        ("retry_retries_total name=fetch", DebugValue::Counter(2)),
        ("retry_wait_seconds name=fetch", DebugValue::Histogram(vec![10.0.into(), 20.0.into()])),
        ("retry_give_ups_total name=fetch reason=attempts_exhausted", DebugValue::Counter(1)),
        ("retry_calls_total name=fetch outcome=gave_up", DebugValue::Counter(1)),
        ("retry_calls_total name=fetch outcome=success", DebugValue::Counter(2)),
        ("retry_give_ups_total name=fail reason=permanent", DebugValue::Counter(1)),
        ("retry_calls_total name=fail outcome=permanent", DebugValue::Counter(1)),
    ];
    assert_eq!(recorded.collect::<Vec<_>>(), expected.map(|(name, value)| (name.to_owned(), value)));
}

#[tokio::test(start_paused = true)]
async fn each_metric_is_described_to_a_recorder_that_comes_after_the_first_call() {
    fetch(Flaky::down(), "").await.unwrap_err();
    let recorder = DebuggingRecorder::new();
    let _guard = metrics::set_default_local_recorder(&recorder);
    fetch(Flaky::down(), "").await.unwrap_err();
    let recorded = recorder.snapshotter().snapshot().into_vec();
    assert_eq!(
        recorded.iter().map(|(_, _, description, _)| description.is_some()).collect::<Vec<_>>(),
        [true; 4]
    );

    // The same holds for the metrics that those calls did not touch.
    let described = include_str!("../../../../retry-runtime/src/events/metrics.rs");
    let source = include_str!("../../../../retry-runtime/src/events/mod.rs");
    for name in source.split('"').filter(|text| text.starts_with("retry_")) {
        assert!(described.contains(&format!("\"{name}\"")), "{name} has no description");
    }
}

#[tokio::test(start_paused = true)]
async fn a_failure_that_an_outer_call_retries_is_not_counted_as_giving_up() {
    let (recorder, flaky) = (DebuggingRecorder::new(), Flaky::failing(2));
    let _guard = metrics::set_default_local_recorder(&recorder);
    retry_runtime::retrying!(local_io, inner_retries = false, async || fetch(flaky, "").await).await.unwrap();
    let recorded = recorder.snapshotter().snapshot().into_vec();
    let labels =
        recorded.iter().flat_map(|(key, ..)| key.key().labels()).filter(|label| label.key() == "outcome");
    assert_eq!(labels.map(metrics::Label::value).collect::<Vec<_>>(), ["passed_up", "success", "success"]);
}
