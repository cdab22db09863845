//! A store, and the way in which a transition reaches its writer.

use std::fmt;
use std::ops::RangeInclusive;
use std::sync::{Arc, PoisonError, RwLock};
use std::time::Duration;

use futures_util::FutureExt;
use tokio::runtime::Handle;
use tokio::sync::{broadcast, mpsc, oneshot, watch};
use tokio::time::{Sleep, timeout};

use super::alarms::Alarms;
use super::clock::Timestamp;
use super::database::{CommitError, Database, DbRow};
use super::error::check_text;
use super::lease::Lease;
use super::test_clock::ClockHold;
use super::transition::{Id, Transition};
use super::worker::Offers;
use super::writer::{self, Committed, WriteRequest};
use super::{DurableError, MAX_NAME_BYTES};
use crate::platform::unless;

const DEFAULT_LEASE: Duration = Duration::from_secs(30);
const LEASES: RangeInclusive<Duration> = Duration::from_millis(10)..=Duration::from_secs(24 * 3600);

/// The database that holds durable work. Clones share one pool, and their writes share commits.
///
/// One thread, which the first store of a process starts, makes the commits and renews the leases of all of
/// them.
#[derive(Clone)]
pub struct Store {
    shared: Arc<StoreState>,
    pub(super) lease: Duration,
    pub(super) prepares_enqueue: bool,
}

struct StoreState {
    database: Arc<dyn Database>,
    /// The runtime for the writer, the renewals and the background writes.
    background: Handle,
    /// The channel to the writer. It is `None` once the store is closed.
    requests: RwLock<Option<mpsc::UnboundedSender<WriteRequest>>>,
    gatherers: watch::Sender<()>,
    /// The writer holds a receiver of this, so that `close` can wait for it to end.
    writer: watch::Sender<()>,
    /// Each background write holds a receiver of this, so that `close` can wait for them.
    background_writes: watch::Sender<()>,
    /// Tells workers that a name may have work. `None` means that any name may.
    notices: broadcast::Sender<Option<Arc<Id>>>,
    offers: Offers,
    alarms: Arc<Alarms>,
    /// The task that rings the alarms ends when this is dropped.
    _alive: oneshot::Sender<()>,
}

/// What a transition has done, once it is committed.
pub(super) struct Applied {
    /// The rows that it returned. For a write, they are the rows that it changed.
    pub(super) rows: Vec<Arc<DbRow>>,
    /// The lease that it has granted, which is being renewed already.
    pub(super) lease: Option<Lease>,
    /// When its transaction was sent.
    pub(super) sent: Timestamp,
    /// A call's insert has found a record with another input.
    pub(super) met_other_input: bool,
}

impl Applied {
    pub(super) fn matched(&self) -> bool {
        !self.rows.is_empty()
    }
}

impl Store {
    pub(super) fn new(database: Arc<dyn Database>, background: Handle) -> Self {
        let (sender, requests) = mpsc::unbounded_channel();
        let [gatherers, writer, background_writes] = [(); 3].map(watch::Sender::new);
        let is_writing = writer.subscribe();
        let write = writer::write(Arc::clone(&database), requests, gatherers.clone());
        background.spawn(write.map(|()| drop(is_writing)));
        let (alarms, (alive, gone)) = (Arc::<Alarms>::default(), oneshot::channel());
        let ringing = Arc::clone(&alarms);
        background.spawn(async move { unless(gone, ringing.run()).await });
        let shared = StoreState {
            database,
            background,
            requests: RwLock::new(Some(sender)),
            gatherers,
            writer,
            background_writes,
            notices: broadcast::Sender::new(256),
            offers: Offers::default(),
            alarms,
            _alive: alive,
        };
        Self { shared: Arc::new(shared), lease: DEFAULT_LEASE, prepares_enqueue: false }
    }

    /// Sets how long a silent holder keeps its work. The default is 30 seconds.
    ///
    /// A lease is renewed each third of this, so an attempt may run for any time. A short lease recovers
    /// sooner from a crash, and gives up sooner on a slow database. With one outside 10ms to 24h, calls fail
    /// with [`DurableError::Invalid`].
    #[must_use]
    pub fn with_lease(self, lease: Duration) -> Self {
        Self { lease, ..self }
    }

    /// Makes [`in_transaction`](super::Enqueue::in_transaction) use a named prepared statement on Postgres,
    /// which about halves its cost.
    ///
    /// Call it if your own queries are prepared, as sqlx's are by default. Behind a pooler that does not
    /// track prepared statements, such as PgBouncer before 1.21, it makes your transactions fail.
    #[must_use]
    pub fn with_prepared_enqueue(self) -> Self {
        Self { prepares_enqueue: true, ..self }
    }

    /// Closes the store, for every clone. It first waits for the last writes of calls that were dropped.
    ///
    /// A pool that came from the application stays open.
    pub async fn close(&self) {
        self.background_writes_done().await;
        self.shared.requests.write().unwrap_or_else(PoisonError::into_inner).take();
        let shared = Arc::clone(&self.shared);
        self.in_background(async move {
            shared.writer.closed().await;
            shared.database.close().await;
        })
        .await;
    }

    pub(super) fn is_closed(&self) -> bool {
        self.shared.requests.read().unwrap_or_else(PoisonError::into_inner).is_none()
    }

    pub(super) fn database(&self) -> &dyn Database {
        &*self.shared.database
    }

    pub(super) fn background(&self) -> &Handle {
        &self.shared.background
    }

    pub(super) fn offers(&self) -> &Offers {
        &self.shared.offers
    }

    pub(super) fn alarms(&self) -> &Alarms {
        &self.shared.alarms
    }

    pub(super) fn now(&self) -> Timestamp {
        self.database().now()
    }

    /// Sleeps on the store's own clock, which runs even if the caller's is paused.
    pub(super) fn sleep(&self, time: Duration) -> Sleep {
        let _inside = self.background().enter();
        tokio::time::sleep(time)
    }

    /// Checks that `name` and this store's lease are valid.
    pub(super) fn check(&self, name: &str) -> Result<(), DurableError> {
        if !LEASES.contains(&self.lease) {
            return Err(DurableError::Invalid(format!(
                "a lease of {:?} is out of range; use 10ms to 24h",
                self.lease
            )));
        }
        check_text("name", name, MAX_NAME_BYTES)
    }

    /// Returns the longest that a transaction may take. A renewal that takes this long still has time for a
    /// second try.
    pub(super) fn time_limit(&self) -> Duration {
        (self.lease / 3).clamp(Duration::from_secs(3), Duration::from_secs(10))
    }

    /// Sends a transition to the next shared commit, once. It is made even if the reply is dropped.
    pub(super) fn apply(
        &self,
        id: &Arc<Id>,
        transition: &Transition,
    ) -> impl Future<Output = Result<Applied, CommitError>> + Send + use<> {
        self.apply_and(id, transition, 0, |answer| answer)
    }

    /// Like `apply`, but the writer itself passes the result through `then`. So that happens even if the
    /// caller's task is busy or gone. The rows are expected to have `reply_size` bytes.
    pub(super) fn apply_and<T: Send + 'static, Then: FnOnce(Applied) -> T + Send + 'static>(
        &self,
        id: &Arc<Id>,
        transition: &Transition,
        reply_size: usize,
        then: Then,
    ) -> impl Future<Output = Result<T, CommitError>> + Send + use<T, Then> {
        let (store, subject, clock) = (self.clone(), Arc::clone(id), ClockHold::new(self.background()));
        let (grant, inserted, frees_work) =
            (transition.grant(), transition.inserted_token(), transition.frees_work());
        let (is_in_burst, (reply, replied)) = (!self.shared.gatherers.is_closed(), oneshot::channel());
        let answer = move |result: Result<Committed, CommitError>| {
            let result = result.map(|Committed { mut rows, sent, token }| {
                let fence = |row: &DbRow| row.number("fence").ok().flatten();
                let met_other_input = inserted.is_some() && rows.iter().any(|row| fence(row) != token);
                rows.retain(|row| inserted.is_none() || fence(row) == inserted);
                let lease = grant
                    .filter(|_| !rows.is_empty())
                    .map(|grant| Lease::start(&store, &subject, grant, sent));
                if frees_work && !rows.is_empty() {
                    store.announce(Some(subject));
                }
                then(Applied { rows, lease, sent, met_other_input })
            });
            // The callers of one burst soon send the next, so the writer waits a moment until they have all
            // taken their results.
            let _ = reply.send((result, is_in_burst.then(|| store.gather())));
            let _held_until_now = clock;
        };
        let (statement, fields) = transition.statement(id, self.lease);
        let object = fields.into_json();
        self.submit(WriteRequest {
            id: Arc::clone(id),
            statement,
            size: object.len() + reply_size,
            object,
            merge: transition.merge(),
            can_wait: transition.can_wait(),
            token: inserted,
            limit: self.time_limit(),
            answer: Box::new(answer),
        });
        replied.map(|reply| match reply {
            Ok((result, _gathering)) => result,
            // Only a writer that has panicked leaves a request unanswered.
            Err(_) => Err(CommitError::at_commit(sqlx::Error::WorkerCrashed)),
        })
    }

    fn submit(&self, request: WriteRequest) {
        let requests = self.shared.requests.read().unwrap_or_else(PoisonError::into_inner);
        let unsent = match &*requests {
            Some(requests) => requests.send(request).err().map(|unsent| unsent.0),
            None => Some(request),
        };
        drop(requests);
        if let Some(request) = unsent {
            (request.answer)(Err(CommitError::refused(sqlx::Error::PoolClosed)));
        }
    }

    /// Returns a guard. While it lives, the next commit waits a moment for what its holder is about to apply.
    pub(super) fn gather(&self) -> watch::Receiver<()> {
        self.shared.gatherers.subscribe()
    }

    /// Runs `work` on the store's thread. Returns `None` if it panics.
    pub(super) async fn in_background<T: Send + 'static>(
        &self,
        work: impl Future<Output = T> + Send + 'static,
    ) -> Option<T> {
        let _clock = ClockHold::new(self.background());
        self.background().spawn(work).await.ok()
    }

    /// Makes a write in the background, for a future that has been dropped.
    pub(super) fn write_in_background(&self, write: impl Future + Send + 'static) {
        let held = (self.shared.background_writes.subscribe(), ClockHold::new(self.background()));
        self.background().spawn(write.map(|_| drop(held)));
    }

    /// Waits for the background writes, but no longer than one transaction may take.
    pub(super) async fn background_writes_done(&self) {
        let (background_writes, limit) = (self.shared.background_writes.clone(), self.time_limit());
        self.in_background(async move { timeout(limit, background_writes.closed()).await }).await;
    }

    pub(super) fn announce(&self, id: Option<Arc<Id>>) {
        // An error means that no worker listens.
        let _ = self.shared.notices.send(id);
    }

    pub(super) fn notices(&self) -> broadcast::Receiver<Option<Arc<Id>>> {
        self.shared.notices.subscribe()
    }
}

/// This leaves out the pool, whose own `Debug` shows its password.
impl fmt::Debug for Store {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Store").field("lease", &self.lease).finish_non_exhaustive()
    }
}
