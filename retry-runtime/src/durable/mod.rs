//! Attempt counts that survive a restart. See [the guide](crate::guide::durable).

mod database;
mod error;
pub(crate) mod job;
mod lease;
mod migrate;
mod record;
mod resume;
pub(crate) mod schedule;
mod sql;
mod store;

pub use error::DurableError;
pub use record::{Record, RecordState};
pub use store::Store;

/// The longest name, in bytes. With the longest key it fits a Postgres index entry.
const MAX_NAME_BYTES: usize = 256;
const MAX_KEY_BYTES: usize = 1024;
const MAX_INPUT_BYTES: usize = 1024 * 1024;
