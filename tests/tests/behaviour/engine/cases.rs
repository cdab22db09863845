//! `case`, which gives some errors their own waits and count.

use std::collections::HashSet;
use std::iter::repeat_n;
use std::time::Duration;

use retry_runtime::durable::{RecordState, Store};
use retry_runtime::testing::{seed_jitter, skip_waits};
use retry_runtime::{GiveUp, Policy, retry};
use retry_tests::log::logged;
use retry_tests::secs;

use crate::support::database::{Database, on_both};
use crate::support::scripted::{Api, LIMITED, Server};

on_both! {
    each_cases_count_survives_a_restart,
}

#[retry(exponential(1s), foreground, max_attempts = 3, on = Api::Server, context = cx, case(on = Api::RateLimited, fixed(60s), max_attempts = 8))]
async fn pay(server: &Server, seen: &mut HashSet<(String, u32)>) -> Result<usize, Api> {
    seen.insert((cx.idempotency_key().to_string(), cx.max_attempts()));
    server.call()
}

#[tokio::test(start_paused = true)]
async fn in_any_order_the_limits_add_up_and_there_is_one_key() {
    let (mut rng, mut most) = (fastrand::Rng::with_seed(1), 0);
    for _ in 0..300 {
        let errors: Vec<_> = (0..20).map(|_| if rng.u8(..4) == 0 { Api::Server } else { LIMITED }).collect();
        let (server, mut seen, mut expected, mut counts) =
            (Server::new(errors.clone()), HashSet::new(), Vec::new(), [0, 0]);
        let last = errors.into_iter().find(|error| {
            let (count, limit) = if *error == LIMITED { (&mut counts[0], 8) } else { (&mut counts[1], 3) };
            *count += 1;
            expected.extend((*count < limit).then(|| if *error == LIMITED { 60 } else { 1 << (*count - 1) }));
            *count == limit
        });
        assert_eq!((pay(&server, &mut seen).await.err(), server.gaps()), (last, expected));
        assert_eq!(seen.into_iter().map(|(_, limit)| limit).collect::<Vec<_>>(), [10]);
        most = most.max(server.log.calls());
    }
    assert_eq!(most, 10);
}

#[tokio::test(start_paused = true)]
async fn the_first_case_that_matches_takes_it_and_thirty_is_the_most() {
    const FIRST: Duration = secs(20);
    const SLOW: Policy = Policy::fixed(secs(40)).max_attempts(30).build();

    #[retry(local_io, case(on = Api::RateLimited(Some(_)), fixed(FIRST), max_attempts = 30), case(when = |error| *error != Api::Server, policy = SLOW))]
    async fn call(server: &Server) -> Result<usize, Api> {
        server.call()
    }

    let server = Server::new([Api::RateLimited(Some(secs(25))), LIMITED, Api::NotFound, Api::Server]);
    let (result, lines) = logged(call(&server)).await;
    assert_eq!((result, server.gaps()), (Ok(5), vec![25, 40, 40, 10]));
    assert!(
        lines[1].contains("attempt=1 max_attempts=30 case=2")
            && lines[3].contains("attempt=1 max_attempts=3 wait"),
        "{lines:?}"
    );
    let server = Server::new(repeat_n([Api::RateLimited(Some(secs(1))), LIMITED], 20).flatten());
    let (result, lines) = logged(call(&server)).await;
    assert_eq!((result, server.log.calls()), (Err(LIMITED), 30));
    assert!(lines[29].contains("attempt=30 max_attempts=30 reason"), "{lines:?}");
    let (_, lines) = logged(call(&Server::new([LIMITED, Api::Server, Api::Server, Api::Server]))).await;
    assert!(lines[3].contains("attempt=3 max_attempts=3 reason"), "{lines:?}");
}

#[tokio::test(start_paused = true)]
async fn the_deadline_the_hint_limit_and_idempotency_are_the_calls() {
    #[retry(
        fixed(1s), foreground, deadline = 150s, max_delay = 2s, max_retry_after = 100s, idempotent = false,
        case(on = Api::RateLimited | Api::NotFound, fixed(50ms), max_delay = 1s), on_give_up = |_, info| *why = Some(info.reason()),
    )]
    async fn call(server: &Server, why: &mut Option<GiveUp>) -> Result<usize, Api> {
        server.call()
    }

    let hint = |seconds| Api::RateLimited(Some(secs(seconds)));
    for (errors, calls, reason) in [
        (vec![hint(100), hint(50), LIMITED], 3, GiveUp::DeadlineExceeded),
        (vec![hint(101)], 1, GiveUp::HintTooLong),
        (vec![LIMITED, Api::NotFound], 2, GiveUp::NotIdempotent),
    ] {
        let (server, mut why) = (Server::new(errors), None);
        call(&server, &mut why).await.unwrap_err();
        assert_eq!((server.log.calls(), why), (calls, Some(reason)));
    }
}

#[tokio::test(start_paused = true)]
async fn a_long_wait_of_one_rule_does_not_stretch_anothers_jitter() {
    #[retry(fixed(10s), jitter = decorrelated, case(on = Api::RateLimited, fixed(1h)))]
    async fn call(server: &Server) -> Result<usize, Api> {
        server.call()
    }

    seed_jitter(1);
    for _ in 0..50 {
        let server = Server::new([Api::Server, LIMITED, Api::Server]);
        call(&server).await.unwrap();
        assert!(server.gaps()[2] <= 90, "{:?}", server.gaps());
    }
}

async fn each_cases_count_survives_a_restart(database: &Database) {
    #[retry(fixed(10s), max_attempts = 2, case(on = Api::RateLimited, linear(1m), max_attempts = 3), name = "pay", durable(store, key = 1), cancel = async {})]
    async fn one_attempt(store: &Store, server: &Server) -> Result<usize, Api> {
        server.call()
    }

    let server = Server::new([LIMITED, Api::Server, LIMITED, LIMITED]);
    for wait in [60, 10, 120] {
        let store = database.store().await;
        skip_waits(one_attempt(&store, &server)).await.0.unwrap_err();
        assert_eq!(
            database.number("SELECT (due_at - written_at + 9999) / 10000 * 10 FROM retry_records").await,
            wait
        );
        database.age(wait).await;
    }
    let store = database.store().await;
    assert_eq!(one_attempt(&store, &server).await, Err(LIMITED));
    assert_eq!(
        store.get("pay", "1").await.unwrap().unwrap().state,
        RecordState::Exhausted(GiveUp::AttemptsExhausted)
    );
}
