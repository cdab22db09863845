//! Why durable work could not go on.

use std::error::Error;
use std::{fmt, io};

use crate::integrations::sqlx::sqlite_code;
use crate::{GiveUp, Transient, WorkResult};

const SQLITE_READONLY: u16 = 8;
const SQLITE_CORRUPT: u16 = 11;
const SQLITE_CANTOPEN: u16 = 14;
const SQLITE_NOTADB: u16 = 26;

/// A missing table, a missing right and corrupt data. Read-only is not here, since a failover looks so.
const POSTGRES_LASTING: [&str; 3] = ["42P01", "42501", "XX001"];

/// A durable call did not run its body, or the store failed. No variant prints a connection string.
#[derive(Debug)]
#[non_exhaustive]
pub enum DurableError {
    /// This work has given up. It stays so until [`Store::reset`](super::Store::reset).
    #[non_exhaustive]
    Exhausted {
        /// The attempts that were made.
        attempts: u32,
        /// Why it gave up.
        reason: GiveUp,
        /// The text of the last error, if one was kept.
        last_error: Option<String>,
    },
    /// Another live caller is running this work, or has just finished or reset it.
    Elsewhere,
    /// The lease ran out during an attempt, so the attempt was dropped or its result refused.
    LeaseLost,
    /// `cancel` finished before this call had made an attempt. The work is still pending.
    Cancelled,
    /// A name, key, input, lease or URL was refused. Nothing was written.
    Invalid(String),
    /// A record or the store's schema cannot be understood. It was left as it is.
    Unreadable(String),
    /// A newer release has written the store. It was left as it is.
    #[non_exhaustive]
    NewerFormat {
        /// The store's format version.
        version: i64,
    },
    /// The database failed.
    Database(sqlx::Error),
}

impl DurableError {
    /// Whether a worker should outwait it. Most database errors pass: a restart shows up as many kinds.
    pub(super) fn may_pass(&self) -> bool {
        let Self::Database(error) = self else { return false };
        let code = error.as_database_error().and_then(|error| error.code());
        !matches!(error, sqlx::Error::PoolClosed)
            && !code.is_some_and(|code| POSTGRES_LASTING.contains(&&*code))
            && !matches!(sqlite_code(error), Some(SQLITE_READONLY | SQLITE_CORRUPT | SQLITE_NOTADB))
    }

    pub(super) fn reason(&self) -> GiveUp {
        match self {
            Self::Exhausted { reason, .. } => *reason,
            Self::Cancelled => GiveUp::Cancelled,
            Self::Elsewhere => GiveUp::Elsewhere,
            _ => GiveUp::Store,
        }
    }
}

impl fmt::Display for DurableError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Exhausted { attempts, reason, last_error } => {
                write!(
                    f,
                    "this work is exhausted until it is reset: it gave up after attempt {attempts}, as {reason}"
                )?;
                last_error.as_ref().map_or(Ok(()), |error| write!(f, " (last error: {error})"))
            }
            Self::Elsewhere => f.write_str("this work is running elsewhere, or has just ended there"),
            Self::LeaseLost => f.write_str("the lease on this work ran out during an attempt"),
            Self::Cancelled => {
                f.write_str("cancelled while waiting for the next attempt; the work is still pending")
            }
            Self::Invalid(cause) | Self::Unreadable(cause) => f.write_str(cause),
            Self::NewerFormat { version } => write!(
                f,
                "the retry store has format version {version}, from a newer release; this one reads up to \
                 version {}, so upgrade retry-runtime",
                super::migrate::FORMAT_VERSION
            ),
            Self::Database(error) => {
                let state = match sqlite_code(error) {
                    Some(SQLITE_READONLY) => "is read-only",
                    Some(SQLITE_CORRUPT | SQLITE_NOTADB) => "is corrupt, or is no SQLite file",
                    Some(SQLITE_CANTOPEN) => "needs a folder that exists and may be written",
                    _ => "failed",
                };
                write!(f, "the retry store {state}: {error}")
            }
        }
    }
}

/// There is no `source`. The message has the database's text, and a source would let a function's
/// `on = sqlx::Error` mistake the store's failure for its own.
impl Error for DurableError {}

impl Transient for DurableError {
    fn is_transient(&self) -> bool {
        matches!(self, Self::Database(error) if error.is_transient())
    }
}

impl From<DurableError> for io::Error {
    fn from(error: DurableError) -> Self {
        Self::other(error)
    }
}

impl From<DurableError> for WorkResult {
    fn from(error: DurableError) -> Self {
        Self::Failure(error.to_string())
    }
}

/// Refuses text that one of the databases cannot hold.
pub(super) fn check_text(what: &str, text: &str, limit: usize) -> Result<(), DurableError> {
    if text.len() > limit {
        let limit = match limit {
            ..1024 => format!("{limit} bytes"),
            1024..1_048_576 => format!("{} KiB", limit >> 10),
            _ => format!("{} MiB", limit >> 20),
        };
        return Err(DurableError::Invalid(format!(
            "the durable {what} is {} bytes long; the limit is {limit}",
            text.len()
        )));
    }
    if text.contains('\0') {
        return Err(DurableError::Invalid(format!(
            "the durable {what} has a NUL character, which SQL text cannot hold"
        )));
    }
    Ok(())
}
