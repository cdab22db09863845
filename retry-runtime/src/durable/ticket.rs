//! A reserved record, on its way from a worker through the user's closure to the annotated function.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::sync::{Notify, OwnedSemaphorePermit, Semaphore, watch};
use tokio::time::Instant;

use super::record::Row;
use super::transition::{Fence, Id, Transition};
use super::{DurableError, Store};
use crate::platform::unless;

const QUICK: Duration = Duration::from_millis(10);

tokio::task_local! {
    static TICKET: Arc<Ticket>;
}

/// What one run of a worker shares with its tickets.
pub(super) struct Shift {
    pub(super) store: Store,
    pub(super) slots: Arc<Semaphore>,
    /// Whether a slot is free once its body has succeeded, and not only once its closure has ended.
    pub(super) overlaps: bool,
    /// How many more records than slots the worker may hold, for the sake of those that have succeeded.
    pub(super) credit: AtomicUsize,
    pub(super) is_stopping: watch::Sender<bool>,
    /// The grace is over, so an attempt that is dropped now is not counted.
    pub(super) is_cutting: AtomicBool,
}

pub(super) struct Ticket {
    pub(super) shift: Arc<Shift>,
    pub(super) id: Arc<Id>,
    pub(super) token: i64,
    /// Until it is redeemed.
    row: Mutex<Option<Row>>,
    reserved_at: Instant,
    /// The function came with another key.
    pub(super) met_another_key: AtomicBool,
    slot: Mutex<Option<OwnedSemaphorePermit>>,
    /// Its part of the shift's.
    credit: AtomicUsize,
    /// The function has stored its next wait.
    pub(super) parked: Notify,
}

impl Ticket {
    pub(super) fn new(shift: &Arc<Shift>, name: &str, mut row: Row) -> Arc<Self> {
        Arc::new(Self {
            shift: Arc::clone(shift),
            id: Id::new(name, std::mem::take(&mut row.key)),
            token: row.token,
            row: Mutex::new(Some(row)),
            reserved_at: Instant::now(),
            met_another_key: AtomicBool::new(false),
            slot: Mutex::new(None),
            credit: AtomicUsize::new(0),
            parked: Notify::new(),
        })
    }

    /// Runs `work` with this ticket, until it ends or its function has stored a wait.
    pub(super) async fn offer(self: &Arc<Self>, work: impl Future) {
        unless(self.parked.notified(), TICKET.scope(Arc::clone(self), work)).await;
    }

    /// The ticket of the closure that the current task is running.
    pub(super) fn current() -> Option<Arc<Self>> {
        TICKET.try_with(Arc::clone).ok()
    }

    /// The reservation and its age, for the first function of its name that asks.
    ///
    /// Under another key the work would run as new, and again after each lease, with no cap.
    pub(super) fn redeem(&self, id: &Id) -> Result<Option<(Row, Duration)>, DurableError> {
        let mut row = self.row();
        if id.name != self.id.name || row.is_none() {
            return Ok(None);
        }
        if id.key != self.id.key {
            self.met_another_key.store(true, Relaxed);
            return Err(wrong_key());
        }
        Ok(row.take().map(|row| (row, self.reserved_at.elapsed())))
    }

    pub(super) fn row(&self) -> MutexGuard<'_, Option<Row>> {
        self.row.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) async fn take_slot(&self) {
        let slot = Arc::clone(&self.shift.slots).acquire_owned().await.ok();
        *self.slot.lock().unwrap_or_else(PoisonError::into_inner) = slot;
    }

    pub(super) fn free_slot(&self) {
        self.slot.lock().unwrap_or_else(PoisonError::into_inner).take();
    }

    /// The body has succeeded after `ran`. The commit that deletes its record may reserve the slot's next. Where
    /// commits take longer than bodies, it counts the attempt of the next, and reserves the one after.
    pub(super) fn is_about_to_finish(&self, ran: Duration) {
        if self.shift.overlaps {
            self.free_slot();
        }
        let credit = if self.shift.overlaps && ran < QUICK { 2 } else { 1 };
        self.credit.store(credit, Relaxed);
        self.shift.credit.fetch_add(credit, Relaxed);
    }

    pub(super) fn has_finished(&self) {
        self.shift.credit.fetch_sub(self.credit.swap(0, Relaxed), Relaxed);
    }
}

/// A reservation that nobody has used is given back.
impl Drop for Ticket {
    fn drop(&mut self) {
        self.has_finished();
        if self.row().is_some() {
            let (store, id) = (self.shift.store.clone(), Arc::clone(&self.id));
            let free = Transition::Postpone {
                fence: Fence::held(self.token),
                wait: Duration::ZERO,
                kept: Duration::ZERO,
            };
            self.shift.store.send_errand(async move { store.conclude(&id, free, store.lease).await });
        }
    }
}

pub(super) fn wrong_key() -> DurableError {
    DurableError::Invalid(
        "in a worker, the function's `key` differs from the record's; if it is built from an argument, \
         store that argument in `input` and pass it back"
            .into(),
    )
}
