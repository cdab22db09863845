//! Database errors.

use sqlx::Error;

use crate::Transient;

const SQLITE_BUSY: u16 = 5;
const SQLITE_LOCKED: u16 = 6;

/// Serialization failure, deadlock, too many connections, and a server that is starting or stopping.
const POSTGRES_REFUSALS: [&str; 4] = ["40001", "40P01", "53300", "57P03"];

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
            _ => self.had_no_effect(),
        }
    }

    fn had_no_effect(&self) -> bool {
        match self {
            Self::Io(error) => error.had_no_effect(),
            Self::PoolTimedOut => true,
            Self::Database(error) => {
                error.code().is_some_and(|code| POSTGRES_REFUSALS.contains(&&*code))
                    || matches!(sqlite_code(self), Some(SQLITE_BUSY | SQLITE_LOCKED))
            }
            _ => false,
        }
    }
}
