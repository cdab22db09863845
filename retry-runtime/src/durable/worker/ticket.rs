//! A ticket carries a reserved record from a worker, through the user's closure, to the annotated function.
//!
//! The function redeems the ticket, and so gets the record without reading or claiming it again.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::sync::{Notify, Semaphore, watch};
use tokio::time::{Instant, timeout};
use uuid::Uuid;

use super::offers::Found;
use super::serve::{WorkerPhase, WorkerRun};
use super::slots::{Load, Slot};
use crate::durable::clock::Timestamp;
use crate::durable::input::is_same;
use crate::durable::lease::Lease;
use crate::durable::row::Row;
use crate::durable::transition::{Fence, Grant, Id, Source, Transition};
use crate::durable::{DurableError, Store};
use crate::platform::unless;

/// After this many crashes in a row, a record is suspected of causing them.
const CRASHES_TO_RUN_ALONE: u32 = 2;
/// A body that takes less than this is quicker than a commit.
const QUICK: Duration = Duration::from_millis(10);
/// A condition that was met within this time is assumed to hold still.
const FRESH: Duration = Duration::from_millis(100);

tokio::task_local! {
    static TICKET: Arc<Ticket>;
}

pub(in crate::durable) struct Ticket {
    pub(super) worker_run: Arc<WorkerRun>,
    pub(super) kind: usize,
    pub(super) id: Arc<Id>,
    pub(super) runs_alone: bool,
    source: Source,
    /// The record, until a function redeems the ticket.
    reservation: Mutex<Option<Reservation>>,
    /// A call in another task than the closure's has redeemed it.
    is_redeemed_elsewhere: AtomicBool,
    /// The function was called with another key than the record's.
    pub(super) met_another_key: AtomicBool,
    /// A call in another task had this record's input, and a key that contains this record's key.
    pub(super) saw_longer_key: AtomicBool,
    /// Its condition was met, and then it had to wait for a slot.
    has_queued: AtomicBool,
    place: Mutex<(Load, Option<Slot>)>,
    /// Tells the worker that the function has stopped while the work is not over.
    handed_back: Notify,
    /// This semaphore has no permits. It is closed once the closure's future is gone, which wakes its
    /// waiters.
    closure: Semaphore,
    /// The worker's phase. A worker that stops waits until every ticket has dropped this.
    phase: watch::Receiver<WorkerPhase>,
}

pub(in crate::durable) struct Reservation {
    pub(in crate::durable) row: Row,
    pub(in crate::durable) lease: Lease,
    pub(super) made_at: Timestamp,
}

impl Reservation {
    pub(in crate::durable) fn age(&self, store: &Store) -> Duration {
        store.now().since(self.made_at)
    }
}

/// Connects a call to the worker that it runs for.
pub(in crate::durable) struct Assignment {
    pub(in crate::durable) ticket: Arc<Ticket>,
    /// The call runs in another task than the closure, so the worker cannot drop it.
    pub(in crate::durable) is_spawned: bool,
}

/// What a call gets when it redeems a ticket.
#[allow(clippy::large_enum_variant, reason = "the large one is usual, and it is taken apart at once")]
pub(in crate::durable) enum Redeemed {
    /// The record is reserved for the call. An error ends the call, and the record is handed back.
    Reserved(Assignment, Result<Reservation, DurableError>),
    /// The call may have been spawned by a closure that has since gone. It may go on with the work that has
    /// this idempotency key, but must not begin other work.
    Late(Uuid),
}

impl Ticket {
    /// Returns the ticket for a row that was reserved by a transaction `sent` at that time.
    pub(super) fn new(
        worker_run: &Arc<WorkerRun>,
        kind: usize,
        source: Source,
        mut row: Row,
        sent: Timestamp,
    ) -> Arc<Self> {
        let id = Id::new(&worker_run.kinds[kind].name, std::mem::take(&mut row.key));
        let lease = Lease::start(
            &worker_run.store,
            &id,
            Grant::Record { token: row.token, due_in: Duration::ZERO },
            sent,
        );
        let ticket = Self {
            worker_run: Arc::clone(worker_run),
            kind,
            id,
            runs_alone: row.crashes >= CRASHES_TO_RUN_ALONE,
            source,
            reservation: Mutex::new(Some(Reservation { row, lease, made_at: worker_run.store.now() })),
            is_redeemed_elsewhere: AtomicBool::new(false),
            met_another_key: AtomicBool::new(false),
            saw_longer_key: AtomicBool::new(false),
            has_queued: AtomicBool::new(false),
            place: Mutex::default(),
            handed_back: Notify::new(),
            closure: Semaphore::new(0),
            phase: worker_run.phase.subscribe(),
        };
        ticket.change(|load| Load {
            later_looks: matches!(source, Source::Held).into(),
            ..ticket.in_line(load)
        });
        Arc::new(ticket)
    }

    /// Notes that the closure's future is gone.
    pub(super) fn close(&self) {
        self.closure.close();
    }

    /// Runs the closure's future, until it ends or its function hands the record back.
    pub(super) async fn run(self: &Arc<Self>, future: impl Future) {
        unless(self.handed_back.notified(), TICKET.scope(Arc::clone(self), future)).await;
    }

    /// Returns the record that a worker has reserved for this call, if there is one.
    pub(in crate::durable) fn redeem(store: &Store, id: &Arc<Id>, input: Option<&str>) -> Option<Redeemed> {
        let own = TICKET.try_with(Arc::clone).ok().filter(|ticket| ticket.id.name == id.name);
        if let Some((reservation, ticket)) =
            own.and_then(|ticket| Some((ticket.redeem_in_closure(id)?, ticket)))
        {
            return Some(Redeemed::Reserved(Assignment { ticket, is_spawned: false }, reservation));
        }
        Some(match store.offers().find(id, input)? {
            Found::Open(ticket, reservation) => {
                Redeemed::Reserved(Assignment { ticket, is_spawned: true }, Ok(*reservation))
            }
            Found::Late(work) => Redeemed::Late(work),
        })
    }

    /// Redeems the ticket inside the closure's own task. The ticket is for the first function of the job's
    /// name that the closure awaits.
    fn redeem_in_closure(&self, id: &Id) -> Option<Result<Reservation, DurableError>> {
        let mut reservation = self.reservation();
        if *id == *self.id {
            let is_taken = self.is_redeemed_elsewhere.load(Relaxed);
            return reservation.take().map(Ok).or(is_taken.then_some(Err(DurableError::Elsewhere)));
        }
        // Under another key the work would run as new, and again after each lease, with no cap.
        reservation.as_ref()?;
        self.met_another_key.store(true, Relaxed);
        Some(Err(wrong_key()))
    }

    /// Takes the reservation for a call in another task, if it is still there and has this input.
    pub(super) fn redeem_elsewhere(&self, input: Option<&str>) -> Option<Reservation> {
        let reservation = self.reservation().take_if(|reservation| self.has_input(reservation, input))?;
        self.is_redeemed_elsewhere.store(true, Relaxed);
        Some(reservation)
    }

    pub(super) fn is_redeemed_elsewhere(&self) -> bool {
        self.is_redeemed_elsewhere.load(Relaxed)
    }

    pub(super) fn note_call_under_longer_key(&self, input: Option<&str>) {
        if self.reservation().as_ref().is_some_and(|reservation| self.has_input(reservation, input)) {
            self.saw_longer_key.store(true, Relaxed);
        }
    }

    fn has_input(&self, reservation: &Reservation, input: Option<&str>) -> bool {
        let stored = reservation.row.input.as_deref();
        is_same(stored, input) || self.rewrite(stored).is_some_and(|stored| is_same(Some(&stored), input))
    }

    /// Returns a stored input as the function would write it.
    pub(super) fn rewrite(&self, stored: Option<&str>) -> Option<String> {
        (self.worker_run.kinds[self.kind].rewrite_input)(stored.unwrap_or("null"))
    }

    pub(super) fn reservation(&self) -> MutexGuard<'_, Option<Reservation>> {
        lock(&self.reservation)
    }

    pub(super) async fn take_slot(&self) {
        let slot = self.worker_run.slots.take(self.kind, self.runs_alone).await;
        lock(&self.place).1 = Some(slot);
    }

    /// Gives up the slot, awaits a condition, and takes a slot again once that is met. Returns `None` if the
    /// record must be held instead.
    ///
    /// A worker watches only a few conditions at a time, each for a second. So that a slow condition is met
    /// too, every other look lasts twice as long, every fourth four times, and so on up to 64 seconds.
    pub(in crate::durable) async fn watch<F: Future>(&self, looks: u32, condition: F) -> Option<F::Output> {
        let condition = timeout(Duration::from_secs(1 << looks.trailing_zeros().min(6)), condition);
        // This is the second look, after queueing for a slot. The record keeps the slot, or on a busy worker
        // a slow condition would never be met in time.
        if self.has_queued() {
            return unless(self.until_stop(), condition).await?.ok();
        }
        let load = lock(&self.place).0;
        let is_first = load.later_looks == 0;
        if is_first && load.first_looks == 0 && !self.worker_run.slots.has_first_look(self.kind) {
            return None;
        }
        lock(&self.place).1 = None;
        self.change(|load| Load { busy: 0, alone: 0, first_looks: is_first.into(), ..load });
        self.worker_run.slots.worker.wake();
        let met = async {
            let output = condition.await.ok()?;
            self.change(|load| self.in_line(load));
            let met_at = Instant::now();
            self.take_slot().await;
            self.has_queued.store(met_at.elapsed() > FRESH, Relaxed);
            Some(output)
        };
        unless(self.until_stop(), met).await.flatten()
    }

    /// Whether it has waited for a slot since its condition was met, which may then hold no longer.
    pub(in crate::durable) fn has_queued(&self) -> bool {
        self.has_queued.load(Relaxed)
    }

    pub(in crate::durable) fn has_claimed(&self) {
        self.change(|load| Load { first_looks: 0, later_looks: 0, ..load });
    }

    /// Frees the slot of a body that has succeeded after `ran`. The guard lives while its record is being
    /// deleted.
    ///
    /// The commit that deletes it may also reserve the slot's next record. If bodies are quicker than
    /// commits, it may reserve two, so that one is always ready.
    pub(in crate::durable) fn finishing(self: &Arc<Self>, ran: Duration) -> impl Sized + use<> {
        struct Finishing(Arc<Ticket>);

        impl Drop for Finishing {
            fn drop(&mut self) {
                self.0.change(|load| Load { credit: 0, ..load });
            }
        }

        lock(&self.place).1 = None;
        self.change(|load| Load { credit: if ran < QUICK { 2 } else { 1 }, alone: 0, ..load });
        Finishing(Arc::clone(self))
    }

    /// Asks the worker to drop the closure's future, and waits until it has. A call inside that future is
    /// dropped with it.
    pub(in crate::durable) async fn hand_back(&self) {
        self.handed_back.notify_one();
        let _ = self.closure.acquire().await;
    }

    /// Whether the worker's grace is over, so that an attempt that is dropped now is not counted.
    pub(in crate::durable) fn is_aborted(&self) -> bool {
        *self.phase.borrow() == WorkerPhase::Aborting
    }

    pub(in crate::durable) async fn until_abort(&self) {
        self.until(WorkerPhase::Aborting).await;
    }

    pub(super) async fn until_stop(&self) {
        self.until(WorkerPhase::Stopping).await;
    }

    async fn until(&self, phase: WorkerPhase) {
        let mut now = self.phase.clone();
        // This ignores tokio's cooperative budget. Otherwise it could stay pending after the stop, while the
        // work beside it claims an attempt.
        tokio::task::coop::unconstrained(async { drop(now.wait_for(|now| *now >= phase).await) }).await;
    }

    fn in_line(&self, load: Load) -> Load {
        Load { busy: 1, alone: self.runs_alone.into(), ..load }
    }

    fn change(&self, change: impl FnOnce(Load) -> Load) {
        let load = &mut lock(&self.place).0;
        let new = change(*load);
        self.worker_run.slots.change(self.kind, std::mem::replace(load, new), new);
    }
}

/// A reservation that nobody has used is given back.
impl Drop for Ticket {
    fn drop(&mut self) {
        self.change(|_| Load::default());
        if self.is_redeemed_elsewhere.load(Relaxed) {
            self.worker_run.slots.worker.wake();
        }
        if let Some(Reservation { lease, .. }) = self.reservation().take() {
            let (store, id) = (self.worker_run.store.clone(), Arc::clone(&self.id));
            let give_back =
                Transition::GiveBack { fence: Fence::held(lease.token()), state: self.source.state() };
            self.worker_run
                .store
                .write_in_background(async move { store.write_result(&id, give_back).await });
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

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
