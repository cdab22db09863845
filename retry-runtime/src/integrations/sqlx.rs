//! Database errors. A code counts only for the database whose rules it was checked against.

use std::time::Duration;

use sqlx::Error;
use sqlx::error::ErrorKind;
use sqlx::postgres::PgDatabaseError;

use super::io::text_of;
use crate::classify::{ErrorDetails, ErrorText, Kind, Link};
use crate::{Refused, TimedOut, Transient, postgres_sqlstate};

const SQLITE_BUSY: u16 = 5;
const SQLITE_LOCKED: u16 = 6;

fn of_postgres(error: &Error) -> Option<impl Transient> {
    let error = error.as_database_error()?.try_downcast_ref::<PgDatabaseError>()?;
    Some(postgres_sqlstate(error.code(), error.message()))
}

/// Returns SQLite's primary result code, which is the low byte of the extended code that sqlx gives in
/// decimal.
///
/// Naming the type of SQLite's error would link SQLite into every program. So the error is recognised by its
/// text, and by a code that is shorter than the five characters of an SQLSTATE.
pub(crate) fn sqlite_code(error: &Error) -> Option<u16> {
    let error = error.as_database_error()?;
    let code = error.code().filter(|code| code.len() < 5 && text_of(error).starts_with("(code: "))?;
    code.parse::<u16>().ok().map(|extended| extended & 0xff)
}

/// Whether SQLite could not get its lock. It writes nothing without the lock, and undoes the statement that
/// failed.
fn is_sqlite_busy(error: &Error) -> bool {
    matches!(sqlite_code(error), Some(SQLITE_BUSY | SQLITE_LOCKED))
}

/// A failed statement may have ended its transaction, so retry the whole transaction.
///
/// No error that MySQL or MariaDB sends is transient. After a deadlock they leave the transaction in silence,
/// so a statement that was repeated would commit alone.
impl Transient for Error {
    fn is_transient(&self) -> bool {
        match self {
            Self::Io(error) => error.is_transient(),
            Self::PoolTimedOut => true,
            _ => of_postgres(self).map_or_else(|| is_sqlite_busy(self), |state| state.is_transient()),
        }
    }

    fn retry_after(&self) -> Option<Duration> {
        self.__retry_cause().hint()
    }

    fn had_no_effect(&self) -> bool {
        match self {
            Self::Io(error) => error.had_no_effect(),
            // The pool gave no connection, so nothing was sent.
            Self::PoolTimedOut => true,
            _ => of_postgres(self).map_or_else(|| is_sqlite_busy(self), |state| state.had_no_effect()),
        }
    }

    fn __retry_details(&self) -> ErrorDetails {
        match self {
            Self::RowNotFound => ErrorDetails::of_kind(Kind::Answer),
            // A broken constraint shows that the database is well. Other codes could mean anything, such as a
            // full disk.
            Self::Database(error) if error.kind() != ErrorKind::Other => ErrorDetails::of_kind(Kind::Answer),
            _ => of_postgres(self).map_or(ErrorDetails::NONE, |state| state.__retry_details()),
        }
    }

    fn __retry_cause(&self) -> Link<'_> {
        if let Self::Io(error) = self { Link::at(error) } else { Link::NONE }
    }

    fn __retry_text(&self) -> ErrorText<'_> {
        ErrorText::Display(self)
    }
}

impl From<TimedOut> for Error {
    fn from(timed_out: TimedOut) -> Self {
        Self::Io(timed_out.into())
    }
}

impl From<Refused> for Error {
    fn from(refused: Refused) -> Self {
        Self::Io(refused.into())
    }
}
