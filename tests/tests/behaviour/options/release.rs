//! What an operator can see and do in an incident.

use metrics_util::debugging::{DebugValue, DebuggingRecorder};
use retry_runtime::{Breaker, BreakerState, Budget, Cooldown, GiveUp, retry, retrying};
use retry_tests::log::logged;

use crate::support::timed::{
    Answer, Api, BUSY, DONE, Server, after, ask, banned, limited, once, opened, refusal,
};

#[retry(fixed(10s), breaker = breaker)]
async fn patient(breaker: &Breaker, server: &Server) -> Answer {
    server.call().await
}

#[tokio::test(start_paused = true)]
async fn a_forced_breaker_lets_no_probe_through_until_it_is_reset() {
    let (breaker, server) = (Breaker::new(), Server::new([BUSY, DONE]));
    let operator = async {
        after(5_000, async { breaker.force_open() }).await;
        assert_eq!(refusal(once(&breaker, DONE).await).0, GiveUp::BreakerOpen);
        after(86_400_000, async { assert_eq!(breaker.state(), BreakerState::Open) }).await;
        breaker.reset();
    };
    assert_eq!(tokio::join!(patient(&breaker, &server), operator).0, Ok(2));
    assert_eq!(server.arrivals(), [0, 86_405_000]);
}

#[tokio::test(start_paused = true)]
async fn the_success_of_an_attempt_in_flight_does_not_close_a_forced_breaker() {
    let breaker = opened().await;
    let probe = after(10_000, once(&breaker, (1_000, Ok(()))));
    assert_eq!(tokio::join!(probe, after(10_500, async { breaker.force_open() })).0, Ok(1));
    assert_eq!(after(600_000, async { breaker.state() }).await, BreakerState::Open);
}

#[tokio::test(start_paused = true)]
async fn a_reset_frees_held_calls_at_once_and_forgets_the_failures() {
    let (breaker, server) = (opened().await, Server::new([DONE]));
    let _ = tokio::join!(
        patient(&breaker, &server),
        patient(&breaker, &server),
        after(7, async { breaker.reset() })
    );
    assert_eq!(server.arrivals(), [7, 7]);
    assert_eq!((once(&breaker, BUSY).await, breaker.state()), (Err(Api::Busy), BreakerState::Closed));
}

#[test]
fn a_reset_wakes_a_thread_that_is_held() {
    let breaker = Breaker::new().open_for(retry_tests::secs(300));
    breaker.force_open();
    std::thread::scope(|scope| {
        let held = scope.spawn(|| retrying!(network, blocking, breaker = &breaker, || Answer::Ok(1)));
        std::thread::sleep(retry_tests::millis(50));
        assert!(!held.is_finished());
        breaker.reset();
        assert_eq!(held.join().unwrap(), Ok(1));
    });
}

#[tokio::test(start_paused = true)]
async fn a_lifted_ban_frees_held_calls_at_once() {
    let (cooldown, server) = (banned(50).await, Server::new([DONE]));
    let held = retrying!(network, cooldown = &cooldown, async || server.call().await);
    let _ = tokio::join!(held, after(7, async { cooldown.lift() }));
    assert_eq!((server.arrivals(), cooldown.remaining()), (vec![7], None));
}

#[tokio::test(start_paused = true)]
async fn a_new_capacity_counts_for_the_next_retry_of_a_call_in_flight() {
    for (before, then, attempts) in [(50, 0, 2), (1, 4, 5), (50, 2, 4)] {
        let (budget, server) = (Budget::new(before), Server::new([BUSY]));
        let call = retrying!(fixed(10s), budget = &budget, async || server.call().await);
        let _ = tokio::join!(call, after(5_000, async { budget.set_capacity(then) }));
        assert_eq!(server.arrivals().len(), attempts, "from {before} to {then}");
    }
}

#[tokio::test(start_paused = true)]
async fn names_show_in_events_and_gauges() {
    let recorder = DebuggingRecorder::new();
    let _guard = metrics::set_default_local_recorder(&recorder);
    let gauges = || {
        let all = recorder.snapshotter().snapshot().into_vec().into_iter();
        let mut gauges: Vec<_> = all
            .filter_map(|(key, _, _, value)| {
                let DebugValue::Gauge(value) = value else { return None };
                // A time is shown as the tens of seconds from now.
                let now = std::time::UNIX_EPOCH.elapsed().unwrap().as_secs_f64();
                let value = if value.0 > 1e9 { ((value.0 - now) / 10.0).round() } else { value.0 };
                Some(format!("{} {} {value}", key.key().name(), key.key().labels().next()?.value()))
            })
            .collect();
        gauges.sort();
        gauges
    };
    let host = String::from("db\n1");
    let breaker = Breaker::new().after_failures(1).named(&host);
    let (cooldown, budget) = (Cooldown::new().named("search"), Budget::new(5).named("all"));
    assert_eq!(
        gauges(),
        ["retry_breaker_open db\n1 0", "retry_budget_tokens all 5", "retry_cooldown_until_seconds search 0"]
    );

    let server = Server::new([limited(1), BUSY]);
    let call = retrying!(
        fixed(1s),
        foreground,
        breaker = &breaker,
        cooldown = &cooldown,
        budget = &budget,
        async || { server.call().await }
    );
    let (_, events) = logged(call).await;
    let last = events.last().unwrap();
    assert!(
        last.contains(r#"reason="breaker_open" breaker="db\n1" cooldown="search" budget="all""#),
        "{last}"
    );
    ask(&cooldown, limited(30)).await.unwrap_err();
    assert_eq!(
        gauges(),
        ["retry_breaker_open db\n1 1", "retry_budget_tokens all 4", "retry_cooldown_until_seconds search 3"]
    );

    let (_, events) = logged(async { (breaker.reset(), cooldown.lift(), budget.set_capacity(9)) }).await;
    assert_eq!(
        events,
        [
            r#"WARN retry: an operator has changed the circuit breaker state="closed" breaker="db\n1""#,
            r#"WARN retry: an operator has lifted the ban cooldown="search""#,
        ]
    );
    assert_eq!(
        gauges(),
        ["retry_breaker_open db\n1 0", "retry_budget_tokens all 8", "retry_cooldown_until_seconds search 0"]
    );

    breaker.force_open();
    assert_eq!(gauges()[0], "retry_breaker_open db\n1 1");
    breaker.force_open();
    drop(breaker);
    assert_eq!(gauges()[0], "retry_breaker_open db\n1 0");
}
