//! One call's hold on one piece of work.

use std::future::pending;
use std::mem;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use serde::Serialize;
use tokio::time::Instant;
use uuid::Uuid;

use super::database::{Param, millis};
use super::error::check_text;
use super::lease::{Lease, new_token, persist};
use super::record::Row;
use super::sql::{self, Statement};
use super::ticket::Ticket;
use super::{DurableError, MAX_INPUT_BYTES, MAX_KEY_BYTES, Store};
use crate::classify::ErrorText;
use crate::protocol::{Standing, Terms, readmit, report};
use crate::{GiveUp, Transient};

/// How often a second caller looks at a lease, to learn whether its holder lives.
const WATCH_INTERVAL: Duration = Duration::from_millis(100);

/// The answer to a call that asks for the next attempt.
pub(crate) enum Claim {
    /// The attempt is committed, under this idempotency key.
    Go(Standing, Uuid),
    /// A stored wait has this long left.
    Wait(Standing, Duration),
    /// Someone else holds the work. Ask again after this long.
    Watch(Duration),
}

/// Why a call gets no attempt.
pub(crate) struct Denied {
    pub(crate) error: DurableError,
    pub(crate) reason: GiveUp,
    pub(crate) attempts: Option<u32>,
}

impl From<DurableError> for Denied {
    fn from(error: DurableError) -> Self {
        let attempts =
            if let DurableError::Exhausted { attempts, .. } = error { Some(attempts) } else { None };
        Self { reason: error.reason(), attempts, error }
    }
}

/// What this call has to do with the record.
enum Hold {
    /// Nothing yet, unless the call is to be refused.
    New(Result<(), DurableError>),
    /// An attempt is counted and runs under this lease.
    Attempt(Lease),
    /// This call sits out the wait that has this token.
    Parked(i64, Standing, Instant),
    /// Someone else's lease had this token and time of writing.
    Watching((i64, i64)),
    Ended,
}

/// The input as it is stored.
pub fn encode(input: &(impl Serialize + ?Sized)) -> Result<Option<String>, DurableError> {
    let json = serde_json::to_string(input).map_err(|cause| {
        DurableError::Invalid(format!("the durable input cannot be written as JSON: {cause}"))
    })?;
    check_text("input", &json, MAX_INPUT_BYTES).map(|()| Some(json))
}

pub(crate) struct Entry {
    store: Store,
    name: &'static str,
    key: String,
    hold: Hold,
    /// This call's input, until the record holds it.
    input: Option<String>,
    idempotency_key: Uuid,
    /// Present where `resume` made this call.
    ticket: Option<Arc<Ticket>>,
}

impl Entry {
    pub(crate) fn new(
        store: &Store,
        name: &'static str,
        key: String,
        input: Result<Option<String>, DurableError>,
    ) -> Self {
        let (input, checked) = match store.check(name).and(check_text("key", &key, MAX_KEY_BYTES)).and(input)
        {
            Ok(input) => (input, Ok(())),
            Err(error) => (None, Err(error)),
        };
        Self {
            store: store.clone(),
            name,
            key,
            hold: Hold::New(checked),
            input,
            idempotency_key: Uuid::new_v4(),
            ticket: None,
        }
    }

    pub(crate) async fn claim(&mut self, terms: Terms) -> Result<Claim, Denied> {
        let (mut watched, mut claim) = (None, None);
        match mem::replace(&mut self.hold, Hold::Ended) {
            Hold::New(checked) => claim = self.begin(checked.map(|()| terms)?).await?,
            Hold::Parked(token, standing, at) => {
                let age = standing.age + at.elapsed();
                claim = self.start(token, false, Standing { age, ..standing }).await?;
            }
            Hold::Watching(mark) => watched = Some(mark),
            Hold::Attempt(_) | Hold::Ended => {}
        }
        loop {
            if let Some(claim) = claim {
                return Ok(claim);
            }
            let row = self.read().await?;
            if let Some(reason) = row.exhausted() {
                let error =
                    DurableError::Exhausted { attempts: row.attempts(), reason, last_error: row.last_error };
                return Err(Denied { reason: GiveUp::AlreadyExhausted, ..error.into() });
            }
            let mark = (row.token, row.written_at);
            // A renewal or a result is a sign of life. A lease that was let go is not.
            if watched.is_some_and(|earlier| earlier != mark) && (row.is_held() || !row.mid_attempt()) {
                return Err(DurableError::Elsewhere.into());
            }
            if row.is_held() {
                self.hold = Hold::Watching(mark);
                return Ok(Claim::Watch(row.time_left().min(WATCH_INTERVAL)));
            }
            claim = self.adopt(&row, false, terms).await?;
        }
    }

    /// New work, or a record that `resume` reserved.
    async fn begin(&mut self, terms: Terms) -> Result<Option<Claim>, DurableError> {
        if let Some((ticket, row)) = Ticket::redeem(self.name, &self.key)? {
            (self.ticket, self.input) = (Some(ticket), None);
            return self.adopt(&row, true, terms).await;
        }
        let (policy, idempotency_key) = (terms.plan.to_string(), self.idempotency_key.to_string());
        let lease = Lease::new(self.store.lease);
        let rest = [
            self.store.lease.into(),
            policy.as_str().into(),
            idempotency_key.as_str().into(),
            Param::Text(self.input.as_deref()),
        ];
        if self.store.database.execute(sql::BEGIN, &self.params(lease.token, &rest)).await? == 0 {
            return Ok(None);
        }
        (self.hold, self.input) = (Hold::Attempt(lease), None);
        let standing = Standing {
            plan: terms.plan,
            attempts: 1,
            age: Duration::ZERO,
            previous: Duration::ZERO,
            cases: [0; 8],
        };
        Ok(Some(Claim::Go(standing, self.idempotency_key)))
    }

    /// The record, moved to the present first if the clock has jumped back behind it.
    async fn read(&self) -> Result<Row, DurableError> {
        let (database, identity) = (&self.store.database, [self.name.into(), self.key.as_str().into()]);
        loop {
            // A record that has gone has just succeeded, and running it again would repeat it.
            let row = database.rows(sql::PEEK, &identity).await?.pop().ok_or(DurableError::Elsewhere)?;
            if row.written_at <= row.now {
                return Ok(row);
            }
            database.execute(sql::REBASE_ONE, &identity).await?;
        }
    }

    /// Takes on the record's terms and asks the engine whether it may go on. `None` means it has changed.
    async fn adopt(
        &mut self,
        row: &Row,
        own_lease: bool,
        terms: Terms,
    ) -> Result<Option<Claim>, DurableError> {
        let (policy, idempotency_key) = row.terms()?;
        self.idempotency_key = idempotency_key;
        let mut standing = Standing {
            plan: policy.plan,
            attempts: row.attempts(),
            age: row.age(),
            previous: millis(row.previous_wait),
            cases: [0; 8],
        };
        let reason =
            match readmit(&mut standing, terms.idempotent, row.mid_attempt().then_some(Duration::ZERO)) {
                Ok(()) if own_lease || row.time_left().is_zero() => {
                    return self.start(row.token, own_lease, standing).await;
                }
                Ok(()) => {
                    self.hold = Hold::Parked(row.token, standing, Instant::now());
                    return Ok(Some(Claim::Wait(standing, row.time_left())));
                }
                Err(reason) => reason,
            };
        let interrupted = row.mid_attempt().then(|| "the attempt was interrupted".to_owned());
        let last_error = interrupted.or_else(|| row.last_error.clone());
        let rest = [
            i64::from(own_lease).into(),
            new_token().into(),
            reason.as_str().into(),
            Param::Text(last_error.as_deref()),
        ];
        match self.store.database.execute(sql::EXHAUST, &self.params(row.token, &rest)).await? {
            0 => Ok(None),
            _ => Err(DurableError::Exhausted { attempts: row.attempts(), reason, last_error }),
        }
    }

    /// Counts an attempt, if the record still has `token`.
    async fn start(
        &mut self,
        token: i64,
        own_lease: bool,
        standing: Standing,
    ) -> Result<Option<Claim>, DurableError> {
        let lease = Lease::new(self.store.lease);
        let rest = [
            i64::from(own_lease).into(),
            lease.token.into(),
            self.store.lease.into(),
            Param::Text(self.input.as_deref()),
        ];
        if self.store.database.execute(sql::CLAIM, &self.params(token, &rest)).await? == 0 {
            return Ok(None);
        }
        (self.hold, self.input) = (Hold::Attempt(lease), None);
        Ok(Some(Claim::Go(Standing { attempts: standing.attempts + 1, ..standing }, self.idempotency_key)))
    }

    pub(crate) async fn hold<F: Future>(&mut self, work: Pin<&mut F>) -> Result<F::Output, DurableError> {
        if let Hold::Attempt(lease) = &self.hold {
            let params = self.params(lease.token, &[self.store.lease.into()]);
            if let Some(output) = lease.hold(|| self.store.database.execute(sql::RENEW, &params), work).await
            {
                return Ok(output);
            }
        }
        self.hold = Hold::Ended;
        Err(DurableError::LeaseLost)
    }

    /// Deletes the record. If the database fails, the caller still gets its value, and the work may repeat.
    pub(crate) async fn succeed(&mut self) -> Result<(), DurableError> {
        match self.conclude(sql::FINISH, &[]).await {
            Err(DurableError::LeaseLost) => return Err(DurableError::LeaseLost),
            Err(error) => report::trouble(
                self.name,
                "the work succeeded but its record remains, so it may run again",
                ErrorText::Display(&error),
            ),
            Ok(_) => {}
        }
        Ok(())
    }

    pub(crate) async fn park(
        &mut self,
        standing: Standing,
        wait: Duration,
        error: Option<&str>,
    ) -> Result<(), DurableError> {
        let rest =
            [i64::from(standing.attempts).into(), wait.into(), standing.previous.into(), Param::Text(error)];
        self.hold = Hold::Parked(self.conclude(sql::PARK, &rest).await?, standing, Instant::now());
        Ok(())
    }

    pub(crate) async fn idle<F: Future>(&mut self, wait: F) -> F::Output {
        wait.await
    }

    /// Under `resume`, hands the wait back, so that it takes no slot: the call is dropped here.
    pub(crate) async fn hand_back(&self) {
        if let Some(ticket) = &self.ticket {
            ticket.parked.notify_one();
            pending::<()>().await;
        }
    }

    pub(crate) async fn exhaust(&mut self, reason: GiveUp, error: Option<&str>) -> Result<(), DurableError> {
        self.conclude(
            sql::EXHAUST,
            &[1.into(), new_token().into(), reason.as_str().into(), Param::Text(error)],
        )
        .await
        .map(drop)
    }

    pub(crate) async fn leave(&mut self) {
        self.hold = Hold::Ended;
    }

    /// Writes an attempt's result behind the fence, and returns the token that it used.
    async fn conclude(&mut self, statement: &Statement, rest: &[Param<'_>]) -> Result<i64, DurableError> {
        let (Hold::Attempt(Lease { token, .. }) | Hold::Parked(token, ..)) = self.hold else {
            return Err(DurableError::LeaseLost);
        };
        let params = self.params(token, rest);
        // A try may be applied with only its reply lost. The next one then changes nothing.
        let maybe_applied = AtomicBool::new(false);
        let write = || async {
            let written = self.store.database.execute(statement, &params).await;
            let is_unknown = matches!(&written, Err(DurableError::Database(error)) if !error.had_no_effect());
            maybe_applied.fetch_or(is_unknown, Relaxed);
            written
        };
        let changed = persist(Instant::now() + self.store.lease, write).await;
        self.hold = Hold::Ended;
        if changed? > 0 || maybe_applied.load(Relaxed) { Ok(token) } else { Err(DurableError::LeaseLost) }
    }

    fn params<'a>(&'a self, token: i64, rest: &[Param<'a>]) -> Vec<Param<'a>> {
        [&[self.name.into(), self.key.as_str().into(), token.into()], rest].concat()
    }
}

/// A call that is dropped in mid-attempt frees its lease, so that the next caller need not wait it out.
impl Drop for Entry {
    fn drop(&mut self) {
        // A panic counts as a crash and keeps the lease, or the next caller would repeat it with no pause.
        if std::thread::panicking() {
            return;
        }
        let (Hold::Attempt(lease), Ok(runtime)) = (&self.hold, tokio::runtime::Handle::try_current()) else {
            return;
        };
        let (store, name, key, token) =
            (self.store.clone(), self.name, mem::take(&mut self.key), lease.token);
        runtime.spawn(async move {
            // If this fails, the lease runs out by itself.
            let _ =
                store.database.execute(sql::RELEASE, &[name.into(), key.as_str().into(), token.into()]).await;
        });
    }
}
