//! Everything that can be asked of a store, by name, and the statement that each becomes.
//!
//! Each transition is safe to repeat, since a reply may be lost. One that changes who holds a record also
//! changes its token, so that a statement that arrives late matches nothing.

use std::cell::RefCell;
use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;
use uuid::Uuid;

use super::clock::to_millis;
use super::record::REMOVED;
use super::sql::{self, Statement};
use crate::GiveUp;

/// The most records that a statement of upkeep touches.
pub(super) const PAGE: usize = 500;

/// What a transition is about. The key is empty where that is a whole name.
#[derive(PartialEq, Eq, Hash)]
pub(super) struct Id {
    pub(super) name: Box<str>,
    pub(super) key: Box<str>,
}

impl Id {
    pub(super) fn new(name: &str, key: impl Into<Box<str>>) -> Arc<Self> {
        Arc::new(Self { name: name.into(), key: key.into() })
    }
}

/// A fencing token. It is random, so that a record that is deleted and made again cannot repeat one.
pub(super) fn new_token() -> i64 {
    thread_local! {
        // Not the generator of jitter or of the application, which may be seeded alike in two processes.
        static TOKENS: RefCell<fastrand::Rng> = {
            let (high, low) = Uuid::new_v4().as_u64_pair();
            RefCell::new(fastrand::Rng::with_seed(high ^ low))
        };
    }
    // Never 0, which stands for none. A call may be dropped after the thread's own values are.
    TOKENS.try_with(|tokens| tokens.borrow_mut().i64(..)).unwrap_or_else(|_| Uuid::new_v4().as_u128() as i64)
        | 1
}

/// What a write expects of a record's token, and what it leaves there.
#[derive(Clone, Copy)]
pub(super) struct Fence {
    /// The token of the writer's own lease.
    pub(super) held: Option<i64>,
    /// A token that the writer has read. It counts only while nobody holds the record.
    pub(super) seen: Option<i64>,
    pub(super) next: i64,
}

impl Fence {
    pub(super) fn held(token: i64) -> Self {
        Self { held: Some(token), seen: None, next: new_token() }
    }

    pub(super) fn seen(token: i64) -> Self {
        Self { held: None, seen: Some(token), next: new_token() }
    }

    fn unchanged(token: i64) -> Self {
        Self { held: None, seen: None, next: token }
    }
}

/// What makes one piece of work differ from the next under the same key.
#[derive(Clone)]
pub(super) struct Work {
    pub(super) idempotency_key: Uuid,
    pub(super) input: Option<Arc<str>>,
}

/// How far work has got.
#[derive(Clone, Copy, Default)]
pub(super) struct Count {
    pub(super) attempts: u32,
    pub(super) previous_wait: Duration,
    pub(super) cases: [u8; 8],
}

/// A line of a record's history.
#[derive(Clone)]
pub(super) struct Failed {
    pub(super) attempt: u32,
    pub(super) error: Option<String>,
}

#[derive(Clone)]
pub(super) enum Transition {
    /// New work, with its first attempt counted.
    Begin {
        token: i64,
        work: Work,
        policy: String,
        lease: Duration,
    },
    /// New work, with no attempt. Workers leave it to its caller for `kept`.
    Enqueue {
        token: i64,
        work: Work,
        after: Duration,
        kept: Duration,
    },
    /// New work in the place of other work.
    Replace {
        seen: i64,
        work: Work,
        after: Duration,
    },
    /// Counts an attempt. The first brings the policy, and a later call may bring another input.
    Claim {
        fence: Fence,
        count: Count,
        lease: Duration,
        policy: Option<String>,
        input: Option<Arc<str>>,
        interrupted: Option<Failed>,
    },
    /// Takes back the count of an attempt that never began, or that a shutdown cut short.
    Unclaim {
        fence: Fence,
        attempts: u32,
        was_first: bool,
        pause: Duration,
    },
    /// Extends the lease of an attempt that has run this long, or of a reservation.
    Renew {
        token: i64,
        lease: Duration,
        ran: Option<Duration>,
    },
    /// Frees the lease of an attempt that has no result. It stays `running`, which marks it as interrupted.
    Release {
        fence: Fence,
        ran: Duration,
    },
    /// An attempt has failed, and another is due after `wait`.
    Park {
        fence: Fence,
        count: Count,
        wait: Duration,
        kept: Duration,
        failed: Failed,
    },
    /// No attempt for `wait`. This also gives a reservation back.
    Postpone {
        fence: Fence,
        wait: Duration,
        kept: Duration,
    },
    /// Workers leave a waiting record to its live caller for `kept`. Zero lets go of it.
    Keep {
        token: i64,
        kept: Duration,
    },
    Exhaust {
        fence: Fence,
        reason: GiveUp,
        failed: Option<Failed>,
    },
    Finish {
        token: i64,
    },
    /// Extends the lease of an attempt whose work has been replaced.
    Outlast {
        token: i64,
        lease: Duration,
    },
    /// Ends the lease of an attempt whose work has been replaced or removed.
    Vacate {
        token: i64,
    },
    /// Forgets work. The record stays, unseen, until `Sweep` finds that no attempt holds it.
    Remove {
        seen: i64,
    },
    Sweep,
    Replay {
        fence: Fence,
    },
    /// A worker's closure did not reach the function. With `keeps_lease`, the wait is a lease that runs out.
    Miss {
        fence: Fence,
        misses: u32,
        wait: Duration,
        keeps_lease: bool,
    },
    SetAside {
        fence: Fence,
        error: String,
    },
    /// Moves a record to the present, after the clock has jumped back behind it.
    Rebase {
        token: i64,
    },
    Peek {
        with_input: bool,
    },

    /// Leases due records without counting an attempt.
    Reserve {
        token: i64,
        lease: Duration,
        slots: usize,
    },
    NextDue,
    /// A page of the records that are set aside.
    BringBack,
    /// `Rebase` for a page of the records of any name.
    RebaseAll,
    /// Makes it look to waiting records as if time had passed that a test has skipped.
    SkipAhead {
        skipped: Duration,
    },
    /// A page of the records that gave up at least `age` ago.
    Prune {
        age: Duration,
    },
    List {
        inclusive: bool,
        page: usize,
    },
    History,
    Summary,

    ClaimCycle {
        token: i64,
        lease: Duration,
        interval: Duration,
    },
    RenewCycle {
        token: i64,
        lease: Duration,
    },
    FinishCycle {
        token: i64,
        interval: Duration,
    },
    RebaseCycle,
    NextCycle {
        interval: Duration,
    },
}

impl Transition {
    /// The statement, and this transition's object for its parameter.
    #[rustfmt::skip]
    pub(super) fn lower(&self, id: &Id) -> (&'static Statement, String) {
        let fields = Fields::new().with("name", &id.name).with("key", &id.key);
        let (statement, fields) = match self {
            Self::Begin { token, work, policy, lease } => (sql::INSERT, fields
                .with("token", token).work(work).with("attempts", 1).with("policy", policy).time("due_in", lease).with("kept", 0)),
            Self::Enqueue { token, work, after, kept } => (sql::INSERT, fields
                .with("token", token).work(work).with("attempts", 0).with("policy", "").time("due_in", after).time("kept", kept)),
            Self::Replace { seen, work, after } => (sql::OVERWRITE, fields
                .with("seen", seen).with("next", new_token()).work(work).with("state", "waiting").time("due_in", after)),
            Self::Remove { seen } => (sql::OVERWRITE, fields
                .with("seen", seen).with("next", new_token()).with("idempotency_key", "").with("state", "exhausted")
                .with("reason", REMOVED).with("due_in", 0)),
            Self::Claim { fence, count, lease, policy, input, interrupted } => (sql::UPDATE, fields
                .fence(fence).with("state", "running").count(count).with("leased", 1).time("due_in", lease).with("kept", 0)
                .with("ran", 0).with("unreadable", 0).with("misses", 0).maybe("policy", policy.as_ref())
                .maybe("input", input.as_deref()).failed(interrupted.as_ref())),
            Self::Unclaim { fence, attempts, was_first, pause } => (sql::UPDATE, fields
                .fence(fence).with("state", "waiting").with("attempts", attempts).maybe("policy", was_first.then_some(""))
                .free_for(pause, &Duration::ZERO)),
            Self::Renew { token, lease, ran } => (sql::UPDATE, fields
                .fence(&Fence::unchanged(*token)).time("due_in", lease).maybe("ran", ran.map(to_millis))),
            Self::Release { fence, ran } => (sql::UPDATE, fields
                .fence(fence).time("ran", ran).free_for(&Duration::ZERO, &Duration::ZERO)),
            Self::Park { fence, count, wait, kept, failed } => (sql::UPDATE, fields
                .fence(fence).with("state", "waiting").count(count).with("ran", 0).free_for(wait, kept).failed(Some(failed))),
            Self::Postpone { fence, wait, kept } => (sql::UPDATE, fields.fence(fence).free_for(wait, kept)),
            Self::Keep { token, kept } => (sql::UPDATE, fields.fence(&Fence::unchanged(*token)).time("kept", kept)),
            Self::Exhaust { fence, reason, failed } => (sql::UPDATE, fields
                .fence(fence).with("state", "exhausted").with("reason", reason.as_str()).with("unreadable", 0)
                .free_for(&Duration::ZERO, &Duration::ZERO).failed(failed.as_ref())),
            Self::Replay { fence } => (sql::UPDATE, fields
                .fence(fence).with("state", "waiting").count(&Count::default()).with("policy", "")
                .free_for(&Duration::ZERO, &Duration::ZERO)),
            Self::Miss { fence, misses, wait, keeps_lease } => (sql::UPDATE, fields
                .fence(fence).with("misses", misses).with("leased", i64::from(*keeps_lease)).time("due_in", wait)),
            Self::SetAside { fence, error } => (sql::UPDATE, fields
                .fence(fence).with("unreadable", 1).with("error", error).free_for(&Duration::ZERO, &Duration::ZERO)),
            Self::Rebase { token } => (sql::UPDATE, fields.fence(&Fence::unchanged(*token))),
            Self::Finish { token } => (sql::DELETE, fields.with("token", token)),
            Self::Outlast { token, lease } => (sql::OUTLAST, fields.with("token", token).time("lease", lease)),
            Self::Vacate { token } => (sql::OUTLAST, fields.with("token", token).with("lease", 0)),
            Self::Sweep => (sql::SWEEP, fields),
            Self::Peek { with_input } => (sql::PEEK, fields.with("with_input", i64::from(*with_input))),

            Self::Reserve { token, lease, slots } => (sql::RESERVE, fields
                .with("next", token).time("lease", lease).with("slots", slots)),
            Self::NextDue => (sql::NEXT_DUE, fields),
            Self::BringBack => (sql::BRING_BACK, fields.with("page", PAGE)),
            Self::RebaseAll => (sql::REBASE, fields.with("page", PAGE)),
            Self::SkipAhead { skipped } => (sql::SKIP_AHEAD, fields.time("skipped", skipped)),
            Self::Prune { age } => (sql::PRUNE, fields.time("age", age).with("page", PAGE)),
            Self::List { inclusive, page } => (sql::LIST, fields.with("inclusive", i64::from(*inclusive)).with("page", page)),
            Self::History => (sql::HISTORY, fields),
            Self::Summary => (sql::SUMMARY, fields),

            Self::ClaimCycle { token, lease, interval } => (sql::CLAIM_CYCLE, fields
                .with("token", token).time("lease", lease).time("step", interval)),
            Self::RenewCycle { token, lease } => (sql::RENEW_CYCLE, fields.with("token", token).time("lease", lease)),
            Self::FinishCycle { token, interval } => (sql::FINISH_CYCLE, fields
                .with("token", token).with("next", new_token()).time("step", interval)),
            Self::RebaseCycle => (sql::REBASE_CYCLE, fields),
            Self::NextCycle { interval } => (sql::NEXT_CYCLE, fields.time("step", interval)),
        };
        (statement, fields.end())
    }

    /// Whether it brings work that has no lease yet, and so can queue behind the rest.
    pub(super) fn can_wait(&self) -> bool {
        matches!(
            self,
            Self::Begin { .. } | Self::Enqueue { .. } | Self::Claim { fence: Fence { held: None, .. }, .. }
        )
    }

    /// Whether a worker may find something to do after it.
    pub(super) fn frees_work(&self) -> bool {
        match self {
            Self::Enqueue { kept, .. }
            | Self::Keep { kept, .. }
            | Self::Postpone { kept, .. }
            | Self::Park { kept, .. } => kept.is_zero(),
            Self::Replace { .. }
            | Self::Unclaim { .. }
            | Self::Release { .. }
            | Self::Vacate { .. }
            | Self::Replay { .. } => true,
            _ => false,
        }
    }

    /// The lease that it ends.
    pub(super) fn ended_lease(&self) -> Option<i64> {
        match self {
            Self::Finish { token } => Some(*token),
            Self::Unclaim { fence, .. }
            | Self::Release { fence, .. }
            | Self::Park { fence, .. }
            | Self::Postpone { fence, .. }
            | Self::Exhaust { fence, .. }
            | Self::Miss { fence, .. }
            | Self::SetAside { fence, .. } => fence.held,
            _ => None,
        }
    }

    /// Escapes what is not ASCII in its error text, and says whether that changed anything.
    pub(super) fn make_ascii(&mut self) -> bool {
        let text = match self {
            Self::Park { failed, .. } | Self::Exhaust { failed: Some(failed), .. } => failed.error.as_mut(),
            Self::SetAside { error, .. } => Some(error),
            _ => None,
        };
        let Some(text) = text.filter(|text| !text.is_ascii()) else { return false };
        *text = text
            .chars()
            .map(|c| if c.is_ascii() { c.into() } else { c.escape_unicode().to_string() })
            .collect();
        true
    }
}

/// A JSON object that is being written. A field that is left out is null.
struct Fields(Vec<u8>);

impl Fields {
    fn new() -> Self {
        let mut json = Vec::with_capacity(384);
        json.push(b'{');
        Self(json)
    }

    fn with(mut self, field: &str, value: impl Serialize) -> Self {
        for piece in ["\"", field, "\":"] {
            self.0.extend_from_slice(piece.as_bytes());
        }
        // Numbers and text cannot fail to be written to memory.
        let _ = serde_json::to_writer(&mut self.0, &value);
        self.0.push(b',');
        self
    }

    fn maybe(self, field: &str, value: Option<impl Serialize>) -> Self {
        match value {
            Some(value) => self.with(field, value),
            None => self,
        }
    }

    fn time(self, field: &str, time: &Duration) -> Self {
        self.with(field, to_millis(*time))
    }

    fn fence(self, fence: &Fence) -> Self {
        self.maybe("held", fence.held).maybe("seen", fence.seen).with("next", fence.next)
    }

    fn work(self, work: &Work) -> Self {
        self.with("idempotency_key", work.idempotency_key.to_string()).maybe("input", work.input.as_deref())
    }

    fn count(self, count: &Count) -> Self {
        self.with("attempts", count.attempts)
            .time("previous_wait", &count.previous_wait)
            .with("cases", i64::from_le_bytes(count.cases))
    }

    fn failed(self, failed: Option<&Failed>) -> Self {
        self.maybe("failed", failed.map(|failed| failed.attempt))
            .maybe("error", failed.and_then(|failed| failed.error.as_ref()))
    }

    fn free_for(self, wait: &Duration, kept: &Duration) -> Self {
        self.with("leased", 0).time("due_in", wait).time("kept", kept)
    }

    fn end(mut self) -> String {
        self.0.pop();
        self.0.push(b'}');
        String::from_utf8(self.0).unwrap_or_default()
    }
}
