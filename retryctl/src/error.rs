//! Why a command failed, and its exit code.

use std::process::ExitCode;
use std::{fmt, io};

use retry_runtime::DurableError;

use crate::text::printable;

pub(crate) enum Error {
    Arguments(clap::Error),
    Usage(String),
    NotFound(String),
    Failed(String),
    Output(io::Error),
}

impl Error {
    pub(crate) fn exit_code(&self) -> ExitCode {
        ExitCode::from(match self {
            Self::Failed(_) | Self::Output(_) => 1,
            Self::Arguments(_) | Self::Usage(_) => 2,
            Self::NotFound(_) => 3,
        })
    }
}

/// Every message is made safe to print, because it may quote stored text, or a URL that was given in the
/// wrong place.
impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Arguments(mistake) => {
                f.write_str(&mistake.to_string().lines().map(printable).collect::<Vec<_>>().join("\n"))
            }
            Self::Usage(cause) | Self::NotFound(cause) | Self::Failed(cause) => {
                write!(f, "error: {}", printable(cause))
            }
            Self::Output(error) => write!(f, "error: cannot write the output: {error}"),
        }
    }
}

impl From<DurableError> for Error {
    fn from(error: DurableError) -> Self {
        Self::Failed(match error {
            DurableError::Database(cause)
                if matches!(*cause, sqlx::Error::Tls(_)) && cfg!(not(feature = "tls")) =>
            {
                "this retryctl was built without TLS; install it with `--features tls`".into()
            }
            error => error.to_string(),
        })
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        Self::Output(error)
    }
}
