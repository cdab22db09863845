//! The error of a request.

use std::error::Error;
use std::fmt;
use std::time::Duration;

use ::http::{HeaderMap, StatusCode};

use super::head::Head;
use super::route::Sent;
use crate::classify::{ErrorDetails, ErrorText};
#[cfg(feature = "reqwest")]
use crate::integrations::reqwest::last_part_had_no_effect;
use crate::{Refused, TimedOut, Transient};

/// The most bytes of a reply's body that an error keeps.
pub(super) const MAX_BODY: usize = 64 * 1024;

/// A request that failed: a reply with an error status, a transport error, a timeout, or one that was
/// [not made](Refused).
///
/// Neither `Display` nor `Debug` prints a header, the body, or a URL's query string or credentials.
/// Events and stores leave out the URL's path too.
#[derive(Debug)]
pub struct HttpError {
    kind: Cause,
    /// The scheme, host, port and path.
    address: Option<Box<str>>,
    sent: Sent,
}

#[derive(Debug)]
enum Cause {
    Status(Box<Reply>),
    TimedOut(TimedOut),
    Refused(Refused),
    #[cfg(feature = "reqwest")]
    Transport(reqwest::Error),
}

struct Reply {
    status: StatusCode,
    headers: HeaderMap,
    body: Option<Vec<u8>>,
    /// The hint is worked out once, because a date in it may be measured from the present.
    retry_after: Option<Duration>,
}

impl Reply {
    fn head(&self) -> Head<'_> {
        Head { status: self.status, headers: &self.headers }
    }
}

impl Transient for Reply {
    fn is_transient(&self) -> bool {
        self.head().is_transient()
    }

    fn retry_after(&self) -> Option<Duration> {
        self.retry_after
    }

    fn had_no_effect(&self) -> bool {
        self.head().had_no_effect()
    }

    fn __retry_details(&self) -> ErrorDetails {
        self.head().__retry_details()
    }
}

/// This leaves out the headers and the body, because either can hold a secret.
impl fmt::Debug for Reply {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { status, retry_after, .. } = self;
        f.debug_struct("Reply")
            .field("status", status)
            .field("retry_after", retry_after)
            .finish_non_exhaustive()
    }
}

impl HttpError {
    /// The error for a reply from any HTTP client.
    ///
    /// It takes the reply for the answer to your own request, so a rate limit [had no
    /// effect](Transient::had_no_effect). If the client follows redirects, that does not hold for a write, so
    /// turn them off there.
    pub fn new(status: StatusCode, headers: &HeaderMap) -> Self {
        let retry_after = Head { status, headers }.retry_after();
        let reply = Reply { status, headers: headers.clone(), body: None, retry_after };
        Self::of_kind(Cause::Status(Box::new(reply)))
    }

    fn of_kind(kind: Cause) -> Self {
        Self { kind, address: None, sent: Sent::DIRECT }
    }

    /// Keeps the first 64 KiB of the reply's body, for [`body`](Self::body). An error with no reply keeps
    /// none.
    #[must_use]
    pub fn with_body(mut self, body: impl AsRef<[u8]>) -> Self {
        if let Cause::Status(reply) = &mut self.kind {
            let body = body.as_ref();
            reply.body = Some(body[..body.len().min(MAX_BODY)].to_vec());
        }
        self
    }

    #[cfg(feature = "reqwest")]
    pub(super) fn of_reply(reply: &reqwest::Response) -> Self {
        let (address, sent) = (Some(address_of(reply.url())), super::route::of_reply(reply));
        Self { address, sent, ..Self::new(reply.status(), reply.headers()) }
    }

    /// Adds what is known about the request to the error.
    pub(super) fn of_request(self, sent: Sent) -> Self {
        Self { sent, ..self }
    }

    /// The reply's status, if the error is a reply with a bad status.
    pub fn status(&self) -> Option<StatusCode> {
        match &self.kind {
            #[cfg(feature = "reqwest")]
            Cause::Transport(error) => error.status(),
            _ => self.reply().map(|reply| reply.status),
        }
    }

    /// The reply's headers, if the error is a reply with a bad status. reqwest's `error_for_status` drops
    /// them.
    pub fn headers(&self) -> Option<&HeaderMap> {
        self.reply().map(|reply| &reply.headers)
    }

    /// The first 64 KiB of the reply's body, if
    /// [`check_status_with_body`](super::ResponseExt::check_status_with_body) or
    /// [`with_body`](Self::with_body) kept it.
    pub fn body(&self) -> Option<&[u8]> {
        self.reply()?.body.as_deref()
    }

    fn reply(&self) -> Option<&Reply> {
        if let Cause::Status(reply) = &self.kind { Some(reply) } else { None }
    }

    fn inner(&self) -> &dyn Transient {
        match &self.kind {
            Cause::Status(reply) => reply,
            Cause::TimedOut(error) => error,
            Cause::Refused(error) => error,
            #[cfg(feature = "reqwest")]
            Cause::Transport(error) => error,
        }
    }
}

impl Transient for HttpError {
    fn __retry_status(&self) -> Option<u16> {
        self.status().map(u16::from)
    }

    fn is_transient(&self) -> bool {
        self.inner().is_transient()
    }

    fn retry_after(&self) -> Option<Duration> {
        self.inner().retry_after()
    }

    fn had_no_effect(&self) -> bool {
        self.sent.had_no_effect(match &self.kind {
            #[cfg(feature = "reqwest")]
            Cause::Transport(error) => last_part_had_no_effect(error),
            _ => self.inner().had_no_effect(),
        })
    }

    fn __retry_details(&self) -> ErrorDetails {
        ErrorDetails { is_request: true, ..self.inner().__retry_details().or(self.sent.details()) }
    }

    fn __retry_text(&self) -> ErrorText<'_> {
        ErrorText::Display(self)
    }
}

impl fmt::Display for HttpError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.kind {
            // `StatusCode` would add "<unknown status code>" to one such as 529.
            Cause::Status(reply) if reply.status.canonical_reason().is_none() => {
                write!(f, "HTTP {}", reply.status.as_str())?
            }
            Cause::Status(reply) => write!(f, "HTTP {}", reply.status)?,
            Cause::TimedOut(_) => f.write_str("HTTP request timed out")?,
            Cause::Refused(refused) => write!(f, "HTTP request not sent: {}", refused.reason())?,
            #[cfg(feature = "reqwest")]
            Cause::Transport(error) => write!(f, "HTTP request failed: {error}")?,
        }
        self.address.as_ref().map_or(Ok(()), |address| write!(f, " ({address})"))
    }
}

impl Error for HttpError {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        match &self.kind {
            Cause::Status(_) => None,
            Cause::TimedOut(error) => Some(error),
            Cause::Refused(error) => Some(error),
            #[cfg(feature = "reqwest")]
            Cause::Transport(error) => Some(error),
        }
    }
}

impl From<TimedOut> for HttpError {
    fn from(error: TimedOut) -> Self {
        Self::of_kind(Cause::TimedOut(error))
    }
}

impl From<Refused> for HttpError {
    fn from(error: Refused) -> Self {
        Self::of_kind(Cause::Refused(error))
    }
}

#[cfg(feature = "reqwest")]
impl From<reqwest::Error> for HttpError {
    fn from(error: reqwest::Error) -> Self {
        Self {
            address: error.url().map(address_of),
            kind: Cause::Transport(error.without_url()),
            sent: Sent::default(),
        }
    }
}

#[cfg(feature = "reqwest")]
fn address_of(url: &reqwest::Url) -> Box<str> {
    (url.origin().ascii_serialization() + url.path()).into()
}
