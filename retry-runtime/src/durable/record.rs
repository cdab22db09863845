//! A record as an operator sees it.

use std::time::{Duration, SystemTime};

use super::DurableError;
use super::clock::millis;
use super::database::DbRow;
use super::row::{Row, RowState};
use crate::GiveUp;

/// Where a piece of durable work stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum RecordState {
    /// An attempt is running.
    Running,
    /// It waits for its next attempt, or for a caller or a worker to make it.
    Pending,
    /// It gave up, for this reason.
    Exhausted(GiveUp),
    /// A worker could not use it, and set it aside for the others. The last error says why.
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
    /// When the first attempt began, or until then, when it was enqueued.
    pub started_at: SystemTime,
    /// When its wait or lease ends, or when it gave up.
    pub due_at: SystemTime,
    /// When its policy's deadline passes.
    pub deadline: Option<SystemTime>,
    /// The policy that it began with, as text. It is empty before the first attempt.
    pub policy: String,
    /// The key that all its attempts share.
    pub idempotency_key: String,
    /// The text of its last error, unless the function has `log_error = false`.
    pub last_error: Option<String>,
    /// Its input, as JSON.
    pub input: Option<String>,
}

fn time(at: i64) -> SystemTime {
    SystemTime::UNIX_EPOCH.checked_add(millis(at)).unwrap_or(SystemTime::UNIX_EPOCH)
}

impl From<Row> for Record {
    fn from(row: Row) -> Self {
        let (state, due_at) = match row.state {
            RowState::Exhausted => (RecordState::Exhausted(row.reason), row.due_at),
            RowState::Unreadable => (RecordState::Unreadable, row.due_at),
            RowState::Running if row.attempt_holds_for().is_some() => {
                (RecordState::Running, row.lease_ends_at())
            }
            _ => (RecordState::Pending, row.due_at),
        };
        let deadline = row
            .policy_and_key()
            .ok()
            .and_then(|(policy, _)| time(row.started_at).checked_add(policy?.deadline?));
        Self {
            state,
            attempts: row.attempts,
            started_at: time(row.started_at),
            due_at: time(due_at),
            deadline,
            key: row.key,
            policy: row.policy,
            idempotency_key: row.idempotency_key,
            last_error: row.last_error,
            input: row.input,
        }
    }
}

/// One attempt that failed or was interrupted, from [`Store::history`](super::Store::history).
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Failure {
    /// Its number, from 1. A replay and `reset_after` start the numbers again.
    pub attempt: u32,
    /// When it failed, or was found to be interrupted.
    pub at: SystemTime,
    /// The text of its error, unless the function has `log_error = false`.
    pub error: Option<String>,
}

impl Failure {
    pub(super) fn read_all(row: &DbRow) -> Result<Vec<Self>, DurableError> {
        let failures: Vec<(u32, i64, Option<String>)> =
            serde_json::from_str(row.text("history").unwrap_or("[]")).map_err(|cause| {
                DurableError::Unreadable(format!("the stored history cannot be read: {cause}"))
            })?;
        Ok(failures.into_iter().map(|(attempt, at, error)| Self { attempt, at: time(at), error }).collect())
    }
}

/// The number of one name's records in each [`RecordState`], from [`Store::summary`](super::Store::summary).
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Summary {
    /// The name of the function or job.
    pub name: String,
    /// The records that wait for an attempt.
    pub pending: u64,
    /// The records whose attempt is running.
    pub running: u64,
    /// The records that have given up.
    pub exhausted: u64,
    /// The records that a worker has set aside.
    pub unreadable: u64,
    /// How long the oldest due record has been due, if any record is due.
    ///
    /// It grows while no worker runs, while workers fall behind, and while a `wait_for` or a budget holds
    /// work back.
    pub oldest_due: Option<Duration>,
}

impl Summary {
    pub(super) fn read(row: &DbRow) -> Result<Self, DurableError> {
        let count = |column| row.number(column).map(|count| count.unwrap_or_default().unsigned_abs());
        let (running, exhausted, unreadable) = (count("running")?, count("exhausted")?, count("unreadable")?);
        let pending = count("records")? - running - exhausted - unreadable;
        Ok(Self {
            name: row.text("name").unwrap_or_default().into(),
            pending,
            running,
            exhausted,
            unreadable,
            oldest_due: row.number("oldest_due")?.map(millis),
        })
    }
}
