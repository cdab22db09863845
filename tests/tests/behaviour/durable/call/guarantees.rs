//! Durable calls within one process.

use std::io;
use std::time::{Duration, SystemTime};

use retry_runtime::durable::{RecordState, Store};
use retry_runtime::testing::skip_waits;
use retry_runtime::{Budget, Control, DurableError, GiveUp, Status, WorkResult, retry};
use retry_tests::log::logged;
use retry_tests::{Flaky, millis, secs};

use crate::durable::{QUICK, leave_pending, record, task};
use crate::support::child::eventually;
use crate::support::database::{Database, on_both};

on_both! {
    success_deletes_the_record,
    giving_up_keeps_the_record_until_it_is_reset,
    the_attempt_is_committed_before_the_body_runs,
    a_dropped_call_is_pending,
    a_clock_that_jumps_back_does_not_lengthen_a_wait,
    a_deadline_passes_while_nobody_runs,
    an_interrupted_attempt_is_not_repeated_unless_that_is_safe,
    only_the_call_that_gives_up_gets_the_reason,
    a_second_caller_is_told_that_the_work_is_elsewhere,
    a_long_attempt_resets_the_stored_count,
    keys_stay_text,
    what_is_too_large_is_refused_before_the_body_runs,
    every_option_works_with_a_store,
}

fn durable_error<T: std::fmt::Debug>(result: anyhow::Result<T>) -> DurableError {
    result.unwrap_err().downcast().unwrap()
}

async fn success_deletes_the_record(database: &Database) {
    let (store, flaky) = (database.store().await, Flaky::failing(2));
    let spawned = store.clone();
    let call = tokio::spawn(async move { skip_waits(task(&spawned, "a".into(), "network", flaky)).await });
    let (result, report) = call.await.unwrap();
    assert_eq!((result.unwrap(), report.waits()), (3, &[30, 60].map(secs)[..]));
    assert_eq!(store.list("task").await.unwrap(), []);
    assert_eq!(task(&store, "a".into(), QUICK, flaky).await.unwrap(), 4);
}

async fn giving_up_keeps_the_record_until_it_is_reset(database: &Database) {
    let (store, flaky) = (database.store().await, Flaky::failing(6));
    let call = |key: &str| task(&store, key.into(), QUICK, flaky);
    assert_eq!(call("a").await.unwrap_err().to_string(), "failure 3");
    let DurableError::Exhausted { attempts, reason, last_error, .. } = durable_error(call("a").await) else {
        panic!()
    };
    assert_eq!((attempts, reason, last_error.as_deref()), (3, GiveUp::AttemptsExhausted, Some("failure 3")));
    assert_eq!(record(&store, "a").await.state, RecordState::Exhausted(GiveUp::AttemptsExhausted));

    call("b").await.unwrap_err();
    leave_pending(&store, "c", "network", ()).await;
    assert_eq!(store.list_page("task", Some("a"), 1).await.unwrap()[0].key, "b");
    assert_eq!(
        [store.reset("task", "a").await.unwrap(), store.reset("task", "a").await.unwrap()],
        [true, false]
    );
    assert_eq!(call("a").await.unwrap(), 7);
    assert_eq!(store.prune("task", Duration::MAX).await.unwrap(), 0);
    assert_eq!(store.prune("task", Duration::ZERO).await.unwrap(), 1);
    assert_eq!(store.list("task").await.unwrap(), [record(&store, "c").await]);
}

async fn the_attempt_is_committed_before_the_body_runs(database: &Database) {
    #[retry(fixed(1ms), foreground, deadline = 1h, name = "task", durable(store, key = 7, input = &[1, 2]), context = cx, log_error = false)]
    async fn look(store: &Store, other: &Store) -> io::Result<()> {
        let seen = record(other, "7").await;
        assert_eq!((seen.state, seen.attempts, seen.last_error), (RecordState::Running, cx.attempt(), None));
        assert_eq!(
            (seen.input.unwrap(), seen.idempotency_key),
            ("[1,2]".into(), cx.idempotency_key().to_string())
        );
        assert_eq!(seen.deadline, Some(seen.started_at + secs(3600)));
        if cx.attempt() < 2 { Err(io::ErrorKind::TimedOut.into()) } else { Ok(()) }
    }

    let (store, flaky) = (database.store().await, Flaky::down());
    look(&store, &database.store().await).await.unwrap();
    store.close().await;
    assert!(matches!(durable_error(task(&store, "a".into(), QUICK, flaky).await), DurableError::Database(_)));
    assert_eq!(flaky.calls(), 0, "if the store cannot be written, the body does not run");
}

#[retry(network, name = "task", durable(store, key = "a"), idempotent = false)]
async fn hang(store: &Store, flaky: &Flaky) -> io::Result<()> {
    let _ = flaky.count();
    std::future::pending().await
}

async fn drop_in_mid_attempt(store: &Store) {
    let flaky = Flaky::down();
    tokio::select! {
        result = hang(store, flaky) => panic!("{result:?}"),
        () = eventually(async || flaky.calls() == 1) => {}
    }
    eventually(async || record(store, "a").await.state == RecordState::Pending).await;
}

async fn a_dropped_call_is_pending(database: &Database) {
    let store = database.store().await.with_lease(secs(3600));
    drop_in_mid_attempt(&store).await;
    let flaky = Flaky::down();
    skip_waits(task(&store, "a".into(), QUICK, flaky)).await.0.unwrap_err();
    assert_eq!(flaky.calls(), 7, "the dropped attempt counts toward the first policy's 8");
}

async fn an_interrupted_attempt_is_not_repeated_unless_that_is_safe(database: &Database) {
    let store = database.store().await;
    drop_in_mid_attempt(&store).await;
    let error = hang(&store, Flaky::down()).await.unwrap_err().downcast().unwrap();
    assert!(matches!(error, DurableError::Exhausted { attempts: 1, reason: GiveUp::NotIdempotent, .. }));
}

async fn a_clock_that_jumps_back_does_not_lengthen_a_wait(database: &Database) {
    let store = database.store().await;
    leave_pending(&store, "a", "fixed(1h)", ()).await;
    database.age(-86_400).await;
    let (result, report) = skip_waits(task(&store, "a".into(), QUICK, Flaky::failing(0))).await;
    assert!(result.is_ok() && (secs(3500)..=secs(3600)).contains(&report.total()), "{report:?}");
}

async fn a_deadline_passes_while_nobody_runs(database: &Database) {
    let (store, flaky) = (database.store().await, Flaky::failing(0));
    leave_pending(&store, "a", "network, deadline = 1h", ()).await;
    assert!(record(&store, "a").await.due_at > SystemTime::now());
    database.age(3601).await;
    let error = durable_error(task(&store, "a".into(), QUICK, flaky).await);
    assert!(
        matches!(error, DurableError::Exhausted { reason: GiveUp::DeadlineExceeded, .. })
            && flaky.calls() == 0
    );
}

async fn only_the_call_that_gives_up_gets_the_reason(database: &Database) {
    #[retry(network, name = "task", durable(store, key), idempotent = false, on_give_up = |_, info| reasons.push(info.reason()))]
    async fn refuse(store: &Store, key: &str, reasons: &mut Vec<GiveUp>) -> io::Result<()> {
        Err(io::ErrorKind::NotFound.into())
    }

    let (store, mut reasons) = (database.store().await, Vec::new());
    drop_in_mid_attempt(&store).await;
    for key in ["a", "a", "b", "b"] {
        refuse(&store, key, &mut reasons).await.unwrap_err();
    }
    assert_eq!(
        reasons,
        [GiveUp::NotIdempotent, GiveUp::AlreadyExhausted, GiveUp::Permanent, GiveUp::AlreadyExhausted]
    );
}

async fn a_second_caller_is_told_that_the_work_is_elsewhere(database: &Database) {
    let (store, first, second) =
        (database.store().await.with_lease(secs(3600)), Flaky::down(), Flaky::down());
    let second_call = async {
        eventually(async || first.calls() == 1).await;
        logged(task(&store, "a".into(), QUICK, second)).await
    };
    // To a watcher, a record whose time of writing moves has been renewed.
    let renewals = eventually(async || {
        database.execute("UPDATE retry_records SET written_at = written_at - 1").await;
        false
    });
    let (result, lines) = tokio::select! {
        result = hang(&store, first) => panic!("{result:?}"),
        () = renewals => unreachable!(),
        answer = second_call => answer,
    };
    assert!(matches!(durable_error(result), DurableError::Elsewhere) && second.calls() == 0);
    let [line] = &lines[..] else { panic!("{lines:?}") };
    assert!(line.contains("another caller has the work") && line.contains(r#"reason="elsewhere""#), "{line}");
}

async fn a_long_attempt_resets_the_stored_count(database: &Database) {
    #[retry(exponential(10s), max_attempts = 3, reset_after = 1m, name = "task", durable(store, key = "a"))]
    async fn connect(store: &Store, stored: &mut Vec<u32>) -> io::Result<()> {
        stored.push(record(store, "a").await.attempts);
        if stored.len() == 3 {
            tokio::time::pause();
            tokio::time::advance(secs(60)).await;
            tokio::time::resume();
        }
        Err(io::ErrorKind::ConnectionReset.into())
    }

    let (store, mut stored) = (database.store().await.with_lease(secs(3600)), Vec::new());
    let (_, report) = skip_waits(connect(&store, &mut stored)).await;
    assert_eq!(stored, [1, 2, 3, 2, 3]);
    assert_eq!(report.waits(), [10, 20, 10, 20].map(secs));
    assert_eq!(record(&store, "a").await.state, RecordState::Exhausted(GiveUp::AttemptsExhausted));
}

async fn keys_stay_text(database: &Database) {
    let store = database.store().await;
    let keys =
        ["", "'); DROP TABLE retry_records; --", "\"$1\" % _ \\", "ключ 🔑", "007", "7", "a", "A", "a "];
    for key in keys {
        leave_pending(&store, key, "network", key).await;
    }
    for key in keys {
        let found = record(&store, key).await;
        assert_eq!((&*found.key, found.attempts, found.input), (key, 1, serde_json::to_string(key).ok()));
    }
}

async fn what_is_too_large_is_refused_before_the_body_runs(database: &Database) {
    let store = database.store().await;
    let refusal = async |store: &Store, key: &str, input: &str| {
        crate::durable::try_once(store, key, QUICK, &input).await.unwrap_err().to_string()
    };
    assert_eq!(
        refusal(&store, &"k".repeat(1025), "").await,
        "the durable key is 1025 bytes long; the limit is 1 KiB"
    );
    assert!(refusal(&store, "a", &"x".repeat(1 << 20)).await.contains("the limit is 1 MiB"));
    assert!(refusal(&store, "a\0b", "").await.contains("NUL"));
    assert!(refusal(&store.clone().with_lease(Duration::ZERO), "a", "").await.contains("10ms to 24h"));
    assert_eq!(store.list("task").await.unwrap(), []);
    let key: String = std::iter::repeat_with(fastrand::alphanumeric).take(1024).collect();
    leave_pending(&store, &key, QUICK, "x".repeat((1 << 20) - 2)).await;
}

async fn every_option_works_with_a_store(database: &Database) {
    #[retry(
        fixed(1h), jitter, name = "task", durable(store, key = "a"), control = control, attempt_timeout = 20ms,
        inner_retries = false, cancel = token.cancelled(), on_retry = async |_, info| *hooks += info.attempt(), context = cx,
    )]
    async fn work(
        store: &Store,
        control: &Control,
        token: tokio_util::sync::CancellationToken,
        hooks: &mut u32,
    ) -> WorkResult {
        match cx.attempt() {
            1 => std::future::pending().await,
            2 => WorkResult::Retry,
            _ => WorkResult::Success,
        }
    }

    let (store, control, token, mut hooks) =
        (database.store().await, Control::new(), tokio_util::sync::CancellationToken::new(), 0);
    let waiting = async |after| {
        eventually(async || matches!(control.status(), Status::Waiting { attempt, .. } if attempt == after))
            .await
    };
    let operator = async {
        waiting(1).await;
        control.retry_now();
        waiting(2).await;
        token.cancel();
    };
    let (result, ()) = tokio::join!(work(&store, &control, token.clone(), &mut hooks), operator);
    assert_eq!(
        (result, hooks),
        (WorkResult::Failure("gave up after 2 attempts: the call was cancelled".into()), 3)
    );
    let left = record(&store, "a").await;
    assert!(
        left.state == RecordState::Pending
            && left.attempts == 2
            && left.due_at > SystemTime::now() + millis(600_000)
    );
    assert_eq!(
        skip_waits(work(&store, &control, Default::default(), &mut hooks)).await.0,
        WorkResult::Success
    );

    #[retry(
        fixed(10s), name = "task", durable(store, key = "b"), budget = budget, until = |value| *value > 0,
        when = |error| error.to_string() == "busy", retry_after = |_| Some(secs(60)),
    )]
    async fn poll(store: &Store, budget: &Budget, replies: &mut Vec<Result<u32, &str>>) -> io::Result<u32> {
        replies.remove(0).map_err(io::Error::other)
    }

    let (budget, mut replies) = (Budget::new(2), vec![Err("busy"), Ok(0), Err("busy"), Err("gone"), Ok(1)]);
    let (result, report) = skip_waits(poll(&store, &budget, &mut replies)).await;
    assert_eq!((result.unwrap_err().to_string(), report.waits()), ("busy".into(), &[60, 10].map(secs)[..]));
    assert_eq!((record(&store, "b").await.state, budget.available()), (RecordState::Pending, 0.0));
    let (result, report) = skip_waits(poll(&store, &budget, &mut replies)).await;
    assert!(result.is_err() && (secs(20)..=secs(60)).contains(&report.total()), "{report:?}");
    assert_eq!(record(&store, "b").await.state, RecordState::Exhausted(GiveUp::Permanent));
    let errors = store.history("task", "b").await.unwrap().into_iter().filter_map(|failure| failure.error);
    assert_eq!(errors.collect::<Vec<_>>(), ["busy", "the value is not ready", "busy", "gone"]);
    assert!(store.replay("task", "b").await.unwrap());
    assert_eq!(poll(&store, &budget, &mut replies).await.unwrap(), 1);
}
