//! Lets a function that a worker's closure has spawned find its ticket.
//!
//! A task-local value does not cross `spawn`. So each ticket is on offer while its closure runs, and a call
//! claims it by its name, key and input.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use uuid::Uuid;

use super::ticket::{Reservation, Ticket};
use crate::durable::clock::Timestamp;
use crate::durable::input::fingerprint;
use crate::durable::transition::Id;

/// How long a spawned function is still recognised after its closure has gone.
const REMEMBERED_FOR: Duration = Duration::from_secs(3600);
const SWEEP_INTERVAL: Duration = Duration::from_secs(60);

/// The offers of all workers on one store.
#[derive(Default)]
pub(in crate::durable) struct Offers(Mutex<OfferTable>);

#[derive(Default)]
struct OfferTable {
    /// The tickets whose closures are running. Work and the work that has replaced it may each have one.
    open: HashMap<Arc<Id>, Vec<Arc<Ticket>>>,
    withdrawn: HashMap<Arc<Id>, Vec<Withdrawn>>,
    swept_at: Option<Timestamp>,
}

/// The offer of a closure that has gone without reaching its function. A task that it spawned may still reach
/// it.
struct Withdrawn {
    work: Uuid,
    /// The fingerprints of the input as it is stored, and as the function would write it.
    inputs: [Option<u64>; 2],
    at: Timestamp,
}

/// What a call in another task finds.
pub(super) enum Found {
    Open(Arc<Ticket>, Box<Reservation>),
    /// The call may be a worker's that has begun too late. It is for the work with this idempotency key.
    Late(Uuid),
}

/// Keeps a ticket on offer, for as long as its closure runs.
pub(super) struct Offer<'a> {
    ticket: &'a Arc<Ticket>,
    /// The user's closure has been called.
    pub(super) may_have_spawned: bool,
}

impl Offers {
    pub(super) fn open<'a>(&self, ticket: &'a Arc<Ticket>) -> Offer<'a> {
        self.state().open.entry(Arc::clone(&ticket.id)).or_default().push(Arc::clone(ticket));
        Offer { ticket, may_have_spawned: true }
    }

    pub(super) fn find(&self, id: &Id, input: Option<&str>) -> Option<Found> {
        let mut state = self.state();
        for ticket in state.open.get(id).into_iter().flatten() {
            if let Some(reservation) = ticket.redeem_elsewhere(input) {
                return Some(Found::Open(Arc::clone(ticket), Box::new(reservation)));
            }
        }
        if let Some(withdrawn) = state.withdrawn.get_mut(id) {
            let input = fingerprint(input);
            if let Some(index) = withdrawn.iter().position(|it| it.inputs.contains(&input)) {
                return Some(Found::Late(withdrawn.remove(index).work));
            }
        }
        // A function may build its key from the record's, as by `format!("order-{id}")`. That is a mistake,
        // so note it for when the closure ends.
        let is_alike =
            |other: &Id| other.name == id.name && other.key != id.key && id.key.contains(&*other.key);
        for ticket in state.open.iter().filter(|(other, _)| is_alike(other)).flat_map(|(_, tickets)| tickets)
        {
            ticket.note_call_under_longer_key(input);
        }
        None
    }

    fn state(&self) -> MutexGuard<'_, OfferTable> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Offer<'_> {
    fn drop(&mut self) {
        let (ticket, store) = (self.ticket, &self.ticket.worker_run.store);
        let mut state = store.offers().state();
        if let Some(open) = state.open.get_mut(&ticket.id) {
            open.retain(|other| !Arc::ptr_eq(other, ticket));
            if open.is_empty() {
                state.open.remove(&ticket.id);
            }
        }
        match &*ticket.reservation() {
            Some(Reservation { row, .. }) if self.may_have_spawned => {
                let rewritten = ticket.rewrite(row.input.as_deref());
                let inputs =
                    [row.input.as_deref(), rewritten.as_deref().or(row.input.as_deref())].map(fingerprint);
                let work = row.idempotency_key.parse().unwrap_or_default();
                state.remember(&ticket.id, Withdrawn { work, inputs, at: store.now() });
            }
            // This closure did not spawn its function, so the earlier closures for the key did not either.
            None if !ticket.is_redeemed_elsewhere() && !state.withdrawn.is_empty() => {
                drop(state.withdrawn.remove(&ticket.id))
            }
            _ => {}
        }
        drop(state);
        ticket.close();
    }
}

impl OfferTable {
    fn remember(&mut self, id: &Arc<Id>, withdrawn: Withdrawn) {
        let now = withdrawn.at;
        self.withdrawn.entry(Arc::clone(id)).or_default().push(withdrawn);
        if self.swept_at.is_none_or(|at| now.since(at) >= SWEEP_INTERVAL) {
            self.swept_at = Some(now);
            self.withdrawn.retain(|_, of_key| {
                of_key.retain(|it| now.monotonic - it.at.monotonic < REMEMBERED_FOR);
                !of_key.is_empty()
            });
        }
    }
}
