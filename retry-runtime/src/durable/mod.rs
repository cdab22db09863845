//! Attempt counts that survive a restart, and jobs that are handed over to a worker.
//!
//! Open a [`Store`], and give it to the `durable` option of [`#[retry]`](macro@crate::retry). An attempt is
//! committed before it runs, so a crash counts toward the cap. Delivery is at least once: send
//! [`Context::idempotency_key`](crate::Context::idempotency_key) with anything that must not happen twice.
//!
//! [`Job::enqueue`] stores work without making an attempt, and a [`Worker`] runs what is due.
//!
//! The manual has examples and the guarantees, for [durable calls](crate::manual::durable) and for
//! [jobs](crate::manual::jobs).

// The modules are listed in layers, from the database up.
mod error;

mod clock;
mod database;
mod sql;

mod row;
mod transition;
mod writer;

mod alarms;
mod backoff;
mod lease;
mod open;
mod store;
#[cfg_attr(not(feature = "testing"), path = "real_clock.rs")]
mod test_clock;

mod budget;
mod enqueue;
pub(crate) mod input;
mod job;
mod operate;
mod record;

pub(crate) mod call;
pub(crate) mod schedule;
mod worker;

#[cfg(all(test, feature = "sqlite", feature = "postgres", feature = "testing"))]
mod simulation;

pub use enqueue::{Enqueue, Enqueued, Transaction};
pub use error::DurableError;
pub use job::Job;
pub use record::{Failure, Record, RecordState, Summary};
pub use store::Store;
pub use worker::{Closure, LocalClosure, SendClosure, Worker};

const FORMAT_VERSION: i64 = 3;

/// The longest name, in bytes. With the longest key it fits a Postgres index entry.
const MAX_NAME_BYTES: usize = 256;
const MAX_KEY_BYTES: usize = 1024;
const MAX_INPUT_BYTES: usize = 1024 * 1024;
