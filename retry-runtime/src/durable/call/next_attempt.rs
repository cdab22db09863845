//! A record between two attempts, as it is known to the call that will make the next one.

use std::time::Duration;

use retry_runtime_policy::MAX_CASES;
use tokio::time::Instant;
use uuid::Uuid;

use crate::GiveUp;
use crate::durable::DurableError;
use crate::durable::lease::Lease;
use crate::durable::row::Row;
use crate::durable::transition::{CarriedFlags, Fence, HistoryEntry, StoredCounts};
use crate::engine::{Checkpoint, WorkOptions, check_resume};

const INTERRUPTED: &str = "the attempt was interrupted";

pub(super) struct NextAttempt {
    pub(super) access: WriteAccess,
    pub(super) work: WorkProgress,
}

/// What lets the call write to the record.
pub(super) enum WriteAccess {
    /// A worker has reserved it for the call.
    Reserved(Lease),
    /// The call has told workers to leave it alone.
    Kept(Lease),
    /// The call has only read it, with this token and idempotency key.
    Read(i64, String),
}

/// How far the work has got.
pub(super) struct WorkProgress {
    /// The counts as they were at the time `since`. `wait` runs from then too.
    pub(super) checkpoint: Checkpoint,
    pub(super) since: Instant,
    pub(super) wait: Duration,
    /// No attempt has fixed the policy yet.
    pub(super) is_first: bool,
    /// The last attempt, if it has no result.
    pub(super) interrupted: Option<HistoryEntry>,
    /// The text of the last error, from the record.
    pub(super) last_error: Option<String>,
    /// How often in a row a worker has found it held back.
    pub(super) looks: u32,
    pub(super) stage: Stage,
}

/// How far `before_attempt` has got with this attempt.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Stage {
    /// The record has been read. The result says whether its policy allows another attempt.
    Read(Result<(), GiveUp>),
    /// The engine has been given the record's count and policy.
    Restored,
    /// The wait is over, and the retry is paid for.
    Admitted,
}

impl NextAttempt {
    /// Returns the next attempt of a record that was read `age` ago, and the record's idempotency key.
    pub(super) fn of(
        row: &Row,
        access: WriteAccess,
        age: Duration,
        work_options: WorkOptions,
    ) -> Result<(Self, Uuid), DurableError> {
        let (policy, idempotency_key) = row.policy_and_key()?;
        let mut checkpoint = policy.map_or(unstarted(work_options), |plan| Checkpoint {
            plan,
            attempts: row.attempts,
            age: row.age() + age,
            previous: row.previous_wait,
            cases: row.cases,
            is_paid: row.is_paid,
            may_have_had_effect: false,
        });
        // A record does not say what its attempts did, so idempotent work assumes an effect. Other work goes
        // on only after attempts that had none, unless it was replayed. A replay shows as more failures than
        // attempts.
        checkpoint.may_have_had_effect =
            work_options.idempotent && row.attempts > 0 || row.failures > row.attempts;
        let stage = Stage::Read(check_resume(&mut checkpoint, work_options.idempotent, row.ran));
        let work = WorkProgress {
            is_first: policy.is_none(),
            interrupted: row
                .ran
                .map(|_| HistoryEntry { attempt: row.attempts, error: Some(INTERRUPTED.into()) }),
            last_error: row.last_error.clone(),
            looks: row.looks,
            stage,
            ..WorkProgress::after_failure(checkpoint, row.time_left())
        };
        Ok((Self { access, work }, idempotency_key))
    }

    pub(super) fn flags(&self) -> CarriedFlags {
        CarriedFlags {
            is_paid: self.work.checkpoint.is_paid,
            is_interrupted: self.work.interrupted.is_some(),
        }
    }

    pub(super) fn fence(&self) -> Fence {
        match &self.access {
            WriteAccess::Reserved(lease) | WriteAccess::Kept(lease) => Fence::held(lease.token()),
            WriteAccess::Read(token, idempotency_key) => Fence::seen(*token, idempotency_key),
        }
    }
}

impl WorkProgress {
    /// Returns the progress of work that this call has stored without an attempt.
    pub(super) fn unstarted(work_options: WorkOptions) -> Self {
        Self {
            is_first: true,
            stage: Stage::Admitted,
            ..Self::after_failure(unstarted(work_options), Duration::ZERO)
        }
    }

    /// Returns the progress of work whose next attempt is due after `wait`.
    pub(super) fn after_failure(checkpoint: Checkpoint, wait: Duration) -> Self {
        let since = Instant::now();
        Self {
            checkpoint,
            since,
            wait,
            is_first: false,
            interrupted: None,
            last_error: None,
            looks: 0,
            stage: Stage::Restored,
        }
    }

    pub(super) fn time_left(&self) -> Duration {
        self.wait.saturating_sub(self.since.elapsed())
    }

    pub(super) fn checkpoint_now(&self) -> Checkpoint {
        let age = if self.is_first { Duration::ZERO } else { self.checkpoint.age + self.since.elapsed() };
        Checkpoint { age, ..self.checkpoint }
    }
}

pub(super) fn unstarted(work_options: WorkOptions) -> Checkpoint {
    Checkpoint {
        plan: work_options.plan,
        attempts: 0,
        age: Duration::ZERO,
        previous: Duration::ZERO,
        cases: [0; MAX_CASES],
        is_paid: false,
        may_have_had_effect: false,
    }
}

impl From<Checkpoint> for StoredCounts {
    fn from(Checkpoint { attempts, previous, cases, is_paid, .. }: Checkpoint) -> Self {
        Self { attempts, previous_wait: previous, cases, is_paid }
    }
}
