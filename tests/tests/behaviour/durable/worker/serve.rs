//! A worker's turns, its waking and its shutdown.

use std::cell::{Cell, RefCell};
use std::future::pending;
use std::io;

use retry_runtime::durable::{Job, RecordState, Store};
use retry_runtime::{DurableError, GiveUp, retry};
use retry_tests::{Flaky, millis, secs};
use tokio::sync::Notify;
use tokio::time::sleep;

use crate::durable::{QUICK, record, task};
use crate::support::child::eventually;
use crate::support::database::{Database, on_both};

on_both! {
    jobs_share_one_limit_and_none_starves_another,
    what_is_reserved_ahead_does_not_wait_behind_slow_work,
    a_drain_finishes_what_its_jobs_enqueue,
    a_worker_can_be_spawned,
    an_attempt_may_finish_within_the_grace,
    an_attempt_that_a_shutdown_cuts_short_is_not_counted,
    an_attempt_that_is_dropped_with_its_worker_counts,
    a_shutdown_frees_what_is_only_reserved,
    a_slow_closure_keeps_its_reservation,
    a_closure_that_never_reaches_its_function_is_not_called_for_ever,
    a_panic_in_decoding_sets_one_record_aside,
}

const TASK: Job<()> = Job::new("task");
const MAIL: Job<u32> = Job::new("mail");

#[retry(network, name = "mail", durable(store, key, input = &number))]
async fn mail(store: &Store, key: String, number: u32) -> io::Result<()> {
    Ok(())
}

#[retry(fixed(1ms), foreground, max_attempts = 2, name = "task", durable(store, key))]
async fn until_told(store: &Store, key: String, began: &Notify, told: &Notify) -> io::Result<()> {
    began.notify_one();
    told.notified().await;
    Ok(())
}

async fn state(store: &Store, key: &str) -> (RecordState, u32) {
    let record = record(store, key).await;
    (record.state, record.attempts)
}

async fn jobs_share_one_limit_and_none_starves_another(database: &Database) {
    #[derive(Default)]
    struct Tally {
        order: RefCell<Vec<&'static str>>,
        running: Cell<u32>,
        peak: Cell<u32>,
    }

    impl Tally {
        async fn run(&self, name: &'static str) -> io::Result<()> {
            self.order.borrow_mut().push(name);
            self.peak.set(self.peak.get().max(self.running.replace(self.running.get() + 1) + 1));
            let time = millis(self.order.borrow().len() as u64 % 3);
            sleep(time).await;
            self.running.set(self.running.get() - 1);
            Ok(())
        }

        #[retry(network, durable(store, job = TASK, key, input = &()))]
        async fn task(&self, store: &Store, key: String) -> io::Result<()> {
            self.run("task").await
        }

        #[retry(network, durable(store, job = MAIL, key, input = &number))]
        async fn mail(&self, store: &Store, key: String, number: u32) -> io::Result<()> {
            self.run("mail").await
        }
    }

    let (store, tally) = (&database.store().await, Tally::default());
    for key in 0..60 {
        TASK.enqueue(store, key, &()).await.unwrap();
    }
    for key in 0..3 {
        MAIL.enqueue(store, key, &key).await.unwrap();
    }
    let worker = store.local_worker().job(TASK, |key, ()| tally.task(store, key));
    worker.job(MAIL, |key, number| tally.mail(store, key, number)).concurrency(3).drain().await.unwrap();
    let (order, peak) = (tally.order.take(), tally.peak.get());
    assert!(order.len() == 63 && peak <= 3 && !order[40..].contains(&"mail"), "{peak} {order:?}");
}

async fn what_is_reserved_ahead_does_not_wait_behind_slow_work(database: &Database) {
    #[retry(network, name = "task", durable(store, key))]
    async fn only_the_first_is_quick(store: &Store, key: String, flaky: &Flaky) -> io::Result<()> {
        if flaky.count() == Err(1) { Ok(()) } else { pending().await }
    }

    let (store, flaky) = (database.store().await.with_lease(secs(3600)), Flaky::down());
    for key in 0..3 {
        TASK.enqueue(&store, key, &()).await.unwrap();
    }
    let waiting = "SELECT count(*) FROM retry_records WHERE state = 'waiting'";
    let one_is_free = eventually(async || flaky.calls() == 2 && database.number(waiting).await == 1);
    let worker = store.worker().job(TASK, |key, ()| only_the_first_is_quick(&store, key, flaky));
    worker.concurrency(1).grace(millis(0)).run_until(one_is_free).await.unwrap();
}

async fn a_drain_finishes_what_its_jobs_enqueue(database: &Database) {
    #[retry(network, name = "task", durable(store, key))]
    async fn hand_on(store: &Store, key: String, other: &Store) -> io::Result<()> {
        sleep(millis(50)).await;
        Ok(MAIL.enqueue(other, &key, &1).await.map(drop)?)
    }

    let (store, other) = (database.store().await, database.store().await);
    TASK.enqueue(&store, "a", &()).await.unwrap();
    let worker = store.worker().job(MAIL, |key, number| mail(&store, key, number));
    worker.job(TASK, |key, ()| hand_on(&store, key, &other)).drain().await.unwrap();
    assert_eq!(store.summary().await.unwrap(), []);
}

async fn a_worker_can_be_spawned(database: &Database) {
    let (store, flaky) = (database.store().await, Flaky::failing(1));
    let (spawned, (stop, stopped)) = (store.clone(), tokio::sync::oneshot::channel::<()>());
    let worker = tokio::spawn(async move {
        let worker = spawned.worker().job(TASK, |key, ()| task(&spawned, key, QUICK, flaky));
        worker.job(MAIL, |key, number| mail(&spawned, key, number)).run_until(stopped).await
    });
    tokio::spawn(TASK.enqueue(&store, "a", &()).into_future()).await.unwrap().unwrap();
    eventually(async || store.summary().await.unwrap().is_empty()).await;
    drop(stop);
    worker.await.unwrap().unwrap();
    assert_eq!(flaky.calls(), 2);
}

#[tokio::test]
async fn a_worker_that_cannot_work_is_refused() {
    let store = Store::open("sqlite::memory:").await.unwrap();
    let one = || store.worker().job(TASK, |_, ()| async {});
    for (ended, cause) in [
        (store.worker().drain().await, "no job"),
        (one().job(TASK, |_, ()| async {}).drain().await, "two jobs named \"task\""),
        (one().concurrency(0).run().await, "concurrency of 0"),
        (one().limit(0).run().await, "limit of 0"),
        (store.worker().limit(1).job(TASK, |_, ()| async {}).run().await, "move it after a `job`"),
    ] {
        assert!(
            matches!(&ended, Err(DurableError::Invalid(message)) if message.contains(cause)),
            "{ended:?}"
        );
    }
    one().concurrency(usize::MAX).grace(std::time::Duration::MAX).run_until(sleep(millis(20))).await.unwrap();
}

async fn an_attempt_may_finish_within_the_grace(database: &Database) {
    let (store, began, told) = (database.store().await, Notify::new(), Notify::new());
    for key in ["a", "b"] {
        TASK.enqueue(&store, key, &()).await.unwrap();
    }
    let shutdown = async {
        began.notified().await;
        told.notify_one();
    };
    let worker = store.worker().job(TASK, |key, ()| until_told(&store, key, &began, &told));
    worker.concurrency(1).grace(secs(3600)).run_until(shutdown).await.unwrap();
    let left = store.list("task").await.unwrap();
    assert_eq!(
        left.iter().map(|it| (it.state, it.attempts)).collect::<Vec<_>>(),
        [(RecordState::Pending, 0)]
    );
}

async fn an_attempt_that_a_shutdown_cuts_short_is_not_counted(database: &Database) {
    #[retry(network, name = "task", durable(store, key), idempotent = false)]
    async fn pay(store: &Store, key: String, began: &Notify) -> io::Result<()> {
        began.notify_one();
        pending().await
    }

    let (store, began, told) = (database.store().await, Notify::new(), Notify::new());
    TASK.enqueue(&store, "a", &()).await.unwrap();
    for _ in 0..3 {
        let worker = store.worker().job(TASK, |key, ()| until_told(&store, key, &began, &told));
        worker.grace(millis(10)).run_until(began.notified()).await.unwrap();
        assert_eq!(state(&store, "a").await, (RecordState::Pending, 0));
    }
    let worker = store.worker().job(TASK, |key, ()| pay(&store, key, &began));
    worker.grace(millis(10)).run_until(began.notified()).await.unwrap();
    assert_eq!(state(&store, "a").await, (RecordState::Exhausted(GiveUp::NotIdempotent), 1));
}

async fn an_attempt_that_is_dropped_with_its_worker_counts(database: &Database) {
    let (store, began, told) = (database.store().await.with_lease(secs(3600)), Notify::new(), Notify::new());
    TASK.enqueue(&store, "a", &()).await.unwrap();
    let worker = || store.worker().job(TASK, |key, ()| until_told(&store, key, &began, &told));
    for _ in 0..2 {
        tokio::select! {
            ended = worker().run() => panic!("{ended:?}"),
            () = began.notified() => {}
        }
    }
    worker().drain().await.unwrap();
    assert_eq!(state(&store, "a").await, (RecordState::Exhausted(GiveUp::AttemptsExhausted), 2));
    let history = store.history("task", "a").await.unwrap();
    assert!(
        history.len() == 2
            && history.iter().all(|it| it.error.as_deref() == Some("the attempt was interrupted"))
    );
}

async fn a_shutdown_frees_what_is_only_reserved(database: &Database) {
    let (store, called) = (database.store().await.with_lease(secs(3600)), Notify::new());
    TASK.enqueue(&store, "a", &()).await.unwrap();
    let worker = store.worker().job(TASK, |_, ()| {
        called.notify_one();
        pending::<()>()
    });
    worker.grace(secs(3600)).run_until(called.notified()).await.unwrap();
    let left = record(&store, "a").await;
    assert!(left.state == RecordState::Pending && left.due_at < std::time::SystemTime::now() + secs(1));
}

async fn a_slow_closure_keeps_its_reservation(database: &Database) {
    let (store, calls) = (&database.store().await.with_lease(secs(3)), &Cell::new(0));
    MAIL.enqueue(store, "a", &1).await.unwrap();
    let worker = store.local_worker().job(MAIL, |key, number| async move {
        calls.set(calls.get() + 1);
        sleep(millis(3300)).await;
        mail(store, key, number).await.unwrap();
    });
    worker.drain().await.unwrap();
    assert_eq!(calls.get(), 1);
}

async fn a_closure_that_never_reaches_its_function_is_not_called_for_ever(database: &Database) {
    let (store, mut calls) = (database.store().await.with_lease(millis(300)), 0);
    TASK.enqueue(&store, "a", &()).await.unwrap();
    let call = |_, ()| {
        calls += 1;
        async {}
    };
    store.worker().job(Job::new("task"), call).concurrency(1).drain().await.unwrap();
    assert_eq!((calls, state(&store, "a").await), (5, (RecordState::Unreadable, 0)));
}

async fn a_panic_in_decoding_sets_one_record_aside(database: &Database) {
    #[derive(serde::Serialize, serde::Deserialize)]
    #[serde(from = "u32")]
    struct Even(u32);

    impl From<u32> for Even {
        fn from(number: u32) -> Self {
            assert_eq!(number % 2, 0);
            Self(number)
        }
    }

    let store = database.store().await;
    for number in 1..=2 {
        MAIL.enqueue(&store, number, &number).await.unwrap();
    }
    store
        .worker()
        .job(Job::new("mail"), |key, Even(number)| mail(&store, key, number))
        .concurrency(1)
        .drain()
        .await
        .unwrap();
    let left = store.list("mail").await.unwrap();
    assert_eq!(
        left.iter().map(|it| (&*it.key, it.state)).collect::<Vec<_>>(),
        [("1", RecordState::Unreadable)]
    );
}
