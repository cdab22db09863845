//! One trip to the store for the records of one job.

use std::sync::Arc;
use std::time::Duration;

use super::serve::WorkerRun;
use super::ticket::Ticket;
use crate::durable::DurableError;
use crate::durable::clock::millis;
use crate::durable::row::Row;
use crate::durable::store::Applied;
use crate::durable::transition::{Id, PAGE, Source, Transition, WorkerTag, new_token};

pub(super) struct Fetch {
    pub(super) kind: usize,
    pub(super) id: Arc<Id>,
    /// The most records to reserve in all.
    pub(super) slots: usize,
    /// Where to reserve them from, in this order, and the most from each.
    pub(super) sources: Vec<(Source, usize)>,
    pub(super) worker_tag: WorkerTag,
    /// It makes a survey even if it finds records.
    pub(super) surveys: bool,
    /// It first corrects the records' times, in case the clock has jumped back.
    pub(super) rebases: bool,
}

pub(super) struct FetchResult {
    pub(super) tickets: Vec<Arc<Ticket>>,
    pub(super) survey: Option<Survey>,
}

/// What work is left of one job.
#[derive(Clone, Copy, Default)]
pub(super) struct Survey {
    /// The time until a worker can take the next record, if there is one.
    pub(super) any_in: Option<Duration>,
    /// The time until it can take a record that no caller or worker has.
    pub(super) waiting_in: Option<Duration>,
    pub(super) has_held: bool,
    /// Another worker has set aside a record that this one has not tried.
    pub(super) has_unreadable: bool,
}

impl Fetch {
    pub(super) async fn run(self, worker_run: Arc<WorkerRun>) -> Result<FetchResult, DurableError> {
        while self.rebases
            && worker_run.store.apply(&self.id, &Transition::RebaseAll).await?.rows.len() == PAGE
        {}
        let mut tickets = Vec::new();
        for &(source, most) in &self.sources {
            let slots = most.min(self.slots - tickets.len());
            if slots > 0 {
                tickets.extend(self.reserve(&worker_run, source, slots).await?);
            }
        }
        let survey =
            if self.surveys || tickets.is_empty() { Some(self.survey(&worker_run).await?) } else { None };
        Ok(FetchResult { tickets, survey })
    }

    /// Reserves records. The tickets are made on the writer's thread, so they are given back even if the
    /// worker stops meanwhile.
    async fn reserve(
        &self,
        worker_run: &Arc<WorkerRun>,
        source: Source,
        slots: usize,
    ) -> Result<Vec<Arc<Ticket>>, DurableError> {
        let (kind, owner, is_awaited) = (self.kind, Arc::clone(worker_run), worker_run.phase.subscribe());
        let tickets = move |answer: Applied| {
            let ticket = |row| Ticket::new(&owner, kind, source, row, answer.sent);
            let tickets = answer.rows.iter().map(|row| Row::read(row).map(ticket)).collect();
            drop(is_awaited);
            tickets
        };
        worker_run
            .store
            .apply_and(&self.id, &Transition::Reserve { token: new_token(), source, slots }, 0, tickets)
            .await?
    }

    async fn survey(&self, worker_run: &WorkerRun) -> Result<Survey, DurableError> {
        let rows = worker_run.store.apply(&self.id, &Transition::Survey(self.worker_tag)).await?.rows;
        let number = |column| rows.first().map_or(Ok(None), |row| row.number(column));
        Ok(Survey {
            any_in: number("any_in")?.map(millis),
            waiting_in: number("waiting_in")?.map(millis),
            has_held: number("held")?.is_some(),
            has_unreadable: number("unreadable")?.is_some(),
        })
    }
}
