//! The annotated functions that callers and workers share, and what their attempts do.

use std::io::{self, ErrorKind};
use std::sync::Mutex;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use tokio::time::sleep;

use super::LEASE;
use super::actors::{Actor, JOB};
use super::guarantees::End;
use crate::{Context, Policy, retry};

/// The key whose work is not idempotent.
pub(super) const ONCE: &str = "once";
/// The key whose callers replace another input.
pub(super) const REPLACING: &str = "replacing";
/// The input whose attempts end their process, in a run with faults.
pub(super) const POISON: u32 = 1;

/// One wait is shorter than the lease. An open breaker refuses the two `foreground` policies, and holds the
/// third.
const POLICIES: [&str; 3] = [
    "fixed(500ms), foreground, max_attempts = 3",
    "fixed(5s), foreground, max_attempts = 3",
    "fixed(10s), max_attempts = 3",
];

/// Whether the key's function has every option that meets the store.
pub(super) fn is_full(key: &str) -> bool {
    key.starts_with("full")
}

pub(super) fn most_attempts(key: &str) -> u32 {
    // Its case allows one more.
    if is_full(key) { 4 } else { 3 }
}

/// One call of a function.
struct SimulatedCall<'a> {
    actor: &'a Actor,
    key: &'a str,
    input: u32,
    policy: Policy,
    /// The number of commits before it.
    since: usize,
    latest: Mutex<Option<Latest>>,
}

/// A call's latest attempt.
#[derive(Clone, Copy)]
struct Latest {
    id: usize,
    end: End,
    /// A recovery has followed it, so its body runs again under the same count.
    is_recovered: bool,
}

impl Actor {
    pub(super) async fn call(&self, key: String, input: u32) {
        let (policy, since) =
            (self.world.pick(&POLICIES).parse().unwrap(), self.world.state().ledger.commits());
        let call = SimulatedCall { actor: self, key: &key, input, policy, since, latest: Mutex::default() };
        let result = match &*key {
            ONCE => call.once().await,
            key if is_full(key) => call.full().await,
            REPLACING => call.replacing().await,
            _ => call.plain().await,
        };
        let has_succeeded =
            call.latest.into_inner().unwrap().is_some_and(|latest| latest.end == End::Succeeded);
        self.world.state().ledger.returned(self.party, &key, since, &result, has_succeeded);
    }
}

impl SimulatedCall<'_> {
    #[retry(
        crate = crate, policy = self.policy, context = cx,
        durable(store = &self.actor.store, job = JOB, key = self.key, input = &self.input),
    )]
    async fn plain(&self) -> io::Result<()> {
        self.attempt(cx).await
    }

    #[retry(
        crate = crate, policy = self.policy, context = cx,
        durable(store = &self.actor.store, job = JOB, key = self.key, input = &self.input, replace),
    )]
    async fn replacing(&self) -> io::Result<()> {
        self.attempt(cx).await
    }

    #[retry(
        crate = crate, policy = self.policy, context = cx, idempotent = false,
        fallback = |error, _| self.fall_back(error),
        durable(store = &self.actor.store, job = JOB, key = self.key, input = &self.input),
    )]
    async fn once(&self) -> io::Result<()> {
        self.attempt(cx).await
    }

    #[retry(
        crate = crate, policy = self.policy, context = cx,
        budget = &self.actor.world.budget, breaker = &self.actor.world.breaker, wait_for = self.until_online(),
        case(when = |error| error.kind() == ErrorKind::ResourceBusy, fixed(10s), max_attempts = 2),
        recover(when = |error| error.kind() == ErrorKind::PermissionDenied, with = self.recover()),
        on_retry = async |_, _| sleep(self.actor.world.up_to(LEASE / 6)).await,
        fallback = |error, _| self.fall_back(error),
        durable(store = &self.actor.store, job = JOB, key = self.key, input = &self.input),
    )]
    async fn full(&self) -> io::Result<()> {
        self.attempt(cx).await
    }

    async fn until_online(&self) {
        while !self.actor.world.state().is_online {
            sleep(Duration::from_millis(100)).await;
        }
    }

    fn fall_back(&self, error: io::Error) -> io::Result<()> {
        self.actor.world.state().ledger.fell_back(self.actor.party, self.key, self.since);
        Err(error)
    }

    async fn attempt(&self, cx: &Context) -> io::Result<()> {
        let (Actor { world, party, process, .. }, latest) = (self.actor, *self.latest.lock().unwrap());
        let id = latest.filter(|latest| latest.is_recovered).map(|latest| latest.id).unwrap_or_else(|| {
            let work = cx.idempotency_key().to_string();
            world.state().ledger.began(*party, *process, self.key, &work, self.input, cx.attempt())
        });
        let failures = [ErrorKind::ConnectionRefused, ErrorKind::ResourceBusy, ErrorKind::PermissionDenied];
        let failure = world.pick(&failures[..if is_full(self.key) { 3 } else { 1 }]);
        let end = world.pick(&[End::Succeeded, End::Failed, End::Failed]);
        self.work(Latest { id, end, is_recovered: false }).await;
        if end == End::Succeeded { Ok(()) } else { Err(failure.into()) }
    }

    async fn recover(&self) -> io::Result<()> {
        let latest = self.latest.lock().unwrap().unwrap();
        self.actor.world.state().ledger.note(format!("#{} recovers", latest.id));
        self.work(Latest { is_recovered: true, ..latest }).await;
        Ok(())
    }

    /// Takes some time under an attempt's lease, and tells the ledger of each step.
    async fn work(&self, latest: Latest) {
        struct RunningBody<'a>(&'a Actor, usize, Option<End>);

        impl Drop for RunningBody<'_> {
            fn drop(&mut self) {
                let dropped = if self.0.is_stopping.load(Relaxed) { End::Aborted } else { End::Dropped };
                self.0.world.state().ledger.ended(self.1, self.2.unwrap_or(dropped));
            }
        }

        let (world, mut running) = (&self.actor.world, RunningBody(self.actor, latest.id, None));
        world.state().ledger.stepped(latest.id);
        for _ in 0..world.pick(&[0, 1, 1, 3, 12]) {
            sleep(world.up_to(LEASE / 4)).await;
            world.state().ledger.stepped(latest.id);
        }
        if self.input == POISON && world.is_fault(1) {
            world.state().ledger.note(format!("#{} is poison", latest.id));
            self.actor.crash();
            std::future::pending::<()>().await;
        }
        running.2 = Some(latest.end);
        *self.latest.lock().unwrap() = Some(latest);
    }
}
