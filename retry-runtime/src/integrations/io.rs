//! The operating system's errors.

use std::fmt::{Display, Write};
use std::io::{Error, ErrorKind};

use crate::Transient;
use crate::classify::{ErrorDetails, ErrorText, Link};

/// The codes of transient errors that have no `ErrorKind`. In order, they mean too many open files in the
/// process, too many in the system, a connection that the network has dropped, no buffer space, and a host
/// that is down.
const PASSING_CODES: &[i32] =
    if cfg!(any(target_arch = "mips", target_arch = "mips64", target_arch = "sparc64")) {
        // On these processors, Linux has other numbers for the last three.
        &[24, 23]
    } else if cfg!(any(target_os = "linux", target_os = "android")) {
        &[24, 23, 102, 105, 112]
    } else if cfg!(any(
        target_vendor = "apple",
        target_os = "freebsd",
        target_os = "netbsd",
        target_os = "openbsd"
    )) {
        &[24, 23, 52, 55, 64]
    } else if cfg!(windows) {
        // The extra three are a file that another process has open, one that it has locked, and a network
        // share that has gone away.
        &[4, 10024, 10052, 10055, 10064, 32, 33, 64]
    } else {
        &[]
    };

/// An error of the kind `Other` answers as its payload does.
impl Transient for Error {
    fn is_transient(&self) -> bool {
        use ErrorKind::*;
        let may_pass = match self.kind() {
            ConnectionRefused | HostUnreachable | NetworkUnreachable | NetworkDown | AddrNotAvailable => true,
            TimedOut | ConnectionReset | ConnectionAborted | BrokenPipe | UnexpectedEof => true,
            Interrupted
            | WouldBlock
            | ResourceBusy
            | ExecutableFileBusy
            | Deadlock
            | StaleNetworkFileHandle => true,
            Other => self.__retry_cause().outermost().is_some_and(Transient::is_transient),
            _ => self.raw_os_error().is_some_and(|code| PASSING_CODES.contains(&code)),
        };
        may_pass || is_failed_lookup(self)
    }

    fn retry_after(&self) -> Option<std::time::Duration> {
        self.__retry_cause().hint()
    }

    /// The operating system's own `ConnectionRefused` does not prove that nothing was sent. When an open
    /// connection times out, Linux reports the last ICMP error that it has seen, and "port unreachable" is
    /// `ECONNREFUSED`.
    ///
    /// A program that makes the error itself knows that it was connecting. If it has only copied the system's
    /// error, the text ends with the code.
    fn had_no_effect(&self) -> bool {
        match self.kind() {
            ErrorKind::ConnectionRefused => !text_of(self).contains("(os error "),
            ErrorKind::Other => self.__retry_cause().outermost().is_some_and(Transient::had_no_effect),
            _ => false,
        }
    }

    fn __retry_status(&self) -> Option<u16> {
        self.__retry_cause().outermost()?.__retry_status()
    }

    fn __retry_details(&self) -> ErrorDetails {
        ErrorDetails { is_timeout: self.kind() == ErrorKind::TimedOut, ..ErrorDetails::NONE }
    }

    fn __retry_cause(&self) -> Link<'_> {
        self.get_ref().map_or(Link::NONE, |payload| Link::at(payload))
    }

    fn __retry_text(&self) -> ErrorText<'_> {
        ErrorText::Display(self)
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

/// Prints `error`. `to_string` would panic if its `Display` failed.
pub(super) fn text_of(error: &(impl Display + ?Sized)) -> String {
    let mut text = String::new();
    let _ = write!(text, "{error}");
    text
}
