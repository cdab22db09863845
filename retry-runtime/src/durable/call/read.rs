//! Reads a record that someone else has made or changed.

use std::time::Duration;

use super::next_attempt::{NextAttempt, WriteAccess};
use super::{CallState, StoredCall};
use crate::durable::DurableError;
use crate::durable::input::is_same;
use crate::durable::row::{self, Row};
use crate::durable::transition::{Keeper, Transition, Work};
use crate::engine::WorkOptions;

/// The parts of a record that show whether its running attempt is still alive.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct RowSnapshot {
    state: row::RowState,
    token: i64,
    written_at: i64,
    /// The attempts that have ended.
    results: u32,
}

impl RowSnapshot {
    fn of(row: &Row) -> Self {
        let results = row.attempts.saturating_sub(row.ran.is_some().into());
        Self { state: row.state, token: row.token, written_at: row.written_at, results }
    }
}

impl StoredCall {
    /// Reads the record until the call's state is no longer `Reading`. If another caller's attempt is
    /// running, it returns what is left of that lease instead.
    pub(super) async fn read(&mut self, work_options: WorkOptions) -> Result<Option<Duration>, DurableError> {
        while let CallState::Reading(before) = self.state {
            // This is boxed because this rare path would make every call's future larger.
            if let Some(left) = Box::pin(self.read_once(before, work_options)).await? {
                return Ok(Some(left));
            }
        }
        Ok(None)
    }

    async fn read_once(
        &mut self,
        before: Option<RowSnapshot>,
        work_options: WorkOptions,
    ) -> Result<Option<Duration>, DurableError> {
        let input = self.idempotency_key.is_none().then(|| self.input.as_deref().unwrap_or_default());
        let Some(row) = self.store.peek(&self.id, input).await? else {
            // The record is gone. If it held this call's work, that work has just succeeded, and running it
            // again would repeat it.
            let was_other_work = self.met_other_input && self.idempotency_key.is_none();
            if !was_other_work && !before.is_some_and(|before| before.state == row::RowState::Removed) {
                return Err(DurableError::Elsewhere);
            }
            self.state = CallState::Unstored;
            return Ok(None);
        };
        if row.is_from_the_future() {
            self.store.apply_with_retries(&self.id, &Transition::Rebase { token: row.token }).await?;
            return Ok(None);
        }
        let work = row.idempotency_key.parse().ok();
        if self.idempotency_key.is_some() && self.idempotency_key != work {
            return Err(DurableError::Elsewhere);
        }
        let has_other_input = self.idempotency_key.is_none()
            && row.state != row::RowState::Removed
            && !is_same(row.input.as_deref(), self.input.as_deref());
        match row.state {
            _ if has_other_input && self.replaces => self.replace().await.map(|()| None),
            row::RowState::Exhausted => Err(row.into_exhausted()),
            _ if has_other_input => Err(DurableError::Conflict),
            _ => {
                self.idempotency_key = work;
                self.continue_from(&row, before, work_options).await
            }
        }
    }

    /// Goes on from a record that holds this call's own work, or no work.
    async fn continue_from(
        &mut self,
        row: &Row,
        before: Option<RowSnapshot>,
        work_options: WorkOptions,
    ) -> Result<Option<Duration>, DurableError> {
        let now = RowSnapshot::of(row);
        let changed = before.filter(|before| *before != now && before.state != row::RowState::Removed);
        self.state = CallState::Reading(Some(now));
        match (row.state, row.attempt_holds_for()) {
            // A renewal or a result shows that the other caller is alive. A lease that was given up does not.
            (row::RowState::Running, Some(_)) if changed.is_some() => Err(DurableError::Elsewhere),
            _ if changed.is_some_and(|before| before.results < now.results) => Err(DurableError::Elsewhere),
            (_, Some(left)) => Ok(Some(left)),
            (row::RowState::Removed, None) => {
                self.store.apply_with_retries(&self.id, &Transition::Sweep).await.map(|_| None)
            }
            (_, None) => {
                let access = WriteAccess::Read(row.token, row.idempotency_key.clone());
                self.state =
                    CallState::Waiting(NextAttempt::of(row, access, Duration::ZERO, work_options)?.0);
                Ok(None)
            }
        }
    }

    /// Replaces the record's work by this call's. The call then reads the record like any other.
    async fn replace(&mut self) -> Result<(), DurableError> {
        let work = Work::new(self.input.clone());
        let idempotency_key = work.idempotency_key;
        let replace = Transition::Replace { work, after: Duration::ZERO, keeper: Keeper::Caller };
        (self.state, self.idempotency_key) =
            match self.store.apply_with_retries(&self.id, &replace).await?.matched() {
                true => (CallState::Reading(None), Some(idempotency_key)),
                false => (CallState::Unstored, None),
            };
        Ok(())
    }
}
