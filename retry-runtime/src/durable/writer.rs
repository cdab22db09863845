//! Shared commits. What is asked while one transaction runs goes into the next, and is answered after its commit.

use std::collections::{HashMap, HashSet, VecDeque};
use std::io;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::runtime::{self, Handle};
use tokio::sync::{mpsc, oneshot, watch};
use tokio::time::timeout;

use super::clock::Moment;
use super::database::{Database, Fetched, Limits, Session, Step};
use super::error::{may_be_one_records, share};
use super::sql::Statement;
use super::transition::Id;

const MOST_REQUESTS: usize = 512;
const MOST_BYTES: usize = 4 << 20;
/// The longest that a writer waits for the rest of a burst.
const GATHER: Duration = Duration::from_millis(1);
/// How long an idle writer keeps its task and its connection.
const LINGER: Duration = Duration::from_millis(50);
/// How long a shared transaction waits for a lock, before each request does its own waiting.
const SHARED_LOCK_WAIT: Duration = Duration::from_millis(50);

pub(super) struct Request {
    pub(super) id: Arc<Id>,
    pub(super) statement: &'static Statement,
    pub(super) object: String,
    pub(super) can_wait: bool,
    pub(super) limit: Duration,
    pub(super) reply: oneshot::Sender<sqlx::Result<Answer>>,
}

pub(super) struct Answer {
    /// For a write, those that it changed.
    pub(super) rows: Vec<Fetched>,
    /// A lease that the transaction began or renewed runs from no earlier than this.
    pub(super) sent: Moment,
}

impl Answer {
    pub(super) fn matched(&self) -> bool {
        !self.rows.is_empty()
    }
}

/// The writers of one store. Each runtime has its own, since one that nobody drives must not hold up another.
pub(super) struct Writers {
    pub(super) database: Database,
    /// A task that is submitting a burst holds a receiver, so that a writer on another thread does not split it.
    pub(super) gatherers: watch::Sender<()>,
    inboxes: Mutex<HashMap<runtime::Id, mpsc::UnboundedSender<Request>>>,
}

impl Writers {
    pub(super) fn new(database: Database) -> Arc<Self> {
        Arc::new(Self { database, gatherers: watch::Sender::new(()), inboxes: Mutex::default() })
    }

    /// From here on the request runs, whether or not anyone waits for its answer.
    pub(super) fn submit(self: &Arc<Self>, request: Request) {
        let Ok(runtime) = Handle::try_current() else {
            let cause = io::Error::other("a store works only inside a tokio runtime");
            return drop(request.reply.send(Err(sqlx::Error::Configuration(cause.into()))));
        };
        let mut inboxes = self.inboxes();
        let request = match inboxes.get(&runtime.id()) {
            Some(inbox) => match inbox.send(request) {
                Ok(()) => return,
                Err(unsent) => unsent.0,
            },
            None => request,
        };
        let (inbox, requests) = mpsc::unbounded_channel();
        inboxes.retain(|_, inbox| !inbox.is_closed());
        inboxes.insert(runtime.id(), inbox);
        drop(inboxes);
        runtime.spawn(Arc::clone(self).write(request, requests));
    }

    fn inboxes(&self) -> MutexGuard<'_, HashMap<runtime::Id, mpsc::UnboundedSender<Request>>> {
        self.inboxes.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Has idle writers give their connections back now.
    pub(super) fn dismiss(&self) {
        self.inboxes().clear();
    }

    async fn write(self: Arc<Self>, first: Request, mut requests: mpsc::UnboundedReceiver<Request>) {
        let (mut session, mut queue) = (self.database.session(), Queue::default());
        queue.push(first);
        loop {
            if !self.gatherers.is_closed() {
                let _ = timeout(GATHER, self.gatherers.closed()).await;
            }
            while let Ok(request) = requests.try_recv() {
                queue.push(request);
            }
            let batch = queue.next_batch();
            if batch.is_empty() {
                // What was sent before the inbox closes is still received.
                match timeout(LINGER, requests.recv()).await {
                    Ok(Some(request)) => queue.push(request),
                    Ok(None) => return,
                    Err(_) => requests.close(),
                }
                continue;
            }
            let total = batch.iter().map(|request| request.limit).min().unwrap_or_default();
            match commit(&mut session, batch, Limits { total, lock: SHARED_LOCK_WAIT }).await {
                Ok(()) => {}
                Err((error, batch)) if may_be_one_records(&error) => {
                    for request in batch {
                        tokio::spawn(alone(self.database.session(), request));
                    }
                }
                // Those behind would each take as long to learn the same.
                Err((error, batch)) => fail(batch.into_iter().chain(queue.drain()), error),
            }
        }
    }
}

/// Runs one request in a transaction of its own.
pub(super) async fn alone(mut session: Session, request: Request) {
    let limits = Limits::of(request.limit);
    if let Err((error, batch)) = commit(&mut session, vec![request], limits).await {
        fail(batch.into_iter(), error);
    }
}

fn fail(requests: impl Iterator<Item = Request>, error: sqlx::Error) {
    let requests: Vec<_> = requests.collect();
    for (error, request) in share(error, requests.len()).into_iter().zip(requests) {
        let _ = request.reply.send(Err(error));
    }
}

/// Answers each request, or gives them all back.
async fn commit(
    session: &mut Session,
    batch: Vec<Request>,
    limits: Limits,
) -> Result<(), (sqlx::Error, Vec<Request>)> {
    let mut groups: Vec<Vec<Request>> = Vec::new();
    for request in batch {
        let shares = |group: &&mut Vec<Request>| {
            request.statement.role.is_batched && group[0].statement.name == request.statement.name
        };
        match groups.iter_mut().find(shares) {
            Some(group) => group.push(request),
            None => groups.push(vec![request]),
        }
    }
    // A worker's look then sees what was freed beside it, and takes nothing that was being renewed.
    groups.sort_by_key(|group| !group[0].statement.role.is_batched);
    let step =
        |group: &Vec<Request>| Step::new(group[0].statement, group.iter().map(|request| &*request.object));
    let (steps, sent) = (groups.iter().map(step).collect::<Vec<_>>(), Moment::now());
    match session.commit(&steps, limits).await {
        Ok(results) => {
            // All at once, so that the answers' callers come back together.
            let dealt: Vec<_> =
                groups.iter().zip(results).flat_map(|(group, rows)| deal(group, rows)).collect();
            for (request, rows) in groups.into_iter().flatten().zip(dealt) {
                let _ = request.reply.send(Ok(Answer { rows, sent }));
            }
            Ok(())
        }
        Err(error) => Err((error, groups.into_iter().flatten().collect())),
    }
}

/// Each request's rows.
fn deal(group: &[Request], rows: Vec<Fetched>) -> Vec<Vec<Fetched>> {
    if group.len() == 1 {
        return vec![rows];
    }
    let places: HashMap<_, usize> =
        group.iter().zip(0..).map(|(it, place)| ((&*it.id.name, &*it.id.key), place)).collect();
    let mut dealt: Vec<Vec<_>> = group.iter().map(|_| Vec::new()).collect();
    for row in rows {
        if let Some(place) = row.text("name").zip(row.text("key")).and_then(|id| places.get(&id).copied()) {
            dealt[place].push(row);
        }
    }
    dealt
}

/// Under overload, work that has a lease to lose goes ahead of work that has none.
#[derive(Default)]
struct Queue([VecDeque<Request>; 2]);

impl Queue {
    fn push(&mut self, request: Request) {
        self.0[usize::from(request.can_wait)].push_back(request);
    }

    fn drain(&mut self) -> impl Iterator<Item = Request> {
        self.0.iter_mut().flat_map(|lane| lane.drain(..))
    }

    /// A statement changes a record once, so a second request for one is left for the next batch.
    fn next_batch(&mut self) -> Vec<Request> {
        let (mut batch, mut ids) = (Vec::new(), HashSet::new());
        for lane in &mut self.0 {
            let (mut left, mut bytes) = (Vec::new(), 0);
            for _ in 0..MOST_REQUESTS {
                let Some(request) = (bytes < MOST_BYTES).then(|| lane.pop_front()).flatten() else { break };
                if request.statement.role.is_batched && !ids.insert(Arc::clone(&request.id)) {
                    left.push(request);
                } else {
                    bytes += request.object.len();
                    batch.push(request);
                }
            }
            left.into_iter().rev().for_each(|request| lane.push_front(request));
        }
        batch
    }
}
