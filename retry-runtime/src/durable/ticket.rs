//! A reserved record, on its way from a worker through the user's closure to the annotated function.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::sync::{Notify, Semaphore, watch};
use tokio::time::Instant;

use super::record::Row;
use super::transition::{Fence, Id, Transition};
use super::{DurableError, Store};
use crate::platform::unless;

tokio::task_local! {
    static TICKET: Arc<Ticket>;
}

/// What one run of a worker shares with its tickets.
pub(super) struct Shift {
    pub(super) store: Store,
    pub(super) slots: Semaphore,
    /// The tickets whose work has succeeded, and whose slots will be free after the next commit.
    pub(super) finishing: AtomicUsize,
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
    is_finishing: AtomicBool,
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
            is_finishing: AtomicBool::new(false),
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

    /// Lets the worker reserve this slot's next record in the commit that deletes this one.
    pub(super) fn is_about_to_finish(&self) {
        self.is_finishing.store(true, Relaxed);
        self.shift.finishing.fetch_add(1, Relaxed);
    }
}

/// A reservation that nobody has used is given back.
impl Drop for Ticket {
    fn drop(&mut self) {
        self.shift.finishing.fetch_sub(self.is_finishing.load(Relaxed).into(), Relaxed);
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
