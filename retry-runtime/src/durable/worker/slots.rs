//! Counts what a worker's records take up, and so how many more it may reserve.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use futures_util::task::AtomicWaker;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::JobKind;

/// A cap on the slots. It is more than any worker can use, and small enough for one request to a semaphore.
const MOST_SLOTS: usize = 1 << 24;
/// A worker with few slots still watches this many conditions of each job.
const LEAST_WATCHES: usize = 16;

/// What one record takes up in a worker. Added together, loads describe all the records of a job.
#[derive(Clone, Copy, Default)]
pub(super) struct Load {
    /// The record has a slot, or is waiting for one.
    pub(super) busy: usize,
    /// The record has succeeded, and this many records may be reserved in advance while it is deleted.
    pub(super) credit: usize,
    /// The record was due, and its condition is being watched for the first time.
    pub(super) first_looks: usize,
    /// The record was held, and has not begun an attempt since.
    pub(super) later_looks: usize,
    /// The record must run with no other beside it.
    pub(super) alone: usize,
}

impl Load {
    fn zip(self, other: Self, join: fn(usize, usize) -> usize) -> Self {
        Self {
            busy: join(self.busy, other.busy),
            credit: join(self.credit, other.credit),
            first_looks: join(self.first_looks, other.first_looks),
            later_looks: join(self.later_looks, other.later_looks),
            alone: join(self.alone, other.alone),
        }
    }

    /// How many more records fit beside this load.
    fn room_in(self, slots: usize) -> usize {
        (slots + self.credit.min(2 * slots)).saturating_sub(self.busy)
    }
}

/// The right to run one attempt.
pub(super) struct Slot {
    _of_kind: Option<OwnedSemaphorePermit>,
    _of_worker: Option<OwnedSemaphorePermit>,
}

/// A number of slots.
struct Pool {
    size: usize,
    free: Arc<Semaphore>,
}

impl Pool {
    fn new(size: usize) -> Self {
        let size = size.min(MOST_SLOTS);
        Self { size, free: Arc::new(Semaphore::new(size)) }
    }

    async fn take(&self, slots: usize) -> Option<OwnedSemaphorePermit> {
        Arc::clone(&self.free).acquire_many_owned(slots as u32).await.ok()
    }
}

pub(super) struct Slots {
    all: Pool,
    limits: Vec<Option<Pool>>,
    loads: Mutex<Vec<Load>>,
    /// The worker's task, which has to learn of room that another task has made.
    pub(super) worker: AtomicWaker,
}

/// How many more records a worker may reserve.
pub(super) struct Room {
    pub(super) in_all: usize,
    /// The room for each job: the first number for any records, and the second for held ones.
    pub(super) by_kind: Vec<(usize, usize)>,
    /// No record has a slot or waits for one.
    pub(super) is_idle: bool,
}

impl Slots {
    pub(super) fn new(concurrency: usize, kinds: &[JobKind]) -> Self {
        Self {
            all: Pool::new(concurrency),
            limits: kinds.iter().map(|kind| kind.limit.map(Pool::new)).collect(),
            loads: Mutex::new(vec![Load::default(); kinds.len()]),
            worker: AtomicWaker::new(),
        }
    }

    pub(super) fn concurrency(&self) -> usize {
        self.all.size
    }

    /// Waits for a slot. A record that `runs_alone` takes every slot. The semaphore is fair, so such a record
    /// does not starve.
    pub(super) async fn take(&self, kind: usize, runs_alone: bool) -> Slot {
        let of_kind = match &self.limits[kind] {
            Some(limit) => limit.take(1).await,
            None => None,
        };
        Slot {
            _of_kind: of_kind,
            _of_worker: self.all.take(if runs_alone { self.all.size } else { 1 }).await,
        }
    }

    /// Changes the load of one record from `old` to `new`.
    pub(super) fn change(&self, kind: usize, old: Load, new: Load) {
        let load = &mut self.loads()[kind];
        *load = load.zip(new, usize::saturating_add).zip(old, usize::saturating_sub);
    }

    /// Whether one more record of `kind` that was due may have its condition watched.
    pub(super) fn has_first_look(&self, kind: usize) -> bool {
        self.loads()[kind].first_looks < self.watches()
    }

    pub(super) fn room(&self) -> Room {
        let loads = self.loads();
        let total = loads.iter().fold(Load::default(), |sum, load| sum.zip(*load, usize::saturating_add));
        let in_all = if total.alone > 0 { 0 } else { total.room_in(self.all.size) };
        let of_kind = |(load, limit): (&Load, &Option<Pool>)| {
            let room = limit.as_ref().map_or(in_all, |limit| in_all.min(load.room_in(limit.size)));
            (room, room.min(self.watches().saturating_sub(load.later_looks)))
        };
        Room {
            in_all,
            by_kind: loads.iter().zip(&self.limits).map(of_kind).collect(),
            is_idle: total.busy == 0,
        }
    }

    fn watches(&self) -> usize {
        self.all.size.max(LEAST_WATCHES)
    }

    fn loads(&self) -> MutexGuard<'_, Vec<Load>> {
        self.loads.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
