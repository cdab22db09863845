//! Getting the right to make the next attempt.

use std::mem;
use std::pin::Pin;
use std::time::Duration;

use super::{Halt, Hold, Job};
use crate::control::Reporter;
use crate::driver::pause::{sleep, unless};
use crate::driver::{Call, Site, Timed};
use crate::durable::database::{Param, millis};
use crate::durable::lease::{Lease, new_token};
use crate::durable::record::Row;
use crate::durable::ticket::Ticket;
use crate::durable::{DurableError, sql};
use crate::engine::Engine;

/// How often a second caller looks at a lease, to learn whether its holder lives.
const WATCH_INTERVAL: Duration = Duration::from_millis(100);

impl Job {
    /// Commits the next attempt. `site` and `call` take on the stored policy, count and age.
    pub async fn claim(
        &mut self,
        site: &mut Site,
        call: &mut Call<Timed>,
        reporter: Option<&Reporter>,
        cancel: Pin<&mut impl Future>,
    ) -> Result<(), Halt> {
        let claimed = match self.claim_at_once(site, call).await {
            Ok(false) => self.contend(site, call, reporter, cancel).await,
            other => other.map(drop),
        };
        claimed.map_err(|error| {
            let made = if let DurableError::Exhausted { attempts, .. } = error {
                attempts
            } else {
                call.attempt() - 1
            };
            *call = Call::resumed(site, made, Duration::ZERO, Duration::ZERO);
            self.halt(site, made, error)
        })
    }

    /// The usual cases, each one write: new work, this call's own wait, or a record that `resume` reserved.
    async fn claim_at_once(&mut self, site: &mut Site, call: &mut Call<Timed>) -> Result<bool, DurableError> {
        let input = match mem::replace(&mut self.hold, Hold::Ended) {
            Hold::New(input) => input?,
            Hold::Parked(token) => return self.start_attempt(token, false).await,
            Hold::Attempt(_) | Hold::Ended => return Ok(false),
        };
        if let Some((ticket, row)) = Ticket::redeem(self.name, &self.key)? {
            self.ticket = Some(ticket);
            return Ok(
                self.adopt(&row, true, site, call).await? && self.start_attempt(row.token, true).await?
            );
        }
        let (policy, idempotency_key) = (site.plan.to_string(), self.idempotency_key.to_string());
        let lease = Lease::new(self.store.lease);
        let rest = [
            self.store.lease.into(),
            policy.as_str().into(),
            idempotency_key.as_str().into(),
            Param::Text(input.as_deref()),
        ];
        let inserted = self.store.database.execute(sql::BEGIN, &self.params(lease.token, &rest)).await? > 0;
        if inserted {
            self.hold = Hold::Attempt(lease);
        } else {
            self.newer_input = input;
        }
        Ok(inserted)
    }

    /// Someone else made the record, or has touched it: sits out their wait or their lease.
    async fn contend(
        &mut self,
        site: &mut Site,
        call: &mut Call<Timed>,
        reporter: Option<&Reporter>,
        mut cancel: Pin<&mut impl Future>,
    ) -> Result<(), DurableError> {
        let mut watched = None;
        loop {
            let row = self.read().await?;
            if let Some(reason) = row.exhausted() {
                self.found_exhausted = true;
                return Err(DurableError::Exhausted {
                    attempts: row.attempts(),
                    reason,
                    last_error: row.last_error,
                });
            }
            let mark = (row.token, row.written_at);
            let has_moved = watched.is_some_and(|earlier| earlier != mark);
            // A renewal or a result is a sign of life. A lease that was let go is not.
            if has_moved && (row.is_held() || !row.mid_attempt()) {
                return Err(DurableError::Elsewhere);
            }
            if row.is_held() {
                watched = Some(mark);
                let look_again = tokio::time::sleep(row.time_left().min(WATCH_INTERVAL));
                unless(cancel.as_mut(), look_again).await.ok_or(DurableError::Cancelled)?;
                continue;
            }
            if !self.adopt(&row, false, site, call).await? {
                continue;
            }
            let wait = row.time_left();
            if !wait.is_zero() {
                self.hand_back().await;
                let pause = Reporter::maybe_waiting(reporter, call.attempt(), wait, sleep(wait));
                unless(cancel.as_mut(), pause).await.ok_or(DurableError::Cancelled)?;
            }
            if self.start_attempt(row.token, false).await? {
                return Ok(());
            }
        }
    }

    /// The record, moved to the present first if the clock has jumped back behind it.
    async fn read(&self) -> Result<Row, DurableError> {
        let (database, identity) = (&self.store.database, [self.name.into(), self.key.as_str().into()]);
        loop {
            // A record that has gone has just succeeded, and running it again would repeat it.
            let row = database.rows(sql::PEEK, &identity).await?.pop().ok_or(DurableError::Elsewhere)?;
            if row.written_at <= row.now {
                return Ok(row);
            }
            database.execute(sql::REBASE_ONE, &identity).await?;
        }
    }

    /// Takes on the record's terms and asks the engine whether it may go on. `false` means it has changed.
    async fn adopt(
        &mut self,
        row: &Row,
        own_lease: bool,
        site: &mut Site,
        call: &mut Call<Timed>,
    ) -> Result<bool, DurableError> {
        let (policy, idempotency_key) = row.terms()?;
        (site.plan, self.idempotency_key) = (policy.plan, idempotency_key);
        *call = Call::resumed(site, row.attempts().saturating_add(1), row.age(), millis(row.previous_wait));
        let engine =
            Engine { plan: &site.plan, idempotent: site.idempotent, budget: None, single_attempt: false };
        let Err(reason) = engine.readmit(row.attempts(), row.age(), row.mid_attempt()) else {
            return Ok(true);
        };
        let interrupted = row.mid_attempt().then(|| "the attempt was interrupted".to_owned());
        let last_error = interrupted.or_else(|| row.last_error.clone());
        let rest = [
            i64::from(own_lease).into(),
            new_token().into(),
            reason.as_str().into(),
            Param::Text(last_error.as_deref()),
        ];
        match self.store.database.execute(sql::EXHAUST, &self.params(row.token, &rest)).await? {
            0 => Ok(false),
            _ => Err(DurableError::Exhausted { attempts: row.attempts(), reason, last_error }),
        }
    }

    /// Counts an attempt, if the record still has `token`.
    async fn start_attempt(&mut self, token: i64, own_lease: bool) -> Result<bool, DurableError> {
        let lease = Lease::new(self.store.lease);
        let input = Param::Text(self.newer_input.as_deref());
        let rest = [i64::from(own_lease).into(), lease.token.into(), self.store.lease.into(), input];
        let claimed = self.store.database.execute(sql::CLAIM, &self.params(token, &rest)).await? > 0;
        if claimed {
            (self.hold, self.newer_input) = (Hold::Attempt(lease), None);
        }
        Ok(claimed)
    }
}
