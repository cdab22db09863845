//! Running unfinished records as they fall due.

use std::future::pending;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::stream::{FuturesUnordered, StreamExt};
use serde::de::DeserializeOwned;
use tokio::time::{Instant, sleep};

use super::database::{Param, millis};
use super::lease::new_token;
use super::record::Row;
use super::ticket::{Ticket, Use, wrong_key};
use super::{DurableError, Store, sql};
use crate::classify::ErrorText;
use crate::platform::unless;
use crate::protocol::report;

/// How long a due record is left for a live caller that is sitting out the same wait.
pub(super) const GRACE: Duration = Duration::from_millis(100);
/// The longest that an idle worker goes without looking for new records.
const POLL: Duration = Duration::from_millis(500);
/// How many leases pass before `resume` tries the records that are set aside. In a rolling deploy, an older
/// worker may have set aside what this one can read.
const LEASES_ASIDE: u32 = 20;

impl Store {
    /// Runs the unfinished records of `name` as they fall due, at most `concurrency` at a time, for ever.
    ///
    /// `call` gets a record's key and its input, and must await the annotated function with that key.
    /// Where none was stored, the input is JSON `null`, which `()` reads. Any number of processes may
    /// resume one name.
    ///
    /// A wait takes no slot and no memory. When an attempt fails and another is to follow, the future from
    /// `call` is dropped, and `call` is called again when the record is due. Code after the await therefore
    /// sees only final results, and a [`Control`](crate::Control) shows the wait as cancelled.
    ///
    /// All attempts share the caller's task, so one that blocks can cost the others their leases. One that
    /// panics counts as a crash, and the others go on.
    ///
    /// A record that does not decode, or for which the function makes another key, is reported as a
    /// `tracing` event and listed as [unreadable](super::RecordState::Unreadable). It is tried again when a
    /// worker starts, and every 20 leases. While the database is down, this keeps trying.
    ///
    /// # Errors
    ///
    /// If `concurrency` is 0, or the store is closed, corrupt or forbidden. A read-only SQLite file is an
    /// error too; a read-only Postgres may be failing over, and is waited out.
    pub async fn resume<Input, F>(
        &self,
        name: &str,
        concurrency: usize,
        call: impl FnMut(String, Input) -> F,
    ) -> Result<(), DurableError>
    where
        Input: DeserializeOwned,
        F: Future,
    {
        Worker::new(self, name, false).run(concurrency, call).await
    }

    /// Like [`resume`](Self::resume), but returns once no record of `name` is pending or running.
    ///
    /// # Errors
    ///
    /// As for [`resume`](Self::resume).
    pub async fn drain<Input, F>(
        &self,
        name: &str,
        concurrency: usize,
        call: impl FnMut(String, Input) -> F,
    ) -> Result<(), DurableError>
    where
        Input: DeserializeOwned,
        F: Future,
    {
        Worker::new(self, name, true).run(concurrency, call).await
    }
}

/// What a look at the store found.
enum Found {
    Due(Vec<Row>),
    NothingFor(Duration),
    NothingLeft,
}

struct Worker<'a> {
    store: &'a Store,
    name: &'a str,
    stop_when_empty: bool,
    /// The database's clock and ours when they were last compared.
    clocks: Option<(i64, Instant)>,
    brought_back: Option<Instant>,
}

impl<'a> Worker<'a> {
    fn new(store: &'a Store, name: &'a str, stop_when_empty: bool) -> Self {
        Self { store, name, stop_when_empty, clocks: None, brought_back: None }
    }

    async fn run<Input, F>(
        mut self,
        concurrency: usize,
        mut call: impl FnMut(String, Input) -> F,
    ) -> Result<(), DurableError>
    where
        Input: DeserializeOwned,
        F: Future,
    {
        let (store, name) = (self.store, self.name);
        store.check(name)?;
        if concurrency == 0 {
            return Err(DurableError::Invalid("a concurrency of 0 would run nothing; use 1 or more".into()));
        }
        let mut running = FuturesUnordered::new();
        loop {
            if running.len() >= concurrency {
                running.next().await;
                continue;
            }
            let look = self.look(concurrency - running.len());
            // Attempts go on meanwhile: they have leases to renew, and may hold the pool's connections.
            let attempts = async {
                while running.next().await.is_some() {}
                pending::<()>().await;
            };
            let pause = match unless(attempts, look).await.unwrap_or(Ok(Found::NothingFor(POLL))) {
                Ok(Found::Due(rows)) => {
                    for mut row in rows {
                        let work = decode(&mut row).map(|input| {
                            catch_unwind(AssertUnwindSafe(|| call(row.key.clone(), input))).ok()
                        });
                        running.push(run_one(store, name, row, work));
                    }
                    continue;
                }
                Ok(Found::NothingLeft) if self.stop_when_empty && running.is_empty() => return Ok(()),
                Ok(Found::NothingLeft) => POLL,
                Ok(Found::NothingFor(pause)) => pause.min(POLL),
                Err(error) if error.may_pass() => {
                    report::trouble(
                        name,
                        "cannot look for due work, and will try again",
                        ErrorText::Display(&error),
                    );
                    POLL
                }
                Err(error) => return Err(error),
            };
            if running.is_empty() {
                sleep(pause).await;
            } else {
                unless(running.next(), sleep(pause)).await;
            }
        }
    }

    async fn look(&mut self, slots: usize) -> Result<Found, DurableError> {
        let (database, name) = (&self.store.database, self.name.into());
        let slots = Param::Number(slots.try_into().unwrap_or(i64::MAX));
        let rows = database
            .rows(sql::RESERVE, &[name, new_token().into(), self.store.lease.into(), GRACE.into(), slots])
            .await?;
        if !rows.is_empty() {
            return Ok(Found::Due(rows));
        }
        self.tidy().await?;
        Ok(match database.number(sql::NEXT_DUE, &[name]).await? {
            // The floor keeps a worker from spinning on a record that another has locked.
            Some(left) => Found::NothingFor(millis(left.saturating_add(GRACE.as_millis() as i64).max(5))),
            None => Found::NothingLeft,
        })
    }

    /// Scans the name's records, so it runs only when idle, and seldom does more than read the clock.
    async fn tidy(&mut self) -> Result<(), DurableError> {
        let (database, name) = (&self.store.database, [self.name.into()]);
        let passed = self.clocks.map(|(then, at)| (then, at.elapsed()));
        let now = database.number(sql::CLOCK, &[]).await?.unwrap_or_default();
        let read_at = Instant::now();
        let is_old = |at: Instant| !self.stop_when_empty && at.elapsed() > self.store.lease * LEASES_ASIDE;
        if self.brought_back.is_none_or(is_old) {
            database.execute(sql::BRING_BACK, &name).await?;
            self.brought_back = Some(read_at);
        }
        if passed.is_none_or(|(then, passed)| now < then || millis(now - then) + POLL < passed) {
            database.execute(sql::REBASE_ALL, &name).await?;
        }
        self.clocks = Some((now, read_at));
        Ok(())
    }
}

fn decode<Input: DeserializeOwned>(row: &mut Row) -> Result<Input, DurableError> {
    row.terms()?;
    serde_json::from_str(row.input.take().as_deref().unwrap_or("null")).map_err(|cause| {
        // serde's own message would quote the input, and arguments are never logged.
        let (wanted, column) = (std::any::type_name::<Input>(), cause.column());
        DurableError::Unreadable(format!(
            "the stored input does not decode as `{wanted}`, at column {column} of its JSON"
        ))
    })
}

/// `work` is `None` if the closure has panicked already. A panic must not end the other attempts.
async fn run_one(store: &Store, name: &str, row: Row, work: Result<Option<impl Future>, DurableError>) {
    let (key, token) = (row.key.clone(), row.token);
    let used = match work {
        Err(error) => return set_aside(store, name, &key, token, &error).await,
        Ok(None) => None,
        Ok(Some(work)) => AssertUnwindSafe(Ticket::offer(name, row, work)).catch_unwind().await.ok(),
    };
    let what = match used {
        Some(Use::Redeemed) => return,
        Some(Use::WrongKey) => return set_aside(store, name, &key, token, &wrong_key()).await,
        Some(Use::Ignored) => {
            "the closure awaited no durable function of this name; it is called again after the lease"
        }
        None => "resumed work panicked; its record comes up again after the lease",
    };
    report::trouble(name, what, ErrorText::Absent);
}

async fn set_aside(store: &Store, name: &str, key: &str, token: i64, error: &DurableError) {
    report::trouble(name, "a record cannot be used, and is set aside", ErrorText::Display(error));
    let text = ErrorText::Display(error).render();
    let params = [name.into(), key.into(), token.into(), Param::Text(text.as_deref())];
    // If this fails, the reservation runs out and the record comes up again.
    let _ = store.database.execute(sql::SET_ASIDE, &params).await;
}
