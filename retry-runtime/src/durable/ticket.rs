//! A reserved record, on its way from `resume` through the user's closure to the annotated function.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tokio::sync::Notify;

use super::DurableError;
use super::record::Row;
use crate::platform::unless;

tokio::task_local! {
    static TICKET: Arc<Ticket>;
}

pub(super) struct Ticket {
    name: String,
    row: Mutex<Option<Row>>,
    /// The function came with another key.
    refused: AtomicBool,
    /// The function has stored its next wait.
    pub(super) parked: Notify,
}

/// What a closure did with its record.
pub(super) enum Use {
    Redeemed,
    Ignored,
    WrongKey,
}

impl Ticket {
    /// Runs `work` with a ticket for `row`, until it ends or its function has stored a wait.
    pub(super) async fn offer(name: &str, row: Row, work: impl Future) -> Use {
        let ticket = Arc::new(Self {
            name: name.to_owned(),
            row: Mutex::new(Some(row)),
            refused: AtomicBool::new(false),
            parked: Notify::new(),
        });
        unless(ticket.parked.notified(), TICKET.scope(Arc::clone(&ticket), work)).await;
        match (ticket.row().is_none(), ticket.refused.load(Relaxed)) {
            (true, _) => Use::Redeemed,
            (false, false) => Use::Ignored,
            (false, true) => Use::WrongKey,
        }
    }

    /// The reservation for this name, if the current task is running a closure for one.
    ///
    /// Under another key the work would run as new, and again after each lease, with no cap.
    pub(super) fn redeem(name: &str, key: &str) -> Result<Option<(Arc<Self>, Row)>, DurableError> {
        let Some(ticket) = TICKET.try_with(Arc::clone).ok().filter(|ticket| ticket.name == name) else {
            return Ok(None);
        };
        let mut row = ticket.row();
        if row.as_ref().is_some_and(|row| row.key != key) {
            ticket.refused.store(true, Relaxed);
            return Err(wrong_key());
        }
        Ok(row.take().map(|row| (Arc::clone(&ticket), row)))
    }

    fn row(&self) -> MutexGuard<'_, Option<Row>> {
        self.row.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub(super) fn wrong_key() -> DurableError {
    DurableError::Invalid(
        "under `resume`, the function's `key` differs from the record's; if it is built from an argument, \
         store that argument in `input` and pass it back"
            .into(),
    )
}
