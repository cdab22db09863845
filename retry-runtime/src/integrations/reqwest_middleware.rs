//! The error of a client with middleware. Both its variants are transparent.

use std::time::Duration;

use reqwest_middleware::Error;

use crate::classify::{ErrorText, Link};
use crate::http::HttpError;
use crate::{Refused, TimedOut, Transient};

/// It answers as the outermost known error inside it does. It never says that there was no effect, since a
/// middleware may fail after the request has worked.
impl Transient for Error {
    fn is_transient(&self) -> bool {
        self.__retry_cause().outermost().is_some_and(Transient::is_transient)
    }

    fn retry_after(&self) -> Option<Duration> {
        self.__retry_cause().hint()
    }

    fn __retry_status(&self) -> Option<u16> {
        self.status().map(u16::from)
    }

    fn __retry_cause(&self) -> Link<'_> {
        match self {
            Self::Reqwest(error) => Link::at(error),
            Self::Middleware(error) => Link::at(error.as_ref()),
        }
    }

    fn __retry_text(&self) -> ErrorText<'_> {
        ErrorText::Display(self)
    }
}

impl From<TimedOut> for Error {
    fn from(timed_out: TimedOut) -> Self {
        Self::middleware(timed_out)
    }
}

impl From<Refused> for Error {
    fn from(refused: Refused) -> Self {
        Self::middleware(refused)
    }
}

impl From<HttpError> for Error {
    fn from(error: HttpError) -> Self {
        Self::middleware(error)
    }
}
