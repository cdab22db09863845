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
use super::fetch::FetchResult;
use super::run_record::run_record;
use super::scheduler::Scheduler;
use super::slots::Slots;
use super::ticket::Ticket;
use super::{JobKind, WorkerSettings};
use crate::classify::ErrorText;
use crate::durable::test_clock::FastForward;
use crate::durable::transition::{Id, new_token};
use crate::durable::{DurableError, Store};
use crate::events;
use crate::platform::unless;

/// What one run of a worker shares with its tickets.
pub(super) struct WorkerRun {
    pub(super) store: Store,
    pub(super) kinds: Vec<JobKind>,
    pub(super) slots: Slots,
    pub(super) phase: watch::Sender<WorkerPhase>,
    /// The number that identifies this worker in the records that it has set aside.
    pub(super) worker_tag: AtomicU32,
}

#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(super) enum WorkerPhase {
    Serving,
    /// Attempts may finish, and none begins.
    Stopping,
    /// The grace is over, and running attempts are dropped.
    Aborting,
}

pub(super) fn new_worker_tag() -> u32 {
    new_token() as u32
}

pub(super) async fn serve<C: Closure>(
    settings: WorkerSettings,
    closures: Vec<C>,
    is_draining: bool,
    shutdown: impl Future,
) -> Result<(), DurableError> {
    settings.check()?;
    let WorkerSettings { store, kinds, concurrency, grace, .. } = settings;
    let (slots, phase) = (Slots::new(concurrency, &kinds), watch::Sender::new(WorkerPhase::Serving));
    let worker_run = Arc::new(WorkerRun { store, kinds, slots, phase, worker_tag: new_worker_tag().into() });
    let (closures, mut running) = (Mutex::new(closures), FuturesUnordered::new());
    let run = |ticket| run_record(&closures, ticket);
    if let Some(ended) = unless(shutdown, fetch_and_run(&worker_run, &mut running, run, is_draining)).await {
        return ended;
    }

    worker_run.phase.send_replace(WorkerPhase::Stopping);
    let _ = timeout(grace, async {
        while running.next().await.is_some() {}
        worker_run.phase.closed().await;
    })
    .await;
    worker_run.phase.send_replace(WorkerPhase::Aborting);
    drop(running);
    // Wait for the spawned functions to end, and for a fetch that was under way to give its records back.
    let (phase, limit) = (worker_run.phase.clone(), worker_run.store.time_limit());
    worker_run.store.in_background(async move { timeout(limit, phase.closed()).await }).await;
    worker_run.store.background_writes_done().await;
    Ok(())
}

/// Runs the worker's loop. It ends when the store fails for good, or when a drain has found nothing left.
async fn fetch_and_run<F: Future<Output = usize>>(
    worker_run: &Arc<WorkerRun>,
    running: &mut FuturesUnordered<F>,
    run: impl Fn(Arc<Ticket>) -> F,
    is_draining: bool,
) -> Result<(), DurableError> {
    let (store, _listener) = (&worker_run.store, Listener::start(&worker_run.store));
    let names: Vec<_> = worker_run.kinds.iter().map(|kind| kind.name.clone()).collect();
    // An error means that notices were missed, so it is treated as a notice for every job.
    let mut notices = pin!(stream::unfold(store.notices(), |mut notices| async {
        Some((notices.recv().await.ok().flatten(), notices))
    }));
    let (mut scheduler, mut fast_forward) = (Scheduler::new(worker_run, is_draining), FastForward::default());
    let mut fetch: Option<(usize, BoxFuture<'static, Result<FetchResult, DurableError>>)> = None;
    let mut timer = pin!(sleep_until(Instant::now()));
    poll_fn(|cx| {
        let _gathering = store.gather();
        worker_run.slots.worker.register(cx.waker());
        loop {
            let mut has_notice = false;
            // All attempts are polled first, so that one fetch sees every slot that they free.
            while let Poll::Ready(Some(kind)) = running.poll_next_unpin(cx) {
                // When a drain's last attempt ends, every job is checked, because that attempt may have
                // enqueued anything.
                scheduler.wake((!is_draining || !running.is_empty()).then(|| &*names[kind]));
                has_notice = true;
            }
            while let Poll::Ready(Some(id)) = notices.poll_next_unpin(cx) {
                scheduler.wake(id.as_ref().map(|id| &*id.name));
                has_notice = true;
            }
            if let Some((kind, fetching)) = &mut fetch {
                match ready!(fetching.poll_unpin(cx)) {
                    Ok(fetched) => {
                        scheduler.note(*kind, &fetched);
                        running.extend(fetched.tickets.into_iter().map(&run));
                    }
                    Err(error) if error.may_pass() => {
                        let what = "cannot look for due work, and will try again";
                        events::trouble(&names[*kind], what, ErrorText::Display(&error));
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
            if ready!(fast_forward.poll(cx, store, &names, has_notice)) {
                scheduler.wake(None);
            }
            let room = worker_run.slots.room();
            if let Some(chosen) = scheduler.choose(&room) {
                fetch = Some((chosen.kind, chosen.run(Arc::clone(worker_run)).boxed()));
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
        let on_notice = move |name: Option<&str>| announcer.announce(name.map(|name| Id::new(name, "")));
        store.database().listen(Box::new(on_notice)).map(|listen| Self(store.background().spawn(listen)))
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        self.0.abort();
    }
}
