//! A periodic grid that is kept in the store.

use std::pin::pin;
use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::database::millis;
use super::lease::{Lease, new_token, persist};
use super::{DurableError, Store, sql};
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
        let (database, name, length) = (&self.store.database, self.name.into(), self.store.lease);
        let lease = Lease::new(length);
        let renewal = [name, lease.token.into(), length.into()];
        if database
            .execute(sql::CLAIM_CYCLE, &[name, lease.token.into(), length.into(), interval.into()])
            .await?
            == 0
        {
            database.execute(sql::REBASE_CYCLE, &[name]).await?;
        } else if lease
            .hold(
                || database.execute(sql::RENEW_CYCLE, &renewal),
                pin!(async {
                    cycle().await;
                }),
            )
            .await
            .is_some()
        {
            let finish = [name, lease.token.into(), interval.into(), new_token().into()];
            persist(Instant::now() + length, || database.execute(sql::FINISH_CYCLE, &finish)).await?;
        } else {
            report::trouble(
                self.name,
                "a periodic cycle was dropped",
                ErrorText::Display(&DurableError::LeaseLost),
            );
        }
        Ok(millis(database.number(sql::NEXT_CYCLE, &[name, interval.into()]).await?.unwrap_or_default()))
    }
}
