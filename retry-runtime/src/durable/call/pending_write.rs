//! The last write of a call, which goes on in the background if the call cannot wait for it.

use std::sync::Arc;
use std::time::Duration;

use uuid::Uuid;

use super::turn::{Right, Turn};
use super::{State, Stored};
use crate::durable::database::CommitError;
use crate::durable::row;
use crate::durable::transition::{Fence, Id, Keeper, Removal, Transition};
use crate::durable::tries::Tries;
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

impl Stored {
    /// Returns what must be written if the call ends now.
    pub(super) fn pending_write(&self) -> Option<PendingWrite> {
        let transition = match &self.state {
            State::Refused(_) | State::Unstored | State::Reading(_) | State::Left | State::Over => {
                return None;
            }
            State::Writing(write) => return Some(write.clone()),
            State::Waiting(Turn { right: Right::Seen(..), .. }) => return None,
            State::Waiting(Turn { right: Right::Kept(lease), .. }) => {
                return Some(PendingWrite::give_back(lease.token()));
            }
            State::Waiting(turn) => Transition::Postpone {
                fence: turn.fence(),
                wait: Some(self.rest()),
                keeper: Keeper::Nobody,
                rest: turn.rest(),
            },
            State::Running(attempt) => {
                let is_cut = self.worker.as_ref().is_some_and(|worker| worker.ticket.is_cut());
                let wait = match () {
                    // Without a pause, the next caller would repeat the panic at once.
                    () if std::thread::panicking() => self.store.lease,
                    () if attempt.has_begun() => Duration::ZERO,
                    () => self.rest(),
                };
                attempt.drop_write(is_cut, wait)
            }
        };
        Some(PendingWrite::Change(transition))
    }
}

impl PendingWrite {
    /// Returns the write that lets workers have a record which the call has kept.
    pub(super) fn give_back(token: i64) -> Self {
        Self::Change(Transition::GiveBack { fence: Fence::held(token), state: row::State::Waiting })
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
            Self::Change(transition) => return Box::pin(store.conclude(id, transition)).await.map(drop),
            Self::Success { token, work } => (token, work),
        };
        let mut tries = Tries::new(store, patience);
        loop {
            match finish_work(store, id, token, work).await {
                Ok(()) => return Ok(()),
                Err(error) => tries.back_off(error, CommitError::may_pass).await?,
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
