//! Looking for due records, and choosing the job to look at next.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use crate::durable::DurableError;
use crate::durable::clock::millis;
use crate::durable::record::Row;
use crate::durable::ticket::{Shift, Ticket};
use crate::durable::transition::{Id, PAGE, Transition, new_token};

/// The longest that a worker with a free slot goes without looking at a job.
const POLL: Duration = Duration::from_millis(500);
/// Keeps a worker from spinning on a record that another has locked.
const LEAST_PAUSE: Duration = Duration::from_millis(2);
/// How many leases pass before a worker tries the records that are set aside. In a rolling deploy, an older
/// worker may have set aside what this one can read.
const LEASES_ASIDE: u32 = 20;

/// What a worker knows of each of its jobs.
pub(super) struct Rota {
    jobs: Vec<Standing>,
    /// The job that is first in line.
    turn: usize,
    rebased_at: Option<Instant>,
    /// How often records are brought back after the first time, if at all.
    aside_for: Option<Duration>,
}

struct Standing {
    id: Arc<Id>,
    look_at: Instant,
    /// Its last look found no record, and nothing has happened since that look began.
    is_empty: bool,
    /// The wait of its first record that nobody holds or keeps.
    free_in: Option<Duration>,
    /// Time that a test has skipped, and the store has not been told of.
    skipped: Duration,
    brought_back_at: Option<Instant>,
}

/// A look that is about to be made.
pub(super) struct Look {
    pub(super) job: usize,
    id: Arc<Id>,
    slots: usize,
    upkeep: Vec<Transition>,
}

pub(super) struct Seen {
    pub(super) tickets: Vec<Arc<Ticket>>,
    /// The time until another record can be taken, if there is any.
    next_in: Option<Duration>,
    free_in: Option<Duration>,
}

impl Rota {
    pub(super) fn new(names: &[Box<str>], lease: Duration, is_draining: bool) -> Self {
        let standing = |name| Standing {
            id: Id::new(name, ""),
            look_at: Instant::now(),
            is_empty: false,
            free_in: None,
            skipped: Duration::ZERO,
            brought_back_at: None,
        };
        let jobs = names.iter().map(AsRef::as_ref).map(standing).collect();
        Self { jobs, turn: 0, rebased_at: None, aside_for: (!is_draining).then(|| lease * LEASES_ASIDE) }
    }

    pub(super) fn name(&self, job: usize) -> &str {
        &self.jobs[job].id.name
    }

    pub(super) fn next_look_at(&self) -> Option<Instant> {
        self.jobs.iter().map(|job| job.look_at).min()
    }

    pub(super) fn is_empty(&self) -> bool {
        self.jobs.iter().all(|job| job.is_empty)
    }

    pub(super) fn free_in(&self) -> Option<Duration> {
        self.jobs.iter().filter_map(|job| job.free_in).min().filter(|wait| !wait.is_zero())
    }

    /// The job of this name may have work, or with `None` any may.
    pub(super) fn wake(&mut self, name: Option<&str>) {
        let now = Instant::now();
        for job in self.jobs.iter_mut().filter(|job| name.is_none_or(|name| *job.id.name == *name)) {
            (job.look_at, job.is_empty) = (now, false);
        }
    }

    pub(super) fn skip(&mut self, time: Duration) {
        for job in &mut self.jobs {
            job.skipped += time;
        }
        self.wake(None);
    }

    /// The next job in line that is due a look. It may take `room`, but no more than its share of `concurrency`.
    pub(super) fn choose(&mut self, room: usize, concurrency: usize) -> Option<Look> {
        let (now, count) = (Instant::now(), self.jobs.len());
        let mut due =
            (0..count).map(|step| (self.turn + step) % count).filter(|&job| self.jobs[job].look_at <= now);
        let index = due.next()?;
        let slots = room.min(concurrency.max(room).div_ceil(1 + due.count())).min(PAGE);
        let (job, mut upkeep) = (&mut self.jobs[index], Vec::new());
        self.turn = index + 1;
        (job.look_at, job.is_empty) = (now + POLL, true);
        if self.rebased_at.is_none_or(|at| now - at >= POLL) {
            self.rebased_at = Some(now);
            upkeep.push(Transition::RebaseAll);
        }
        if job.brought_back_at.is_none_or(|at| self.aside_for.is_some_and(|aside| now - at > aside)) {
            job.brought_back_at = Some(now);
            upkeep.push(Transition::BringBack);
        }
        if !job.skipped.is_zero() {
            upkeep.push(Transition::SkipAhead { skipped: std::mem::take(&mut job.skipped) });
        }
        Some(Look { job: index, id: Arc::clone(&job.id), slots, upkeep })
    }

    pub(super) fn note(&mut self, job: usize, seen: &Seen) {
        let job = &mut self.jobs[job];
        job.is_empty &= seen.next_in.is_none();
        job.free_in = seen.free_in;
        job.look_at = job.look_at.min(Instant::now() + seen.next_in.map_or(POLL, |next| next.min(POLL)));
    }

    pub(super) fn note_failure(&mut self, job: usize) {
        let job = &mut self.jobs[job];
        (job.look_at, job.is_empty, job.free_in) = (Instant::now() + POLL, false, None);
        job.brought_back_at = None;
    }
}

impl Look {
    pub(super) async fn run(self, shift: Arc<Shift>) -> Result<Seen, DurableError> {
        let (store, id) = (&shift.store, &self.id);
        for upkeep in &self.upkeep {
            while store.apply(id, upkeep).await?.rows.len() == PAGE {}
        }
        let reserve = Transition::Reserve { token: new_token(), lease: store.lease, slots: self.slots };
        let rows = store.apply(id, &reserve).await?.rows;
        let tickets = rows.iter().map(|row| Ok(Ticket::new(&shift, &id.name, Row::read(row)?)));
        let tickets = tickets.collect::<Result<Vec<_>, DurableError>>()?;
        if !tickets.is_empty() {
            return Ok(Seen { tickets, next_in: Some(Duration::ZERO), free_in: None });
        }
        let rows = store.apply(id, &Transition::NextDue).await?.rows;
        let time = |column| match rows.first() {
            Some(row) => row.number(column).map(|time| time.map(millis)).map_err(DurableError::Database),
            None => Ok(None),
        };
        Ok(Seen {
            tickets,
            next_in: time("any_in")?.map(|next| next.max(LEAST_PAUSE)),
            free_in: time("free_in")?,
        })
    }
}
