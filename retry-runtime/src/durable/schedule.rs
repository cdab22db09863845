//! A periodic grid that is kept in the store.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::sleep;

use super::clock::millis;
use super::transition::{Id, Transition, new_token};
use super::{DurableError, Store};
use crate::classify::ErrorText;
use crate::events;

/// The longest sleep between checks. The stored grid follows the wall clock, which keeps running while the
/// machine is suspended.
const LOOK_AGAIN: Duration = Duration::from_secs(60);

/// One named grid.
pub(crate) struct StoredSchedule<'a> {
    pub(crate) store: &'a Store,
    pub(crate) name: &'a str,
}

impl StoredSchedule<'_> {
    /// Runs the cycles that this process wins, until the store fails for good.
    pub(crate) async fn run<F: Future>(
        &self,
        interval: Duration,
        mut cycle: impl FnMut() -> F,
    ) -> DurableError {
        if let Err(error) = self.store.check(self.name) {
            return error;
        }
        loop {
            let pause = match self.turn(interval, &mut cycle).await {
                Ok(pause) => pause.min(LOOK_AGAIN),
                Err(error) if error.may_pass() => {
                    events::trouble(
                        self.name,
                        "cannot use the schedule, and will try again",
                        ErrorText::Display(&error),
                    );
                    Duration::from_secs(1)
                }
                Err(error) => return error,
            };
            sleep(pause).await;
        }
    }

    /// Runs a cycle if one is due and free, and returns the time to the next.
    async fn turn<F: Future>(
        &self,
        interval: Duration,
        cycle: &mut impl FnMut() -> F,
    ) -> Result<Duration, DurableError> {
        let (store, id, token) = (self.store, Id::new(self.name, ""), new_token());
        let mut unfinished =
            Unfinished { store, id: &id, undo: Some(Transition::UnclaimCycle { token, interval }) };
        if let Some(lease) = store.apply(&id, &Transition::ClaimCycle { token, interval }).await?.lease {
            if lease.hold(pin!(async { drop(cycle().await) })).await.is_some() {
                unfinished.undo = None;
                store.write_result(&id, Transition::FinishCycle { token, interval }).await?;
            } else {
                let error = ErrorText::Display(&DurableError::LeaseLost);
                events::trouble(self.name, "a periodic cycle was dropped", error);
            }
        } else {
            unfinished.undo = None;
            store.apply(&id, &Transition::RebaseCycle).await?;
        }
        drop(unfinished);
        let next = store.apply(&id, &Transition::NextCycle { interval }).await?;
        Ok(millis(next.rows.first().map_or(Ok(None), |row| row.number("due_in"))?.unwrap_or_default()))
    }

    /// Waits until a cycle that was dropped has been given back.
    pub(crate) async fn stop(&self) {
        self.store.background_writes_done().await;
    }
}

/// Makes a cycle due again if it is dropped before its end.
struct Unfinished<'a> {
    store: &'a Store,
    id: &'a Arc<Id>,
    undo: Option<Transition>,
}

impl Drop for Unfinished<'_> {
    fn drop(&mut self) {
        // A cycle that panics is not made due again, or each restart would repeat it.
        if let Some(undo) = self.undo.take().filter(|_| !std::thread::panicking()) {
            let (store, id) = (self.store.clone(), Arc::clone(self.id));
            self.store.write_in_background(async move { store.write_result(&id, undo).await });
        }
    }
}
