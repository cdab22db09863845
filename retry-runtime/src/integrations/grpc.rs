//! What a gRPC status means for another attempt, whether it comes as tonic's type or in a reply's headers.

use std::time::Duration;

use crate::Transient;
use crate::classify::{ErrorDetails, Kind};

const CANCELLED: i32 = 1;
const DEADLINE_EXCEEDED: i32 = 4;
const RESOURCE_EXHAUSTED: i32 = 8;
const UNAVAILABLE: i32 = 14;

/// `InvalidArgument`, `NotFound`, `AlreadyExists`, `PermissionDenied`, `FailedPrecondition`, `OutOfRange`,
/// `Unimplemented` and `Unauthenticated`.
const ANSWERS: [i32; 8] = [3, 5, 6, 7, 9, 11, 12, 16];

pub(crate) const PUSHBACK: &str = "grpc-retry-pushback-ms";

/// A status other than `Ok`.
pub(crate) struct GrpcStatus<'a> {
    pub(crate) code: i32,
    /// The status's message, which may be percent-encoded.
    pub(crate) message: &'a [u8],
    /// The value of [`PUSHBACK`].
    pub(crate) pushback: Option<&'a [u8]>,
    /// The delay of a `google.rpc.RetryInfo` among the details.
    pub(crate) retry_info: Option<Duration>,
}

impl GrpcStatus<'_> {
    /// Returns the server's pushback. A negative or unreadable one means "do not retry", and is returned as
    /// an endless wait.
    fn pushback(&self) -> Option<Duration> {
        let millis = std::str::from_utf8(self.pushback?).ok().and_then(|text| text.parse().ok());
        Some(millis.map_or(Duration::MAX, Duration::from_millis))
    }

    pub(crate) fn is_forbidden(&self) -> bool {
        self.pushback() == Some(Duration::MAX)
    }

    /// Whether tonic's own timer has ended the call, in the client or in the server.
    fn is_tonics_timeout(&self) -> bool {
        self.code == CANCELLED && matches!(self.message, b"Timeout expired" | b"Timeout%20expired")
    }
}

impl Transient for GrpcStatus<'_> {
    fn is_transient(&self) -> bool {
        let may_pass = match self.code {
            UNAVAILABLE => true,
            // Without a hint, it may be a quota that is spent for good, or a message that is too large.
            RESOURCE_EXHAUSTED => self.retry_after().is_some(),
            _ => self.is_tonics_timeout(),
        };
        may_pass && !self.is_forbidden()
    }

    fn retry_after(&self) -> Option<Duration> {
        self.pushback().max(self.retry_info)
    }

    fn __retry_details(&self) -> ErrorDetails {
        let is_timeout = self.code == DEADLINE_EXCEEDED || self.is_tonics_timeout();
        ErrorDetails {
            kind: if is_timeout {
                Some(Kind::Fault)
            } else {
                ANSWERS.contains(&self.code).then_some(Kind::Answer)
            },
            is_forbidden: self.is_forbidden(),
            is_timeout,
            ..ErrorDetails::NONE
        }
    }
}

/// The delay of the `RetryInfo` among the details of `status`.
#[cfg(feature = "tonic")]
pub(crate) fn retry_info(status: &tonic::Status) -> Option<Duration> {
    tonic_types::StatusExt::get_details_retry_info(status)?.retry_delay
}

#[cfg(feature = "http")]
impl<'a> GrpcStatus<'a> {
    /// Reads the status of a call that failed at once. Any other call has its status in the trailers, after
    /// the body.
    pub(crate) fn in_headers(headers: &'a http::HeaderMap) -> Option<Self> {
        let value = |name| headers.get(name).map(http::HeaderValue::as_bytes);
        let code = headers.get("grpc-status")?.to_str().ok()?.parse().ok().filter(|code| *code != 0)?;
        Some(Self {
            code,
            message: value("grpc-message").unwrap_or_default(),
            pushback: value(PUSHBACK),
            retry_info: value("grpc-status-details-bin").and_then(retry_info_in),
        })
    }
}

/// Decodes the details here, because tonic's own reader of headers panics if they are not base64.
#[cfg(all(feature = "http", feature = "tonic"))]
fn retry_info_in(details: &[u8]) -> Option<Duration> {
    use base64::Engine;

    let unpadded = details.split(|byte| *byte == b'=').next()?;
    let details = base64::engine::general_purpose::STANDARD_NO_PAD.decode(unpadded).ok()?;
    retry_info(&tonic::Status::with_details(tonic::Code::Unknown, "", details.into()))
}

#[cfg(all(feature = "http", not(feature = "tonic")))]
fn retry_info_in(_: &[u8]) -> Option<Duration> {
    None
}
