//! Only a final result is told as one. Work that stays pending may yet have an effect.

use std::io::{self, ErrorKind};
use std::sync::Mutex;

use retry_runtime::durable::{Job, RecordState, Store};
use retry_runtime::http::HttpError;
use retry_runtime::{Budget, Cooldown, DurableError, GiveUp, Policy, Refused, Transient, retry};
use retry_tests::{Flaky, millis, secs};
use tokio::sync::Notify;

use crate::durable::record;
use crate::support::child::eventually;
use crate::support::database::{Database, on_both};

on_both! {
    a_call_that_leaves_its_work_pending_says_so_and_runs_no_hook,
    a_refusal_of_stored_work_is_not_repeated_by_a_call_around_it,
    no_fallback_runs_while_another_caller_has_the_work,
    a_workers_closure_sees_only_the_final_result,
}

const PAY: Job<()> = Job::new("task");

#[derive(Debug, thiserror::Error, Transient)]
enum Error {
    #[error(transparent)]
    #[transient(forward)]
    Io(#[from] io::Error),
    #[error(transparent)]
    #[transient(forward)]
    Refused(#[from] Refused),
    #[error(transparent)]
    Durable(#[from] DurableError),
}

struct Till {
    store: Store,
    budget: Budget,
    cooldown: Cooldown,
    /// What `on_give_up` and `fallback` have done.
    endings: Mutex<Vec<&'static str>>,
}

impl Till {
    async fn new(database: &Database, tokens: u32) -> Self {
        let store = database.store().await.with_lease(secs(3));
        Self { store, budget: Budget::new(tokens), cooldown: Cooldown::new(), endings: Mutex::default() }
    }

    #[retry(
        fixed(1ms), foreground, max_attempts = 2, idempotent = false, durable(store = self.store, job = PAY, key),
        budget = &self.budget, cooldown = &self.cooldown,
        on_give_up = |_, _| self.endings.lock().unwrap().push("gave up"),
        fallback = |error, _| {
            self.endings.lock().unwrap().push("fallback");
            Err(error)
        },
    )]
    async fn pay(&self, key: &str, bank: &impl AsyncFn() -> io::Result<()>) -> Result<(), Error> {
        Ok(bank().await?)
    }

    fn endings(&self) -> Vec<&str> {
        self.endings.lock().unwrap().clone()
    }
}

async fn unreachable_bank() -> io::Result<()> {
    Err(ErrorKind::ConnectionRefused.into())
}

async fn a_call_that_leaves_its_work_pending_says_so_and_runs_no_hook(database: &Database) {
    let till = Till::new(database, 0).await;
    let error = till.pay("a", &unreachable_bank).await.unwrap_err();
    let Error::Durable(DurableError::Pending { reason, last_error, .. }) = error else { panic!("{error:?}") };
    assert_eq!((reason, last_error.as_deref()), (GiveUp::BudgetExhausted, Some("connection refused")));
    assert_eq!((record(&till.store, "a").await.state, till.endings()), (RecordState::Pending, vec![]));
}

async fn a_refusal_of_stored_work_is_not_repeated_by_a_call_around_it(database: &Database) {
    #[retry(fixed(1ms), foreground, idempotent = false, on = _)]
    async fn check_out(till: &Till, calls: &Flaky) -> Result<(), Error> {
        let _ = calls.count();
        till.pay("a", &unreachable_bank).await
    }

    let (till, calls) = (Till::new(database, 9).await, Flaky::down());
    let ban = Policy::network().max_attempts(1).build().runner().cooldown(&till.cooldown);
    let hint = http::HeaderMap::from_iter([(http::header::RETRY_AFTER, 3600.into())]);
    ban.run(async || Err::<(), _>(HttpError::new(http::StatusCode::TOO_MANY_REQUESTS, &hint)))
        .await
        .unwrap_err();
    let error = check_out(&till, calls).await.unwrap_err();
    assert!(matches!(&error, Error::Refused(refused) if !refused.had_no_effect()), "{error:?}");
    assert_eq!((calls.calls(), record(&till.store, "a").await.state), (1, RecordState::Pending));
    assert_eq!(till.endings(), [""; 0]);
}

async fn no_fallback_runs_while_another_caller_has_the_work(database: &Database) {
    let (till, began, may_end) = (Till::new(database, 9).await, Notify::new(), Notify::new());
    let slow_bank = async || {
        began.notify_one();
        may_end.notified().await;
        Ok(())
    };
    let second = async {
        began.notified().await;
        let error = till.pay("a", &unreachable_bank).await.unwrap_err();
        assert!(matches!(error, Error::Durable(DurableError::Elsewhere)), "{error:?}");
        may_end.notify_one();
    };
    tokio::join!(till.pay("a", &slow_bank), second).0.unwrap();
    assert_eq!(till.endings(), [""; 0]);
}

async fn a_workers_closure_sees_only_the_final_result(database: &Database) {
    let till = &Till::new(database, 0).await;
    PAY.enqueue(&till.store, "a", &()).after(millis(1)).await.unwrap();
    let worker = till.store.local_worker().job(PAY, |key, ()| async move {
        let result = till.pay(&key, &unreachable_bank).await;
        assert!(matches!(result, Err(Error::Io(_))), "{result:?}");
        till.endings.lock().unwrap().push("closure");
    });
    worker.run_until(eventually(async || till.endings().contains(&"closure"))).await.unwrap();
    assert_eq!(till.endings(), ["gave up", "fallback", "closure"]);
    assert_eq!(record(&till.store, "a").await.state, RecordState::Exhausted(GiveUp::AttemptsExhausted));
}
