//! A record between two attempts, as it is known to the call that will make the next one.

use std::time::Duration;

use retry_policy::MAX_CASES;
use tokio::time::Instant;
use uuid::Uuid;

use crate::GiveUp;
use crate::durable::DurableError;
use crate::durable::lease::Lease;
use crate::durable::row::Row;
use crate::durable::transition::{Count, Failed, Fence, Rest};
use crate::protocol::{Standing, Terms, readmit};

const INTERRUPTED: &str = "the attempt was interrupted";

pub(super) struct Turn {
    pub(super) right: Right,
    pub(super) work: Progress,
}

/// What lets the call write to the record.
pub(super) enum Right {
    /// A worker has reserved it for the call.
    Reserved(Lease),
    /// The call has told workers to leave it alone.
    Kept(Lease),
    /// The call has only read it, with this token and idempotency key.
    Seen(i64, String),
}

/// How far the work has got.
pub(super) struct Progress {
    /// The counts as they were at the time `since`. `wait` runs from then too.
    pub(super) standing: Standing,
    pub(super) since: Instant,
    pub(super) wait: Duration,
    /// No attempt has fixed the policy yet.
    pub(super) is_first: bool,
    /// The last attempt, if it has no result.
    pub(super) interrupted: Option<Failed>,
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

impl Turn {
    /// Returns the next attempt of a record that was read `age` ago, and the record's idempotency key.
    pub(super) fn of(
        row: &Row,
        right: Right,
        age: Duration,
        terms: Terms,
    ) -> Result<(Self, Uuid), DurableError> {
        let (policy, idempotency_key) = row.terms()?;
        let mut standing = policy.map_or(unstarted(terms), |plan| Standing {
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
        standing.may_have_had_effect = terms.idempotent && row.attempts > 0 || row.failures > row.attempts;
        let stage = Stage::Read(readmit(&mut standing, terms.idempotent, row.ran));
        let work = Progress {
            is_first: policy.is_none(),
            interrupted: row.ran.map(|_| Failed { attempt: row.attempts, error: Some(INTERRUPTED.into()) }),
            last_error: row.last_error.clone(),
            looks: row.looks,
            stage,
            ..Progress::after_failure(standing, row.time_left())
        };
        Ok((Self { right, work }, idempotency_key))
    }

    pub(super) fn rest(&self) -> Rest {
        Rest { is_paid: self.work.standing.is_paid, is_interrupted: self.work.interrupted.is_some() }
    }

    pub(super) fn fence(&self) -> Fence {
        match &self.right {
            Right::Reserved(lease) | Right::Kept(lease) => Fence::held(lease.token()),
            Right::Seen(token, idempotency_key) => Fence::seen(*token, idempotency_key),
        }
    }
}

impl Progress {
    /// Returns the progress of work that this call has stored without an attempt.
    pub(super) fn unstarted(terms: Terms) -> Self {
        Self {
            is_first: true,
            stage: Stage::Admitted,
            ..Self::after_failure(unstarted(terms), Duration::ZERO)
        }
    }

    /// Returns the progress of work whose next attempt is due after `wait`.
    pub(super) fn after_failure(standing: Standing, wait: Duration) -> Self {
        let since = Instant::now();
        Self {
            standing,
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

    pub(super) fn standing_now(&self) -> Standing {
        let age = if self.is_first { Duration::ZERO } else { self.standing.age + self.since.elapsed() };
        Standing { age, ..self.standing }
    }
}

pub(super) fn unstarted(terms: Terms) -> Standing {
    Standing {
        plan: terms.plan,
        attempts: 0,
        age: Duration::ZERO,
        previous: Duration::ZERO,
        cases: [0; MAX_CASES],
        is_paid: false,
        may_have_had_effect: false,
    }
}

impl From<Standing> for Count {
    fn from(Standing { attempts, previous, cases, is_paid, .. }: Standing) -> Self {
        Self { attempts, previous_wait: previous, cases, is_paid }
    }
}
