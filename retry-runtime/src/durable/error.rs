//! Why durable work could not go on.

use std::error::Error;
use std::sync::Arc;
use std::{fmt, io};

use super::database::{describe, is_lasting};
use crate::classify::{ErrorDetails, ErrorText, Kind};
use crate::{GiveUp, Transient, WorkResult};

/// A durable call did not run its body, or the store failed. No variant prints a connection string.
#[derive(Debug)]
#[non_exhaustive]
pub enum DurableError {
    /// This work has given up. It stays so until it is [replayed](super::Store::replay),
    /// [reset](super::Store::reset) or [replaced](super::Enqueue::replace).
    #[non_exhaustive]
    Exhausted {
        /// The attempts that were made.
        attempts: u32,
        /// Why it gave up.
        reason: GiveUp,
        /// The text of the last error, if one was kept.
        last_error: Option<String>,
    },
    /// The key has unfinished work with another input, which stays as it is. Nothing was written.
    ///
    /// To put the new work in its place, write [`.replace()`](super::Enqueue::replace), or `replace` in
    /// `durable(…)`.
    Conflict,
    /// The call has stopped, but its work is stored, and a worker or a later call will make the next attempt.
    ///
    /// This takes the place of an error that says that it had no effect, since the work may yet have one.
    #[non_exhaustive]
    Pending {
        /// Why this call went no further.
        reason: GiveUp,
        /// The text of the last error, if this call had one and kept it.
        last_error: Option<String>,
    },
    /// Another live caller is running this work, or has just finished, reset or replaced it.
    Elsewhere,
    /// The lease ran out during an attempt, so the attempt was dropped or its failure refused.
    LeaseLost,
    /// The call stopped waiting for its next attempt. Either `cancel` finished, or the wait would end past a
    /// deadline from [`within`](crate::within). The work is still pending.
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
    /// The reply to a commit was lost, so the change may or may not have been made.
    ///
    /// Work that was being stored may even have run already. Sending it again may run it twice.
    InDoubt(Arc<sqlx::Error>),
    /// The database failed. All callers whose writes were to share a commit share its error.
    Database(Arc<sqlx::Error>),
}

impl DurableError {
    pub(super) fn database(error: sqlx::Error) -> Self {
        Self::Database(Arc::new(error))
    }

    /// Whether a worker or a schedule should keep trying.
    pub(super) fn may_pass(&self) -> bool {
        matches!(self, Self::Database(error) | Self::InDoubt(error) if !is_lasting(error))
    }

    pub(super) fn reason(&self) -> GiveUp {
        match self {
            Self::Exhausted { reason, .. } | Self::Pending { reason, .. } => *reason,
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
            Self::Conflict => f.write_str(
                "this key has unfinished work with another input; use another key, or `replace` that work",
            ),
            Self::Pending { reason, last_error } => {
                write!(f, "this work is stored, and will be tried later: the call stopped as {reason}")?;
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
                super::FORMAT_VERSION
            ),
            Self::InDoubt(error) => {
                write!(
                    f,
                    "the retry store's reply was lost, so the change may or may not have been made: {error}"
                )
            }
            Self::Database(error) => write!(f, "the retry store {}: {error}", describe(error)),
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

    fn __retry_details(&self) -> ErrorDetails {
        ErrorDetails::of_kind(Kind::Ours)
    }

    fn __retry_text(&self) -> ErrorText<'_> {
        ErrorText::Display(self)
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
