//! One reserved record, from its reservation to the end of its closure.

use std::future::pending;
use std::panic::AssertUnwindSafe;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use futures_util::FutureExt;
use tokio::time::{sleep, timeout};

use super::jobs::{Jobs, Unstarted};
use crate::classify::ErrorText;
use crate::durable::ticket::{Ticket, wrong_key};
use crate::durable::transition::{Fence, Transition};
use crate::platform::unless;
use crate::protocol::report;

/// How often in a row a closure may fail to reach its function, before the record is set aside.
const MOST_MISSES: u32 = 5;
/// A record that was reserved ahead, and finds the slots taken by slow work, goes back for other workers.
const LONGEST_IN_LINE: Duration = Duration::from_millis(250);
const FIRST_PAUSE: Duration = Duration::from_millis(250);

/// Gives `job` back, for the worker to look at again.
pub(super) async fn attend<J: Jobs<F>, F: Future>(jobs: &Mutex<J>, job: usize, ticket: Arc<Ticket>) -> usize {
    let work = async {
        if timeout(LONGEST_IN_LINE, ticket.take_slot()).await.is_err() {
            return None;
        }
        Some(run(jobs, job, &ticket).await)
    };
    if let Some(ended) = unless(keep_reserved(&ticket), work).await.flatten() {
        settle(&ticket, ended).await;
    }
    ticket.free_slot();
    job
}

async fn run<F: Future>(
    jobs: &Mutex<impl Jobs<F>>,
    job: usize,
    ticket: &Arc<Ticket>,
) -> Result<(), Unstarted> {
    // Boxed, or each future around it would hold a copy.
    let future = Box::pin(start(jobs, job, ticket)?);
    // A panic must not end the other attempts.
    AssertUnwindSafe(ticket.offer(future)).catch_unwind().await.map_err(|_| Unstarted::Panicked)
}

fn start<F>(jobs: &Mutex<impl Jobs<F>>, job: usize, ticket: &Ticket) -> Result<F, Unstarted> {
    let row = ticket.row();
    if let Some(Err(error)) = row.as_ref().map(|row| row.terms()) {
        return Err(Unstarted::Unreadable(error.to_string()));
    }
    let input = row.as_ref().and_then(|row| row.input.as_deref()).unwrap_or("null");
    jobs.lock().unwrap_or_else(PoisonError::into_inner).start(job, &ticket.id.key, input)
}

/// Renews the reservation until the function takes it over. It ends if the worker stops or the record is lost first.
async fn keep_reserved(ticket: &Ticket) {
    let (store, mut is_stopping) = (&ticket.shift.store, ticket.shift.is_stopping.subscribe());
    let renew = Transition::Renew { token: ticket.token, lease: store.lease, ran: None };
    let keep = async {
        loop {
            sleep(store.lease / 3).await;
            if ticket.row().is_none()
                || store.apply(&ticket.id, &renew).await.is_ok_and(|answer| !answer.matched())
            {
                return;
            }
        }
    };
    // Without a budget, or the closure could be polled first and claim after the stop.
    unless(tokio::task::coop::unconstrained(is_stopping.wait_for(|is| *is).map(drop)), keep).await;
    if ticket.row().is_none() {
        pending::<()>().await;
    }
}

/// Deals with a closure that has ended, if it did not reach its function.
async fn settle(ticket: &Ticket, ended: Result<(), Unstarted>) {
    let (store, name, fence) = (&ticket.shift.store, &*ticket.id.name, Fence::held(ticket.token));
    let has_panicked = matches!(ended, Err(Unstarted::Panicked));
    if has_panicked {
        report::trouble(
            name,
            "resumed work panicked; its record comes up again after the lease",
            ErrorText::Absent,
        );
    }
    let Some(misses) = ticket.row().take().map(|row| row.misses.saturating_add(1)) else { return };
    let cause = match ended {
        Err(Unstarted::Unreadable(cause)) => Some(cause),
        _ if ticket.met_another_key.load(Relaxed) => Some(wrong_key().to_string()),
        _ if misses >= MOST_MISSES => Some(format!(
            "the worker's closure ended {MOST_MISSES} times without reaching a durable function of this name"
        )),
        _ => None,
    };
    let transition = match cause {
        Some(error) => {
            report::trouble(name, "a record cannot be used, and is set aside", ErrorText::Display(&error));
            Transition::SetAside { fence, error }
        }
        None if has_panicked => Transition::Miss { fence, misses, wait: store.lease, keeps_lease: true },
        None => {
            let what =
                "the closure awaited no durable function of this name; it is called again after a pause";
            report::trouble(name, what, ErrorText::Absent);
            let wait = store.lease.min(FIRST_PAUSE * 2u32.pow(misses));
            Transition::Miss { fence, misses, wait, keeps_lease: false }
        }
    };
    // If this fails, the reservation runs out and the record comes up again.
    let _ = store.conclude(&ticket.id, transition, store.lease).await;
}
