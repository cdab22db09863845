//! The durable driver: what a generated loop calls around each attempt.

mod claim;

use std::fmt::Display;
use std::future::pending;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use serde::Serialize;
use tokio::time::Instant;
use uuid::Uuid;

use super::database::Param;
use super::error::check_text;
use super::lease::{Lease, new_token, persist};
use super::resume::GRACE;
use super::sql::{self, Statement};
use super::ticket::Ticket;
use super::{DurableError, MAX_INPUT_BYTES, MAX_KEY_BYTES, Store};
use crate::classify::ErrorText;
use crate::driver::{Call, Site, Timed, report};
use crate::engine::Stop;
use crate::{Context, GiveUp, Transient};

/// The end of a call for a reason of the store's, already reported.
type Halt = (DurableError, Stop);

/// The error type of a durable function.
#[diagnostic::on_unimplemented(
    message = "`durable` needs a way to turn the store's errors into a `{Self}`",
    label = "`{Self}` does not implement `From<retry_runtime::DurableError>`",
    note = "add that impl; with thiserror, add a variant `Durable(#[from] retry_runtime::DurableError)`"
)]
pub trait FromDurableError {
    #[doc(hidden)]
    fn from_durable(error: DurableError) -> Self;
}

#[diagnostic::do_not_recommend]
impl<E: From<DurableError>> FromDurableError for E {
    fn from_durable(error: DurableError) -> Self {
        error.into()
    }
}

/// What this call has to do with the record.
enum Hold {
    /// Nothing yet. The input waits to be stored, unless the call is to be refused.
    New(Result<Option<String>, DurableError>),
    /// An attempt is counted and runs under this lease.
    Attempt(Lease),
    /// This call wrote the current wait, and left this token.
    Parked(i64),
    /// Nothing any more.
    Ended,
}

/// One durable call.
pub struct Job {
    store: Store,
    name: &'static str,
    key: String,
    hold: Hold,
    /// This call's input, while the record holds an earlier call's.
    newer_input: Option<String>,
    /// Whether the record had given up before this call came.
    found_exhausted: bool,
    /// When this call stored its latest wait.
    parked_at: Instant,
    idempotency_key: Uuid,
    last_error: Option<String>,
    /// Present where `resume` made this call.
    ticket: Option<Arc<Ticket>>,
}

impl Job {
    /// The input of a function that stores none.
    pub const NO_INPUT: Result<Option<String>, DurableError> = Ok(None);

    /// The input as it is stored.
    pub fn encode(input: &(impl Serialize + ?Sized)) -> Result<Option<String>, DurableError> {
        let json = serde_json::to_string(input).map_err(|cause| {
            DurableError::Invalid(format!("the durable input cannot be written as JSON: {cause}"))
        })?;
        check_text("input", &json, MAX_INPUT_BYTES).map(|()| Some(json))
    }

    /// A call that has not touched the store. What is wrong with it comes out of the first `claim`.
    pub fn new(
        store: &Store,
        site: &Site,
        key: &(impl Display + ?Sized),
        input: Result<Option<String>, DurableError>,
    ) -> Self {
        let key = key.to_string();
        let input = store.check(site.name).and(check_text("key", &key, MAX_KEY_BYTES)).and(input);
        Self {
            store: store.clone(),
            name: site.name,
            key,
            hold: Hold::New(input),
            newer_input: None,
            found_exhausted: false,
            parked_at: Instant::now(),
            idempotency_key: Uuid::new_v4(),
            last_error: None,
            ticket: None,
        }
    }

    /// Gives the body the record's idempotency key.
    pub fn describe(&self, context: &mut Context) {
        context.key = self.idempotency_key.into();
    }

    /// Runs the claimed attempt for as long as the lease holds.
    pub async fn hold<F: Future>(
        &mut self,
        site: &Site,
        call: &Call<Timed>,
        attempt: Pin<&mut F>,
    ) -> Result<F::Output, Halt> {
        if let Hold::Attempt(lease) = &self.hold {
            let params = self.params(lease.token, &[self.store.lease.into()]);
            if let Some(output) =
                lease.hold(|| self.store.database.execute(sql::RENEW, &params), attempt).await
            {
                return Ok(output);
            }
        }
        Err(self.halt(site, call.attempt(), DurableError::LeaseLost))
    }

    /// Keeps the failed attempt's text for the next write.
    pub fn note(&mut self, error: ErrorText<'_>) {
        self.last_error = error.render();
    }

    /// Deletes the record. If the database fails, the caller still gets its value, and the work may repeat.
    pub async fn succeeded(&mut self, site: &Site, call: &Call<Timed>) -> Result<(), Halt> {
        match self.conclude(sql::FINISH, &[]).await {
            Err(DurableError::LeaseLost) => {
                return Err(self.halt(site, call.attempt(), DurableError::LeaseLost));
            }
            Err(error) => {
                self.complain("the work succeeded but its record remains, so it may run again", &error)
            }
            Ok(_) => {}
        }
        self.hold = Hold::Ended;
        Ok(())
    }

    /// Writes the wait that the engine chose.
    pub async fn park(&mut self, site: &Site, call: &mut Call<Timed>, wait: Duration) -> Result<(), Halt> {
        match self.write_wait(call.attempt() - 1, call, wait).await {
            Ok(token) => {
                (self.hold, self.parked_at) = (Hold::Parked(token), Instant::now());
                Ok(())
            }
            Err(error) => {
                self.hold = Hold::Ended;
                let stop = call.withdraw(site, GiveUp::Store, ErrorText::Display(&error));
                Err((error, stop))
            }
        }
    }

    /// What `on_retry` has left of the stored wait. A caller that woke late would lose its work to `resume`.
    pub fn left_of(&self, wait: Duration) -> Duration {
        let spent = self.parked_at.elapsed();
        if spent < GRACE / 2 { wait } else { wait.saturating_sub(spent) }
    }

    /// Under `resume`, hands the wait back, so that it takes no slot: the call is dropped here.
    pub async fn hand_back(&self) {
        if let Some(ticket) = &self.ticket {
            ticket.parked.notify_one();
            pending::<()>().await;
        }
    }

    /// Writes the end of a call that did not succeed. The caller gets the body's error whatever happens.
    pub async fn stopped(&mut self, call: &Call<Timed>, stop: Stop) {
        let written = match (&self.hold, stop.resume_after) {
            (Hold::New(_) | Hold::Ended, _) | (Hold::Parked(_), Some(_)) => return,
            (Hold::Attempt(_), Some(wait)) => self.write_wait(call.attempt(), call, wait).await,
            (Hold::Attempt(_) | Hold::Parked(_), None) => {
                let error = Param::Text(self.last_error.as_deref());
                self.conclude(
                    sql::EXHAUST,
                    &[1.into(), new_token().into(), stop.reason.as_str().into(), error],
                )
                .await
            }
        };
        if let Err(error) = written {
            self.complain("the end of the call could not be stored", &error);
        }
        self.hold = Hold::Ended;
    }

    async fn write_wait(
        &self,
        attempts: u32,
        call: &Call<Timed>,
        wait: Duration,
    ) -> Result<i64, DurableError> {
        let error = Param::Text(self.last_error.as_deref());
        self.conclude(
            sql::PARK,
            &[i64::from(attempts).into(), wait.into(), call.previous_wait().into(), error],
        )
        .await
    }

    /// Writes an attempt's result behind the fence, and returns the token that it used.
    async fn conclude(&self, statement: &Statement, rest: &[Param<'_>]) -> Result<i64, DurableError> {
        let (Hold::Attempt(Lease { token, .. }) | Hold::Parked(token)) = self.hold else {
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
        let changed = persist(Instant::now() + self.store.lease, write).await?;
        if changed > 0 || maybe_applied.load(Relaxed) { Ok(token) } else { Err(DurableError::LeaseLost) }
    }

    fn params<'a>(&'a self, token: i64, rest: &[Param<'a>]) -> Vec<Param<'a>> {
        [&[self.name.into(), self.key.as_str().into(), token.into()], rest].concat()
    }

    fn halt(&mut self, site: &Site, attempt: u32, error: DurableError) -> Halt {
        self.hold = Hold::Ended;
        let reason = if self.found_exhausted { GiveUp::AlreadyExhausted } else { error.reason() };
        report::gave_up(site, attempt, reason, &ErrorText::Display(&error));
        (error, reason.into())
    }

    fn complain(&self, what: &'static str, error: &DurableError) {
        report::trouble(self.name, what, ErrorText::Display(error));
    }
}

/// A call that is dropped in mid-attempt frees its lease, so that the next caller need not wait it out.
impl Drop for Job {
    fn drop(&mut self) {
        // A panic counts as a crash and keeps the lease, or the next caller would repeat it with no pause.
        if std::thread::panicking() {
            return;
        }
        let (Hold::Attempt(lease), Ok(runtime)) = (&self.hold, tokio::runtime::Handle::try_current()) else {
            return;
        };
        let (store, name, key, token) =
            (self.store.clone(), self.name, std::mem::take(&mut self.key), lease.token);
        runtime.spawn(async move {
            // If this fails, the lease runs out by itself.
            let _ =
                store.database.execute(sql::RELEASE, &[name.into(), key.as_str().into(), token.into()]).await;
        });
    }
}
