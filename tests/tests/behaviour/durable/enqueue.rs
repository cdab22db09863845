//! Enqueuing, replacing, and an operator's verbs.

use std::io;
use std::sync::Mutex;
use std::time::{Duration, SystemTime};

use retry_runtime::durable::{Enqueued, Job, RecordState, Store};
use retry_runtime::testing::skip_waits;
use retry_runtime::{DurableError, GiveUp, Policy, retry};
use retry_tests::{Flaky, millis, secs};
use tokio::sync::Semaphore;

use crate::durable::{QUICK, leave_pending, record, task};
use crate::support::child::eventually;
use crate::support::database::{Database, on_both, with_pool};

on_both! {
    enqueuing_spends_no_attempt_and_keeps_pending_work,
    the_policy_and_deadline_begin_with_the_first_attempt,
    a_delay_holds_for_workers_and_callers,
    an_exhausted_key_must_be_replaced,
    work_that_replaces_a_running_attempt_runs_after_it,
    a_record_commits_or_rolls_back_with_the_callers_transaction,
    a_replay_keeps_the_input_and_the_idempotency_key,
    only_pending_work_is_cancelled,
    history_is_bounded_and_obeys_log_error,
    a_summary_counts_by_name_and_state,
    lists_and_pruning_go_past_one_page,
    large_inputs_come_a_few_at_a_time,
    one_bad_write_fails_only_its_own_caller,
    an_attempt_that_has_stored_work_is_not_repeated,
}

const TASK: Job<()> = Job::new("task");
const SAVE: Job<String> = Job::new("task");

/// Each attempt notes its input, number and idempotency key, and then waits for a permit.
struct Desk {
    seen: Mutex<Vec<(String, u32, String)>>,
    permits: Semaphore,
}

impl Desk {
    fn with_permits(permits: usize) -> Self {
        Self { seen: Mutex::default(), permits: Semaphore::new(permits) }
    }

    fn seen(&self) -> Vec<(String, u32, String)> {
        self.seen.lock().unwrap().clone()
    }

    async fn drain(&self, store: &Store) {
        store.worker().job(SAVE, |key, text| save(store, key, text, self)).drain().await.unwrap();
    }
}

#[retry(fixed(1ms), foreground, max_attempts = 2, deadline = 1h, name = "task", durable(store, key, input = &text), context = cx)]
async fn save(store: &Store, key: String, text: String, desk: &Desk) -> io::Result<()> {
    desk.seen.lock().unwrap().push((text.clone(), cx.attempt(), cx.idempotency_key().to_string()));
    desk.permits.acquire().await.unwrap().forget();
    if text == "bad" { Err(io::ErrorKind::TimedOut.into()) } else { Ok(()) }
}

async fn enqueuing_spends_no_attempt_and_keeps_pending_work(database: &Database) {
    let (store, desk) = (database.store().await, Desk::with_permits(9));
    assert_eq!(SAVE.enqueue(&store, 17, &"first".into()).await.unwrap(), Enqueued::New);
    assert_eq!(SAVE.enqueue(&store, "17", &"first".into()).await.unwrap(), Enqueued::Kept);
    let stored = record(&store, "17").await;
    assert_eq!((stored.state, stored.attempts, &*stored.policy), (RecordState::Pending, 0, ""));
    desk.drain(&store).await;
    assert_eq!(desk.seen(), [("first".into(), 1, stored.idempotency_key)]);
    assert_eq!(SAVE.enqueue(&store, 17, &"third".into()).replace().await.unwrap(), Enqueued::New);

    for refused in [SAVE.enqueue(&store, "a\0", &"".into()), SAVE.enqueue(&store, "a", &"x".repeat(1 << 20))]
    {
        assert!(matches!(refused.await, Err(DurableError::Invalid(_))));
    }
    assert_eq!(store.list("task").await.unwrap().len(), 1);
}

async fn the_policy_and_deadline_begin_with_the_first_attempt(database: &Database) {
    let (store, desk) = (database.store().await, Desk::with_permits(9));
    SAVE.enqueue(&store, "a", &"bad".into()).await.unwrap();
    database.age(7200).await;
    let before = SystemTime::now() - secs(1);
    desk.drain(&store).await;
    let left = record(&store, "a").await;
    assert_eq!((left.state, left.attempts), (RecordState::Exhausted(GiveUp::AttemptsExhausted), 2));
    assert!(left.started_at > before && left.deadline == Some(left.started_at + secs(3600)), "{left:?}");
}

async fn a_delay_holds_for_workers_and_callers(database: &Database) {
    let (store, flaky) = (database.store().await, Flaky::failing(0));
    TASK.enqueue(&store, "later", &()).after(secs(3600)).await.unwrap();
    TASK.enqueue(&store, "never", &()).after(Duration::MAX).await.unwrap();
    TASK.enqueue(&store, "now", &()).await.unwrap();
    let worker = store.worker().job(TASK, |key, ()| task(&store, key, QUICK, flaky));
    worker.run_until(eventually(async || flaky.calls() > 0)).await.unwrap();
    assert_eq!((flaky.calls(), store.list("task").await.unwrap().len()), (1, 2));

    let (result, report) = skip_waits(task(&store, "later".into(), QUICK, flaky)).await;
    assert!(result.is_ok() && (secs(3400)..=secs(3600)).contains(&report.total()), "{report:?}");
}

async fn an_exhausted_key_must_be_replaced(database: &Database) {
    let (store, desk) = (database.store().await, Desk::with_permits(9));
    save(&store, "a".into(), "bad".into(), &desk).await.unwrap_err();
    let refused = SAVE.enqueue(&store, "a", &"good".into()).await;
    assert!(matches!(refused, Err(DurableError::Exhausted { attempts: 2, .. })), "{refused:?}");
    assert_eq!(SAVE.enqueue(&store, "a", &"good".into()).replace().await.unwrap(), Enqueued::Replaced);
    assert_eq!(store.history("task", "a").await.unwrap(), []);
    desk.drain(&store).await;
    let [old, _, new] = &desk.seen()[..] else { panic!() };
    assert!(new.0 == "good" && new.1 == 1 && new.2 != old.2);
}

async fn work_that_replaces_a_running_attempt_runs_after_it(database: &Database) {
    let store = database.store().await.with_lease(secs(3));
    for old in ["good", "bad"] {
        let desk = Desk::with_permits(0);
        SAVE.enqueue(&store, "a", &old.into()).await.unwrap();
        let replace = async {
            eventually(async || desk.seen().len() == 1).await;
            for text in ["passed over", "new"] {
                assert_eq!(
                    SAVE.enqueue(&store, "a", &text.into()).replace().await.unwrap(),
                    Enqueued::Replaced
                );
            }
            // The old attempt outlives a renewal.
            let written_at = async || database.number("SELECT written_at FROM retry_records").await;
            let replaced_at = written_at().await;
            eventually(async || written_at().await > replaced_at).await;
            assert_eq!(desk.seen().len(), 1);
            desk.permits.add_permits(2);
        };
        tokio::join!(desk.drain(&store), replace);
        let attempts: Vec<_> = desk.seen().into_iter().map(|(text, attempt, _)| (text, attempt)).collect();
        assert_eq!(
            (attempts, desk.permits.available_permits()),
            (vec![(old.into(), 1), ("new".into(), 1)], 0)
        );
    }
}

async fn a_record_commits_or_rolls_back_with_the_callers_transaction(database: &Database) {
    with_pool!(database, |pool, store| {
        let watcher = database.store().await;
        for commits in [false, true] {
            let mut transaction = pool.begin().await.unwrap();
            let enqueue = |text: &str| SAVE.enqueue(&store, "a", &text.into());
            let outcomes = [
                enqueue("first").in_transaction(&mut transaction).await.unwrap(),
                enqueue("first").in_transaction(&mut *transaction).await.unwrap(),
                enqueue("second").in_transaction(&mut transaction).replace().await.unwrap(),
            ];
            assert_eq!(outcomes, [Enqueued::New, Enqueued::Kept, Enqueued::Replaced]);
            assert!(matches!(
                enqueue("third").in_transaction(&mut transaction).await,
                Err(DurableError::Conflict)
            ));
            assert_eq!(watcher.list("task").await.unwrap(), []);
            if commits { transaction.commit().await } else { transaction.rollback().await }.unwrap();
        }
        assert_eq!(record(&watcher, "a").await.input.as_deref(), Some("\"second\""));
    });
    if !database.is_sqlite() {
        let mut other = sqlx::SqlitePool::connect("sqlite::memory:").await.unwrap().begin().await.unwrap();
        let refused = TASK.enqueue(&database.store().await, "b", &()).in_transaction(&mut other).await;
        assert!(matches!(refused, Err(DurableError::Invalid(_))));
    }
}

async fn a_replay_keeps_the_input_and_the_idempotency_key(database: &Database) {
    let (store, desk) = (database.store().await, Desk::with_permits(9));
    save(&store, "a".into(), "bad".into(), &desk).await.unwrap_err();
    database.age(7200).await;
    let replay = async |key| store.replay("task", key).await.unwrap();
    assert_eq!([replay("a").await, replay("a").await, replay("b").await], [true, false, false]);
    desk.drain(&store).await;
    let seen = desk.seen();
    assert_eq!(seen[..2], seen[2..]);
    let history = store.history("task", "a").await.unwrap();
    assert_eq!(history.iter().map(|failure| failure.attempt).collect::<Vec<_>>(), [1, 2, 1, 2]);
}

async fn only_pending_work_is_cancelled(database: &Database) {
    let (store, desk) = (database.store().await, Desk::with_permits(2));
    save(&store, "exhausted".into(), "bad".into(), &desk).await.unwrap_err();
    leave_pending(&store, "pending", "network", ()).await;
    let operator = async {
        eventually(async || desk.seen().len() == 3).await;
        for (key, found) in [("pending", true), ("pending", false), ("running", false), ("exhausted", false)]
        {
            assert_eq!(store.cancel("task", key).await.unwrap(), found, "{key}");
        }
        desk.permits.add_permits(1);
    };
    tokio::join!(save(&store, "running".into(), "good".into(), &desk), operator).0.unwrap();
    assert_eq!(database.number("SELECT count(*) FROM retry_records").await, 1);
}

async fn history_is_bounded_and_obeys_log_error(database: &Database) {
    #[retry(fixed(1ms), foreground, max_attempts = 2, name = "task", durable(store, key = "quiet"), log_error = false)]
    async fn quiet(store: &Store) -> io::Result<()> {
        Err(io::Error::new(io::ErrorKind::TimedOut, "SECRET"))
    }

    let (store, flaky, before) = (database.store().await, Flaky::down(), SystemTime::now() - secs(1));
    for _ in 0..2 {
        skip_waits(task(&store, "a".into(), "fixed(10s), max_attempts = 20", flaky)).await.0.unwrap_err();
        store.replay("task", "a").await.unwrap();
    }
    let history = store.history("task", "a").await.unwrap();
    let expected = (11..=40).map(|call| ((call - 1) % 20 + 1, Some(format!("failure {call}"))));
    assert!(
        history.iter().map(|failure| (failure.attempt, failure.error.clone())).eq(expected),
        "{history:?}"
    );
    assert!(history.is_sorted_by_key(|failure| failure.at) && history[0].at > before);
    assert!(history[29].at < SystemTime::now() + millis(10));

    quiet(&store).await.unwrap_err();
    let history = store.history("task", "quiet").await.unwrap();
    assert_eq!(
        history.into_iter().map(|it| (it.attempt, it.error)).collect::<Vec<_>>(),
        [(1, None), (2, None)]
    );
    assert_eq!(store.history("task", "none").await.unwrap(), []);
}

async fn a_summary_counts_by_name_and_state(database: &Database) {
    let store = database.store().await;
    assert_eq!(store.summary().await.unwrap(), []);
    for key in 0..10 {
        TASK.enqueue(&store, key, &()).after(secs(3600)).await.unwrap();
    }
    Job::new("other").enqueue(&store, 0, &()).await.unwrap();
    database.age(600).await;
    let changes = [
        ("state = 'running', lease = 3600000", "'1'"),
        ("state = 'unreadable'", "'2', '3'"),
        ("state = 'exhausted'", "'4', '5', '6'"),
    ];
    for (change, keys) in changes {
        database.execute(&format!("UPDATE retry_records SET {change} WHERE key IN ({keys})")).await;
    }
    let summary = store.summary().await.unwrap();
    let counts: Vec<_> =
        summary.iter().map(|it| (&*it.name, [it.running, it.unreadable, it.exhausted, it.pending])).collect();
    assert_eq!(counts, [("other", [0, 0, 0, 1]), ("task", [1, 2, 3, 4])]);
    let minutes_due: Vec<_> = summary.iter().map(|it| it.oldest_due.map(|age| age.as_secs() / 60)).collect();
    assert!(matches!(minutes_due[..], [Some(10..20), None]), "{minutes_due:?}");
}

async fn lists_and_pruning_go_past_one_page(database: &Database) {
    let store = database.store().await;
    let keys: Vec<_> = (0..1200).map(|key| format!("{key:04}")).collect();
    let enqueued = keys.iter().map(|key| TASK.enqueue(&store, key, &()).into_future());
    futures_util::future::try_join_all(enqueued).await.unwrap();
    assert!(store.list("task").await.unwrap().iter().map(|record| &record.key).eq(&keys));
    for limit in [0, 500, 700] {
        let page = store.list_page("task", Some("0099"), limit).await.unwrap();
        assert!(page.iter().map(|record| &record.key).eq(&keys[100..100 + limit]), "{limit}");
    }
    database.execute("UPDATE retry_records SET state = 'exhausted' WHERE key <> '0600'").await;
    assert_eq!(store.prune("task", Duration::ZERO).await.unwrap(), 1199);
    assert_eq!(store.list("task").await.unwrap(), [record(&store, "0600").await]);
}

async fn large_inputs_come_a_few_at_a_time(database: &Database) {
    let (store, desk) = (database.store().await, Desk::with_permits(99));
    for key in 0..8 {
        SAVE.enqueue(&store, key, &"x".repeat(1_000_000)).await.unwrap();
    }
    let (mut sizes, mut after) = (Vec::new(), None::<String>);
    while let page @ [.., last] = &store.next_page("task", after.as_deref()).await.unwrap()[..] {
        sizes.push(page.len());
        after = Some(last.key.clone());
    }
    assert_eq!((sizes, store.list("task").await.unwrap().len()), (vec![3, 3, 2], 8));
    let worker = store.worker().job(SAVE, |key, text| save(&store, key, text, &desk));
    worker.concurrency(256).drain().await.unwrap();
    assert_eq!(desk.seen().len(), 8);
}

async fn one_bad_write_fails_only_its_own_caller(database: &Database) {
    let store = database.store().await;
    let refuse = if database.is_sqlite() {
        "CREATE TRIGGER refuse BEFORE INSERT ON retry_records WHEN new.key = '7' BEGIN SELECT RAISE(ABORT, 'no'); END"
    } else {
        "ALTER TABLE retry_records ADD CHECK (key <> '7')"
    };
    database.execute(refuse).await;
    let enqueued =
        futures_util::future::join_all((0..20).map(|key| TASK.enqueue(&store, key, &()).into_future())).await;
    for (key, outcome) in enqueued.iter().enumerate() {
        assert_eq!(matches!(outcome, Ok(Enqueued::New)), key != 7, "{key}: {outcome:?}");
    }
    assert_eq!(store.list("task").await.unwrap().len(), 19);
}

async fn an_attempt_that_has_stored_work_is_not_repeated(database: &Database) {
    let store = database.store().await;
    let attempts = async |idempotent: Option<bool>, text: &str| {
        let (runner, attempts) =
            (Policy::fixed(secs(10)).max_attempts(3).build().runner(), Flaky::failing(0));
        let runner = idempotent.into_iter().fold(runner, retry_runtime::Runner::idempotent);
        let attempt = || async {
            attempts.count().unwrap();
            let _ = SAVE.enqueue(&store, "key", &text.to_owned()).await;
            Err::<(), _>(io::Error::from(io::ErrorKind::ConnectionRefused))
        };
        skip_waits(runner.run(attempt)).await.0.unwrap_err();
        attempts.calls()
    };
    assert_eq!(attempts(None, "first").await, 1);
    assert_eq!(attempts(Some(false), "first").await, 1);
    assert_eq!(attempts(Some(true), "first").await, 3);
    // Another input is a conflict, which stores nothing.
    assert_eq!(attempts(None, "second").await, 3);
    assert_eq!(attempts(Some(false), "second").await, 3);
}
