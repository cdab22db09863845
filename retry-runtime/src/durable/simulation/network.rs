//! One process's way to the database, which delays and loses both requests and replies.

use std::io::{self, ErrorKind};
use std::time::Duration;

use futures_util::future::BoxFuture;
use tokio::time::{Instant, sleep};

use super::{LEASE, World};
use crate::durable::clock::Timestamp;
use crate::durable::database::{Borrowed, CommitError, Database, DbRow, Limits, Results, Session, Step};
use crate::durable::{DurableError, sql};

#[derive(Clone)]
pub(super) struct Network {
    pub(super) world: World,
    pub(super) process: usize,
}

impl Database for Network {
    fn session(&self) -> Box<dyn Session> {
        Box::new(self.clone())
    }

    fn run_in<'a>(
        &'a self,
        transaction: &'a mut Borrowed<'_>,
        step: &'a Step,
        _is_named: bool,
    ) -> BoxFuture<'a, Result<Vec<DbRow>, DurableError>> {
        Box::pin(async { self.world.backend.run_in(transaction, step) })
    }

    fn close(&self) -> BoxFuture<'_, ()> {
        Box::pin(async {})
    }

    fn now(&self) -> Timestamp {
        Timestamp { monotonic: Instant::now().into_std(), wall: self.world.wall_clock() }
    }
}

impl Session for Network {
    fn commit<'a>(
        &'a mut self,
        steps: &'a [Step],
        limits: Limits,
    ) -> BoxFuture<'a, Result<Results, CommitError>> {
        Box::pin(self.carry(steps, limits))
    }
}

impl Network {
    async fn carry(&self, steps: &[Step], limits: Limits) -> Result<Results, CommitError> {
        let world = &self.world;
        let delay = || world.up_to(if world.is_fault(60) { LEASE * 3 / 2 } else { Duration::from_millis(3) });
        let failure = |kind| sqlx::Error::from(io::Error::from(kind));
        if world.state().ledger.has_crashed(self.process) {
            return Err(CommitError::refused(sqlx::Error::PoolClosed));
        }
        sleep(delay()).await;
        if world.is_fault(30) {
            return Err(CommitError::refused(failure(ErrorKind::ConnectionRefused)));
        }
        if world.is_fault(60) {
            // The client gives up on a commit that is still on its way.
            let copy = |Step { statement, json }: &Step| Step { statement, json: json.clone() };
            let (network, steps) = (self.clone(), steps.iter().map(copy).collect::<Vec<_>>());
            tokio::spawn(async move {
                sleep(network.world.up_to(LEASE)).await;
                drop(network.arrive(&steps, limits).await);
            });
            return Err(CommitError::at_commit(failure(ErrorKind::TimedOut)));
        }
        let results = self.arrive(steps, limits).await;
        if world.is_fault(20) {
            // Others may run the work before the client notices that the reply is lost.
            sleep(world.up_to(world.pick(&[Duration::from_millis(3), LEASE]))).await;
            return Err(CommitError::at_commit(failure(ErrorKind::ConnectionReset)));
        }
        sleep(delay()).await;
        results
    }

    async fn arrive(&self, steps: &[Step], limits: Limits) -> Result<Results, CommitError> {
        let (world, backend) = (&self.world, &self.world.backend);
        // SQLite would wait for its one lock in real time, in which the transaction's task cannot run.
        if backend.is_sqlite() {
            drop(world.transaction.lock().await);
        }
        backend.set_clock(world.wall_clock());
        let mut results = Vec::new();
        // The ledger has to see a record give up before it is pruned.
        for steps in steps.chunk_by(|_, next| next.statement.name != sql::PRUNE.name) {
            results.extend(self.commit_and_note(steps, limits)?);
        }
        Ok(results)
    }

    fn commit_and_note(&self, steps: &[Step], limits: Limits) -> Result<Results, CommitError> {
        let results = self.world.backend.commit(steps, limits)?;
        let changes =
            steps.iter().zip(&results).filter(|(step, rows)| step.statement.role.writes && !rows.is_empty());
        let changes: Vec<_> =
            changes.map(|(step, _)| format!("{} {}", step.statement.name, step.json)).collect();
        if !changes.is_empty() {
            let what = format!("process {}: {}", self.process, changes.join(", "));
            self.world.state().ledger.committed(what, self.world.backend.records());
        }
        Ok(results)
    }
}
