//! Opening a store, and the one way to it: `apply`.

use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use tokio::runtime::Handle;
use tokio::sync::{broadcast, oneshot, watch};
use tokio::time::{Instant, sleep, timeout};

use super::clock::in_real_time;
use super::connect::{Access, connect};
use super::database::Database;
use super::error::check_text;
use super::migrate::migrate;
use super::record::Row;
use super::transition::{Id, Transition};
use super::writer::{Answer, Request, Writers, alone};
use super::{DurableError, MAX_NAME_BYTES};
use crate::Transient;

const DEFAULT_LEASE: Duration = Duration::from_secs(30);
const LEASES: std::ops::RangeInclusive<Duration> = Duration::from_millis(10)..=Duration::from_secs(24 * 3600);

/// The database that holds durable work. Clones share one pool, and their writes share commits.
#[derive(Clone)]
pub struct Store {
    shared: Arc<Shared>,
    pub(super) lease: Duration,
}

struct Shared {
    writers: Arc<Writers>,
    /// Tells workers of a name that may have work, or with `None` that any may.
    news: broadcast::Sender<Option<Arc<Id>>>,
    /// Each write that goes on in the background holds a receiver.
    errands: watch::Sender<()>,
}

impl Store {
    /// Opens `sqlite://path` or `postgres://…`, and creates or upgrades the tables.
    ///
    /// An SQLite file is created if it is missing, and put in WAL mode. Any number of processes may open
    /// one store at once.
    ///
    /// # Errors
    ///
    /// If the database cannot be reached or written, is corrupt, or comes from a newer release. It is
    /// then left as it was.
    pub async fn open(url: &str) -> Result<Self, DurableError> {
        let store = Self::at(url, Access::CreateOrUpgrade).await?;
        #[cfg(feature = "sqlite")]
        #[cfg_attr(not(feature = "postgres"), expect(irrefutable_let_patterns))]
        if let Database::Sqlite(pool) = store.database() {
            // Only now that the file is known to be ours to change. Openers that switch at the same
            // time get "busy" at once, whatever the busy timeout.
            let mut tries = Tries::within(DEFAULT_LEASE);
            while let Err(error) = in_real_time(sqlx::query("PRAGMA journal_mode = WAL").execute(pool)).await
            {
                tries.outwait(DurableError::Database(error), DurableError::may_pass).await?;
            }
        }
        Ok(store)
    }

    /// Opens a store that exists and has this release's format. It creates and upgrades nothing, so it suits a
    /// tool that may be newer than the application.
    ///
    /// # Errors
    ///
    /// As for [`open`](Self::open), but that a read-only store opens. [`DurableError::Invalid`] if there is
    /// no store, or one of an older format.
    pub async fn open_existing(url: &str) -> Result<Self, DurableError> {
        Self::at(url, Access::AsItIs).await
    }

    /// A store on the application's own SQLite pool, whose settings stay as they are.
    ///
    /// # Errors
    ///
    /// As for [`open`](Self::open).
    #[cfg(feature = "sqlite")]
    pub async fn from_sqlite_pool(pool: sqlx::SqlitePool) -> Result<Self, DurableError> {
        Self::on(Database::Sqlite(pool), Access::CreateOrUpgrade).await
    }

    /// A store on the application's own Postgres pool. Leave a connection free to renew leases.
    ///
    /// # Errors
    ///
    /// As for [`open`](Self::open).
    #[cfg(feature = "postgres")]
    pub async fn from_postgres_pool(pool: sqlx::PgPool) -> Result<Self, DurableError> {
        let server = super::database::postgres::Server::new(pool);
        Self::on(Database::Postgres(server), Access::CreateOrUpgrade).await
    }

    async fn at(url: &str, access: Access) -> Result<Self, DurableError> {
        let database = in_real_time(connect(url, access)).await?;
        let store = Self::on(database.clone(), access).await;
        if store.is_err() {
            in_real_time(database.close()).await;
        }
        store
    }

    async fn on(database: Database, access: Access) -> Result<Self, DurableError> {
        in_real_time(migrate(&database, access)).await?;
        Ok(Self::new(database))
    }

    pub(super) fn new(database: Database) -> Self {
        let (news, errands) = (broadcast::Sender::new(256), watch::Sender::new(()));
        Self {
            shared: Arc::new(Shared { writers: Writers::new(database), news, errands }),
            lease: DEFAULT_LEASE,
        }
    }

    /// Sets how long a silent holder keeps its work. The default is 30 seconds.
    ///
    /// A running attempt renews its lease each third of this, so it may run for any time. A short lease
    /// recovers sooner from a crash, and gives up sooner on a slow database. With one outside 10ms to 24h,
    /// calls fail with [`DurableError::Invalid`].
    #[must_use]
    pub fn with_lease(self, lease: Duration) -> Self {
        Self { lease, ..self }
    }

    /// Closes the pool, for every clone and for an application that shares it. What dropped calls still have
    /// to write is written first.
    pub async fn close(&self) {
        self.errands_done().await;
        self.shared.writers.dismiss();
        in_real_time(self.database().close()).await;
    }

    pub(super) fn database(&self) -> &Database {
        &self.shared.writers.database
    }

    /// Whether work can be done under `name` with this store's settings.
    pub(super) fn check(&self, name: &str) -> Result<(), DurableError> {
        if !LEASES.contains(&self.lease) {
            return Err(DurableError::Invalid(format!(
                "a lease of {:?} is out of range; use 10ms to 24h",
                self.lease
            )));
        }
        check_text("name", name, MAX_NAME_BYTES)
    }

    /// The longest that a transaction may take. A renewal that reaches it has time for a second try.
    pub(super) fn time_limit(&self) -> Duration {
        (self.lease / 3).clamp(Duration::from_secs(3), Duration::from_secs(10))
    }

    /// Sends a transition to the next shared commit. It runs even if the reply is dropped.
    pub(super) fn apply(&self, id: &Arc<Id>, transition: &Transition) -> Reply {
        let (request, answer) = request(id, transition, self.time_limit());
        self.shared.writers.submit(request);
        let news = transition.frees_work().then(|| (self.clone(), Arc::clone(id)));
        Reply { answer, news }
    }

    /// While this lives, the next commit waits a moment for what its holder is about to apply.
    pub(super) fn gather(&self) -> watch::Receiver<()> {
        self.shared.writers.gatherers.subscribe()
    }

    /// Like `apply`, for an operator's read, which must neither wait for writes nor hold them up.
    pub(super) async fn read(
        &self,
        id: &Arc<Id>,
        query: &Transition,
        limit: Duration,
    ) -> Result<Answer, DurableError> {
        let (request, answer) = request(id, query, limit);
        alone(self.database().session(), request).await;
        Reply { answer, news: None }.await
    }

    /// Applies a transition for a caller who has nothing to lose yet, and so outwaits only hiccups.
    pub(super) async fn ask(&self, id: &Arc<Id>, transition: &Transition) -> Result<Answer, DurableError> {
        let mut tries = Tries::within(self.time_limit());
        loop {
            match self.apply(id, transition).await {
                Err(error) => tries.outwait(error, DurableError::is_hiccup).await?,
                answer => return answer,
            }
        }
    }

    pub(super) async fn peek(&self, id: &Arc<Id>, with_input: bool) -> Result<Option<Row>, DurableError> {
        self.ask(id, &Transition::Peek { with_input }).await?.rows.first().map(Row::read).transpose()
    }

    /// Writes what has happened, through any trouble that may pass. `false` means that the fence refused it.
    pub(super) async fn conclude(
        &self,
        id: &Arc<Id>,
        mut transition: Transition,
        patience: Duration,
    ) -> Result<bool, DurableError> {
        let mut tries = Tries::within(patience);
        loop {
            match self.apply(id, &transition).await {
                Ok(answer) if answer.matched() => return Ok(true),
                Ok(_) => break,
                Err(error) if error.is_untranslatable() && transition.make_ascii() => {}
                Err(error) => tries.outwait(error, DurableError::may_pass).await?,
            }
        }
        if let Some(token) = transition.ended_lease() {
            self.vacate(id, token).await;
        }
        Ok(tries.may_have_applied)
    }

    /// Lets new work start, where the work that `token` held has been replaced or removed. If this fails, the
    /// lease runs out by itself.
    pub(super) async fn vacate(&self, id: &Arc<Id>, token: i64) {
        if self.ask(id, &Transition::Vacate { token }).await.is_ok_and(|answer| answer.matched()) {
            let _ = self.ask(id, &Transition::Sweep).await;
        }
    }

    /// Runs what a dropped future still has to write. With no runtime, leases run out as after a crash.
    pub(super) fn send_errand(&self, errand: impl Future + Send + 'static) {
        if let Ok(runtime) = Handle::try_current() {
            let running = self.shared.errands.subscribe();
            runtime.spawn(async move {
                errand.await;
                drop(running);
            });
        }
    }

    /// Waits for the errands, unless the database keeps them too long.
    pub(super) async fn errands_done(&self) {
        let _ = timeout(self.time_limit(), self.shared.errands.closed()).await;
    }

    pub(super) fn announce(&self, id: Option<Arc<Id>>) {
        // An error means that no worker listens.
        let _ = self.shared.news.send(id);
    }

    pub(super) fn news(&self) -> broadcast::Receiver<Option<Arc<Id>>> {
        self.shared.news.subscribe()
    }
}

/// A pool's own `Debug` shows its password.
impl fmt::Debug for Store {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Store").field("lease", &self.lease).finish_non_exhaustive()
    }
}

fn request(
    id: &Arc<Id>,
    transition: &Transition,
    limit: Duration,
) -> (Request, oneshot::Receiver<sqlx::Result<Answer>>) {
    let ((statement, object), (reply, answer)) = (transition.lower(id), oneshot::channel());
    (Request { id: Arc::clone(id), statement, object, can_wait: transition.can_wait(), limit, reply }, answer)
}

/// The answer to a transition, once it is committed.
pub(super) struct Reply {
    answer: oneshot::Receiver<sqlx::Result<Answer>>,
    news: Option<(Store, Arc<Id>)>,
}

impl Future for Reply {
    type Output = Result<Answer, DurableError>;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        // A writer leaves a request unanswered only when its runtime shuts down.
        let answer = ready!(Pin::new(&mut self.answer).poll(cx)).unwrap_or(Err(sqlx::Error::WorkerCrashed));
        if let Some((store, id)) = self.news.take().filter(|_| answer.as_ref().is_ok_and(Answer::matched)) {
            store.announce(Some(id));
        }
        Poll::Ready(answer.map_err(DurableError::Database))
    }
}

/// The pauses between tries of a transition.
pub(super) struct Tries {
    patience: Duration,
    /// Patience runs from the first failure, since time in the queue is no trouble.
    first_failure: Option<Instant>,
    pause: Duration,
    /// A try may have been applied with only its reply lost.
    pub(super) may_have_applied: bool,
}

impl Tries {
    pub(super) fn within(patience: Duration) -> Self {
        Self { patience, first_failure: None, pause: Duration::from_millis(5), may_have_applied: false }
    }

    /// Pauses for another try, or gives `error` back.
    pub(super) async fn outwait(
        &mut self,
        error: DurableError,
        may_pass: fn(&DurableError) -> bool,
    ) -> Result<(), DurableError> {
        // A refusal is nearly always that of a new connection. If it is not, we only take our own write for another's.
        let is_refusal = |error: &sqlx::Error| matches!(error, sqlx::Error::Io(error) if error.kind() == std::io::ErrorKind::ConnectionRefused);
        self.may_have_applied |=
            matches!(&error, DurableError::Database(error) if !error.had_no_effect() && !is_refusal(error));
        let spent = self.first_failure.get_or_insert_with(Instant::now).elapsed();
        if !may_pass(&error) || spent + self.pause >= self.patience {
            return Err(error);
        }
        sleep(self.pause).await;
        self.pause = Duration::from_secs(1).min(self.pause * 2);
        Ok(())
    }
}
