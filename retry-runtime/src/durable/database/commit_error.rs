//! What a database's error means for a store.

use std::sync::Arc;

use crate::durable::DurableError;
use crate::integrations::sqlx::sqlite_code;

const SQLITE_ERROR: u16 = 1;
const SQLITE_BUSY: u16 = 5;
const SQLITE_LOCKED: u16 = 6;
const SQLITE_READONLY: u16 = 8;
const SQLITE_CORRUPT: u16 = 11;
const SQLITE_FULL: u16 = 13;
const SQLITE_CANTOPEN: u16 = 14;
const SQLITE_TOOBIG: u16 = 18;
const SQLITE_CONSTRAINT: u16 = 19;
const SQLITE_NOTADB: u16 = 26;

/// The code for a read-only transaction, which a server gives for a while during a failover.
pub(super) const POSTGRES_READ_ONLY: &str = "25006";
/// The codes that waiting will not cure: a missing table, column, database, right or login, and corrupt data.
const POSTGRES_LASTING: [&str; 6] = ["42P01", "42703", "3D000", "42501", "28", "XX001"];
/// The codes of brief trouble: a connection that is lost or refused, a conflict, a time limit, and a
/// failover.
const POSTGRES_BRIEF: [&str; 6] = ["08", "57", "53300", "25P03", "40", POSTGRES_READ_ONLY];
/// The codes that one record alone may cause: bad data, a constraint, a conflict, a limit and a trigger.
const POSTGRES_ONE_RECORDS: [&str; 5] = ["22", "23", "40", "54", "P0"];
const POSTGRES_LOCKED: &str = "55P03";
const POSTGRES_UNTRANSLATABLE: &str = "22P05";

/// Why a transaction has no results.
#[derive(Clone)]
pub(in crate::durable) struct CommitError {
    pub(in crate::durable) cause: Arc<sqlx::Error>,
    /// It may have committed, with only the reply lost.
    pub(in crate::durable) is_in_doubt: bool,
}

/// Which of a transaction's writes an error affects.
#[derive(Clone, Copy, PartialEq)]
pub(in crate::durable) enum ErrorScope {
    /// One record may be the cause, so the other writes may succeed without it.
    Record,
    /// One record is locked by another transaction.
    LockedRecord,
    /// The whole database is locked until another transaction ends.
    LockedDatabase,
    Database,
}

impl CommitError {
    /// Wraps an error from before the commit, so the transaction has certainly not committed.
    pub(in crate::durable) fn refused(cause: sqlx::Error) -> Self {
        Self { cause: Arc::new(cause), is_in_doubt: false }
    }

    /// Wraps an error from the commit itself. The commit is in doubt, unless the error names something that
    /// the database has refused.
    pub(in crate::durable) fn at_commit(cause: sqlx::Error) -> Self {
        let error = Self::refused(cause);
        Self { is_in_doubt: error.scope() == ErrorScope::Database && !is_lasting(&error.cause), ..error }
    }

    pub(in crate::durable) fn scope(&self) -> ErrorScope {
        match sqlite_code(&self.cause) {
            Some(SQLITE_ERROR | SQLITE_FULL | SQLITE_TOOBIG | SQLITE_CONSTRAINT) => ErrorScope::Record,
            Some(SQLITE_BUSY | SQLITE_LOCKED) => ErrorScope::LockedDatabase,
            _ if has_code(&self.cause, &POSTGRES_ONE_RECORDS) => ErrorScope::Record,
            _ if has_code(&self.cause, &[POSTGRES_LOCKED]) => ErrorScope::LockedRecord,
            _ => ErrorScope::Database,
        }
    }

    /// Whether a write that must not be lost should be tried again. This is generous, because a restart shows
    /// up as many kinds of error.
    pub(in crate::durable) fn may_pass(&self) -> bool {
        !is_lasting(&self.cause)
    }

    /// Whether the trouble is usually so brief that a waiting caller should get another try and not the
    /// error.
    pub(in crate::durable) fn is_brief(&self) -> bool {
        matches!(*self.cause, sqlx::Error::Io(_)) || has_code(&self.cause, &POSTGRES_BRIEF)
    }

    /// Whether the database's encoding lacks a character.
    pub(in crate::durable) fn is_untranslatable(&self) -> bool {
        has_code(&self.cause, &[POSTGRES_UNTRANSLATABLE])
    }
}

impl From<CommitError> for DurableError {
    fn from(error: CommitError) -> Self {
        Self::Database(error.cause)
    }
}

/// Whether waiting will not help.
pub(in crate::durable) fn is_lasting(error: &sqlx::Error) -> bool {
    let is_of_another_format = |error: &dyn sqlx::error::DatabaseError| {
        ["no such table", "no such column"].iter().any(|words| error.message().starts_with(words))
    };
    matches!(error, sqlx::Error::PoolClosed | sqlx::Error::Configuration(_))
        || has_code(error, &POSTGRES_LASTING)
        || matches!(sqlite_code(error), Some(SQLITE_READONLY | SQLITE_CORRUPT | SQLITE_NOTADB))
        || error.as_database_error().is_some_and(is_of_another_format)
}

/// Returns the words that follow "the retry store" in a message.
pub(in crate::durable) fn describe(error: &sqlx::Error) -> &'static str {
    match sqlite_code(error) {
        Some(SQLITE_READONLY) => "is read-only",
        Some(SQLITE_CORRUPT | SQLITE_NOTADB) => "is corrupt, or is no SQLite file",
        Some(SQLITE_CANTOPEN) => "needs a folder that exists and may be written",
        _ => "failed",
    }
}

/// Whether a connection that shares its cache has met another's lock. No busy timeout covers that.
#[cfg(feature = "sqlite")]
pub(super) fn is_cache_locked(error: &sqlx::Error) -> bool {
    sqlite_code(error) == Some(SQLITE_LOCKED)
}

/// Whether it has an SQLSTATE that starts with one of `prefixes`.
pub(super) fn has_code(error: &sqlx::Error, prefixes: &[&str]) -> bool {
    let code = error.as_database_error().and_then(|error| error.code());
    code.is_some_and(|code| code.len() == 5 && prefixes.iter().any(|prefix| code.starts_with(prefix)))
}
