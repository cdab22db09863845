//! A stored call. It is one state machine, whose steps run beside the engine's.
//!
//! - `admit.rs` has the steps before an attempt: `before_attempt`, `watch`, `before_pause` and `claim`.
//!
//! - `attempt.rs` has those during and after one: `guard`, `on_success` and `on_failure`.
//!
//! - `finish.rs` has `finish`.
//!
//! A call can be dropped at any await. Before each write that takes or holds work, it notes in its state the
//! clean-up that it would need, and `Drop` runs that in the background.

mod admit;
mod attempt;
mod finish;
mod next_attempt;
mod pending_write;
mod read;

use std::fmt::Display;
use std::mem;
use std::sync::Arc;
use std::time::Duration;

use uuid::Uuid;

use self::attempt::RunningAttempt;
pub use self::finish::FromDurableError;
use self::next_attempt::{NextAttempt, WriteAccess};
use self::pending_write::PendingWrite;
use self::read::RowSnapshot;
use super::error::check_text;
use super::transition::Id;
use super::worker::{Assignment, Redeemed, Ticket};
use super::{DurableError, MAX_KEY_BYTES, Store};
use crate::engine::{CallSite, Stop, WorkOptions};

/// The error and the stop with which the store ends a call.
type StoreStop = (DurableError, Stop);

/// How long a worker's record is put off when its call ends without an attempt, so that the worker does not
/// spin.
const IDLE_DELAY: Duration = Duration::from_millis(500);

/// Where a call stands with its work. `docs/architecture.md` draws the transitions.
enum CallState {
    /// The call cannot go on. Its first step ends it with this error.
    Refused(DurableError),
    /// There is no record, as far as this call knows.
    Unstored,
    /// Someone else has made or changed the record, so the call must read it. The snapshot is from the last
    /// read.
    Reading(Option<RowSnapshot>),
    /// The next attempt is this call's to make.
    Waiting(NextAttempt),
    /// The store has counted an attempt, which is running.
    Running(RunningAttempt),
    /// A write is under way, or has failed. If the call ends here, this pending write must be made.
    Writing(PendingWrite),
    /// The call no longer has the record, and the work may go on without it.
    Left,
    /// The work has succeeded or given up, or was never stored.
    Over,
}

/// The durable side of one call.
pub struct StoredCall {
    store: Store,
    id: Arc<Id>,
    state: CallState,
    input: Option<Arc<str>>,
    /// If the key has another input, this call replaces that work.
    replaces: bool,
    /// The idempotency key of this call's work. Later work under the same record key has another, and the
    /// call must leave that alone.
    idempotency_key: Option<Uuid>,
    /// The record that kept this call from storing its work had another input.
    met_other_input: bool,
    /// The number of the attempt whose wait this call has already waited out.
    waited_for: Option<u32>,
    last_error: Option<String>,
    /// This is present if the call makes one attempt for a worker.
    worker: Option<Assignment>,
}

impl StoredCall {
    /// Returns a call that has not touched the store yet.
    pub fn new(
        store: &Store,
        site: &CallSite,
        key: &(impl Display + ?Sized),
        input: Result<Option<String>, DurableError>,
        replaces: bool,
    ) -> Self {
        let id = Id::new(site.name, key.to_string());
        let input = store
            .check(site.name)
            .and(check_policy(site))
            .and(check_text("key", &id.key, MAX_KEY_BYTES))
            .and(input);
        let (state, input) = match input {
            Ok(input) => (CallState::Unstored, input.map(Arc::from)),
            Err(error) => (CallState::Refused(error), None),
        };
        let store = store.clone();
        let mut call = Self {
            store,
            id,
            state,
            input,
            replaces,
            idempotency_key: None,
            met_other_input: false,
            waited_for: None,
            last_error: None,
            worker: None,
        };
        call.redeem_ticket(work_options(site));
        call
    }

    /// Takes the record that a worker has reserved for this call, if there is one.
    fn redeem_ticket(&mut self, work_options: WorkOptions) {
        let CallState::Unstored = self.state else { return };
        let (assignment, reservation) = match Ticket::redeem(&self.store, &self.id, self.input.as_deref()) {
            None => return,
            Some(Redeemed::Reserved(assignment, reservation)) => (assignment, reservation),
            Some(Redeemed::Late(work)) => {
                (self.state, self.idempotency_key) = (CallState::Reading(None), Some(work));
                return;
            }
        };
        self.worker = Some(assignment);
        let next_attempt = reservation.and_then(|reservation| {
            let age = reservation.age(&self.store);
            NextAttempt::of(&reservation.row, WriteAccess::Reserved(reservation.lease), age, work_options)
        });
        self.state = match next_attempt {
            Ok((next_attempt, work)) => {
                self.idempotency_key = Some(work);
                CallState::Waiting(next_attempt)
            }
            Err(error) => CallState::Refused(error),
        };
    }

    /// Takes the state out for a step that puts another in its place.
    fn take_state(&mut self) -> CallState {
        mem::replace(&mut self.state, CallState::Left)
    }

    /// Handles a write that found the record changed. A worker's call gives the record up, and any other call
    /// reads it again.
    fn lose_race(&mut self) -> Result<(), DurableError> {
        if self.worker.is_some() {
            self.state = CallState::Left;
            return Err(DurableError::Elsewhere);
        }
        self.state = CallState::Reading(None);
        Ok(())
    }

    fn idle_delay(&self) -> Duration {
        if self.worker.is_some() { IDLE_DELAY.min(self.store.lease) } else { Duration::ZERO }
    }
}

impl Drop for StoredCall {
    fn drop(&mut self) {
        if let Some(write) = self.pending_write() {
            self.store
                .write_in_background(write.make_in_background(self.store.clone(), Arc::clone(&self.id)));
        }
    }
}

fn work_options(site: &CallSite) -> WorkOptions {
    WorkOptions { plan: site.plan, idempotent: site.idempotent }
}

/// Refuses a policy whose record might never end. The attribute does that at compile time, unless the policy
/// is a run-time value.
fn check_policy(site: &CallSite) -> Result<(), DurableError> {
    if site.plan.is_endless() {
        return Err(DurableError::Invalid(retry_runtime_policy::ENDLESS_IS_STORED.into()));
    }
    if site.has_unlimited_case() {
        return Err(DurableError::Invalid(retry_runtime_policy::UNLIMITED_CASE_IS_STORED.into()));
    }
    Ok(())
}
