//! Races between callers, workers and operators on one record, and calls that are dropped at a bad moment.

use std::cell::{Cell, RefCell};
use std::future::pending;
use std::io;
use std::task::{Context, Waker};

use retry_runtime::durable::{Job, RecordState, Store};
use retry_runtime::{Budget, Control, DurableError, Status, retry};
use retry_tests::{Flaky, millis, secs};
use tokio::sync::Notify;
use tokio::time::sleep;

use crate::durable::{QUICK, leave_pending, record, task};
use crate::support::child::eventually;
use crate::support::database::{Database, on_both};

on_both! {
    a_waiting_caller_does_not_take_later_work_for_its_own,
    a_call_that_is_dropped_in_its_claim_spends_no_attempt,
    overload_queues,
    a_spent_budget_leaves_the_work_pending,
    reset_after_holds_across_restarts,
    a_caller_that_wakes_late_keeps_its_work,
    a_worker_waits_for_the_hook_and_not_for_a_dropped_caller,
    a_success_whose_write_fails_is_not_listed_as_exhausted,
    new_work_waits_for_an_attempt_that_was_reset,
    a_clock_that_jumps_back_does_not_lengthen_a_dead_lease,
}

async fn waits(control: &Control) {
    eventually(async || matches!(control.status(), Status::Waiting { .. })).await;
}

async fn a_waiting_caller_does_not_take_later_work_for_its_own(database: &Database) {
    #[retry(fixed(1h), on = io::Error, name = "task", durable(store, key = "a", input = "old"), control = control)]
    async fn old(store: &Store, control: &Control, flaky: &Flaky) -> anyhow::Result<usize> {
        Ok(flaky.step()?)
    }

    let (store, control, flaky) = (database.store().await, Control::new(), Flaky::failing(1));
    let meanwhile = async {
        waits(&control).await;
        store.reset("task", "a").await.unwrap();
        leave_pending(&store, "a", QUICK, "new").await;
        control.retry_now();
    };
    let error = tokio::join!(old(&store, &control, flaky), meanwhile).0.unwrap_err();
    assert!(matches!(error.downcast(), Ok(DurableError::Elsewhere)) && flaky.calls() == 1);
    let left = record(&store, "a").await;
    assert_eq!((left.attempts, left.input.as_deref()), (1, Some("\"new\"")));
}

async fn a_call_that_is_dropped_in_its_claim_spends_no_attempt(database: &Database) {
    #[retry(network, name = "task", durable(store, key = "a"), idempotent = false, context = cx)]
    async fn pay(store: &Store) -> io::Result<u32> {
        Ok(cx.attempt())
    }

    let store = database.store().await.with_lease(secs(3600));
    for waits_for_the_commit in [false, true] {
        let mut call = Box::pin(pay(&store));
        assert!(call.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_pending());
        eventually(async || !waits_for_the_commit || store.get("task", "a").await.unwrap().is_some()).await;
        drop(call);
        assert_eq!(pay(&store).await.unwrap(), 1);
    }
}

async fn overload_queues(database: &Database) {
    let (store, flaky) = (database.store().await, Flaky::failing(0));
    let call = |key: u32| {
        let store = store.clone();
        async move { task(&store, key.to_string(), QUICK, flaky).await.unwrap() }
    };
    (0..3000).map(call).collect::<tokio::task::JoinSet<_>>().join_all().await;
    assert_eq!((flaky.calls(), store.list("task").await.unwrap()), (3000, vec![]));
}

async fn a_spent_budget_leaves_the_work_pending(database: &Database) {
    #[retry(fixed(1h), name = "task", durable(store, key), budget = budget)]
    async fn send(store: &Store, key: u32, budget: &Budget) -> io::Result<()> {
        Err(io::ErrorKind::TimedOut.into())
    }

    let store = database.store().await;
    let error = send(&store, 1, &Budget::new(0)).await.unwrap_err();
    let left = record(&store, "1").await;
    assert_eq!((error.kind(), left.state, left.attempts), (io::ErrorKind::TimedOut, RecordState::Pending, 1));
    assert!(left.due_at > std::time::SystemTime::now() + secs(3000));
}

async fn reset_after_holds_across_restarts(database: &Database) {
    #[retry(fixed(1ms), foreground, max_attempts = 2, reset_after = 20ms, name = "task", durable(store, key = 1))]
    async fn follow(store: &Store, healthy: &Notify) -> io::Result<()> {
        sleep(millis(30)).await;
        healthy.notify_one();
        pending().await
    }

    for start in 1..=4 {
        let (store, healthy) = (database.store().await, Notify::new());
        tokio::select! {
            ended = follow(&store, &healthy) => panic!("start {start}: {ended:?}"),
            () = healthy.notified() => {}
        }
        store.close().await;
    }
}

async fn a_caller_that_wakes_late_keeps_its_work(database: &Database) {
    #[retry(fixed(1m), name = "task", durable(store, key), control = control)]
    async fn quote(store: &Store, key: String, control: &Control, flaky: &Flaky) -> io::Result<usize> {
        flaky.step()
    }

    let (store, control, flaky) =
        (database.store().await.with_lease(secs(3600)), Control::new(), Flaky::failing(1));
    let worker = async {
        waits(&control).await;
        database.age(600).await;
        // Once it has run later work, it has passed over the caller's.
        Job::new("task").enqueue(&store, "later", &()).await.unwrap();
        let worker = store.worker().job(Job::new("task"), |key, ()| task(&store, key, QUICK, flaky));
        worker.run_until(eventually(async || flaky.calls() > 1)).await.unwrap();
        control.retry_now();
    };
    assert_eq!(tokio::join!(quote(&store, "a".into(), &control, flaky), worker).0.unwrap(), 3);
}

async fn a_worker_waits_for_the_hook_and_not_for_a_dropped_caller(database: &Database) {
    #[retry(fixed(1ms), foreground, name = "task", durable(store, key), context = cx, on_retry = async |_, _| {
        sleep(millis(300)).await;
        events.borrow_mut().push("hook");
    })]
    async fn work(store: &Store, key: String, events: &RefCell<Vec<&str>>) -> io::Result<()> {
        events.borrow_mut().push("attempt");
        if cx.attempt() < 3 { Err(io::ErrorKind::TimedOut.into()) } else { Ok(()) }
    }

    let (store, events) = (database.store().await.with_lease(secs(3600)), RefCell::default());
    tokio::select! {
        biased;
        () = eventually(async || store.get("task", "a").await.unwrap().is_some_and(|it| it.last_error.is_some())) => {}
        _ = work(&store, "a".into(), &events) => {}
    }
    store
        .local_worker()
        .job(Job::new("task"), |key, ()| work(&store, key, &events))
        .concurrency(4)
        .drain()
        .await
        .unwrap();
    assert!(events.take().ends_with(&["attempt", "hook", "attempt"]));
}

async fn a_success_whose_write_fails_is_not_listed_as_exhausted(database: &Database) {
    #[retry(network, name = "task", durable(store, key), idempotent = false)]
    async fn pay(store: &Store, key: String, payments: &Cell<u32>) -> io::Result<u32> {
        Ok(payments.replace(payments.get() + 1) + 1)
    }

    let (store, payments) = (database.store().await.with_lease(secs(1)), Cell::new(0));
    let [refuse, allow] = if database.is_sqlite() {
        [
            "CREATE TRIGGER refuse BEFORE DELETE ON retry_records BEGIN SELECT RAISE(ABORT, 'no'); END",
            "DROP TRIGGER refuse",
        ]
    } else {
        [
            "CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE ''no''; END'; \
             CREATE TRIGGER refuse BEFORE DELETE ON retry_records FOR EACH ROW EXECUTE FUNCTION refuse()",
            "DROP TRIGGER refuse ON retry_records",
        ]
    };
    database.execute(refuse).await;
    assert_eq!(pay(&store, "a".into(), &payments).await.unwrap(), 1);
    store
        .local_worker()
        .job(Job::new("task"), |key, ()| pay(&store, key, &payments))
        .concurrency(1)
        .drain()
        .await
        .unwrap();
    database.execute(allow).await;
    eventually(async || store.get("task", "a").await.unwrap().is_none()).await;
    assert_eq!(payments.get(), 1);
}

async fn new_work_waits_for_an_attempt_that_was_reset(database: &Database) {
    #[retry(network, on = io::Error, name = "task", durable(store, key = "a"))]
    async fn work(store: &Store, only_one: &tokio::sync::Mutex<()>, hangs: bool) -> anyhow::Result<()> {
        let _running = only_one.try_lock()?;
        if hangs { pending().await } else { Ok(()) }
    }

    let (store, only_one) = (database.store().await.with_lease(secs(3)), Default::default());
    let again = async {
        eventually(async || tokio::sync::Mutex::try_lock(&only_one).is_err()).await;
        assert!(store.reset("task", "a").await.unwrap());
        assert!(!store.reset("task", "a").await.unwrap() && store.get("task", "a").await.unwrap().is_none());
        assert_eq!((store.list("task").await.unwrap(), store.summary().await.unwrap()), (vec![], vec![]));
        work(&store, &only_one, false).await
    };
    let (old, new) = tokio::join!(work(&store, &only_one, true), again);
    assert!(matches!(old.unwrap_err().downcast(), Ok(DurableError::LeaseLost)));
    new.unwrap();
    assert_eq!(database.number("SELECT count(*) FROM retry_records").await, 0);
}

async fn a_clock_that_jumps_back_does_not_lengthen_a_dead_lease(database: &Database) {
    let (store, flaky) = (database.store().await, Flaky::failing(0));
    leave_pending(&store, "a", QUICK, ()).await;
    database.execute("UPDATE retry_records SET state = 'running', ran = 0, lease = 20").await;
    database.age(-86_400).await;
    store
        .worker()
        .job(Job::new("task"), |key, ()| task(&store, key, QUICK, flaky))
        .concurrency(1)
        .drain()
        .await
        .unwrap();
    assert_eq!(flaky.calls(), 1);
}
