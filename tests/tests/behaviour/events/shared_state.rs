//! Events and metrics.

use metrics_util::debugging::{DebugValue, DebuggingRecorder};
use retry_runtime::{Breaker, Cooldown, retry};
use retry_tests::log::logged;
use retry_tests::millis;
use tokio::time::sleep;

use crate::support::timed::{Answer, BUSY, DONE, HANG, Server, after, ask, limited, once};

/// The events and the counters of `future`, without those of retrying and giving up.
async fn reported(future: impl Future) -> (Vec<String>, Vec<String>) {
    let recorder = DebuggingRecorder::new();
    let _guard = metrics::set_default_local_recorder(&recorder);
    let (_, mut events) = logged(future).await;
    events.retain(|event| !event.contains("max_attempts"));
    let recorded =
        recorder.snapshotter().snapshot().into_vec().into_iter().filter_map(|(key, _, _, value)| {
            let DebugValue::Counter(count) = value else { return None };
            let labels: Vec<_> = key.key().labels().map(|label| label.value()).collect();
            Some(format!("{} {} {count}", key.key().name(), labels.join(" ")))
        });
    let is_usual = |line: &String| ["give_ups", "retries", "calls"].iter().any(|word| line.contains(word));
    (events, recorded.filter(|line| !is_usual(line)).collect())
}

#[tokio::test(start_paused = true)]
async fn each_change_of_a_breaker_is_reported_once() {
    let breaker = Breaker::new().after_failures(1);
    let (events, counters) = reported(async {
        for (wait, reply) in [(0, BUSY), (0, DONE), (10_000, BUSY), (20_000, DONE), (0, DONE)] {
            let _ = after(wait, once(&breaker, reply)).await;
        }
    })
    .await;
    let event = |state| format!(r#"WARN retry: the circuit breaker has changed name="once" state="{state}""#);
    assert_eq!(events, ["open", "half_open", "open", "half_open", "closed"].map(event));
    let counter = |rest| format!("retry_breaker_changes_total once {rest}");
    assert_eq!(counters, ["open 2", "half_open 2", "closed 1"].map(counter));
}

#[tokio::test(start_paused = true)]
async fn a_ban_and_the_calls_that_it_holds_are_reported() {
    let cooldown = Cooldown::new();
    let (events, counters) =
        reported(async { (ask(&cooldown, limited(5)).await, ask(&cooldown, DONE).await) }).await;
    assert_eq!(events[0], r#"WARN retry: a hint holds back all callers name="ask" wait_ms=5000"#);
    assert!(events[1].starts_with(r#"DEBUG retry: held back name="ask" by="cooldown" attempt=0 wait_ms=50"#));
    assert_eq!(counters, ["retry_cooldowns_total ask 1", "retry_holds_total ask cooldown 1"]);
}

#[tokio::test(start_paused = true)]
async fn a_condition_and_a_hedge_are_reported() {
    #[retry(network, wait_for = sleep(millis(5)), hedge = 50ms)]
    async fn call(server: &Server) -> Answer {
        server.call().await
    }

    let (events, counters) = reported(call(&Server::new([HANG, DONE]))).await;
    assert_eq!(
        events,
        [
            r#"DEBUG retry: held back name="call" by="condition" attempt=0 wait_ms=0"#,
            r#"DEBUG retry: an attempt is slow, starting another beside it name="call" attempt=2"#,
        ]
    );
    assert_eq!(counters, ["retry_holds_total call condition 1", "retry_hedges_total call 1"]);
}
