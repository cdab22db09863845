//! The last write of a call, which goes on in the background if the call cannot wait for it.

use std::sync::Arc;
use std::time::Duration;

use uuid::Uuid;

use super::next_attempt::{NextAttempt, WriteAccess};
use super::{CallState, StoredCall};
use crate::durable::backoff::Backoff;
use crate::durable::database::CommitError;
use crate::durable::row;
use crate::durable::transition::{Fence, Id, Keeper, Removal, Transition};
use crate::durable::{DurableError, Store};

#[derive(Clone)]
pub(super) enum PendingWrite {
    Change(Transition),
    /// The attempt with this token has finished the work with this idempotency key.
    Success {
        token: i64,
        work: Uuid,
    },
}

impl StoredCall {
    /// Returns what must be written if the call ends now.
    pub(super) fn pending_write(&self) -> Option<PendingWrite> {
        let transition = match &self.state {
            CallState::Refused(_)
            | CallState::Unstored
            | CallState::Reading(_)
            | CallState::Left
            | CallState::Over => {
                return None;
            }
            CallState::Writing(write) => return Some(write.clone()),
            CallState::Waiting(NextAttempt { access: WriteAccess::Read(..), .. }) => return None,
            CallState::Waiting(NextAttempt { access: WriteAccess::Kept(lease), .. }) => {
                return Some(PendingWrite::give_back(lease.token()));
            }
            CallState::Waiting(next_attempt) => Transition::Postpone {
                fence: next_attempt.fence(),
                wait: Some(self.idle_delay()),
                keeper: Keeper::Nobody,
                flags: next_attempt.flags(),
            },
            CallState::Running(attempt) => {
                let is_aborted = self.worker.as_ref().is_some_and(|worker| worker.ticket.is_aborted());
                let wait = match () {
                    // Without a pause, the next caller would repeat the panic at once.
                    () if std::thread::panicking() => self.store.lease,
                    () if attempt.has_begun() => Duration::ZERO,
                    () => self.idle_delay(),
                };
                attempt.drop_write(is_aborted, wait)
            }
        };
        Some(PendingWrite::Change(transition))
    }
}

impl PendingWrite {
    /// Returns the write that lets workers have a record which the call has kept.
    pub(super) fn give_back(token: i64) -> Self {
        Self::Change(Transition::GiveBack { fence: Fence::held(token), state: row::RowState::Waiting })
    }

    pub(super) async fn make_in_background(self, store: Store, id: Arc<Id>) {
        // A success is tried without limit, because its work would otherwise be repeated or listed as failed.
        // Any other record recovers when its lease runs out.
        let _ = self.make(&store, &id, Duration::MAX).await;
    }

    /// Makes the write. A success is tried for as long as `patience`, and any other write for one lease.
    pub(super) async fn make(
        self,
        store: &Store,
        id: &Arc<Id>,
        patience: Duration,
    ) -> Result<(), DurableError> {
        let (token, work) = match self {
            Self::Change(transition) => return Box::pin(store.write_result(id, transition)).await.map(drop),
            Self::Success { token, work } => (token, work),
        };
        let mut backoff = Backoff::new(store, patience);
        loop {
            match finish_work(store, id, token, work).await {
                Ok(()) => return Ok(()),
                Err(error) => backoff.back_off(error, CommitError::may_pass).await?,
            }
        }
    }
}

async fn finish_work(store: &Store, id: &Arc<Id>, token: i64, work: Uuid) -> Result<(), CommitError> {
    if store.apply(id, &Transition::Finish { token }).await?.matched() {
        return Ok(());
    }
    // The token no longer matches. The work has been replaced or removed, or someone has treated the attempt
    // as interrupted.
    for transition in
        [Transition::Vacate { token }, Transition::Remove(Removal::Done(work)), Transition::Sweep]
    {
        store.apply(id, &transition).await?;
    }
    Ok(())
}
