//! Shares commits between callers. Requests that arrive while one transaction runs go into the next, and are
//! answered after its commit.

mod queue;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{mpsc, watch};
use tokio::time::{Instant, sleep_until, timeout, timeout_at};

use self::queue::{Batch, Merged, WriteQueue};
use super::clock::Timestamp;
use super::database::{CommitError, Database, DbRow, ErrorScope, Limits, Session, Step};
use super::sql::Statement;
use super::transition::{Id, Merge};

/// The longest that the writer waits for the rest of a burst.
const GATHER: Duration = Duration::from_millis(1);
/// How long an idle writer keeps its connection.
const LINGER: Duration = Duration::from_millis(50);
/// How long a transaction waits for a locked record. It is short, since all other writes wait meanwhile.
const LOCK_WAIT: Duration = Duration::from_millis(10);
/// How long writes are tried again while a whole SQLite database is locked.
const DATABASE_LOCK_WAIT: Duration = Duration::from_secs(30);

pub(super) struct WriteRequest {
    pub(super) id: Arc<Id>,
    pub(super) statement: &'static Statement,
    pub(super) object: String,
    /// The bytes that it sends, or expects back.
    pub(super) size: usize,
    pub(super) merge: Option<Merge>,
    pub(super) can_wait: bool,
    /// The token that it writes, if it is an insert.
    pub(super) token: Option<i64>,
    /// The time limit for its transaction, and for its wait for a locked record.
    pub(super) limit: Duration,
    /// Receives the result. The writer calls this, so it must not block.
    pub(super) answer: Box<dyn FnOnce(Result<Committed, CommitError>) + Send>,
}

/// One request's part of a commit.
#[derive(Clone)]
pub(super) struct Committed {
    /// The rows that it returned. For a write, they are the rows that it changed.
    pub(super) rows: Vec<Arc<DbRow>>,
    /// A lease that the transaction began or renewed runs from no earlier than this.
    pub(super) sent: Timestamp,
    /// The token of the request that was really made, if several were merged.
    pub(super) token: Option<i64>,
}

/// Commits the `requests` of one store on one connection, until their sender is dropped.
///
/// A task that is submitting a burst holds a receiver of `gatherers`, so that the burst is not split.
pub(super) async fn write(
    database: Arc<dyn Database>,
    mut requests: mpsc::UnboundedReceiver<WriteRequest>,
    gatherers: watch::Sender<()>,
) {
    let mut writer = Writer { session: database.session(), database, queue: WriteQueue::default() };
    loop {
        if !gatherers.is_closed() {
            let _ = timeout(GATHER, gatherers.closed()).await;
        }
        while let Ok(request) = requests.try_recv() {
            writer.queue.push(request);
        }
        if writer.take_turn().await {
            continue;
        }
        let suspect_at = writer.queue.next_suspect_at();
        let wake_at = suspect_at.unwrap_or_else(|| Instant::now() + LINGER);
        let request = match (timeout_at(wake_at, requests.recv()).await, suspect_at) {
            (Ok(Some(request)), _) => request,
            (_, Some(at)) => {
                sleep_until(at).await;
                continue;
            }
            (_, None) => {
                writer.session = writer.database.session();
                let Some(request) = requests.recv().await else { return };
                request
            }
        };
        writer.queue.push(request);
    }
}

struct Writer {
    database: Arc<dyn Database>,
    session: Box<dyn Session>,
    queue: WriteQueue,
}

impl Writer {
    /// Commits the next batch, and then tries one that has failed before. Says whether there was either.
    async fn take_turn(&mut self) -> bool {
        let batches = [self.queue.next_batch(), self.queue.next_suspect()];
        let is_busy = batches.iter().any(Option::is_some);
        for batch in batches.into_iter().flatten() {
            self.commit(batch).await;
        }
        is_busy
    }

    async fn commit(&mut self, batch: Batch) {
        let (total, Batch { requests, since }) = (batch.limit(), batch);
        let groups = by_statement(requests);
        let step = |group: &Vec<Merged>| {
            Step::new(group[0].made().statement, group.iter().map(|it| &*it.made().object))
        };
        let (steps, sent) = (groups.iter().map(step).collect::<Vec<_>>(), self.database.now());
        match self.session.commit(&steps, Limits { total, lock: LOCK_WAIT }).await {
            Ok(results) => {
                // All rows are distributed before any caller is answered, so that the callers come back
                // together.
                let distributed: Vec<_> = groups
                    .iter()
                    .zip(results)
                    .flat_map(|(group, rows)| distribute_rows(group, rows))
                    .collect();
                for (merged, rows) in groups.into_iter().flatten().zip(distributed) {
                    let token = merged.made().token;
                    merged.answer(Ok(Committed { rows, sent, token }));
                }
            }
            Err(error) => self.fail(Batch { requests: groups.into_iter().flatten().collect(), since }, error),
        }
    }

    /// Gives `error` to the requests that it affects, and tries the others again.
    fn fail(&mut self, batch: Batch, error: CommitError) {
        let waited = batch.since.elapsed();
        match error.scope() {
            ErrorScope::Record if batch.is_divisible() => self.queue.divide(batch),
            ErrorScope::LockedRecord if batch.requests.len() > 1 => self.queue.divide(batch),
            ErrorScope::LockedRecord if waited < batch.limit() => self.queue.wait_for_lock(batch),
            ErrorScope::LockedDatabase if waited < DATABASE_LOCK_WAIT => self.queue.wait_for_lock(batch),
            ErrorScope::Record | ErrorScope::LockedRecord => batch.fail(&error),
            ErrorScope::LockedDatabase | ErrorScope::Database => {
                batch.fail(&error);
                // The queued requests would each take as long to get the same error. They have not been sent,
                // so they are not in doubt.
                self.queue.fail(&CommitError { is_in_doubt: false, ..error });
            }
        }
    }
}

/// Groups the requests that one statement can serve.
fn by_statement(requests: Vec<Merged>) -> Vec<Vec<Merged>> {
    let mut groups: Vec<Vec<Merged>> = Vec::new();
    for request in requests {
        let statement = request.made().statement;
        let shares = |group: &&mut Vec<Merged>| {
            statement.role.is_batched && group[0].made().statement.name == statement.name
        };
        match groups.iter_mut().find(shares) {
            Some(group) => group.push(request),
            None => groups.push(vec![request]),
        }
    }
    // Writes to single records go first. A worker then reserves what they have freed, and nothing that they
    // have renewed.
    groups.sort_by_key(|group| !group[0].made().statement.role.is_batched);
    groups
}

/// Returns the rows of each request in `group`.
fn distribute_rows(group: &[Merged], rows: Vec<DbRow>) -> Vec<Vec<Arc<DbRow>>> {
    let rows = rows.into_iter().map(Arc::new);
    if group.len() == 1 {
        return vec![rows.collect()];
    }
    let ids = group.iter().map(|merged| &merged.made().id);
    let places: HashMap<_, usize> = ids.map(|id| (&*id.name, &*id.key)).zip(0..).collect();
    let mut distributed = vec![Vec::new(); group.len()];
    for row in rows {
        if let Some(place) = row.text("name").zip(row.text("key")).and_then(|id| places.get(&id).copied()) {
            distributed[place].push(row);
        }
    }
    distributed
}
