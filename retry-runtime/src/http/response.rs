//! Turns a reply with a bad status into an error.

use ::http::{HeaderMap, StatusCode};

use super::error::HttpError;
use super::route::Sent;

/// Turns a reply that is not a success into an error that keeps its headers.
///
/// The client may have followed a redirect to get the reply. So this error never says that the request had no
/// effect. The error of [`send_checked`](super::RequestExt::send_checked) can say that.
pub trait ResponseExt: Sized {
    /// Returns the reply if its status is a success.
    ///
    /// # Errors
    ///
    /// If the status is 400 to 599, or is a 301, 302, 307 or 308 that the client has not followed. A 303
    /// passes, since it says that the work is done.
    fn check_status(self) -> Result<Self, HttpError>;

    /// Like [`check_status`](Self::check_status), but the error also keeps the first 64 KiB of the body, for
    /// [`HttpError::body`]. The body of a successful reply is left unread.
    ///
    /// It works on a `reqwest::Response`, and on an `http::Response` whose body is bytes in memory.
    ///
    /// # Errors
    ///
    /// As for [`check_status`](Self::check_status). If the body then breaks off, the error has the status and
    /// what arrived.
    fn check_status_with_body(self) -> impl Future<Output = Result<Self, HttpError>>
    where
        Self: sealed::ReadableBody,
    {
        self.check_and_read()
    }
}

mod sealed {
    #[diagnostic::on_unimplemented(
        message = "`check_status_with_body` cannot read the body of `{Self}`",
        note = "read it yourself, and call `HttpError::new(status, headers).with_body(bytes)`"
    )]
    pub trait ReadableBody: Sized {
        fn check_and_read(self) -> impl Future<Output = Result<Self, super::HttpError>>;
    }
}

pub(super) fn is_success(status: StatusCode) -> bool {
    !matches!(status.as_u16(), 301 | 302 | 307 | 308 | 400..=599)
}

fn check(status: StatusCode, headers: &HeaderMap) -> Result<(), HttpError> {
    if is_success(status) { Ok(()) } else { Err(HttpError::new(status, headers).of_request(Sent::default())) }
}

impl<Body> ResponseExt for ::http::Response<Body> {
    fn check_status(self) -> Result<Self, HttpError> {
        check(self.status(), self.headers()).map(|()| self)
    }
}

#[diagnostic::do_not_recommend]
impl<Body: AsRef<[u8]>> sealed::ReadableBody for ::http::Response<Body> {
    async fn check_and_read(self) -> Result<Self, HttpError> {
        check(self.status(), self.headers()).map_err(|error| error.with_body(self.body())).map(|()| self)
    }
}

#[cfg(feature = "reqwest")]
impl ResponseExt for reqwest::Response {
    fn check_status(self) -> Result<Self, HttpError> {
        if is_success(self.status()) { Ok(self) } else { Err(HttpError::of_reply(&self)) }
    }
}

#[cfg(feature = "reqwest")]
impl sealed::ReadableBody for reqwest::Response {
    async fn check_and_read(self) -> Result<Self, HttpError> {
        if is_success(self.status()) { Ok(self) } else { Err(read_error(self).await) }
    }
}

/// The error for `reply`, with the start of its body.
#[cfg(feature = "reqwest")]
pub(super) async fn read_error(reply: reqwest::Response) -> HttpError {
    HttpError::of_reply(&reply).with_body(start_of_body(reply).await)
}

#[cfg(all(feature = "reqwest", not(all(target_arch = "wasm32", target_os = "unknown"))))]
async fn start_of_body(mut reply: reqwest::Response) -> Vec<u8> {
    let mut body = Vec::new();
    while body.len() < super::error::MAX_BODY {
        let Ok(Some(chunk)) = reply.chunk().await else { break };
        body.extend_from_slice(&chunk);
    }
    body
}

/// Reads the whole body, because reqwest has no `chunk` in a browser.
#[cfg(all(feature = "reqwest", target_arch = "wasm32", target_os = "unknown"))]
async fn start_of_body(reply: reqwest::Response) -> impl AsRef<[u8]> {
    reply.bytes().await.unwrap_or_default()
}
