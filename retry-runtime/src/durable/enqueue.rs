//! Hands work over without making an attempt.

use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use super::database::{Borrowed, DbRow, Step};
use super::input::is_same;
use super::row::{Row, RowState};
use super::test_clock::ClockHold;
use super::transition::{Id, Keeper, Transition, Work, new_token};
use super::{DurableError, Store};
use crate::engine::{Effects, Writes};

/// What [`Job::enqueue`](super::Job::enqueue) did.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Enqueued {
    /// The key was free.
    New,
    /// The key has this work already, and its next attempt has not begun.
    Kept,
    /// The key has this work already, and an attempt has begun that may finish it.
    ///
    /// That attempt may have read your data before you changed it. To have the work run again,
    /// [replace](Enqueue::replace) it.
    Running,
    /// The key had other work, which this has replaced.
    Replaced,
}

/// Work that is stored when this is awaited. See [`Job::enqueue`](super::Job::enqueue).
///
/// # Errors
///
/// - [`DurableError::Conflict`] if the key has unfinished work with another input, and [`DurableError::Exhausted`] if it
///   has given up. Neither comes with [`replace`](Self::replace).
/// - [`DurableError::Invalid`] for a key or an input that cannot be stored.
/// - [`DurableError::InDoubt`] if the work may have been stored, and [`DurableError::Database`] if it was not.
#[must_use = "nothing is enqueued until this is awaited"]
pub struct Enqueue<'a> {
    pub(super) store: Store,
    pub(super) id: Arc<Id>,
    pub(super) input: Result<Option<String>, DurableError>,
    pub(super) after: Duration,
    pub(super) replaces: bool,
    pub(super) transaction: Option<Borrowed<'a>>,
}

impl<'a> Enqueue<'a> {
    /// Makes no attempt before `delay` has passed.
    pub fn after(self, delay: Duration) -> Self {
        Self { after: delay, ..self }
    }

    /// Replaces whatever the key has with new work, which has a new count and idempotency key.
    ///
    /// An attempt that is running goes on to its end, and the new work runs after it.
    pub fn replace(self) -> Self {
        Self { replaces: true, ..self }
    }

    /// Writes the record in the caller's transaction, so that it commits or rolls back with that. Work that
    /// is [kept](Enqueued::Kept) does not start before then.
    ///
    /// The transaction must be on the store's database.
    pub fn in_transaction(self, transaction: &'a mut impl Transaction) -> Self {
        Self { transaction: Some(transaction.borrowed()), ..self }
    }

    /// Stores the work, and tells the retrying calls around it. Work that has finished leaves no record, so a
    /// second `enqueue` could have it done twice.
    async fn run(mut self) -> Result<Enqueued, DurableError> {
        // In a transaction, the write is the caller's commit, and a retry usually follows a rollback.
        if self.transaction.is_some() {
            return self.store_work().await;
        }
        let (effect, write) = (Effects::mark(&self), Writes::of_request(&self));
        effect.count();
        write.count();
        let result = self.store_work().await;
        if !matches!(result, Ok(_) | Err(DurableError::InDoubt(_))) {
            Effects::correct(effect, Effects::NONE);
            write.take_back();
        }
        result
    }

    async fn store_work(&mut self) -> Result<Enqueued, DurableError> {
        let work = Work::new(std::mem::replace(&mut self.input, Ok(None))?.map(Arc::from));
        let (after, keeper) = (self.after, Keeper::Nobody);
        loop {
            if self
                .write(
                    &Transition::Enqueue {
                        token: new_token(),
                        work: work.clone(),
                        after,
                        keeper,
                        is_call: false,
                    },
                    &work,
                )
                .await?
            {
                return Ok(Enqueued::New);
            }
            let Some(row) = self.peek(&work).await? else { continue };
            let (change, outcome) = match row.state {
                RowState::Removed => (Transition::Revive { work: work.clone(), after }, Enqueued::New),
                _ if self.replaces => {
                    (Transition::Replace { work: work.clone(), after, keeper }, Enqueued::Replaced)
                }
                RowState::Exhausted => return Err(row.into_exhausted()),
                _ if !is_same(row.input.as_deref(), work.input.as_deref()) => {
                    return Err(DurableError::Conflict);
                }
                _ => match self.keep(row).await? {
                    Some(outcome) => return Ok(outcome),
                    None => continue,
                },
            };
            if self.write(&change, &work).await? {
                return Ok(outcome);
            }
        }
    }

    /// Leaves the work of `row` as it is. `None` means that the record has changed since it was read.
    async fn keep(&mut self, row: Row) -> Result<Option<Enqueued>, DurableError> {
        // An attempt that was treated as interrupted may still succeed.
        let outcome = |has_attempt| if has_attempt { Enqueued::Running } else { Enqueued::Kept };
        if self.transaction.is_none() || row.state == RowState::Running {
            return Ok(Some(outcome(row.ran.is_some())));
        }
        let locked = self.apply(&Transition::Lock { idempotency_key: row.idempotency_key }).await?;
        locked.first().map(|row| Ok(outcome(row.number("ran")?.is_some()))).transpose()
    }

    /// Applies `transition`, and returns whether it has stored `work`.
    async fn write(&mut self, transition: &Transition, work: &Work) -> Result<bool, DurableError> {
        let doubt = match self.apply(transition).await {
            Err(doubt @ DurableError::InDoubt(_)) => doubt,
            rows => return Ok(!rows?.is_empty()),
        };
        // The reply was lost, so look for the record. If it is not there, the work may have run already, and
        // must not be sent again.
        match self.store.peek(&self.id, None).await {
            Ok(Some(row)) if row.idempotency_key.parse() == Ok(work.idempotency_key) => Ok(true),
            _ => Err(doubt),
        }
    }

    async fn peek(&mut self, work: &Work) -> Result<Option<Row>, DurableError> {
        let input = (!self.replaces).then(|| work.input.as_deref().unwrap_or_default());
        if self.transaction.is_none() {
            return self.store.peek(&self.id, input).await;
        }
        let rows = self.apply(&Transition::Peek { with_input: input.is_some() }).await?;
        rows.first().map(|row| Row::read(row)).transpose()
    }

    async fn apply(&mut self, transition: &Transition) -> Result<Vec<Arc<DbRow>>, DurableError> {
        let Self { store, id, transaction, .. } = self;
        let Some(transaction) = transaction else {
            return Ok(store.apply_with_retries(id, transition).await?.rows);
        };
        let (statement, fields) = transition.statement(id, store.lease);
        let step = Step::new(statement, [&*fields.quiet().into_json()]);
        let _clock = ClockHold::new(store.background());
        // A failed statement would end the user's transaction, so we cannot try whether named statements
        // work. Even when the user allows them, only the insert is named. The best plans for the other
        // statements depend on the size of the table.
        let is_named = store.prepares_enqueue && matches!(transition, Transition::Enqueue { .. });
        let rows = store.database().run_in(transaction, &step, is_named).await?;
        if transition.frees_work() && !rows.is_empty() {
            // On SQLite, a worker then waits for the transaction's lock. On Postgres it finds the work when
            // it polls.
            store.announce(Some(Arc::clone(id)));
        }
        Ok(rows.into_iter().map(Arc::new).collect())
    }
}

impl<'a> IntoFuture for Enqueue<'a> {
    type Output = Result<Enqueued, DurableError>;
    type IntoFuture = Pin<Box<dyn Future<Output = Self::Output> + Send + 'a>>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(self.run())
    }
}

/// This leaves out the input, because a function's arguments are never shown.
impl fmt::Debug for Enqueue<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Enqueue")
            .field("name", &self.id.name)
            .field("after", &self.after)
            .finish_non_exhaustive()
    }
}

/// An sqlx transaction on SQLite or Postgres, or the connection that it derefs to.
#[diagnostic::on_unimplemented(
    message = "`in_transaction` needs an sqlx 0.9 transaction on SQLite or Postgres, not `{Self}`",
    note = "pass `&mut transaction`, and turn on retry-runtime's feature for that database"
)]
pub trait Transaction {
    #[doc(hidden)]
    fn borrowed(&mut self) -> Borrowed<'_>;
}

macro_rules! transactions {
    ($($feature:literal, $database:ident, $connection:ident;)*) => {$(
        #[cfg(feature = $feature)]
        impl Transaction for sqlx::Transaction<'_, sqlx::$database> {
            fn borrowed(&mut self) -> Borrowed<'_> {
                Borrowed::$database(self)
            }
        }

        #[cfg(feature = $feature)]
        impl Transaction for sqlx::$connection {
            fn borrowed(&mut self) -> Borrowed<'_> {
                Borrowed::$database(self)
            }
        }
    )*};
}

transactions! {
    "sqlite", Sqlite, SqliteConnection;
    "postgres", Postgres, PgConnection;
}
