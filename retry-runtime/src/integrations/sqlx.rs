//! Database errors.

use sqlx::Error;
use sqlx::error::ErrorKind;

use crate::Transient;
use crate::classify::{Kind, Signs};

const SQLITE_BUSY: u16 = 5;
const SQLITE_LOCKED: u16 = 6;

/// These had no effect. A serialization failure and a deadlock roll the transaction back. Too many connections,
/// and a server that is starting or stopping, refuse the session before its first statement.
const POSTGRES_REFUSALS: [&str; 4] = ["40001", "40P01", "53300", "57P03"];

/// A shutdown, another session's crash, and a lost connection. Each can come just after a commit. The rest of
/// class 08 is 08P01, a breach of the protocol that another attempt would repeat.
const POSTGRES_LOSSES: [&str; 8] = ["57P01", "57P02", "08000", "08001", "08003", "08004", "08006", "08007"];

fn has_code(error: &Error, codes: &[&str]) -> bool {
    error.as_database_error().and_then(|error| error.code()).is_some_and(|code| codes.contains(&&*code))
}

/// SQLite's primary result code, which is the low byte of the extended code that sqlx gives in decimal.
///
/// An SQLSTATE has five characters and SQLite's codes have fewer. Without that test, Postgres's 42501
/// (permission denied) would read as busy.
pub(crate) fn sqlite_code(error: &Error) -> Option<u16> {
    let code = error.as_database_error()?.code().filter(|code| code.len() < 5)?;
    code.parse::<u16>().ok().map(|extended| extended & 0xff)
}

/// A failed statement may have ended its transaction, so retry the whole transaction.
impl Transient for Error {
    fn is_transient(&self) -> bool {
        match self {
            Self::Io(error) => error.is_transient(),
            _ => self.had_no_effect() || has_code(self, &POSTGRES_LOSSES),
        }
    }

    fn __retry_signs(&self) -> Signs {
        match self {
            Self::Io(error) => error.__retry_signs(),
            Self::RowNotFound => Signs::of_kind(Kind::Answer),
            // A broken constraint is an answer. Other codes may as well mean a full disk.
            Self::Database(error) if error.kind() != ErrorKind::Other => Signs::of_kind(Kind::Answer),
            _ => Signs::NONE,
        }
    }

    fn had_no_effect(&self) -> bool {
        match self {
            Self::Io(error) => error.had_no_effect(),
            // No connection was had, so nothing was sent.
            Self::PoolTimedOut => true,
            // SQLite writes nothing without the lock, and undoes a statement that fails for want of one.
            _ => {
                has_code(self, &POSTGRES_REFUSALS)
                    || matches!(sqlite_code(self), Some(SQLITE_BUSY | SQLITE_LOCKED))
            }
        }
    }
}
