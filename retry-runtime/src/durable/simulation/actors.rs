//! What processes do: call, enqueue, run a worker, and operate.

use std::future::poll_fn;
use std::io::{self, ErrorKind};
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::task::{Poll, ready};
use std::time::Duration;

use tokio::task::JoinSet;
use tokio::time::{Instant, Sleep, sleep};

use super::guarantees::{End, Party};
use super::{LEASE, World, backend};
use crate::durable::{Enqueued, Job, Store};
use crate::{Context, Policy, retry};

const JOB: Job<u32> = Job::new("job");
const KEYS: [&str; 3] = ["a", "b", ONCE];
/// The key whose work is not idempotent.
pub(super) const ONCE: &str = "once";
/// One wait is shorter than the lease, and one longer.
const POLICIES: [&str; 2] =
    ["fixed(500ms), foreground, max_attempts = 3", "fixed(5s), foreground, max_attempts = 3"];

/// Whoever runs an attempt.
#[derive(Clone)]
struct Actor {
    world: World,
    store: Store,
    process: usize,
    party: Party,
    /// Its worker has been asked to stop.
    is_stopping: Arc<AtomicBool>,
}

impl Actor {
    async fn call(&self, key: String, input: u32) -> io::Result<()> {
        let policy = POLICIES[self.world.below(2) as usize].parse().unwrap();
        let has_succeeded = AtomicBool::new(false);
        let result = if key == ONCE {
            self.once(&key, input, policy, &has_succeeded).await
        } else {
            self.repeatable(&key, input, policy, &has_succeeded).await
        };
        self.world.state().ledger.returned(self.party, &result, has_succeeded.into_inner());
        result
    }

    #[retry(crate = crate, policy = policy, name = "job", durable(store = &self.store, key, input = &input), context = cx)]
    async fn repeatable(
        &self,
        key: &str,
        input: u32,
        policy: Policy,
        has_succeeded: &AtomicBool,
    ) -> io::Result<()> {
        self.attempt(key, input, cx, has_succeeded).await
    }

    #[retry(crate = crate, policy = policy, name = "job", durable(store = &self.store, key, input = &input), context = cx, idempotent = false)]
    async fn once(
        &self,
        key: &str,
        input: u32,
        policy: Policy,
        has_succeeded: &AtomicBool,
    ) -> io::Result<()> {
        self.attempt(key, input, cx, has_succeeded).await
    }

    async fn attempt(
        &self,
        key: &str,
        input: u32,
        cx: &Context,
        has_succeeded: &AtomicBool,
    ) -> io::Result<()> {
        struct Running<'a>(&'a Actor, usize, Option<End>);

        impl Drop for Running<'_> {
            fn drop(&mut self) {
                let dropped = if self.0.is_stopping.load(Relaxed) { End::Cut } else { End::Dropped };
                self.0.world.state().ledger.ended(self.1, self.2.unwrap_or(dropped));
            }
        }

        let (world, work) = (&self.world, cx.idempotency_key().to_string());
        let id = world.state().ledger.began(self.party, self.process, key, &work, input, cx.attempt());
        let mut running = Running(self, id, None);
        for _ in 0..[0, 1, 1, 3, 12][world.below(5) as usize] {
            sleep(world.up_to(LEASE / 4)).await;
            world.state().ledger.stepped(id);
        }
        let succeeds = world.below(3) == 0;
        has_succeeded.store(succeeds, Relaxed);
        running.2 = Some(if succeeds { End::Succeeded } else { End::Failed });
        if succeeds { Ok(()) } else { Err(ErrorKind::ConnectionRefused.into()) }
    }

    /// Runs `work` as a busy task would: it is sometimes polled late, and may be dropped at any await.
    async fn erratically(&self, polls: u32, work: impl Future) {
        let (world, mut work) = (&self.world, pin!(work));
        let mut polls = if world.below(2) == 0 { 1 + world.below(polls) } else { u32::MAX };
        let (mut stall, mut stalled_at) = (None::<Pin<Box<Sleep>>>, None::<Instant>);
        poll_fn(|cx| {
            if world.below(8) == 0 && stalled_at.is_none_or(|at| at.elapsed() > LEASE) && stall.is_none() {
                stall =
                    Some(Box::pin(sleep(world.up_to(if world.is_fault(3) { LEASE * 2 } else { LEASE / 3 }))));
                stalled_at = Some(Instant::now());
            }
            if let Some(stall) = &mut stall {
                ready!(stall.as_mut().poll(cx));
            }
            (stall, polls) = (None, polls - 1);
            // Before a poll or after one, so with or without a reply that it has not seen.
            let is_unpolled = polls == 0 && world.below(2) == 0;
            let has_ended = !is_unpolled && work.as_mut().poll(cx).is_ready();
            if has_ended || polls == 0 { Poll::Ready(()) } else { Poll::Pending }
        })
        .await;
    }

    async fn be_a_caller(self, key: &str, input: u32) {
        self.world.state().ledger.arrived(input, key);
        self.erratically(8, self.call(key.into(), input)).await;
        self.world.state().ledger.left(input);
    }

    async fn be_a_worker(self) {
        let (world, grace) = (&self.world, self.world.up_to(LEASE / 2));
        let shutdown = async {
            sleep(world.up_to(LEASE * 5)).await;
            self.is_stopping.store(true, Relaxed);
        };
        let worker = self.store.worker().job(JOB, |key, input| self.call(key, input));
        let mut worker =
            pin!(worker.concurrency(1 + world.below(3) as usize).grace(grace).run_until(shutdown));
        self.erratically(80, worker.as_mut()).await;
        // What is dropped from here on is not cut short by a shutdown.
        self.is_stopping.store(false, Relaxed);
    }

    async fn be_an_operator(self, key: &str, input: u32) {
        let (world, store) = (&self.world, &self.store);
        let enqueue = || JOB.enqueue(store, key, &input).after(world.up_to(LEASE) * world.below(2));
        let verb = ["enqueue", "enqueue", "replace", "reset", "cancel", "replay", "replay", "prune"]
            [world.below(8) as usize];
        let permit = world.state().ledger.operates(verb, key);
        let outcome = match verb {
            "enqueue" => enqueue().await.map(Some),
            "replace" => enqueue().replace().await.map(Some),
            "reset" => store.reset("job", key).await.map(|_| None),
            "cancel" => store.cancel("job", key).await.map(|_| None),
            "replay" => store.replay("job", key).await.map(|_| None),
            _ => store.prune("job", Duration::ZERO).await.map(|_| None),
        };
        if let Ok(Some(Enqueued::New | Enqueued::Replaced)) = outcome {
            world.state().ledger.enqueued(input);
        }
        world.state().ledger.has_operated(permit);
    }
}

pub(super) struct Process {
    actor: Actor,
    tasks: JoinSet<()>,
}

impl Process {
    pub(super) fn start(world: &World) -> Self {
        let process = world.state().crashed.len();
        world.state().crashed.push(false);
        let (store, is_stopping) = (backend::store(process), Arc::default());
        Self {
            actor: Actor { world: world.clone(), store, process, party: Party::Worker, is_stopping },
            tasks: JoinSet::new(),
        }
    }

    /// Starts one thing.
    pub(super) fn act(&mut self) {
        let (world, actor) = (&self.actor.world, Actor { is_stopping: Arc::default(), ..self.actor.clone() });
        let key = KEYS[world.below(3) as usize];
        let input = world.state().ledger.new_input();
        match world.below(10) {
            0..4 => self.tasks.spawn(Actor { party: Party::Caller(input), ..actor }.be_a_caller(key, input)),
            4..6 => self.tasks.spawn(actor.be_a_worker()),
            _ => self.tasks.spawn(actor.be_an_operator(key, input)),
        };
    }

    /// Nothing more of it reaches the database, but what is already on its way.
    pub(super) fn crash(&mut self) {
        let mut state = self.actor.world.state();
        state.crashed[self.actor.process] = true;
        state.ledger.crashed(self.actor.process);
        self.tasks.abort_all();
    }

    pub(super) async fn finish(&mut self) {
        std::mem::take(&mut self.tasks).join_all().await;
    }

    pub(super) async fn drain(&self) {
        self.actor.store.drain("job", 2, |key, input| self.actor.call(key, input)).await.unwrap();
    }
}
