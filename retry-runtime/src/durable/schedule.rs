//! A periodic grid that is kept in the store.

use std::pin::pin;
use std::time::Duration;

use tokio::time::sleep;

use super::clock::millis;
use super::lease::Lease;
use super::transition::{Id, Transition, new_token};
use super::{DurableError, Store};
use crate::classify::ErrorText;
use crate::protocol::report;

/// The longest sleep between looks. The stored grid follows the wall clock, which runs on in a suspend.
const LOOK_AGAIN: Duration = Duration::from_secs(60);

/// One named grid.
pub(crate) struct Schedule<'a> {
    pub(crate) store: &'a Store,
    pub(crate) name: &'a str,
}

impl Schedule<'_> {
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
                    report::trouble(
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
        let (store, id, token, lease) = (self.store, Id::new(self.name, ""), new_token(), self.store.lease);
        let claim = store.apply(&id, &Transition::ClaimCycle { token, lease, interval }).await?;
        if claim.matched() {
            let held = Lease::new(token, lease, &claim);
            let renew = || store.apply(&id, &Transition::RenewCycle { token, lease });
            let cycle = pin!(async {
                cycle().await;
            });
            if held.freshen(renew).await.is_ok() && held.hold(renew, cycle).await.is_some() {
                store.conclude(&id, Transition::FinishCycle { token, interval }, lease).await?;
            } else {
                let error = ErrorText::Display(&DurableError::LeaseLost);
                report::trouble(self.name, "a periodic cycle was dropped", error);
            }
        } else {
            store.apply(&id, &Transition::RebaseCycle).await?;
        }
        let next = store.apply(&id, &Transition::NextCycle { interval }).await?;
        let next =
            next.rows.first().map_or(Ok(None), |row| row.number("due_in")).map_err(DurableError::Database)?;
        Ok(millis(next.unwrap_or_default()))
    }
}
