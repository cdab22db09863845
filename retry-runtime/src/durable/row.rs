//! A record as the database has it.

use std::time::Duration;

use retry_runtime_policy::Plan;
use uuid::Uuid;

use super::DurableError;
use super::clock::millis;
use super::database::DbRow;
use crate::GiveUp;

/// Where a record stands. `docs/architecture.md` draws the transitions.
///
/// The states from `Kept` to `Removed` have a lease. Once that has run out, anyone may take the record.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum RowState {
    /// The next attempt is due at some time, and nobody holds the record.
    Waiting,
    /// It is due, but its `wait_for` was false or its budget spent. Workers look at a few of these at a time.
    Held,
    /// A live caller is waiting to make the next attempt.
    Kept,
    /// A worker is about to make the next attempt, which is not counted yet.
    Reserved,
    /// An attempt is counted, and has no result.
    Running,
    /// The work is new, and an attempt of the work that it has replaced is still running.
    Replaced,
    /// There is no work, and an attempt of the work that was removed is still running.
    Removed,
    Exhausted,
    /// A worker could not use it. Each other worker is offered it once.
    Unreadable,
}

impl RowState {
    const ALL: [Self; 9] = {
        use RowState::*;
        [Waiting, Held, Kept, Reserved, Running, Replaced, Removed, Exhausted, Unreadable]
    };

    pub(super) fn label(self) -> &'static str {
        match self {
            Self::Waiting => "waiting",
            Self::Held => "held",
            Self::Kept => "kept",
            Self::Reserved => "reserved",
            Self::Running => "running",
            Self::Replaced => "replaced",
            Self::Removed => "removed",
            Self::Exhausted => "exhausted",
            Self::Unreadable => "unreadable",
        }
    }

    pub(super) fn of(row: &DbRow) -> Self {
        let label = row.text("state");
        Self::ALL.into_iter().find(|state| label == Some(state.label())).unwrap_or(Self::Unreadable)
    }
}

/// The columns of `retry_records`, with the database's time when they were read.
pub(super) struct Row {
    pub(super) key: String,
    pub(super) state: RowState,
    pub(super) token: i64,
    lease: i64,
    pub(super) started_at: i64,
    pub(super) written_at: i64,
    pub(super) due_at: i64,
    pub(super) attempts: u32,
    pub(super) cases: [u8; 8],
    pub(super) previous_wait: Duration,
    pub(super) is_paid: bool,
    /// This is present if the last attempt has no result. It is how long that attempt is known to have run.
    pub(super) ran: Option<Duration>,
    pub(super) crashes: u32,
    pub(super) looks: u32,
    pub(super) misses: u32,
    pub(super) policy: String,
    pub(super) idempotency_key: String,
    /// Why it gave up, if it has.
    pub(super) reason: GiveUp,
    pub(super) last_error: Option<String>,
    /// The number of failures in its history.
    pub(super) failures: u32,
    pub(super) input: Option<String>,
    now: i64,
}

impl Row {
    pub(super) fn read(row: &DbRow) -> Result<Self, DurableError> {
        let numbers: [i64; 15] = serde_json::from_str(row.text("numbers").unwrap_or_default())
            .map_err(|cause| DurableError::Unreadable(format!("a stored number cannot be read: {cause}")))?;
        let [token, lease, started_at, written_at, due_at, attempts, cases, previous_wait, rest @ ..] =
            numbers;
        let [is_paid, ran, crashes, looks, misses, failures, now] = rest;
        let count = |count: i64| count.try_into().unwrap_or(u32::MAX);
        let text = |column| row.text(column).map(String::from);
        Ok(Self {
            key: text("key").unwrap_or_default(),
            state: RowState::of(row),
            token,
            lease,
            started_at,
            written_at,
            due_at,
            attempts: count(attempts),
            cases: cases.to_le_bytes(),
            previous_wait: millis(previous_wait),
            is_paid: is_paid != 0,
            ran: (ran >= 0).then(|| millis(ran)),
            crashes: count(crashes),
            looks: count(looks),
            misses: count(misses),
            policy: text("policy").unwrap_or_default(),
            idempotency_key: text("idempotency_key").unwrap_or_default(),
            reason: row.text("reason").and_then(GiveUp::from_label).unwrap_or(GiveUp::Store),
            last_error: text("last_error"),
            failures: count(failures),
            input: text("input"),
            now,
        })
    }

    /// What is left of the wait.
    pub(super) fn time_left(&self) -> Duration {
        millis(self.due_at.saturating_sub(self.now))
    }

    pub(super) fn lease_ends_at(&self) -> i64 {
        self.written_at.saturating_add(self.lease)
    }

    /// Returns what is left of the lease of a running attempt. That includes an attempt whose work has been
    /// replaced or removed.
    pub(super) fn attempt_holds_for(&self) -> Option<Duration> {
        let has_attempt = matches!(self.state, RowState::Running | RowState::Replaced | RowState::Removed);
        Some(millis(self.lease_ends_at().saturating_sub(self.now)))
            .filter(|left| has_attempt && !left.is_zero())
    }

    /// Whether the clock has jumped back behind the last write.
    pub(super) fn is_from_the_future(&self) -> bool {
        self.written_at > self.now
    }

    pub(super) fn age(&self) -> Duration {
        millis(self.now.saturating_sub(self.started_at))
    }

    /// Returns the error for a caller who finds that the work has given up.
    pub(super) fn into_exhausted(self) -> DurableError {
        DurableError::Exhausted { attempts: self.attempts, reason: self.reason, last_error: self.last_error }
    }

    /// Returns the policy and the idempotency key. The first attempt fixes the policy, so there is none
    /// before it.
    pub(super) fn policy_and_key(&self) -> Result<(Option<Plan>, Uuid), DurableError> {
        let unreadable = |what, cause: &dyn std::fmt::Display| {
            DurableError::Unreadable(format!("the stored {what} cannot be read: {cause}"))
        };
        let policy = (!self.policy.is_empty())
            .then(|| retry_runtime_policy::parse_stored_plan(&self.policy))
            .transpose();
        Ok((
            policy.map_err(|cause| unreadable("policy", &cause))?,
            self.idempotency_key.parse().map_err(|cause| unreadable("idempotency key", &cause))?,
        ))
    }
}
