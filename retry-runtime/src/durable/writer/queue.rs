//! Chooses the requests of each commit. Those for one key keep their order, and no key holds up another.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use super::{Committed, WriteRequest};
use crate::durable::database::CommitError;
use crate::durable::transition::{Id, Merge};

const MOST_KEYS: usize = 1024;
const MOST_BYTES: usize = 2 << 20;

/// Requests for one key, of which one is made and all get its answer.
pub(super) struct Merged {
    first: WriteRequest,
    later: Vec<WriteRequest>,
}

impl Merged {
    fn of(first: WriteRequest) -> Self {
        Self { first, later: Vec::new() }
    }

    pub(super) fn made(&self) -> &WriteRequest {
        self.later.last().filter(|last| last.merge == Some(Merge::Replace)).unwrap_or(&self.first)
    }

    fn takes(&self, request: &WriteRequest) -> bool {
        request.merge.is_some() && request.merge == self.first.merge
    }

    pub(super) fn answer(self, result: Result<Committed, CommitError>) {
        let copies = vec![result.clone(); self.later.len()];
        (self.first.answer)(result);
        self.later.into_iter().zip(copies).for_each(|(request, result)| (request.answer)(result));
    }
}

/// The requests of one transaction. They are all for different keys, because a statement changes a record
/// only once.
pub(super) struct Batch {
    pub(super) requests: Vec<Merged>,
    /// When they were first tried.
    pub(super) since: Instant,
}

impl Batch {
    pub(super) fn limit(&self) -> Duration {
        self.requests.iter().map(|merged| merged.first.limit).min().unwrap_or_default()
    }

    pub(super) fn is_divisible(&self) -> bool {
        self.requests.len() > 1 || self.requests.iter().any(|merged| !merged.later.is_empty())
    }

    pub(super) fn fail(self, error: &CommitError) {
        self.requests.into_iter().for_each(|merged| merged.answer(Err(error.clone())));
    }
}

/// Where the requests for one key go, while a batch is being filled.
enum KeyPlace {
    At(usize),
    /// They go in a later batch, because an earlier request for the key must be made first.
    Later,
}

#[derive(Default)]
pub(super) struct WriteQueue {
    /// Two queues. Writes that might lose a lease are in the first, so that under overload they go ahead of
    /// the others.
    lanes: [VecDeque<WriteRequest>; 2],
    /// Batches that have failed, perhaps for one of their records, and when to try each again.
    suspects: VecDeque<(Instant, Batch)>,
}

impl WriteQueue {
    pub(super) fn push(&mut self, request: WriteRequest) {
        self.lanes[usize::from(request.can_wait)].push_back(request);
    }

    pub(super) fn next_batch(&mut self) -> Option<Batch> {
        let suspected = self.suspects.iter().flat_map(|(_, batch)| &batch.requests);
        let mut places: HashMap<Arc<Id>, KeyPlace> =
            suspected.map(|merged| (Arc::clone(&merged.first.id), KeyPlace::Later)).collect();
        let (mut requests, mut bytes) = (Vec::<Merged>::new(), 0);
        for lane in &mut self.lanes {
            let mut passed_over = Vec::new();
            while requests.len() < MOST_KEYS && bytes < MOST_BYTES {
                let Some(request) = lane.pop_front() else { break };
                match places.get_mut(&request.id) {
                    Some(KeyPlace::At(index)) if requests[*index].takes(&request) => {
                        requests[*index].later.push(request);
                    }
                    Some(place) => {
                        *place = KeyPlace::Later;
                        passed_over.push(request);
                    }
                    None => {
                        if request.statement.role.is_batched {
                            places.insert(Arc::clone(&request.id), KeyPlace::At(requests.len()));
                        }
                        bytes += request.size;
                        requests.push(Merged::of(request));
                    }
                }
            }
            passed_over.into_iter().rev().for_each(|request| lane.push_front(request));
        }
        (!requests.is_empty()).then(|| Batch { requests, since: Instant::now() })
    }

    pub(super) fn next_suspect(&mut self) -> Option<Batch> {
        let now = Instant::now();
        let due = self.suspects.iter().position(|(at, _)| *at <= now)?;
        self.suspects.remove(due).map(|(_, batch)| batch)
    }

    pub(super) fn next_suspect_at(&self) -> Option<Instant> {
        self.suspects.iter().map(|(at, _)| *at).min()
    }

    /// Splits a failed batch in two, and tries each half by itself to find the request that fails.
    pub(super) fn divide(&mut self, Batch { mut requests, since }: Batch) {
        let second = match &mut requests[..] {
            [Merged { later, .. }] => {
                let mut later = later.split_off(later.len() / 2).into_iter();
                later.next().map(|first| Merged { first, later: later.collect() }).into_iter().collect()
            }
            _ => requests.split_off(requests.len() / 2),
        };
        // They go ahead of the batches that only wait for a lock.
        for requests in [second, requests] {
            self.suspects.push_front((since, Batch { requests, since }));
        }
    }

    /// Tries the batch again after a pause, which grows with the time that it has waited.
    pub(super) fn wait_for_lock(&mut self, batch: Batch) {
        let pause = (batch.since.elapsed() / 2).clamp(Duration::from_millis(5), Duration::from_millis(250));
        self.suspects.push_back((Instant::now() + pause, batch));
    }

    pub(super) fn fail(&mut self, error: &CommitError) {
        for request in self.lanes.iter_mut().flat_map(|lane| lane.drain(..)) {
            (request.answer)(Err(error.clone()));
        }
    }
}
