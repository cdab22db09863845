//! A record as the database has it, and as an operator sees it.

use std::time::{Duration, SystemTime};

use uuid::Uuid;

use super::DurableError;
use super::database::millis;
use crate::{GiveUp, Policy};

/// The columns of `retry_records`, with the database's time when they were read.
#[derive(Clone)]
pub(super) struct Row {
    pub(super) key: String,
    pub(super) state: String,
    pub(super) attempts: i64,
    pub(super) leased: bool,
    pub(super) unreadable: bool,
    pub(super) token: i64,
    pub(super) started_at: i64,
    pub(super) written_at: i64,
    pub(super) due_at: i64,
    pub(super) previous_wait: i64,
    pub(super) policy: String,
    pub(super) idempotency_key: String,
    pub(super) reason: Option<String>,
    pub(super) last_error: Option<String>,
    pub(super) input: Option<String>,
    pub(super) now: i64,
}

impl Row {
    pub(super) fn attempts(&self) -> u32 {
        self.attempts.try_into().unwrap_or(u32::MAX)
    }

    /// Why the work gave up, if it has.
    pub(super) fn exhausted(&self) -> Option<GiveUp> {
        let reason = self.reason.as_deref().and_then(GiveUp::from_label);
        (self.state == "exhausted").then(|| reason.unwrap_or(GiveUp::Store))
    }

    /// Whether an attempt has begun and no result has been written.
    pub(super) fn mid_attempt(&self) -> bool {
        self.state == "running"
    }

    /// What is left of the lease or the wait.
    pub(super) fn time_left(&self) -> Duration {
        millis(self.due_at.saturating_sub(self.now))
    }

    pub(super) fn is_held(&self) -> bool {
        self.leased && self.due_at > self.now
    }

    pub(super) fn age(&self) -> Duration {
        millis(self.now.saturating_sub(self.started_at))
    }

    /// What the first attempt fixed for all that follow.
    pub(super) fn terms(&self) -> Result<(Policy, Uuid), DurableError> {
        let unreadable = |what, cause: &dyn std::fmt::Display| {
            DurableError::Unreadable(format!("the stored {what} cannot be read: {cause}"))
        };
        let policy = self.policy.parse().map_err(|cause| unreadable("policy", &cause))?;
        Ok((policy, self.idempotency_key.parse().map_err(|cause| unreadable("idempotency key", &cause))?))
    }
}

/// Where a piece of durable work stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum RecordState {
    /// Someone holds its lease.
    Running,
    /// It waits for its next attempt, or for a caller to make it.
    Pending,
    /// It gave up, for this reason.
    Exhausted(GiveUp),
    /// `resume` could not use it, and set it aside. The last error says why.
    Unreadable,
}

/// One piece of unfinished or exhausted work, when it was read.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Record {
    /// The key that it has under its name.
    pub key: String,
    /// Where it stands.
    pub state: RecordState,
    /// The attempts that have begun.
    pub attempts: u32,
    /// When the first attempt began.
    pub started_at: SystemTime,
    /// When its wait or lease ends, or when it gave up.
    pub due_at: SystemTime,
    /// When its policy's deadline passes.
    pub deadline: Option<SystemTime>,
    /// The policy that it began with, as text.
    pub policy: String,
    /// The key that all its attempts share.
    pub idempotency_key: String,
    /// The text of its last error, unless the function has `log_error = false`.
    pub last_error: Option<String>,
    /// Its input, as JSON.
    pub input: Option<String>,
}

impl From<Row> for Record {
    fn from(row: Row) -> Self {
        let time = |at| SystemTime::UNIX_EPOCH.checked_add(millis(at)).unwrap_or(SystemTime::UNIX_EPOCH);
        let state = match row.exhausted() {
            Some(reason) => RecordState::Exhausted(reason),
            None if row.unreadable => RecordState::Unreadable,
            None if row.is_held() => RecordState::Running,
            None => RecordState::Pending,
        };
        let deadline =
            row.terms().ok().and_then(|(policy, _)| time(row.started_at).checked_add(policy.plan.deadline?));
        Self {
            state,
            attempts: row.attempts(),
            started_at: time(row.started_at),
            due_at: time(row.due_at),
            deadline,
            key: row.key,
            policy: row.policy,
            idempotency_key: row.idempotency_key,
            last_error: row.last_error,
            input: row.input,
        }
    }
}
