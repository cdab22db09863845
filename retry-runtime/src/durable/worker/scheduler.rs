//! Chooses which job a worker fetches records for next, and when.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use tokio::time::Instant;

use super::fetch::{Fetch, FetchResult, Survey};
use super::serve::{WorkerRun, new_worker_tag};
use super::slots::Room;
use crate::durable::clock::Timestamp;
use crate::durable::transition::{Id, PAGE, Source, WorkerTag};

/// The longest that a worker with a free slot goes without checking a job.
const POLL: Duration = Duration::from_millis(500);
/// The first pause after a fetch that found nothing although a record was due. That happens when another
/// transaction has locked the record.
const LEAST_PAUSE: Duration = Duration::from_millis(2);
/// How many leases pass before a worker tries again the records that it has set aside itself.
const LEASES_ASIDE: u32 = 20;
/// A record may be committed this long after the time that is written in it.
const LONGEST_COMMIT: Duration = Duration::from_secs(15);

pub(super) struct Scheduler {
    worker_run: Arc<WorkerRun>,
    kinds: Vec<JobStatus>,
    /// The index of the job whose turn is next.
    turn: usize,
    rebased_at: Option<Instant>,
    /// When the worker last took a new tag. It is `None` for a drain, which keeps its tag.
    tagged_at: Option<Instant>,
}

/// What a worker knows of one job.
struct JobStatus {
    id: Arc<Id>,
    fetch_at: Instant,
    pause: Duration,
    /// Its last fetch found no record, and nothing has happened since that fetch began.
    is_empty: bool,
    survey: Survey,
    surveyed_at: Option<Instant>,
    /// When the latest fetch began. `all_tried_at` is when the latest one began that found no unreadable
    /// record to try.
    fetched_at: Timestamp,
    all_tried_at: Option<Timestamp>,
}

impl Scheduler {
    pub(super) fn new(worker_run: &Arc<WorkerRun>, is_draining: bool) -> Self {
        let now = Instant::now();
        let known = |name| JobStatus {
            id: Id::new(name, ""),
            fetch_at: now,
            pause: LEAST_PAUSE,
            is_empty: false,
            survey: Survey::default(),
            surveyed_at: None,
            fetched_at: worker_run.store.now(),
            all_tried_at: None,
        };
        Self {
            worker_run: Arc::clone(worker_run),
            kinds: worker_run.kinds.iter().map(|kind| known(&kind.name)).collect(),
            turn: 0,
            rebased_at: None,
            tagged_at: (!is_draining).then_some(now),
        }
    }

    /// Returns when the next fetch is due, among the jobs that have room.
    pub(super) fn next_fetch_at(&self, room: &Room) -> Option<Instant> {
        let with_room = self.kinds.iter().zip(&room.by_kind).filter(|(_, (room, _))| *room > 0);
        with_room.map(|(kind, _)| kind.fetch_at).min()
    }

    pub(super) fn is_empty(&self) -> bool {
        self.kinds.iter().all(|kind| kind.is_empty)
    }

    /// Returns the time until the first record is due that no caller or worker has.
    pub(super) fn waiting_in(&self) -> Option<Duration> {
        self.kinds.iter().filter_map(|kind| kind.survey.waiting_in).min().filter(|wait| !wait.is_zero())
    }

    /// Notes that the job of this name may have work. With `None`, any job may.
    pub(super) fn wake(&mut self, name: Option<&str>) {
        let now = Instant::now();
        for kind in self.kinds.iter_mut().filter(|kind| name.is_none_or(|name| *kind.id.name == *name)) {
            (kind.fetch_at, kind.is_empty) = (now, false);
        }
    }

    /// Returns the fetch for the next job that is due. It may fill the job's `room`, but takes no more than a
    /// fair share of the slots.
    pub(super) fn choose(&mut self, room: &Room) -> Option<Fetch> {
        let (now, count) = (Instant::now(), self.kinds.len());
        let is_due = |index: &usize| self.kinds[*index].fetch_at <= now && room.by_kind[*index].0 > 0;
        let mut due = (0..count).map(|step| (self.turn + step) % count).filter(is_due);
        let index = due.next()?;
        let share = self.worker_run.slots.concurrency().max(room.in_all).div_ceil(1 + due.count());
        let (slots, held_slots) = (room.by_kind[index].0.min(share).min(PAGE), room.by_kind[index].1);
        self.turn = index + 1;
        self.retag_if_due(now);

        let (kind, store_now) = (&mut self.kinds[index], self.worker_run.store.now());
        (kind.fetch_at, kind.is_empty, kind.fetched_at) = (now + POLL, true, store_now);
        let age = kind.all_tried_at.map_or(Duration::MAX, |at| store_now.since(at) + LONGEST_COMMIT);
        let worker_tag = WorkerTag { id: self.worker_run.worker_tag.load(Relaxed), age };
        let sources = [
            kind.survey.has_unreadable.then_some((Source::Unreadable(worker_tag), slots)),
            kind.survey.has_held.then_some((Source::Held, held_slots)),
            Some((Source::Due, slots)),
        ];
        Some(Fetch {
            kind: index,
            id: Arc::clone(&kind.id),
            slots,
            sources: sources.into_iter().flatten().collect(),
            worker_tag,
            surveys: has_passed(&mut kind.surveyed_at, now, POLL),
            rebases: has_passed(&mut self.rebased_at, now, POLL),
        })
    }

    /// Takes a new tag from time to time, so that the worker tries again the records that it has set aside.
    /// The cause may have passed.
    fn retag_if_due(&mut self, now: Instant) {
        if self.tagged_at.is_some()
            && has_passed(&mut self.tagged_at, now, self.worker_run.store.lease * LEASES_ASIDE)
        {
            self.worker_run.worker_tag.store(new_worker_tag(), Relaxed);
            self.kinds.iter_mut().for_each(|kind| kind.all_tried_at = None);
        }
    }

    pub(super) fn note(&mut self, index: usize, fetched: &FetchResult) {
        let has_held_room = self.worker_run.slots.room().by_kind[index].1 > 0;
        let kind = &mut self.kinds[index];
        if let Some(survey) = fetched.survey {
            kind.survey = survey;
            kind.all_tried_at = if survey.has_unreadable { kind.all_tried_at } else { Some(kind.fetched_at) };
        }
        let Survey { any_in, has_held, has_unreadable, .. } = kind.survey;
        let next_in = if has_unreadable || has_held && has_held_room { Some(Duration::ZERO) } else { any_in };
        let (next_in, pause) = match next_in {
            _ if !fetched.tickets.is_empty() => (Duration::ZERO, LEAST_PAUSE),
            Some(Duration::ZERO) => (kind.pause, POLL.min(kind.pause * 2)),
            later => (later.unwrap_or(POLL).clamp(LEAST_PAUSE, POLL), LEAST_PAUSE),
        };
        (kind.fetch_at, kind.pause) = (kind.fetch_at.min(Instant::now() + next_in), pause);
        kind.is_empty &= fetched.tickets.is_empty() && any_in.is_none() && !has_held && !has_unreadable;
        if !fetched.tickets.is_empty() {
            kind.survey.waiting_in = None;
        }
    }

    pub(super) fn note_failure(&mut self, index: usize) {
        let kind = &mut self.kinds[index];
        (kind.fetch_at, kind.is_empty, kind.survey.waiting_in) = (Instant::now() + POLL, false, None);
    }
}

/// Whether `interval` has passed since `last`, which then becomes `now`.
fn has_passed(last: &mut Option<Instant>, now: Instant, interval: Duration) -> bool {
    let has_passed = last.is_none_or(|last| now - last >= interval);
    if has_passed {
        *last = Some(now);
    }
    has_passed
}
