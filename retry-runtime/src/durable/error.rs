//! Why durable work could not go on.

use std::borrow::Cow;
use std::error::Error;
use std::sync::Arc;
use std::{fmt, io};

use sqlx::error::{DatabaseError, ErrorKind};

use crate::classify::{ErrorText, Kind, Signs};
use crate::integrations::sqlx::sqlite_code;
use crate::{GiveUp, Transient, WorkResult};

const SQLITE_ERROR: u16 = 1;
const SQLITE_READONLY: u16 = 8;
const SQLITE_CORRUPT: u16 = 11;
const SQLITE_CANTOPEN: u16 = 14;
const SQLITE_TOOBIG: u16 = 18;
const SQLITE_CONSTRAINT: u16 = 19;
const SQLITE_NOTADB: u16 = 26;

/// A missing table or database, a missing right or login, and corrupt data. Read-only is not here, since a
/// failover looks so.
const POSTGRES_LASTING: [&str; 5] = ["42P01", "3D000", "42501", "28", "XX001"];
/// A connection that is lost or refused, a conflict, and a time limit.
const POSTGRES_HICCUPS: [&str; 6] = ["08", "57", "53300", "25P03", "40", "55P03"];
/// Bad data, a constraint, a conflict, a limit, a lock and a trigger.
const POSTGRES_ONE_RECORDS: [&str; 6] = ["22", "23", "40", "54", "55P03", "P0"];
const POSTGRES_UNTRANSLATABLE: &str = "22P05";

/// A durable call did not run its body, or the store failed. No variant prints a connection string.
#[derive(Debug)]
#[non_exhaustive]
pub enum DurableError {
    /// This work has given up. It stays so until it is [replayed](super::Store::replay), [reset](super::Store::reset)
    /// or [replaced](super::Enqueue::replace).
    #[non_exhaustive]
    Exhausted {
        /// The attempts that were made.
        attempts: u32,
        /// Why it gave up.
        reason: GiveUp,
        /// The text of the last error, if one was kept.
        last_error: Option<String>,
    },
    /// Another live caller is running this work, or has just finished, reset or replaced it.
    Elsewhere,
    /// The lease ran out during an attempt, so the attempt was dropped or its result refused.
    LeaseLost,
    /// The call stopped waiting for its turn: `cancel` finished, or the wait would end past a deadline from
    /// [`within`](crate::within). The work is still pending.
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
        !matches!(error, sqlx::Error::PoolClosed | sqlx::Error::Configuration(_))
            && !has_code(error, &POSTGRES_LASTING)
            && !matches!(sqlite_code(error), Some(SQLITE_READONLY | SQLITE_CORRUPT | SQLITE_NOTADB))
    }

    /// Whether a caller who could be told at once should wait for another try instead.
    pub(super) fn is_hiccup(&self) -> bool {
        matches!(self, Self::Database(error) if matches!(error, sqlx::Error::Io(_)) || has_code(error, &POSTGRES_HICCUPS))
    }

    /// Whether the database's encoding lacks a character.
    pub(super) fn is_untranslatable(&self) -> bool {
        matches!(self, Self::Database(error) if has_code(error, &[POSTGRES_UNTRANSLATABLE]))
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
                super::FORMAT_VERSION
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

    fn __retry_signs(&self) -> Signs {
        Signs::of_kind(Kind::Ours)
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

/// Whether it has an SQLSTATE that starts with one of `prefixes`.
pub(super) fn has_code(error: &sqlx::Error, prefixes: &[&str]) -> bool {
    let code = error.as_database_error().and_then(|error| error.code());
    code.is_some_and(|code| code.len() == 5 && prefixes.iter().any(|prefix| code.starts_with(prefix)))
}

/// Whether one record may be the cause, so that the rest of its transaction would succeed without it.
pub(super) fn may_be_one_records(error: &sqlx::Error) -> bool {
    has_code(error, &POSTGRES_ONE_RECORDS)
        || matches!(sqlite_code(error), Some(SQLITE_ERROR | SQLITE_TOOBIG | SQLITE_CONSTRAINT))
}

/// The same failure for each of `callers`. sqlx's error is not `Clone`.
pub(super) fn share(error: sqlx::Error, callers: usize) -> Vec<sqlx::Error> {
    if callers == 1 {
        return vec![error];
    }
    let copy: Box<dyn Fn() -> sqlx::Error> = match error {
        sqlx::Error::Database(error) => {
            let error = Arc::from(error);
            Box::new(move || Shared(Arc::clone(&error)).into())
        }
        sqlx::Error::Io(error) => Box::new(move || io::Error::new(error.kind(), error.to_string()).into()),
        sqlx::Error::PoolClosed => Box::new(|| sqlx::Error::PoolClosed),
        sqlx::Error::PoolTimedOut => Box::new(|| sqlx::Error::PoolTimedOut),
        other => Box::new(move || io::Error::other(other.to_string()).into()),
    };
    std::iter::repeat_with(copy).take(callers).collect()
}

#[derive(Debug)]
struct Shared(Arc<dyn DatabaseError>);

impl fmt::Display for Shared {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.0, f)
    }
}

impl Error for Shared {}

impl DatabaseError for Shared {
    fn message(&self) -> &str {
        self.0.message()
    }

    fn code(&self) -> Option<Cow<'_, str>> {
        self.0.code()
    }

    fn kind(&self) -> ErrorKind {
        self.0.kind()
    }

    fn as_error(&self) -> &(dyn Error + Send + Sync + 'static) {
        self.0.as_error()
    }

    fn as_error_mut(&mut self) -> &mut (dyn Error + Send + Sync + 'static) {
        self
    }

    fn into_error(self: Box<Self>) -> Box<dyn Error + Send + Sync + 'static> {
        self
    }
}
