//! The statement that each transition becomes, and the columns that it sets.

use std::time::Duration;

use serde::Serialize;

use super::{
    CarriedFlags, Fence, HistoryEntry, Id, Keeper, PAGE, Removal, Source, StoredCounts, Transition, Work,
    WorkerTag, new_token,
};
use crate::durable::clock::to_millis;
use crate::durable::row::RowState;
use crate::durable::sql::{self, Statement};

/// The value of `ran` for an attempt that has a result, or that never began.
const ENDED: i64 = -1;

impl Transition {
    /// Returns the statement, and this transition's object for its parameter.
    pub(in crate::durable) fn statement(&self, id: &Id, lease: Duration) -> (&'static Statement, Fields) {
        let fields = Fields::new().with("name", &id.name).with("key", &id.key);
        match self {
            Self::Begin { token, work, policy } => {
                let fields = fields.with("next", token).work(work).running(lease);
                (sql::BEGIN, fields.with("attempts", 1).with("policy", policy))
            }
            Self::Enqueue { token, work, after, keeper, is_call } => {
                let fields =
                    fields.with("next", token).work(work).waiting(*keeper, lease).time("due_in", *after);
                (
                    if *is_call { sql::BEGIN } else { sql::INSERT },
                    fields.with("attempts", 0).with("policy", ""),
                )
            }
            Self::Replace { work, after, keeper } => {
                let fields = fields.with("next", new_token()).work(work).waiting(*keeper, lease);
                (sql::REPLACE, fields.time("due_in", *after).flag("only_removed", false))
            }
            Self::Revive { work, after } => {
                let fields = fields.with("next", new_token()).work(work).waiting(Keeper::Nobody, lease);
                (sql::REPLACE, fields.time("due_in", *after).flag("only_removed", true))
            }
            // With no interruption to record, the other counts stay as they are, so the faster statement will
            // do.
            Self::Claim { fence: fence @ Fence { seen: None, .. }, count, policy, interrupted: None } => {
                let fields = fields.fence(fence).time("lease", lease).with("attempts", count.attempts);
                (sql::CLAIM, fields.maybe("policy", policy.as_ref()))
            }
            Self::Claim { fence, count, policy, interrupted } => {
                let fields = fields.fence(fence).running(lease).count(count).maybe("policy", policy.as_ref());
                let fields = fields.with("looks", 0).with("misses", 0).with("worker_tag", "");
                (sql::UPDATE, fields.failed(interrupted.as_ref()))
            }
            Self::Unclaim { fence, attempts, was_first, wait } => {
                let fields =
                    fields.fence(fence).state(RowState::Waiting).time("due_in", *wait).with("ran", ENDED);
                let fields = fields.with("attempts", attempts).flag("is_paid", *attempts > 0);
                (sql::UPDATE, fields.maybe("policy", was_first.then_some("")))
            }
            Self::Interrupt { fence, ran, wait } => (
                sql::UPDATE,
                fields.fence(fence).state(RowState::Waiting).time("due_in", *wait).time("ran", *ran),
            ),
            Self::Park { fence, count, wait, keeper, failed } => {
                let fields = fields.fence(fence).waiting(*keeper, lease).time("due_in", *wait).count(count);
                (sql::UPDATE, fields.with("ran", ENDED).with("crashes", 0).failed(Some(failed)))
            }
            Self::Postpone { fence, wait, keeper, flags } => {
                let fields = fields.fence(fence).waiting(*keeper, lease).maybe("due_in", wait.map(to_millis));
                (sql::UPDATE, fields.flags(*flags))
            }
            Self::Hold { fence, looks, flags } => {
                let fields = fields.fence(fence).state(RowState::Held).with("looks", looks);
                (sql::UPDATE, fields.flags(*flags))
            }
            Self::GiveBack { fence, state } => (sql::UPDATE, fields.fence(fence).state(*state)),
            Self::Exhaust { fence, reason, failed } => {
                let fields = fields.fence(fence).state(RowState::Exhausted).with("reason", reason.as_str());
                (sql::UPDATE, fields.with("due_in", 0).with("ran", ENDED).failed(failed.as_ref()))
            }
            Self::Replay { fence } => {
                let fields = fields
                    .fence(fence)
                    .state(RowState::Waiting)
                    .with("due_in", 0)
                    .count(&StoredCounts::default());
                let fields =
                    fields.with("ran", ENDED).with("crashes", 0).with("misses", 0).with("worker_tag", "");
                (sql::UPDATE, fields.with("policy", ""))
            }
            Self::ExpectMiss { token, misses } => {
                let fields = fields.with("held", token).with("next", token).state(RowState::Reserved);
                (sql::UPDATE, fields.time("lease", lease).with("misses", misses))
            }
            Self::Miss { fence, misses, wait } => (
                sql::UPDATE,
                fields.fence(fence).state(RowState::Waiting).time("due_in", *wait).with("misses", misses),
            ),
            Self::SetAside { fence, worker_tag, error } => (
                sql::UPDATE,
                fields.fence(fence).state(RowState::Unreadable).worker_id(*worker_tag).with("error", error),
            ),
            Self::Renew { token, ran } => {
                (sql::RENEW, fields.with("held", token).time("lease", lease).maybe("ran", ran.map(to_millis)))
            }
            Self::Rebase { token } => (sql::RENEW, fields.with("held", token)),
            Self::Finish { token } => (sql::DELETE, fields.with("held", token)),
            Self::Vacate { token } => (sql::VACATE, fields.with("held", token).with("next", new_token())),
            Self::Remove(removal) => (sql::REMOVE, fields.removal(*removal)),
            Self::Sweep => (sql::SWEEP, fields),
            Self::Lock { idempotency_key } => (sql::LOCK, fields.with("work", idempotency_key)),
            Self::Peek { with_input } => (sql::PEEK, fields.flag("with_input", *with_input)),

            Self::Reserve { token, source, slots } => {
                let fields = fields.with("next", token).time("lease", lease).with("slots", slots);
                match source {
                    Source::Due => (sql::RESERVE_DUE, fields),
                    Source::Held => (sql::RESERVE_HELD, fields),
                    Source::Unreadable(worker_tag) => {
                        (sql::RESERVE_UNREADABLE, fields.worker_tag(*worker_tag))
                    }
                }
            }
            Self::Survey(worker_tag) => (sql::SURVEY, fields.worker_tag(*worker_tag)),
            Self::RebaseAll => (sql::REBASE, fields.with("page", PAGE)),
            #[cfg(feature = "testing")]
            Self::SkipAhead { skipped } => (sql::SKIP_AHEAD, fields.time("skipped", *skipped)),
            Self::Prune { age } => (sql::PRUNE, fields.time("age", *age).with("page", PAGE)),
            Self::List { inclusive, page } => {
                (sql::LIST, fields.flag("inclusive", *inclusive).with("page", page))
            }
            Self::History => (sql::HISTORY, fields),
            Self::Summary => (sql::SUMMARY, fields),

            Self::ClaimCycle { token, interval } => {
                (sql::CLAIM_CYCLE, fields.with("token", token).time("lease", lease).time("step", *interval))
            }
            Self::RenewCycle { token } => {
                (sql::RENEW_CYCLE, fields.with("token", token).time("lease", lease))
            }
            Self::FinishCycle { token, interval } => {
                (sql::FINISH_CYCLE, fields.end_of_cycle(*token, *interval))
            }
            Self::UnclaimCycle { token, interval } => {
                (sql::UNCLAIM_CYCLE, fields.end_of_cycle(*token, *interval))
            }
            Self::RebaseCycle => (sql::REBASE_CYCLE, fields),
            Self::NextCycle { interval } => (sql::NEXT_CYCLE, fields.time("step", *interval)),
        }
    }
}

/// A JSON object that is being written. A field that is left out is null.
///
/// A map of `serde_json` values would allocate for each field of each write.
pub(in crate::durable) struct Fields(Vec<u8>);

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

    fn flag(self, field: &str, is_set: bool) -> Self {
        self.with(field, u8::from(is_set))
    }

    fn time(self, field: &str, time: Duration) -> Self {
        self.with(field, to_millis(time))
    }

    fn fence(self, fence: &Fence) -> Self {
        let (seen, work) = fence.seen.as_ref().map(|(token, work)| (token, &**work)).unzip();
        self.maybe("held", fence.held).maybe("seen", seen).maybe("work", work).with("next", fence.next)
    }

    fn state(self, state: RowState) -> Self {
        self.with("state", state.label())
    }

    fn running(self, lease: Duration) -> Self {
        self.state(RowState::Running).time("lease", lease).with("due_in", 0).with("ran", 0)
    }

    fn waiting(self, keeper: Keeper, lease: Duration) -> Self {
        self.state(keeper.state())
            .time("lease", if keeper == Keeper::Caller { lease } else { Duration::ZERO })
    }

    fn work(self, work: &Work) -> Self {
        self.with("work", work.idempotency_key.to_string()).maybe("input", work.input.as_deref())
    }

    fn count(self, count: &StoredCounts) -> Self {
        self.with("attempts", count.attempts)
            .time("previous_wait", count.previous_wait)
            .with("cases", i64::from_le_bytes(count.cases))
            .flag("is_paid", count.is_paid)
    }

    fn flags(self, CarriedFlags { is_paid, is_interrupted }: CarriedFlags) -> Self {
        self.flag("is_paid", is_paid).with("misses", 0).maybe("crashes", (!is_interrupted).then_some(0))
    }

    fn failed(self, failed: Option<&HistoryEntry>) -> Self {
        self.maybe("failed", failed.map(|failed| failed.attempt))
            .maybe("error", failed.and_then(|failed| failed.error.as_ref()))
    }

    fn removal(self, removal: Removal) -> Self {
        let work = if let Removal::Done(work) = removal { Some(work.to_string()) } else { None };
        self.maybe("work", work)
            .flag("only_pending", matches!(removal, Removal::Pending))
            .flag("revokes", matches!(removal, Removal::Any))
    }

    fn worker_id(self, id: u32) -> Self {
        self.with("worker_tag", format!("{id:08x} "))
    }

    fn worker_tag(self, worker_tag: WorkerTag) -> Self {
        self.worker_id(worker_tag.id).time("age", worker_tag.age)
    }

    fn end_of_cycle(self, token: i64, interval: Duration) -> Self {
        self.with("token", token).with("next", new_token()).time("step", interval)
    }

    /// Marks a write that must send no notice.
    pub(in crate::durable) fn quiet(self) -> Self {
        self.flag("is_quiet", true)
    }

    pub(in crate::durable) fn into_json(mut self) -> String {
        self.0.pop();
        self.0.push(b'}');
        String::from_utf8(self.0).unwrap_or_default()
    }
}
