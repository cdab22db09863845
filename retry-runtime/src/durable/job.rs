//! Handing work over without making an attempt.

use std::fmt::{self, Display};
use std::marker::PhantomData;
use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;
use uuid::Uuid;

use super::clock::in_real_time;
use super::database::{Borrowed, Fetched, Step};
use super::error::check_text;
use super::input::encode;
use super::record::{Row, State};
use super::transition::{Id, Transition, Work, new_token};
use super::{DurableError, MAX_KEY_BYTES, Store};

/// A kind of work: a name, and the type of its input.
///
/// It ties together the function that does the work (`durable(job = …)`), those who [enqueue](Self::enqueue)
/// it, and the [`Worker`](super::Worker) that runs it. It shares records with a function of that `name`.
pub struct Job<Input> {
    name: &'static str,
    input: PhantomData<fn(Input) -> Input>,
}

impl<Input> Job<Input> {
    /// The job whose records have this name. Keep the name when the code is renamed.
    pub const fn new(name: &'static str) -> Self {
        Self { name, input: PhantomData }
    }

    /// The name of its records.
    pub const fn name(&self) -> &'static str {
        self.name
    }
}

impl<Input: Serialize> Job<Input> {
    /// Stores work for a worker to run. Awaiting it returns once the record is committed, with no attempt spent.
    ///
    /// The policy and deadline begin with the first attempt. If `key` is pending or running, that work is
    /// kept and `input` is not stored.
    pub fn enqueue<'a>(&self, store: &Store, key: impl Display, input: &Input) -> Enqueue<'a> {
        let key = key.to_string();
        let input =
            store.check(self.name).and(check_text("key", &key, MAX_KEY_BYTES)).and_then(|()| encode(input));
        Enqueue {
            store: store.clone(),
            id: Id::new(self.name, key),
            input,
            after: Duration::ZERO,
            replaces: false,
            transaction: None,
        }
    }

    #[doc(hidden)]
    pub fn encode(&self, input: &Input) -> Result<Option<String>, DurableError> {
        encode(input)
    }
}

impl<Input> Clone for Job<Input> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<Input> Copy for Job<Input> {}

impl<Input> fmt::Debug for Job<Input> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Job").field(&self.name).finish()
    }
}

/// What [`Job::enqueue`] did.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Enqueued {
    /// The key was free.
    New,
    /// The key has unfinished work, which stays as it is.
    Kept,
    /// The key had other work, which this has replaced.
    Replaced,
}

/// Work that is stored when this is awaited. See [`Job::enqueue`].
///
/// It fails with [`DurableError::Exhausted`] if the key has given up and is not to be replaced, with
/// [`DurableError::Invalid`] for a key or an input that cannot be stored, and if the database fails.
#[must_use = "nothing is enqueued until this is awaited"]
pub struct Enqueue<'a> {
    store: Store,
    id: Arc<Id>,
    input: Result<Option<String>, DurableError>,
    after: Duration,
    replaces: bool,
    transaction: Option<Borrowed<'a>>,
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

    /// Writes the record in the caller's transaction, so that it commits or rolls back with that.
    ///
    /// The transaction must be on the store's database.
    pub fn in_transaction(self, transaction: &'a mut impl Transaction) -> Self {
        Self { transaction: Some(transaction.borrowed()), ..self }
    }

    async fn run(self) -> Result<Enqueued, DurableError> {
        let Self { store, id, input, after, replaces, mut transaction } = self;
        if transaction.as_ref().is_some_and(|transaction| !transaction.is_on(store.database())) {
            return Err(DurableError::Invalid(
                "the transaction is on another kind of database than the store".into(),
            ));
        }
        let work = Work { idempotency_key: Uuid::new_v4(), input: input?.map(Arc::from) };
        let insert =
            Transition::Enqueue { token: new_token(), work: work.clone(), after, kept: Duration::ZERO };
        let mut outcome = Enqueued::New;
        loop {
            if !apply(&store, &mut transaction, &id, &insert).await?.is_empty() {
                return Ok(outcome);
            }
            let rows = apply(&store, &mut transaction, &id, &Transition::Peek { with_input: false }).await?;
            let Some(row) = rows.first().map(Row::read).transpose()? else { continue };
            outcome = match row.state {
                // An earlier try was applied, and its reply lost.
                _ if row.idempotency_key.parse() == Ok(work.idempotency_key) => return Ok(outcome),
                State::Removed => Enqueued::New,
                _ if replaces => Enqueued::Replaced,
                State::Running | State::Waiting => return Ok(Enqueued::Kept),
                State::Exhausted(reason) => {
                    return Err(DurableError::Exhausted {
                        attempts: row.attempts,
                        reason,
                        last_error: row.last_error,
                    });
                }
            };
            let replace = Transition::Replace { seen: row.token, work: work.clone(), after };
            if !apply(&store, &mut transaction, &id, &replace).await?.is_empty() {
                return Ok(outcome);
            }
        }
    }
}

async fn apply(
    store: &Store,
    transaction: &mut Option<Borrowed<'_>>,
    id: &Arc<Id>,
    transition: &Transition,
) -> Result<Vec<Fetched>, DurableError> {
    let Some(transaction) = transaction else { return Ok(store.ask(id, transition).await?.rows) };
    let (statement, object) = transition.lower(id);
    let step = Step::new(statement, [&*object]);
    let rows = in_real_time(transaction.run(&step)).await.map_err(DurableError::Database)?;
    if transition.frees_work() && !rows.is_empty() {
        // On SQLite, the worker's look then waits for the transaction's lock. Postgres sends a notice at the commit.
        store.announce(Some(Arc::clone(id)));
    }
    Ok(rows)
}

impl<'a> IntoFuture for Enqueue<'a> {
    type Output = Result<Enqueued, DurableError>;
    type IntoFuture = Pin<Box<dyn Future<Output = Self::Output> + Send + 'a>>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(self.run())
    }
}

/// The input is an argument, and those are never shown.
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
