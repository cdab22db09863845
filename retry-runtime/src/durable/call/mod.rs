//! A stored call. It is one state machine, whose steps run beside the engine's.
//!
//! - `admit.rs` has the steps before an attempt: `before_attempt`, `watch`, `before_pause` and `claim`.
//!
//! - `attempt.rs` has those during and after one: `guard`, `on_success` and `on_failure`.
//!
//! - `finish.rs` has `finish`.
//!
//! A call can be dropped at any await. Before each write it notes in its state the clean-up that it would
//! need, and `Drop` runs that in the background.

mod admit;
mod attempt;
mod finish;
mod pending_write;
mod read;
mod turn;

use std::fmt::Display;
use std::mem;
use std::sync::Arc;
use std::time::Duration;

use uuid::Uuid;

use self::attempt::Attempt;
pub use self::finish::FromDurableError;
use self::pending_write::PendingWrite;
use self::read::Sighting;
use self::turn::{Right, Turn};
use super::error::check_text;
use super::transition::Id;
use super::worker::{Assignment, Redeemed, Ticket};
use super::{DurableError, MAX_KEY_BYTES, Store};
use crate::protocol::{Site, Stop, Terms};

/// The error and the stop with which the store ends a call.
type Halt = (DurableError, Stop);

/// How long a worker's record is put off when its call ends without an attempt, so that the worker does not
/// spin.
const REST: Duration = Duration::from_millis(500);

/// Where a call stands with its work. `docs/architecture.md` draws the transitions.
enum State {
    /// The call cannot go on. Its first step ends it with this error.
    Refused(DurableError),
    /// There is no record, as far as this call knows.
    Unstored,
    /// Someone else has made or changed the record, so the call must read it. The snapshot is from the last
    /// read.
    Reading(Option<Sighting>),
    /// The next attempt is this call's to make.
    Waiting(Turn),
    /// The store has counted an attempt, which is running.
    Running(Attempt),
    /// A write is under way, or has failed. If the call ends here, this pending write must be made.
    Writing(PendingWrite),
    /// The call no longer has the record, and the work may go on without it.
    Left,
    /// The work has succeeded or given up, or was never stored.
    Over,
}

/// The durable side of one call.
pub struct Stored {
    store: Store,
    id: Arc<Id>,
    state: State,
    input: Option<Arc<str>>,
    /// If the key has another input, this call replaces that work.
    replaces: bool,
    /// The idempotency key of this call's work. Later work under the same record key has another, and the
    /// call must leave that alone.
    work: Option<Uuid>,
    /// The record that kept this call from storing its work had another input.
    met_other_input: bool,
    /// The number of the attempt whose wait this call has already waited out.
    served: Option<u32>,
    last_error: Option<String>,
    /// This is present if the call makes one attempt for a worker.
    worker: Option<Assignment>,
}

impl Stored {
    /// Returns a call that has not touched the store yet.
    pub fn new(
        store: &Store,
        site: &Site,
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
            Ok(input) => (State::Unstored, input.map(Arc::from)),
            Err(error) => (State::Refused(error), None),
        };
        let store = store.clone();
        let mut call = Self {
            store,
            id,
            state,
            input,
            replaces,
            work: None,
            met_other_input: false,
            served: None,
            last_error: None,
            worker: None,
        };
        call.redeem_ticket(terms(site));
        call
    }

    /// Takes the record that a worker has reserved for this call, if there is one.
    fn redeem_ticket(&mut self, terms: Terms) {
        let State::Unstored = self.state else { return };
        let (assignment, reservation) = match Ticket::redeem(&self.store, &self.id, self.input.as_deref()) {
            None => return,
            Some(Redeemed::Reserved(assignment, reservation)) => (assignment, reservation),
            Some(Redeemed::Late(work)) => {
                (self.state, self.work) = (State::Reading(None), Some(work));
                return;
            }
        };
        self.worker = Some(assignment);
        let turn = reservation.and_then(|reservation| {
            let age = reservation.age(&self.store);
            Turn::of(&reservation.row, Right::Reserved(reservation.lease), age, terms)
        });
        self.state = match turn {
            Ok((turn, work)) => {
                self.work = Some(work);
                State::Waiting(turn)
            }
            Err(error) => State::Refused(error),
        };
    }

    /// Takes the state out for a step that puts another in its place.
    fn take_state(&mut self) -> State {
        mem::replace(&mut self.state, State::Left)
    }

    /// Handles a write that found the record changed. A worker's call gives the record up, and any other call
    /// reads it again.
    fn lose_race(&mut self) -> Result<(), DurableError> {
        if self.worker.is_some() {
            self.state = State::Left;
            return Err(DurableError::Elsewhere);
        }
        self.state = State::Reading(None);
        Ok(())
    }

    fn rest(&self) -> Duration {
        if self.worker.is_some() { REST.min(self.store.lease) } else { Duration::ZERO }
    }
}

impl Drop for Stored {
    fn drop(&mut self) {
        if let Some(write) = self.pending_write() {
            self.store.send_errand(write.make_in_background(self.store.clone(), Arc::clone(&self.id)));
        }
    }
}

fn terms(site: &Site) -> Terms {
    Terms { plan: site.plan, idempotent: site.idempotent }
}

/// Refuses a policy whose record might never end. The attribute does that at compile time, unless the policy
/// is a run-time value.
fn check_policy(site: &Site) -> Result<(), DurableError> {
    if site.plan.is_endless() {
        return Err(DurableError::Invalid(retry_policy::ENDLESS_IS_STORED.into()));
    }
    if site.has_unlimited_case() {
        return Err(DurableError::Invalid(retry_policy::UNLIMITED_CASE_IS_STORED.into()));
    }
    Ok(())
}
