//! Runs one reserved record, from its reservation to the end of its closure.

use std::future::pending;
use std::panic::AssertUnwindSafe;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use futures_util::FutureExt;
use tokio::time::timeout;

use super::closure::{Closure, Unstarted};
use super::ticket::{Reservation, Ticket, wrong_key};
use crate::GiveUp;
use crate::classify::ErrorText;
use crate::durable::backoff::WriteResult;
use crate::durable::transition::{Fence, HistoryEntry, Transition};
use crate::events;
use crate::platform::unless;

/// How often in a row a closure may fail to reach its function, before the record is set aside.
const MOST_MISSES: u32 = 5;
/// How long a reserved record waits for a slot. After that it is given back, so that another worker can run
/// it.
const LONGEST_IN_LINE: Duration = Duration::from_millis(250);
const FIRST_PAUSE: Duration = Duration::from_millis(250);

/// Runs a record, and returns the index of its job, which the worker then checks again.
pub(super) async fn run_record<C: Closure>(closures: &Mutex<Vec<C>>, ticket: Arc<Ticket>) -> usize {
    // Once the function has the record, it decides what a stop means.
    let stop = async {
        ticket.until_stop().await;
        if ticket.reservation().is_none() {
            pending::<()>().await;
        }
    };
    let work = async {
        let patience = if ticket.runs_alone { Duration::MAX } else { LONGEST_IN_LINE };
        timeout(patience, ticket.take_slot()).await.ok()?;
        if ticket.runs_alone {
            expect_crash(&ticket).await?;
        }
        Some(run_closure(closures, &ticket).await)
    };
    if let Some(ended) = unless(stop, work).await.flatten() {
        handle_unused_ticket(&ticket, ended).await;
    }
    ticket.kind
}

/// Counts a miss in advance, in case the closure ends the process before its function has counted an attempt.
///
/// It returns `None` if the closure must not be called.
async fn expect_crash(ticket: &Ticket) -> Option<()> {
    let (token, misses) = ticket.reservation().as_ref().map(|it| (it.lease.token(), it.row.misses))?;
    if misses >= MOST_MISSES {
        let cause = format!(
            "the process ended {MOST_MISSES} times in the worker's closure, before that reached the function"
        );
        let reservation = ticket.reservation().take()?;
        give_up(ticket, reservation, cause).await;
        return None;
    }
    let expect = Transition::ExpectMiss { token, misses: misses + 1 };
    matches!(
        Box::pin(ticket.worker_run.store.write_result(&ticket.id, expect)).await,
        Ok(WriteResult::Written(_))
    )
    .then_some(())
}

/// Exhausts a record that would do harm in any worker, and so must not be offered to the others.
async fn give_up(ticket: &Ticket, Reservation { row, lease, .. }: Reservation, cause: String) {
    events::trouble(&ticket.id.name, "a record cannot be used, and gives up", ErrorText::Display(&cause));
    let (fence, failed) =
        (Fence::held(lease.token()), Some(HistoryEntry { attempt: row.attempts, error: Some(cause) }));
    drop(lease);
    // If this fails, the reservation runs out and the record comes up again.
    let _ = Box::pin(
        ticket
            .worker_run
            .store
            .write_result(&ticket.id, Transition::Exhaust { fence, reason: GiveUp::Store, failed }),
    )
    .await;
}

async fn run_closure<C: Closure>(closures: &Mutex<Vec<C>>, ticket: &Arc<Ticket>) -> Result<(), Unstarted> {
    let input = input_of(ticket)?;
    let mut offer = ticket.worker_run.store.offers().open(ticket);
    let future =
        closures.lock().unwrap_or_else(PoisonError::into_inner)[ticket.kind].start(&ticket.id.key, &input);
    offer.may_have_spawned = !matches!(future, Err(Unstarted::Unreadable(_)));
    let future = future?;
    drop(input);
    // A panic must not end the other attempts.
    AssertUnwindSafe(ticket.run(future)).catch_unwind().await.map_err(|_| Unstarted::Panicked)
}

/// Returns a copy of the input, because a spawned function may take the reservation before the closure has
/// returned.
fn input_of(ticket: &Ticket) -> Result<String, Unstarted> {
    let reservation = ticket.reservation();
    let row = reservation.as_ref().map(|reservation| &reservation.row);
    if let Some(Err(error)) = row.map(|row| row.policy_and_key()) {
        return Err(Unstarted::Unreadable(error.to_string()));
    }
    Ok(row.and_then(|row| row.input.as_deref()).unwrap_or("null").into())
}

/// Handles a closure that has ended without reaching its function. It does nothing more if the function took
/// the record.
async fn handle_unused_ticket(ticket: &Ticket, ended: Result<(), Unstarted>) {
    let (store, name) = (&ticket.worker_run.store, &*ticket.id.name);
    let has_panicked = matches!(ended, Err(Unstarted::Panicked));
    if has_panicked {
        events::trouble(
            name,
            "a worker's closure panicked; its record is due again after a lease",
            ErrorText::Absent,
        );
    }
    let Some(reservation) = ticket.reservation().take() else { return };
    if ticket.saw_longer_key.load(Relaxed) {
        // The function has run as a call of its own, and would again for each miss.
        return give_up(ticket, reservation, format!("the work may have run as another's: {}", wrong_key()))
            .await;
    }
    let (fence, misses) = (Fence::held(reservation.lease.token()), reservation.row.misses.saturating_add(1));
    let cause = match ended {
        Err(Unstarted::Unreadable(cause)) => Some(cause),
        _ if ticket.met_another_key.load(Relaxed) => Some(wrong_key().to_string()),
        _ if misses >= MOST_MISSES => Some(format!(
            "the worker's closure ended {MOST_MISSES} times without reaching a durable function of this name; \
             one that it spawns must have the worker's store, and the record's key and input"
        )),
        _ => None,
    };
    let transition = match cause {
        Some(error) => {
            events::trouble(name, "a record cannot be used, and is set aside", ErrorText::Display(&error));
            Transition::SetAside { fence, worker_tag: ticket.worker_run.worker_tag.load(Relaxed), error }
        }
        None if has_panicked => Transition::Miss { fence, misses, wait: store.lease },
        None => {
            let what =
                "the closure awaited no durable function of this name; it is called again after a pause";
            events::trouble(name, what, ErrorText::Absent);
            Transition::Miss { fence, misses, wait: store.lease.min(FIRST_PAUSE * 2u32.pow(misses)) }
        }
    };
    drop(reservation);
    // If this fails, the reservation runs out and the record comes up again.
    let _ = Box::pin(store.write_result(&ticket.id, transition)).await;
}
