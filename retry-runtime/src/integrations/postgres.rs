//! What a Postgres error code means for another attempt.

use crate::Transient;
use crate::classify::ErrorDetails;

/// The codes of errors that had no effect. A serialization failure, a deadlock and a lock that is not
/// available roll the transaction back. Too many connections, and a server that is starting or stopping,
/// refuse the session before its first statement.
const REFUSALS: [&str; 5] = ["40001", "40P01", "55P03", "53300", "57P03"];

/// The codes for a session that has ended, which can happen just after a commit. The causes are a shutdown,
/// another session's crash, a limit on idle time or on a transaction's time, and a lost connection.
const LOSSES: [&str; 11] =
    ["57P01", "57P02", "57P05", "25P03", "25P04", "08000", "08001", "08003", "08004", "08006", "08007"];

/// The code for a statement that `statement_timeout` or a user has cancelled. It is not retried, since a slow
/// statement is usually slow again.
const QUERY_CANCELED: &str = "57014";

/// Postgres uses this code for a breach of the protocol, which another attempt would repeat.
const PROTOCOL_VIOLATION: &str = "08P01";

/// PgBouncer uses the code for a protocol violation for nearly all its own errors, even a wrong password. Its
/// transient errors contain one of these phrases.
const POOLER_LOSSES: &[&str] = &[
    "server conn crashed?",
    "server login has been failing",
    "cannot connect",
    "connect failed",
    "connect timeout",
    "no more connections allowed",
    "client connections exceeded",
    "query_wait_timeout",
    "query_timeout",
    "query timeout",
    "client_login_timeout",
    "client_idle_timeout",
    "suspend_timeout",
    "transaction timeout",
    "database removed",
    "shutting down",
    // It also passes on the server's refusal of a login, without its code. These are 53300 and 57P03.
    "too many connections",
    "too many clients",
    "remaining connection slots",
    "the database system is",
];

/// Reads a Postgres error by its SQLSTATE, for a client other than sqlx.
///
/// The message is needed for PgBouncer, which has one code for most of its errors. Do not use this for
/// another database: MySQL has some of the same codes, and other rules.
///
/// ```
/// use retry_runtime::{Transient, postgres_sqlstate};
///
/// assert!(postgres_sqlstate("40P01", "deadlock detected").had_no_effect());
/// assert!(postgres_sqlstate("08P01", "query_wait_timeout").is_transient());
/// assert!(!postgres_sqlstate("23505", "duplicate key value").is_transient());
/// ```
pub fn postgres_sqlstate(code: &str, message: &str) -> impl Transient + Copy + use<> {
    let is_poolers = code == PROTOCOL_VIOLATION && POOLER_LOSSES.iter().any(|words| message.contains(words));
    SqlState {
        is_refusal: REFUSALS.contains(&code),
        is_loss: LOSSES.contains(&code) || is_poolers,
        is_timeout: code == QUERY_CANCELED && message.contains("timeout"),
    }
}

#[derive(Clone, Copy)]
struct SqlState {
    is_refusal: bool,
    is_loss: bool,
    is_timeout: bool,
}

#[diagnostic::do_not_recommend]
impl Transient for SqlState {
    fn is_transient(&self) -> bool {
        self.is_refusal || self.is_loss
    }

    fn had_no_effect(&self) -> bool {
        self.is_refusal
    }

    fn __retry_details(&self) -> ErrorDetails {
        ErrorDetails { is_timeout: self.is_timeout, ..ErrorDetails::NONE }
    }
}
