//! What processes do: call, enqueue, run a worker, and operate.

use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::task::{Poll, ready};
use std::time::Duration;

use tokio::runtime::Handle;
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::{Instant, Sleep, sleep};

use super::backend::SimulatedClient;
use super::functions::{ONCE, POISON, REPLACING};
use super::guarantees::{Party, Verb};
use super::network::Network;
use super::{LEASE, World};
use crate::durable::{DurableError, Enqueue, Enqueued, Job, Store};
use crate::platform::unless;

pub(super) const JOB: Job<u32> = Job::new("job");
/// The keys of a run. Few keys make the parties meet often. Many keys soon use up the budget that they share.
pub(super) const KEYS: [&[&str]; 3] = [
    &["plain", REPLACING, ONCE, "full"],
    &["plain", ONCE],
    &["full 1", "full 2", "full 3", "full 4", "full 5", "full 6"],
];

/// Whoever runs an attempt.
#[derive(Clone)]
pub(super) struct Actor {
    pub(super) world: World,
    pub(super) store: Store,
    pub(super) process: usize,
    pub(super) party: Party,
    /// Its worker has been asked to stop.
    pub(super) is_stopping: Arc<AtomicBool>,
    has_crashed: watch::Sender<bool>,
}

impl Actor {
    /// Nothing more of its process reaches the database, but what is already on its way.
    pub(super) fn crash(&self) {
        self.world.state().ledger.crashed(self.process);
        self.has_crashed.send_replace(true);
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
            // The work is dropped before or after its last poll, so that a reply may go unread.
            let is_unpolled = polls == 0 && world.below(2) == 0;
            let has_ended = !is_unpolled && work.as_mut().poll(cx).is_ready();
            if has_ended || polls == 0 { Poll::Ready(()) } else { Poll::Pending }
        })
        .await;
    }

    async fn be_a_caller(self, key: &str, input: u32) {
        self.world.state().ledger.arrived(self.party, key, input);
        self.erratically(8, self.call(key.into(), input)).await;
        self.world.state().ledger.left(self.party);
    }

    async fn be_a_worker(self) {
        let (world, grace) = (&self.world, self.world.up_to(LEASE / 2));
        let shutdown = async {
            sleep(world.up_to(LEASE * 5)).await;
            self.is_stopping.store(true, Relaxed);
        };
        let worker = self.store.worker().job(JOB, |key, input| self.call(key, input));
        let mut worker = pin!(worker.concurrency(world.pick(&[1, 2, 3])).grace(grace).run_until(shutdown));
        self.erratically(80, worker.as_mut()).await;
        // What is dropped from here on is not cut short by a shutdown.
        self.is_stopping.store(false, Relaxed);
    }

    async fn be_an_operator(self, key: &str, input: u32) {
        use Verb::*;
        let (world, store) = (&self.world, &self.store);
        let verb =
            world.pick(&[Enqueue, Enqueue, Enqueue, Enqueue, Replace, Reset, Cancel, Replay, Replay, Prune]);
        let permit = world.state().ledger.operates(verb, key);
        match verb {
            Enqueue | Replace => {
                let enqueue = || {
                    let enqueue = JOB.enqueue(store, key, &input).after(world.up_to(LEASE) * world.below(2));
                    if verb == Replace { enqueue.replace() } else { enqueue }
                };
                let outcome = match world.below(2) {
                    0 => Some(enqueue().await),
                    _ => self.in_a_transaction(key, enqueue()).await,
                };
                world.state().ledger.enqueued(verb, key, input, outcome);
            }
            Reset => drop(store.reset("job", key).await),
            Cancel => drop(store.cancel("job", key).await),
            Replay => drop(store.replay("job", key).await),
            Prune => drop(store.prune("job", Duration::ZERO).await),
        }
        world.state().ledger.has_operated(permit);
    }

    /// `None` means that the transaction was rolled back.
    async fn in_a_transaction(
        &self,
        key: &str,
        enqueue: Enqueue<'_>,
    ) -> Option<Result<Enqueued, DurableError>> {
        let (world, backend) = (&self.world, &self.world.backend);
        // One at a time, since a second would wait for the first's locks in real time.
        let _turn = world.transaction.lock().await;
        backend.set_clock(world.wall_clock());
        let mut transaction = Open(backend.begin(), world);
        let outcome = match &mut transaction.0 {
            SimulatedClient::Sqlite(connection) => enqueue.in_transaction(connection).await,
            SimulatedClient::Postgres(connection) => enqueue.in_transaction(connection).await,
        };
        if let Ok(Enqueued::Kept) = outcome {
            world.state().ledger.keeps(Some(key));
        }
        sleep(world.up_to(LEASE / 4)).await;
        if world.below(4) == 0 {
            return None;
        }
        transaction.0.execute("COMMIT; BEGIN");
        world.state().ledger.committed(format!("process {}: a transaction", self.process), backend.records());
        Some(outcome)
    }
}

/// A transaction that is rolled back before any other task runs, as it is when its process crashes.
struct Open<'a>(SimulatedClient, &'a World);

impl Drop for Open<'_> {
    fn drop(&mut self) {
        self.0.execute("ROLLBACK");
        self.1.state().ledger.keeps(None);
    }
}

pub(super) struct Process {
    actor: Actor,
    tasks: JoinSet<()>,
}

impl Process {
    pub(super) fn start(world: &World) -> Self {
        let process = world.state().ledger.new_number() as usize;
        let network = Arc::new(Network { world: world.clone(), process });
        let actor = Actor {
            world: world.clone(),
            store: Store::new(network, Handle::current()).with_lease(LEASE),
            process,
            party: Party::Worker(0),
            is_stopping: Arc::default(),
            has_crashed: watch::Sender::new(false),
        };
        Self { actor, tasks: JoinSet::new() }
    }

    pub(super) fn crash(&self) {
        self.actor.crash();
    }

    pub(super) fn restart_if_crashed(&mut self) {
        if *self.actor.has_crashed.borrow() {
            *self = Self::start(&self.actor.world);
        }
    }

    /// Starts one thing.
    pub(super) fn act(&mut self) {
        let world = self.actor.world.clone();
        let number = world.state().ledger.new_number();
        let actor = |party| Actor { party, is_stopping: Arc::default(), ..self.actor.clone() };
        let (caller, worker) = (actor(Party::Caller(number)), actor(Party::Worker(number)));
        // Parties with the same input share their work. A unique input lets the ledger trace one party's
        // work.
        let (key, input) = (world.pick(world.keys), world.pick(&[0, 0, 0, POISON, number]));
        match world.below(10) {
            0..4 => self.spawn(caller.be_a_caller(key, input)),
            4..6 => self.spawn(worker.be_a_worker()),
            _ => self.spawn(caller.be_an_operator(key, input)),
        }
    }

    fn spawn(&mut self, task: impl Future<Output = ()> + Send + 'static) {
        let mut has_crashed = self.actor.has_crashed.subscribe();
        self.tasks.spawn(async move {
            let crash = async { drop(has_crashed.wait_for(|has_crashed| *has_crashed).await) };
            unless(crash, task).await;
        });
    }

    pub(super) async fn finish(&mut self) {
        std::mem::take(&mut self.tasks).join_all().await;
    }

    pub(super) async fn drain(&self) {
        let worker = self.actor.store.worker().job(JOB, |key, input| self.actor.call(key, input));
        worker.concurrency(2).drain().await.unwrap();
    }
}
