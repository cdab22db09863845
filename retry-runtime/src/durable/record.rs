//! A record as the database has it, and as an operator sees it.

use std::time::{Duration, SystemTime};

use retry_policy::Plan;
use uuid::Uuid;

use super::DurableError;
use super::clock::millis;
use super::database::Fetched;
use crate::GiveUp;

/// The `reason` of a record that stands only for the lease of an attempt whose work was removed.
pub(super) const REMOVED: &str = "removed";

/// The columns of `retry_records`, with the database's time when they were read.
pub(super) struct Row {
    pub(super) key: String,
    pub(super) state: State,
    pub(super) attempts: u32,
    leased: bool,
    unreadable: bool,
    pub(super) token: i64,
    started_at: i64,
    pub(super) written_at: i64,
    due_at: i64,
    pub(super) previous_wait: Duration,
    policy: String,
    pub(super) idempotency_key: String,
    pub(super) last_error: Option<String>,
    pub(super) input: Option<String>,
    kept: i64,
    has_ousted: bool,
    pub(super) ran: Duration,
    pub(super) cases: [u8; 8],
    pub(super) misses: u32,
    /// The failures in its history.
    pub(super) failures: u32,
    now: i64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum State {
    /// An attempt has begun and no result has been written.
    Running,
    Waiting,
    Exhausted(GiveUp),
    Removed,
}

impl Row {
    pub(super) fn read(row: &Fetched) -> Result<Self, DurableError> {
        let numbers: [i64; 15] = serde_json::from_str(row.text("numbers").unwrap_or_default())
            .map_err(|cause| DurableError::Unreadable(format!("a stored number cannot be read: {cause}")))?;
        let [attempts, leased, unreadable, token, started_at, written_at, due_at, rest @ ..] = numbers;
        let [previous_wait, kept, ousted, ran, cases, misses, failures, now] = rest;
        let count = |count: i64| count.try_into().unwrap_or(u32::MAX);
        let optional = |column| row.text(column).map(String::from);
        Ok(Self {
            key: optional("key").unwrap_or_default(),
            state: match row.text("state") {
                Some("running") => State::Running,
                Some("exhausted") => match row.text("reason") {
                    Some(REMOVED) => State::Removed,
                    reason => State::Exhausted(reason.and_then(GiveUp::from_label).unwrap_or(GiveUp::Store)),
                },
                _ => State::Waiting,
            },
            attempts: count(attempts),
            leased: leased != 0,
            unreadable: unreadable != 0,
            token,
            started_at,
            written_at,
            due_at,
            previous_wait: millis(previous_wait),
            policy: optional("policy").unwrap_or_default(),
            idempotency_key: optional("idempotency_key").unwrap_or_default(),
            last_error: optional("last_error"),
            input: optional("input"),
            kept,
            has_ousted: ousted != 0,
            ran: millis(ran),
            cases: cases.to_le_bytes(),
            misses: count(misses),
            failures: count(failures),
            now,
        })
    }

    /// What is left of the wait, or of the record's own lease.
    pub(super) fn time_left(&self) -> Duration {
        millis(self.due_at.saturating_sub(self.now))
    }

    pub(super) fn is_leased(&self) -> bool {
        self.leased && self.due_at > self.now
    }

    /// What is left of the lease of any attempt under this key, be it one of work that has been replaced.
    pub(super) fn held_for(&self) -> Option<Duration> {
        let until = if self.has_ousted { self.written_at.saturating_add(self.kept) } else { self.due_at };
        ((self.has_ousted || self.leased) && until > self.now).then(|| millis(until.saturating_sub(self.now)))
    }

    /// Whether the clock has jumped back behind the last write.
    pub(super) fn is_from_the_future(&self) -> bool {
        self.written_at > self.now
    }

    pub(super) fn age(&self) -> Duration {
        millis(self.now.saturating_sub(self.started_at))
    }

    /// What all attempts share. The first fixes the policy, so there is none before it.
    pub(super) fn terms(&self) -> Result<(Option<Plan>, Uuid), DurableError> {
        let unreadable = |what, cause: &dyn std::fmt::Display| {
            DurableError::Unreadable(format!("the stored {what} cannot be read: {cause}"))
        };
        let policy =
            (!self.policy.is_empty()).then(|| retry_policy::parse_stored_plan(&self.policy)).transpose();
        Ok((
            policy.map_err(|cause| unreadable("policy", &cause))?,
            self.idempotency_key.parse().map_err(|cause| unreadable("idempotency key", &cause))?,
        ))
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
    /// A worker could not use it, and set it aside. The last error says why.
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
        let state = match row.state {
            State::Exhausted(reason) => RecordState::Exhausted(reason),
            _ if row.unreadable => RecordState::Unreadable,
            _ if row.is_leased() => RecordState::Running,
            _ => RecordState::Pending,
        };
        let deadline =
            row.terms().ok().and_then(|(policy, _)| time(row.started_at).checked_add(policy?.deadline?));
        Self {
            state,
            attempts: row.attempts,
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
    pub(super) fn read_all(row: &Fetched) -> Result<Vec<Self>, DurableError> {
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
    /// Those that wait for an attempt.
    pub pending: u64,
    /// Those that someone holds.
    pub running: u64,
    /// Those that gave up.
    pub exhausted: u64,
    /// Those that are set aside.
    pub unreadable: u64,
}

impl Summary {
    pub(super) fn read(row: &Fetched) -> Result<Self, DurableError> {
        let count = |column| match row.number(column) {
            Ok(count) => Ok(count.unwrap_or_default().unsigned_abs()),
            Err(error) => Err(DurableError::Database(error)),
        };
        let (running, exhausted, unreadable) = (count("running")?, count("exhausted")?, count("unreadable")?);
        let pending = count("records")? - running - exhausted - unreadable;
        Ok(Self {
            name: row.text("name").unwrap_or_default().into(),
            pending,
            running,
            exhausted,
            unreadable,
        })
    }
}
