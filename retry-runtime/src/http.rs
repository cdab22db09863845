//! HTTP statuses and `Retry-After`.
//!
//! ```
//! # #[cfg(feature = "reqwest")] mod example {
//! use retry_runtime::http::{HttpError, ResponseExt};
//! use retry_runtime::retry;
//!
//! #[retry(network, jitter)]
//! async fn fetch(client: &reqwest::Client, url: &str) -> Result<String, HttpError> {
//!     Ok(client.get(url).send().await?.check_status()?.text().await?)
//! }
//! # }
//! ```

use std::error::Error;
use std::fmt;
use std::time::{Duration, SystemTime};

use ::http::header::RETRY_AFTER;
use ::http::{HeaderMap, StatusCode};

use crate::{TimedOut, Transient};

/// Reads a `Retry-After` value: whole or fractional seconds, or a date in any of HTTP's three forms.
///
/// A date before `now` is zero, a number too large to hold is [`Duration::MAX`], and anything else,
/// a negative number included, is `None`.
pub fn parse_retry_after(value: &str, now: SystemTime) -> Option<Duration> {
    let value = value.trim();
    // `f64` alone would also take signs, exponents, `inf` and `NaN`.
    if value.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.') {
        return Some(Duration::try_from_secs_f64(value.parse().ok()?).unwrap_or(Duration::MAX));
    }
    Some(httpdate::parse_http_date(value).ok()?.duration_since(now).unwrap_or_default())
}

pub(crate) fn status_is_transient(status: StatusCode) -> bool {
    status_had_no_effect(status) || matches!(status.as_u16(), 500 | 502 | 503 | 504)
}

pub(crate) fn status_had_no_effect(status: StatusCode) -> bool {
    matches!(status.as_u16(), 408 | 429)
}

/// A request that failed: an error status with its `Retry-After`, a transport error, or a timeout.
///
/// Neither `Display` nor `Debug` prints a URL's query string or credentials.
#[derive(Debug)]
pub struct HttpError {
    kind: Kind,
    /// The scheme, host, port and path.
    address: Option<String>,
}

#[derive(Debug)]
enum Kind {
    Status {
        status: StatusCode,
        retry_after: Option<Duration>,
    },
    TimedOut(TimedOut),
    #[cfg(feature = "reqwest")]
    Transport(reqwest::Error),
}

impl HttpError {
    /// The error for a reply from any HTTP client. Of several `Retry-After` headers, the longest counts.
    pub fn new(status: StatusCode, headers: &HeaderMap) -> Self {
        let read = |value: &::http::HeaderValue| parse_retry_after(value.to_str().ok()?, SystemTime::now());
        let retry_after = headers.get_all(RETRY_AFTER).iter().filter_map(read).max();
        Self { kind: Kind::Status { status, retry_after }, address: None }
    }

    /// The reply's status, if it was the status that failed.
    pub fn status(&self) -> Option<StatusCode> {
        match &self.kind {
            Kind::Status { status, .. } => Some(*status),
            Kind::TimedOut(_) => None,
            #[cfg(feature = "reqwest")]
            Kind::Transport(error) => error.status(),
        }
    }
}

impl Transient for HttpError {
    fn is_transient(&self) -> bool {
        match &self.kind {
            Kind::Status { status, .. } => status_is_transient(*status),
            Kind::TimedOut(_) => true,
            #[cfg(feature = "reqwest")]
            Kind::Transport(error) => error.is_transient(),
        }
    }

    fn retry_after(&self) -> Option<Duration> {
        if let Kind::Status { retry_after, .. } = self.kind { retry_after } else { None }
    }

    fn had_no_effect(&self) -> bool {
        match &self.kind {
            Kind::Status { status, .. } => status_had_no_effect(*status),
            Kind::TimedOut(_) => false,
            #[cfg(feature = "reqwest")]
            Kind::Transport(error) => error.had_no_effect(),
        }
    }
}

impl fmt::Display for HttpError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.kind {
            Kind::Status { status, .. } => write!(f, "HTTP {status}")?,
            Kind::TimedOut(_) => f.write_str("HTTP request timed out")?,
            #[cfg(feature = "reqwest")]
            Kind::Transport(error) => write!(f, "HTTP request failed: {error}")?,
        }
        self.address.as_ref().map_or(Ok(()), |address| write!(f, " ({address})"))
    }
}

impl Error for HttpError {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        match &self.kind {
            Kind::Status { .. } => None,
            Kind::TimedOut(error) => Some(error),
            #[cfg(feature = "reqwest")]
            Kind::Transport(error) => Some(error),
        }
    }
}

impl From<TimedOut> for HttpError {
    fn from(error: TimedOut) -> Self {
        Self { kind: Kind::TimedOut(error), address: None }
    }
}

#[cfg(feature = "reqwest")]
impl From<reqwest::Error> for HttpError {
    fn from(error: reqwest::Error) -> Self {
        Self { address: error.url().map(address_of), kind: Kind::Transport(error.without_url()) }
    }
}

#[cfg(feature = "reqwest")]
fn address_of(url: &reqwest::Url) -> String {
    url.origin().ascii_serialization() + url.path()
}

/// Turns a 4xx or 5xx reply into an error that keeps its `Retry-After`.
pub trait ResponseExt: Sized {
    /// Passes any other reply through.
    ///
    /// # Errors
    ///
    /// If the status is 400 to 599.
    fn check_status(self) -> Result<Self, HttpError>;
}

fn check(status: StatusCode, headers: &HeaderMap) -> Result<(), HttpError> {
    if status.is_client_error() || status.is_server_error() {
        Err(HttpError::new(status, headers))
    } else {
        Ok(())
    }
}

impl<Body> ResponseExt for ::http::Response<Body> {
    fn check_status(self) -> Result<Self, HttpError> {
        check(self.status(), self.headers()).map(|()| self)
    }
}

#[cfg(feature = "reqwest")]
impl ResponseExt for reqwest::Response {
    fn check_status(self) -> Result<Self, HttpError> {
        match check(self.status(), self.headers()) {
            Ok(()) => Ok(self),
            Err(error) => Err(HttpError { address: Some(address_of(self.url())), ..error }),
        }
    }
}
