//! Every operation on a store, by name.
//!
//! A transition that changes who holds a record also changes its token. So one that arrives late, or that
//! comes from a holder who has lost the record, matches nothing.

mod statement;

use std::cell::RefCell;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::Arc;
use std::time::Duration;

use uuid::Uuid;

use super::row::RowState;
use crate::GiveUp;

/// The most records that one maintenance statement touches.
pub(super) const PAGE: usize = 500;

/// The record that a transition is about. The key is empty if it is about all records of the name.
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

/// Returns a fencing token, which is positive. It is random, so that a record that is deleted and made again
/// cannot repeat one.
pub(super) fn new_token() -> i64 {
    thread_local! {
        // This has a generator of its own. The one for jitter, or the application's, may be seeded alike in
        // two processes.
        static TOKENS: RefCell<fastrand::Rng> = RefCell::new(fresh_generator());
    }
    // A call may be dropped after the thread-local values have been destroyed.
    TOKENS.try_with(|tokens| tokens.borrow_mut().i64(1..)).unwrap_or_else(|_| fresh_generator().i64(1..))
}

fn fresh_generator() -> fastrand::Rng {
    let (high, low) = Uuid::new_v4().as_u64_pair();
    fastrand::Rng::with_seed(high ^ low)
}

/// The token that a write expects to find in a record, and the one that it leaves there.
#[derive(Clone)]
pub(super) struct Fence {
    /// The token of the writer's own lease.
    pub(super) held: Option<i64>,
    /// A token that the writer has read, with the record's idempotency key. It counts only while no attempt
    /// runs.
    pub(super) seen: Option<(i64, Arc<str>)>,
    pub(super) next: i64,
}

impl Fence {
    pub(super) fn held(token: i64) -> Self {
        Self { held: Some(token), seen: None, next: new_token() }
    }

    pub(super) fn seen(token: i64, idempotency_key: &str) -> Self {
        Self { held: None, seen: Some((token, idempotency_key.into())), next: new_token() }
    }
}

/// What makes one piece of work differ from the next under the same key.
#[derive(Clone)]
pub(super) struct Work {
    pub(super) idempotency_key: Uuid,
    pub(super) input: Option<Arc<str>>,
}

impl Work {
    pub(super) fn new(input: Option<Arc<str>>) -> Self {
        Self { idempotency_key: Uuid::new_v4(), input }
    }
}

/// The counts that a record keeps for its work.
#[derive(Clone, Copy, Default)]
pub(super) struct StoredCounts {
    pub(super) attempts: u32,
    pub(super) previous_wait: Duration,
    pub(super) cases: [u8; 8],
    /// The next attempt has its token from the budget.
    pub(super) is_paid: bool,
}

/// The flags that a record keeps when its call leaves it without an attempt.
#[derive(Clone, Copy)]
pub(super) struct CarriedFlags {
    /// The next attempt has its token from the budget.
    pub(super) is_paid: bool,
    /// The last attempt has no result, so the record's count of crashes must stay.
    pub(super) is_interrupted: bool,
}

/// A line of a record's history.
#[derive(Clone)]
pub(super) struct HistoryEntry {
    pub(super) attempt: u32,
    pub(super) error: Option<String>,
}

/// Who has a record while it waits.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Keeper {
    Nobody,
    /// The writer, who is going to make the next attempt.
    Caller,
}

impl Keeper {
    fn state(self) -> RowState {
        match self {
            Self::Nobody => RowState::Waiting,
            Self::Caller => RowState::Kept,
        }
    }
}

/// Identifies a worker in a record's `refused_by`, and says how far back it must look for records that others
/// have set aside.
#[derive(Clone, Copy)]
pub(super) struct WorkerTag {
    pub(super) id: u32,
    pub(super) age: Duration,
}

/// The kinds of record that a worker can reserve.
#[derive(Clone, Copy)]
pub(super) enum Source {
    Due,
    Held,
    Unreadable(WorkerTag),
}

impl Source {
    /// The state that a record goes back to, if its reservation is not used.
    pub(super) fn state(self) -> RowState {
        match self {
            Self::Due => RowState::Waiting,
            Self::Held => RowState::Held,
            Self::Unreadable(_) => RowState::Unreadable,
        }
    }
}

#[derive(Clone)]
pub(super) enum Transition {
    /// Inserts new work, with its first attempt counted.
    Begin {
        token: i64,
        work: Work,
        policy: String,
    },
    /// Inserts new work, with no attempt.
    Enqueue {
        token: i64,
        work: Work,
        after: Duration,
        keeper: Keeper,
        /// The work comes from a call, which must be told if the key has another input, as for `Begin`.
        is_call: bool,
    },
    /// Puts new work in the place of any other.
    Replace {
        work: Work,
        after: Duration,
        keeper: Keeper,
    },
    /// Puts new work in the place of work that has been removed.
    Revive {
        work: Work,
        after: Duration,
    },
    /// Counts an attempt. The first attempt also stores the policy.
    Claim {
        fence: Fence,
        count: StoredCounts,
        policy: Option<String>,
        interrupted: Option<HistoryEntry>,
    },
    /// Takes back the count of an attempt that never began, or that a shutdown aborted.
    Unclaim {
        fence: Fence,
        attempts: u32,
        was_first: bool,
        wait: Duration,
    },
    /// Ends the lease of an attempt that was dropped, and so has no result.
    Interrupt {
        fence: Fence,
        ran: Duration,
        wait: Duration,
    },
    /// Stores a failed attempt, after which another is due in `wait`.
    Park {
        fence: Fence,
        count: StoredCounts,
        wait: Duration,
        keeper: Keeper,
        failed: HistoryEntry,
    },
    /// Leaves the record without an attempt. With no `wait`, its due time does not change.
    Postpone {
        fence: Fence,
        wait: Option<Duration>,
        keeper: Keeper,
        flags: CarriedFlags,
    },
    /// Holds the record back, because a worker has found its condition false this many times in a row.
    Hold {
        fence: Fence,
        looks: u32,
        flags: CarriedFlags,
    },
    /// Ends a lease under which no attempt runs, and leaves the record in this state.
    GiveBack {
        fence: Fence,
        state: RowState,
    },
    Exhaust {
        fence: Fence,
        reason: GiveUp,
        failed: Option<HistoryEntry>,
    },
    /// Deletes the record of an attempt that has succeeded.
    Finish {
        token: i64,
    },
    /// Extends a lease. `ran` is how long its attempt has run.
    Renew {
        token: i64,
        ran: Option<Duration>,
    },
    /// Ends the lease of an attempt whose work has been replaced or removed.
    Vacate {
        token: i64,
    },
    /// Forgets work. The row stays, hidden, until `Sweep` finds that no attempt holds it.
    Remove(Removal),
    Sweep,
    Replay {
        fence: Fence,
    },
    /// Counts a miss before the worker's closure is called, in case the closure ends the process. A miss is a
    /// closure that does not reach its function.
    ExpectMiss {
        token: i64,
        misses: u32,
    },
    /// Counts a worker's closure that did not reach its function.
    Miss {
        fence: Fence,
        misses: u32,
        wait: Duration,
    },
    SetAside {
        fence: Fence,
        worker_tag: u32,
        error: String,
    },
    /// Moves a record to the present, after the clock has jumped back behind it.
    Rebase {
        token: i64,
    },
    /// Keeps this work from starting until the transaction ends, unless it is running.
    Lock {
        idempotency_key: String,
    },
    Peek {
        with_input: bool,
    },

    /// Leases records without counting an attempt.
    Reserve {
        token: i64,
        source: Source,
        slots: usize,
    },
    Survey(WorkerTag),
    /// Like `Rebase`, but for a page of the records of any name.
    RebaseAll,
    /// Makes waiting records due sooner, by the time that a test has skipped.
    #[cfg(feature = "testing")]
    SkipAhead {
        skipped: Duration,
    },
    /// Deletes a page of the records that gave up at least `age` ago.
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
        interval: Duration,
    },
    RenewCycle {
        token: i64,
    },
    FinishCycle {
        token: i64,
        interval: Duration,
    },
    /// Makes a cycle that was dropped due again.
    UnclaimCycle {
        token: i64,
        interval: Duration,
    },
    RebaseCycle,
    NextCycle {
        interval: Duration,
    },
}

/// Which work a `Remove` takes.
#[derive(Clone, Copy)]
pub(super) enum Removal {
    /// Work that is neither running nor exhausted.
    Pending,
    /// Any work. An attempt that is running can then no longer renew its lease.
    Any,
    /// The work with this idempotency key, which has succeeded after its lease.
    Done(Uuid),
}

/// The lease that a transition gives its writer.
#[derive(Clone, Copy)]
pub(super) enum Grant {
    /// A record's lease. It needs no renewal until shortly before the record is due, since nobody takes the
    /// record before then.
    Record {
        token: i64,
        due_in: Duration,
    },
    Cycle {
        token: i64,
    },
}

/// Says how several requests for one key are merged into one run of a statement.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Merge {
    /// The first is made, and the others find the key taken.
    Insert,
    /// Like `Insert`, but for calls, and only if their inputs have the same hash.
    Begin(u64),
    /// The last is made, as if it had replaced the others at once.
    Replace,
    Peek {
        with_input: bool,
    },
}

impl Transition {
    pub(super) fn grant(&self) -> Option<Grant> {
        let (token, due_in) = match self {
            Self::Begin { token, .. } => (*token, Duration::ZERO),
            Self::Claim { fence, .. } => (fence.next, Duration::ZERO),
            Self::Enqueue { token, after, keeper: Keeper::Caller, .. } => (*token, *after),
            Self::Park { fence, wait, keeper: Keeper::Caller, .. } => (fence.next, *wait),
            Self::Postpone { fence, wait, keeper: Keeper::Caller, .. } => {
                (fence.next, wait.unwrap_or_default())
            }
            Self::ClaimCycle { token, .. } => return Some(Grant::Cycle { token: *token }),
            _ => return None,
        };
        Some(Grant::Record { token, due_in })
    }

    /// Returns the token that an insert writes. A row with another token belongs to other work, or to a
    /// request that this one was merged with.
    pub(super) fn inserted_token(&self) -> Option<i64> {
        match self {
            Self::Begin { token, .. } | Self::Enqueue { token, .. } => Some(*token),
            _ => None,
        }
    }

    pub(super) fn merge(&self) -> Option<Merge> {
        match self {
            Self::Begin { work, .. } | Self::Enqueue { work, is_call: true, .. } => {
                Some(Merge::Begin(BuildHasherDefault::<DefaultHasher>::new().hash_one(&work.input)))
            }
            Self::Enqueue { .. } => Some(Merge::Insert),
            Self::Replace { .. } => Some(Merge::Replace),
            Self::Peek { with_input } => Some(Merge::Peek { with_input: *with_input }),
            _ => None,
        }
    }

    /// Whether it can be sent again after its reply was lost.
    ///
    /// New work cannot, because it may have run and been deleted by then. An operator's change cannot,
    /// because it may hit later work.
    pub(super) fn is_safe_to_repeat(&self) -> bool {
        !matches!(
            self,
            Self::Enqueue { .. }
                | Self::Replace { .. }
                | Self::Revive { .. }
                | Self::Remove(Removal::Pending | Removal::Any)
        )
    }

    /// Whether it can queue behind the writes that might otherwise lose a lease.
    ///
    /// A write that undoes another must wait too, or it could overtake the write that it undoes.
    pub(super) fn can_wait(&self) -> bool {
        match self {
            Self::Begin { .. } | Self::Enqueue { .. } | Self::Replace { .. } | Self::Revive { .. } => true,
            Self::Claim { fence, .. } | Self::Postpone { fence, .. } => fence.held.is_none(),
            Self::Unclaim { .. } | Self::GiveBack { .. } => true,
            _ => false,
        }
    }

    /// Whether a worker may find something to do after it.
    pub(super) fn frees_work(&self) -> bool {
        match self {
            Self::Enqueue { keeper, .. }
            | Self::Replace { keeper, .. }
            | Self::Postpone { keeper, .. }
            | Self::Park { keeper, .. } => *keeper == Keeper::Nobody,
            Self::Revive { .. }
            | Self::Unclaim { .. }
            | Self::Interrupt { .. }
            | Self::GiveBack { .. }
            | Self::SetAside { .. }
            | Self::Vacate { .. }
            | Self::Replay { .. } => true,
            _ => false,
        }
    }

    /// Returns the token of the attempt that it ends.
    pub(super) fn ended_attempt(&self) -> Option<i64> {
        match self {
            Self::Unclaim { fence, .. }
            | Self::Interrupt { fence, .. }
            | Self::Park { fence, .. }
            | Self::Exhaust { fence, .. } => fence.held,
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
