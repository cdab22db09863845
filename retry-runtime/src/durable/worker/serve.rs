//! A worker's loop, and its shutdown.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::atomic::AtomicU32;
use std::sync::{Arc, Mutex};
use std::task::{Poll, ready};

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use futures_util::stream::{self, FuturesUnordered, StreamExt};
use tokio::sync::watch;
use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep_until, timeout};

use super::closure::Closure;
use super::fetch::Fetched;
use super::run_record::run_record;
use super::scheduler::Scheduler;
use super::slots::Slots;
use super::ticket::Ticket;
use super::{Kind, Settings};
use crate::classify::ErrorText;
use crate::durable::test_clock::FastForward;
use crate::durable::transition::{Id, new_token};
use crate::durable::{DurableError, Store};
use crate::platform::unless;
use crate::protocol::report;

/// What one run of a worker shares with its tickets.
pub(super) struct Shift {
    pub(super) store: Store,
    pub(super) kinds: Vec<Kind>,
    pub(super) slots: Slots,
    pub(super) phase: watch::Sender<Phase>,
    /// The number that identifies this worker in the records that it has set aside.
    pub(super) reader: AtomicU32,
}

#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(super) enum Phase {
    Serving,
    /// Attempts may finish, and none begins.
    Stopping,
    /// The grace is over, and running attempts are dropped.
    Cutting,
}

pub(super) fn new_reader() -> u32 {
    new_token() as u32
}

pub(super) async fn serve<C: Closure>(
    settings: Settings,
    closures: Vec<C>,
    is_draining: bool,
    shutdown: impl Future,
) -> Result<(), DurableError> {
    settings.check()?;
    let Settings { store, kinds, concurrency, grace, .. } = settings;
    let (slots, phase) = (Slots::new(concurrency, &kinds), watch::Sender::new(Phase::Serving));
    let shift = Arc::new(Shift { store, kinds, slots, phase, reader: new_reader().into() });
    let (closures, mut running) = (Mutex::new(closures), FuturesUnordered::new());
    let run = |ticket| run_record(&closures, ticket);
    if let Some(ended) = unless(shutdown, fetch_and_run(&shift, &mut running, run, is_draining)).await {
        return ended;
    }

    shift.phase.send_replace(Phase::Stopping);
    let _ = timeout(grace, async {
        while running.next().await.is_some() {}
        shift.phase.closed().await;
    })
    .await;
    shift.phase.send_replace(Phase::Cutting);
    drop(running);
    // Wait for the spawned functions to end, and for a fetch that was under way to give its records back.
    let (phase, limit) = (shift.phase.clone(), shift.store.time_limit());
    shift.store.in_background(async move { timeout(limit, phase.closed()).await }).await;
    shift.store.errands_done().await;
    Ok(())
}

/// Runs the worker's loop. It ends when the store fails for good, or when a drain has found nothing left.
async fn fetch_and_run<F: Future<Output = usize>>(
    shift: &Arc<Shift>,
    running: &mut FuturesUnordered<F>,
    run: impl Fn(Arc<Ticket>) -> F,
    is_draining: bool,
) -> Result<(), DurableError> {
    let (store, _listener) = (&shift.store, Listener::start(&shift.store));
    let names: Vec<_> = shift.kinds.iter().map(|kind| kind.name.clone()).collect();
    // An error means that notices were missed, so it is treated as a notice for every job.
    let mut news = pin!(stream::unfold(store.news(), |mut news| async {
        Some((news.recv().await.ok().flatten(), news))
    }));
    let (mut scheduler, mut fast_forward) = (Scheduler::new(shift, is_draining), FastForward::default());
    let mut fetch: Option<(usize, BoxFuture<'static, Result<Fetched, DurableError>>)> = None;
    let mut timer = pin!(sleep_until(Instant::now()));
    poll_fn(|cx| {
        let _gathering = store.gather();
        shift.slots.worker.register(cx.waker());
        loop {
            let mut has_news = false;
            // All attempts are polled first, so that one fetch sees every slot that they free.
            while let Poll::Ready(Some(kind)) = running.poll_next_unpin(cx) {
                // When a drain's last attempt ends, every job is checked, because that attempt may have
                // enqueued anything.
                scheduler.wake((!is_draining || !running.is_empty()).then(|| &*names[kind]));
                has_news = true;
            }
            while let Poll::Ready(Some(id)) = news.poll_next_unpin(cx) {
                scheduler.wake(id.as_ref().map(|id| &*id.name));
                has_news = true;
            }
            if let Some((kind, fetching)) = &mut fetch {
                match ready!(fetching.poll_unpin(cx)) {
                    Ok(fetched) => {
                        scheduler.note(*kind, &fetched);
                        running.extend(fetched.tickets.into_iter().map(&run));
                    }
                    Err(error) if error.may_pass() => {
                        let what = "cannot look for due work, and will try again";
                        report::trouble(&names[*kind], what, ErrorText::Display(&error));
                        scheduler.note_failure(*kind);
                    }
                    Err(error) => return Poll::Ready(Err(error)),
                }
                fetch = None;
                continue;
            }
            if is_draining && running.is_empty() && scheduler.is_empty() {
                return Poll::Ready(Ok(()));
            }
            if ready!(fast_forward.poll(cx, store, &names, has_news)) {
                scheduler.wake(None);
            }
            let room = shift.slots.room();
            if let Some(chosen) = scheduler.choose(&room) {
                fetch = Some((chosen.kind, chosen.run(Arc::clone(shift)).boxed()));
            } else if !scheduler
                .waiting_in()
                .is_some_and(|wait| room.is_idle && fast_forward.start(store, wait))
            {
                let Some(at) = scheduler.next_fetch_at(&room) else { return Poll::Pending };
                timer.as_mut().reset(at);
                ready!(timer.poll_unpin(cx));
            }
        }
    })
    .await
}

/// Passes on the notices of other processes, for as long as it lives.
struct Listener(JoinHandle<()>);

impl Listener {
    fn start(store: &Store) -> Option<Self> {
        let announcer = store.clone();
        let heard = move |name: Option<&str>| announcer.announce(name.map(|name| Id::new(name, "")));
        store.database().listen(Box::new(heard)).map(|listen| Self(store.background().spawn(listen)))
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        self.0.abort();
    }
}
