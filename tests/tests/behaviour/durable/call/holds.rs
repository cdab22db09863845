//! What holds a durable call postpones its record, and never exhausts it.

use std::time::{Duration, SystemTime};

use futures_util::FutureExt;
use retry_runtime::durable::{Job, RecordState, Store};
use retry_runtime::{Breaker, Budget, Control, Cooldown, GiveUp, Hold, Policy, Status, retry};
use retry_tests::{millis, secs};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use crate::support::child::eventually;
use crate::support::database::{Database, on_both};
use crate::support::timed::{Answer, Api, BUSY, DONE, Server, open, refusal};

on_both! {
    a_refused_call_leaves_its_work_for_later,
    a_held_call_is_stored_while_it_waits_and_after_a_cancel,
    a_call_that_is_cancelled_as_it_is_held_is_stored,
    a_held_call_goes_on_with_all_its_attempts,
    a_spent_budget_postpones_the_retry,
    a_held_record_takes_no_slot_and_no_attempt,
    a_worker_finishes_what_was_held,
}

const SEND: Job<()> = Job::new("send");
const OTHER: Job<()> = Job::new("other");
const HOLDS: [Hold; 3] = [Hold::Breaker, Hold::Cooldown, Hold::Condition];
const BACKGROUND: &str = "fixed(1h), max_attempts = 1";
const FOREGROUND: &str = "fixed(1ms), foreground, max_attempts = 1";
const HOUR: Duration = secs(3600);

struct App {
    store: Store,
    policy: Policy,
    breaker: Breaker,
    cooldown: Cooldown,
    online: watch::Sender<bool>,
    budget: Budget,
    control: Control,
    stop: CancellationToken,
    server: Server,
}

impl App {
    async fn new(database: &Database, policy: &str) -> Self {
        Self {
            store: database.store().await,
            policy: policy.parse().unwrap(),
            breaker: Breaker::new(),
            cooldown: Cooldown::new(),
            online: watch::Sender::new(true),
            budget: Budget::new(0),
            control: Control::new(),
            stop: CancellationToken::new(),
            server: Server::new([DONE]),
        }
    }

    /// A condition holds until `online` is set.
    async fn held(mut self, hold: Hold, time: Duration) -> Self {
        match hold {
            Hold::Breaker => self.breaker = open(Breaker::new().open_for(time)).await,
            Hold::Cooldown => {
                let runner = Policy::network().max_attempts(1).build().runner().cooldown(&self.cooldown);
                runner.run(async || Err::<(), _>(Api::Limited(time))).await.unwrap_err();
            }
            _ => drop(self.online.send_replace(false)),
        }
        self
    }

    #[retry(
        policy = self.policy, durable(store = self.store, job = SEND, key = key),
        breaker = &self.breaker, cooldown = &self.cooldown, budget = &self.budget,
        wait_for = self.online.subscribe().wait_for(|is_up| *is_up),
        control = &self.control, cancel = self.stop.cancelled(),
    )]
    async fn send(&self, key: String) -> Answer {
        self.server.call().await
    }

    /// The record's state and attempts, and the minutes until it is due, to the nearest ten.
    async fn record(&self, key: &str) -> Option<(RecordState, u32, u64)> {
        let record = self.store.get("send", key).await.unwrap()?;
        let left = record.due_at.duration_since(SystemTime::now()).unwrap_or_default();
        Some((record.state, record.attempts, (left.as_secs() + 300) / 600 * 10))
    }
}

fn postponed(hold: Hold) -> Option<(RecordState, u32, u64)> {
    Some((RecordState::Pending, 0, if hold == Hold::Condition { 0 } else { 60 }))
}

async fn a_refused_call_leaves_its_work_for_later(database: &Database) {
    let reasons = [GiveUp::BreakerOpen, GiveUp::HintTooLong, GiveUp::DeadlineExceeded];
    for (hold, reason) in HOLDS.into_iter().zip(reasons) {
        let (app, key) = (App::new(database, FOREGROUND).await.held(hold, HOUR).await, hold.as_str());
        for _ in 0..2 {
            assert_eq!(refusal(retry_runtime::within(millis(1), app.send(key.into())).await).0, reason);
            assert_eq!(app.record(key).await, postponed(hold));
        }
    }
}

async fn a_held_call_is_stored_while_it_waits_and_after_a_cancel(database: &Database) {
    for hold in HOLDS {
        let (app, key) = (App::new(database, BACKGROUND).await.held(hold, HOUR).await, hold.as_str());
        let watch = async {
            let is_shown =
                || matches!(app.control.status(), Status::Waiting { held, .. } if held == Some(hold));
            eventually(async || app.record(key).await.is_some() && is_shown()).await;
            app.stop.cancel();
        };
        assert_eq!(refusal(tokio::join!(app.send(key.into()), watch).0).0, GiveUp::Cancelled);
        assert_eq!(app.record(key).await, postponed(hold));
    }
}

async fn a_call_that_is_cancelled_as_it_is_held_is_stored(database: &Database) {
    for hold in HOLDS {
        let (app, key) = (App::new(database, BACKGROUND).await.held(hold, HOUR).await, hold.as_str());
        app.stop.cancel();
        assert_eq!(refusal(app.send(key.into()).await).0, GiveUp::Cancelled);
        assert_eq!(app.record(key).await, postponed(hold), "{hold:?}");
    }
}

async fn a_held_call_goes_on_with_all_its_attempts(database: &Database) {
    for hold in HOLDS {
        let (app, key) = (App::new(database, BACKGROUND).await.held(hold, millis(100)).await, hold.as_str());
        let reconnect = async {
            eventually(async || hold != Hold::Condition || app.record(key).await.is_some()).await;
            app.online.send_replace(true);
        };
        assert_eq!(tokio::join!(app.send(key.into()), reconnect).0, Ok(1));
        assert_eq!(app.record(key).await, None);
    }
}

async fn a_spent_budget_postpones_the_retry(database: &Database) {
    let app = App { server: Server::new([BUSY]), ..App::new(database, "fixed(1h)").await };
    assert_eq!(app.send("direct".into()).await, Err(Api::Busy));
    SEND.enqueue(&app.store, "queued", &()).await.unwrap();
    let parked = Some((RecordState::Pending, 1, 60));
    let is_parked = eventually(async || app.record("queued").await == parked);
    app.store.worker().job(SEND, |key, ()| app.send(key)).run_until(is_parked).await.unwrap();
    assert_eq!((app.record("direct").await, app.server.arrivals().len()), (parked, 2));
}

async fn a_held_record_takes_no_slot_and_no_attempt(database: &Database) {
    #[retry(network, durable(store, job = OTHER, key))]
    async fn other(store: &Store, key: String) -> Answer {
        Ok(0)
    }

    for (hold, policy) in HOLDS.into_iter().flat_map(|hold| [(hold, BACKGROUND), (hold, FOREGROUND)]) {
        let (app, looks) = (App::new(database, policy).await.held(hold, HOUR).await, &watch::Sender::new(0));
        for key in ["a", "b"] {
            SEND.enqueue(&app.store, key, &()).await.unwrap();
        }
        let other_is_done = async {
            looks.subscribe().wait_for(|looks| *looks >= 2).map(drop).await;
            OTHER.enqueue(&app.store, "c", &()).await.unwrap();
            eventually(async || app.store.get("other", "c").await.unwrap().is_none()).await;
        };
        let worker = app.store.worker().concurrency(1).job(OTHER, |key, ()| other(&app.store, key));
        let worker = worker.job(SEND, |key, ()| {
            looks.send_modify(|looks| *looks += 1);
            app.send(key)
        });
        worker.run_until(other_is_done).await.unwrap();
        for key in ["a", "b"] {
            assert_eq!(app.record(key).await, postponed(hold), "{hold:?} {policy}");
            assert!(app.store.cancel("send", key).await.unwrap());
        }
        assert!(app.server.arrivals().is_empty());
    }
}

async fn a_worker_finishes_what_was_held(database: &Database) {
    for (hold, policy) in
        [(Hold::Breaker, FOREGROUND), (Hold::Breaker, BACKGROUND), (Hold::Cooldown, BACKGROUND)]
    {
        let app = App::new(database, policy).await.held(hold, millis(100)).await;
        for key in 0..5 {
            SEND.enqueue(&app.store, key, &()).await.unwrap();
        }
        app.store.worker().job(SEND, |key, ()| app.send(key)).drain().await.unwrap();
        assert_eq!((app.store.summary().await.unwrap(), app.server.arrivals().len()), (vec![], 5));
    }
}

/// More often than a worker would call a closure that never reaches its function.
#[tokio::test]
async fn a_record_can_be_held_again_and_again() {
    let database = Database::sqlite().await;
    let app = App::new(&database, FOREGROUND).await.held(Hold::Cooldown, HOUR).await;
    SEND.enqueue(&app.store, "a", &()).await.unwrap();
    let again = async {
        for _ in 0..7 {
            eventually(async || app.record("a").await == postponed(Hold::Cooldown)).await;
            database.age(3600).await;
            // Any work for this job wakes the worker.
            SEND.enqueue(&app.store, "nudge", &()).replace().await.unwrap();
        }
        eventually(async || app.record("a").await == postponed(Hold::Cooldown)).await;
    };
    app.store.worker().job(SEND, |key, ()| app.send(key)).run_until(again).await.unwrap();
}
