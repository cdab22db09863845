//! What a stored record tells a later call about the earlier ones.

use std::io::{self, ErrorKind};

use retry_runtime::durable::{RecordState, Store};
use retry_runtime::{GiveUp, Policy, retry};
use retry_tests::Flaky;

use crate::durable::{leave_pending, record, task};
use crate::support::database::{Database, on_both};

on_both! {
    a_fallback_answers_for_exhausted_work_unless_it_is_in_doubt,
    work_that_is_taken_up_or_replayed_knows_that_it_may_have_had_an_effect,
    a_stored_policy_opens_though_it_can_no_longer_be_written,
    an_unlimited_count_is_stored_past_255_and_ends_at_its_deadline,
    an_endless_policy_from_run_time_is_refused_before_any_attempt,
}

#[retry(network, max_attempts = 1, idempotent = false, name = "pay", durable(store, key), context = cx,
        log_error = false, fallback = |_, _| Ok("fallback"))]
async fn pay(store: &Store, key: &str, error: Option<ErrorKind>) -> io::Result<&'static str> {
    error.map_or(Ok(if cx.may_have_had_effect() { "in doubt" } else { "fresh" }), |kind| Err(kind.into()))
}

async fn a_fallback_answers_for_exhausted_work_unless_it_is_in_doubt(database: &Database) {
    let store = database.store().await;
    let errors =
        [(ErrorKind::ConnectionRefused, true), (ErrorKind::TimedOut, false), (ErrorKind::NotFound, false)];
    for (error, falls_back) in errors {
        // The second call finds that the work has given up.
        for _ in 0..2 {
            assert_eq!(pay(&store, &error.to_string(), Some(error)).await.is_ok(), falls_back, "{error}");
        }
    }
    store.close().await;
    assert!(pay(&store, "closed", None).await.is_err());
}

async fn work_that_is_taken_up_or_replayed_knows_that_it_may_have_had_an_effect(database: &Database) {
    #[retry(network, name = "task", durable(store, key, input = &()), context = cx)]
    async fn look(store: &Store, key: &str) -> io::Result<bool> {
        Ok(cx.may_have_had_effect())
    }

    let store = database.store().await;
    leave_pending(&store, "old", crate::durable::QUICK, ()).await;
    assert_eq!((look(&store, "new").await.unwrap(), look(&store, "old").await.unwrap()), (false, true));

    assert_eq!(pay(&store, "a", None).await.unwrap(), "fresh");
    pay(&store, "a", Some(ErrorKind::TimedOut)).await.unwrap_err();
    assert!(store.replay("pay", "a").await.unwrap());
    assert_eq!(pay(&store, "a", None).await.unwrap(), "in doubt");
}

async fn a_stored_policy_opens_though_it_can_no_longer_be_written(database: &Database) {
    const USELESS_RESET: &str = "fixed(20ms), max_attempts = 3, foreground, deadline = 2m, reset_after = 5m";
    assert!(USELESS_RESET.parse::<Policy>().unwrap_err().to_string().contains("can never lead to a retry"));

    let store = database.store().await;
    leave_pending(&store, "a", crate::durable::QUICK, ()).await;
    database.execute(&format!("UPDATE retry_records SET policy = '{USELESS_RESET}'")).await;
    assert!(record(&store, "a").await.deadline.is_some());
    assert_eq!(task(&store, "a".into(), "network", Flaky::failing(1)).await.unwrap(), 2);
}

async fn an_unlimited_count_is_stored_past_255_and_ends_at_its_deadline(database: &Database) {
    const UNLIMITED: &str = "fixed(1ms), foreground, max_attempts = unlimited, deadline = 1h";

    let store = database.store().await;
    leave_pending(&store, "a", UNLIMITED, ()).await;
    database.execute("UPDATE retry_records SET attempts = 70000").await;
    database.age(1).await;
    leave_pending(&store, "a", UNLIMITED, ()).await;
    assert_eq!(record(&store, "a").await.attempts, 70_001);

    database.age(3600).await;
    let flaky = Flaky::failing(0);
    task(&store, "a".into(), UNLIMITED, flaky).await.unwrap_err();
    assert_eq!(
        (flaky.calls(), record(&store, "a").await.state),
        (0, RecordState::Exhausted(GiveUp::DeadlineExceeded))
    );
}

async fn an_endless_policy_from_run_time_is_refused_before_any_attempt(database: &Database) {
    let (store, flaky) = (database.store().await, Flaky::failing(0));
    let error = task(&store, "a".into(), "reconnect", flaky).await.unwrap_err();
    assert!(error.to_string().contains("add a `deadline`"), "{error}");
    assert_eq!((flaky.calls(), store.get("task", "a").await.unwrap().is_none()), (0, true));
}
