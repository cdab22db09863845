//! The last write of a call, which goes on in the background if the call cannot wait for it.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::Arc;
use std::time::Duration;

use uuid::Uuid;

use crate::durable::record::Row;
use crate::durable::store::Tries;
use crate::durable::transition::{Id, Transition};
use crate::durable::{DurableError, Store};

#[derive(Clone)]
pub(super) enum Debt {
    Write(Transition),
    Success(Success),
}

#[derive(Clone, Copy)]
pub(super) struct Success {
    pub(super) token: i64,
    /// The body returned within its lease.
    pub(super) was_in_time: bool,
    pub(super) work: Option<Uuid>,
    pub(super) input: Option<u64>,
}

pub(super) fn fingerprint(input: Option<&str>) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(input)
}

impl Debt {
    /// `false` means that the fence refused it.
    pub(super) async fn pay(
        self,
        store: &Store,
        id: &Arc<Id>,
        patience: Duration,
    ) -> Result<bool, DurableError> {
        match self {
            Self::Write(transition) => store.conclude(id, transition, patience).await,
            Self::Success(success) => success.pay(store, id, patience).await,
        }
    }
}

impl Success {
    async fn pay(self, store: &Store, id: &Arc<Id>, patience: Duration) -> Result<bool, DurableError> {
        let mut tries = Tries::within(patience);
        loop {
            match self.try_once(store, id).await {
                Ok(is_deleted) => return Ok(is_deleted || self.was_in_time || tries.may_have_applied),
                Err(error) => tries.outwait(error, DurableError::may_pass).await?,
            }
        }
    }

    async fn try_once(self, store: &Store, id: &Arc<Id>) -> Result<bool, DurableError> {
        if store.apply(id, &Transition::Finish { token: self.token }).await?.matched() {
            return Ok(true);
        }
        store.vacate(id, self.token).await;
        // The write was late, and someone took the attempt for interrupted. A later input is still to be delivered.
        let is_the_same = |row: &Row| {
            row.idempotency_key.parse().ok() == self.work
                && self.input.is_none_or(|input| input == fingerprint(row.input.as_deref()))
        };
        Ok(self.was_in_time && store.remove(id, true, is_the_same).await?)
    }
}
