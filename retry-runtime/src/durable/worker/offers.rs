//! How a function that a closure has spawned finds its ticket. It is known only by its name, its key and its input.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use uuid::Uuid;

use super::ticket::{Reservation, Ticket};
use crate::durable::clock::Timestamp;
use crate::durable::input::fingerprint;
use crate::durable::transition::Id;

/// For so long a function may begin after its closure has gone, and still be known.
const REMEMBERED_FOR: Duration = Duration::from_secs(3600);
const SWEEP_INTERVAL: Duration = Duration::from_secs(60);

/// The offers of all workers on one store.
#[derive(Default)]
pub(in crate::durable) struct Offers(Mutex<State>);

#[derive(Default)]
struct State {
    /// The tickets whose closures are running. Work and the work that has replaced it may each have one.
    open: HashMap<Arc<Id>, Vec<Arc<Ticket>>>,
    withdrawn: HashMap<Arc<Id>, Vec<Withdrawn>>,
    swept_at: Option<Timestamp>,
}

/// A closure has gone without reaching its function, which a task may yet do.
struct Withdrawn {
    work: Uuid,
    /// The fingerprints of the input as it is stored, and as the function would write it.
    inputs: [Option<u64>; 2],
    at: Timestamp,
}

/// What a call in another task finds.
pub(super) enum Found {
    Open(Arc<Ticket>, Box<Reservation>),
    /// It may be a worker's call for the work with this idempotency key, which has begun too late.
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
        // A key that is built from the record's, as by `format!("order-{id}")`, is a mistake that shows only later.
        let is_alike =
            |other: &Id| other.name == id.name && other.key != id.key && id.key.contains(&*other.key);
        for ticket in state.open.iter().filter(|(other, _)| is_alike(other)).flat_map(|(_, tickets)| tickets)
        {
            ticket.note_call_under_longer_key(input);
        }
        None
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Offer<'_> {
    fn drop(&mut self) {
        let (ticket, store) = (self.ticket, &self.ticket.shift.store);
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
            // This closure does not spawn, so nor did the earlier ones.
            None if !ticket.is_redeemed_elsewhere() && !state.withdrawn.is_empty() => {
                drop(state.withdrawn.remove(&ticket.id))
            }
            _ => {}
        }
        drop(state);
        ticket.close();
    }
}

impl State {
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
