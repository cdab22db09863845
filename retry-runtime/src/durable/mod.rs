//! Attempt counts that survive a restart.
//!
//! Open a [`Store`], and give it to the `durable` option of [`#[retry]`](macro@crate::retry). An attempt is
//! committed before it runs, so a crash counts toward the cap. Delivery is at least once: send
//! [`Context::idempotency_key`](crate::Context::idempotency_key) with anything that must not happen twice.
//!
//! `docs/durable.md` in the repository has an example, the guarantees and the format.

mod database;
pub(crate) mod entry;
mod error;
mod lease;
mod migrate;
mod record;
mod resume;
pub(crate) mod schedule;
mod sql;
pub(crate) mod steps;
mod store;
mod ticket;

pub use error::DurableError;
pub use record::{Record, RecordState};
pub use store::Store;

/// The longest name, in bytes. With the longest key it fits a Postgres index entry.
const MAX_NAME_BYTES: usize = 256;
const MAX_KEY_BYTES: usize = 1024;
const MAX_INPUT_BYTES: usize = 1024 * 1024;
