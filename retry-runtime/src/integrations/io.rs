//! The operating system's errors.

use std::fmt::{Display, Write};
use std::io::{Error, ErrorKind};

use crate::Transient;
use crate::classify::{Signs, known};

impl Transient for Error {
    fn is_transient(&self) -> bool {
        use ErrorKind::*;
        let may_pass = matches!(
            self.kind(),
            ConnectionRefused
                | HostUnreachable
                | NetworkUnreachable
                | NetworkDown
                | TimedOut
                | ConnectionReset
                | ConnectionAborted
                | BrokenPipe
                | Interrupted
                | WouldBlock
                | UnexpectedEof
        );
        may_pass || is_failed_lookup(self)
    }

    fn retry_after(&self) -> Option<std::time::Duration> {
        known::read(self.get_ref()?).hint
    }

    fn __retry_signs(&self) -> Signs {
        known::read(self).signs
    }

    /// A refusal answers the packet that opens a connection, so nothing was sent. "Unreachable" proves less:
    /// Linux also gives it for an established connection that times out, after the request was delivered.
    fn had_no_effect(&self) -> bool {
        self.kind() == ErrorKind::ConnectionRefused
    }
}

/// A DNS failure has no kind of its own. Windows has codes for it, and elsewhere `std` gives only this text.
///
/// "No such name" counts too, since a machine that is offline may say that of every name.
fn is_failed_lookup(error: &Error) -> bool {
    const HOST_NOT_FOUND: i32 = 11001;
    const NO_DATA: i32 = 11004;
    cfg!(windows) && matches!(error.raw_os_error(), Some(HOST_NOT_FOUND..=NO_DATA))
        || error
            .get_ref()
            .is_some_and(|cause| text_of(cause).starts_with("failed to lookup address information"))
}

/// `to_string` panics if `Display` fails.
pub(super) fn text_of(error: &(impl Display + ?Sized)) -> String {
    let mut text = String::new();
    let _ = write!(text, "{error}");
    text
}
