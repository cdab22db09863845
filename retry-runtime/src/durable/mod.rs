//! Attempt counts that survive a restart, and jobs that are handed over to a worker.
//!
//! Open a [`Store`], and give it to the `durable` option of [`#[retry]`](macro@crate::retry). An attempt is
//! committed before it runs, so a crash counts toward the cap. Delivery is at least once: send
//! [`Context::idempotency_key`](crate::Context::idempotency_key) with anything that must not happen twice.
//!
//! [`Job::enqueue`] stores work without making an attempt, and a [`Worker`] runs what is due.
//!
//! `docs/durable.md` and `docs/jobs.md` in the repository have examples, the guarantees and the format.

// Each module uses only those above it.
mod error;

mod clock;
mod sql;

mod database;

mod connect;
mod migrate;
mod record;
mod transition;
mod writer;

mod store;

mod input;
mod lease;
mod operate;
mod ticket;

pub(crate) mod entry;
mod job;
pub(crate) mod schedule;

pub(crate) mod steps;
mod worker;

#[cfg(all(test, feature = "sqlite"))]
mod simulation;

pub use error::DurableError;
pub use job::{Enqueue, Enqueued, Job, Transaction};
pub use record::{Failure, Record, RecordState, Summary};
pub use store::Store;
pub use worker::{Jobs, Worker};

const FORMAT_VERSION: i64 = 2;

/// The longest name, in bytes. With the longest key it fits a Postgres index entry.
const MAX_NAME_BYTES: usize = 256;
const MAX_KEY_BYTES: usize = 1024;
const MAX_INPUT_BYTES: usize = 1024 * 1024;
