//! What a reply's status and headers say about another attempt.

use std::fmt;
use std::time::Duration;

use ::http::{HeaderMap, StatusCode};

use super::hint;
use crate::Transient;
use crate::classify::{Applied, ErrorDetails, Kind};
use crate::integrations::grpc::GrpcStatus;

/// A reply's status and headers. Asking them allocates nothing.
#[derive(Clone, Copy)]
#[allow(unreachable_pub, reason = "a bound of the tower layer names it")]
pub struct Head<'a> {
    pub(crate) status: StatusCode,
    pub(crate) headers: &'a HeaderMap,
}

impl<'a> Head<'a> {
    /// Whether a middleware counts the reply as a failed attempt.
    #[cfg(any(feature = "tower", feature = "reqwest-middleware"))]
    #[inline]
    pub(crate) fn is_failure(self) -> bool {
        self.status.is_client_error() || self.status.is_server_error() || self.grpc().is_some()
    }

    /// Returns the gRPC error in the reply, if there is one. gRPC sends its errors with HTTP status 200.
    #[inline]
    fn grpc(self) -> Option<GrpcStatus<'a>> {
        if self.status == StatusCode::OK { GrpcStatus::in_headers(self.headers) } else { None }
    }

    /// Whether the server has turned this request away for now.
    fn is_too_soon(self) -> bool {
        // RFC 8470 has 425 for TLS's early data. RFC 9110 says that a 413 with `Retry-After` is temporary.
        self.status == 425 || self.status == 413 && self.headers.contains_key("retry-after")
    }

    /// Whether the status says that the server is unwell.
    fn is_fault(self) -> bool {
        // 520 to 524 are Cloudflare's for an origin that fails, and 529 is "overloaded".
        matches!(self.status.as_u16(), 408 | 500 | 502..=504 | 520..=524 | 529)
    }

    fn is_rate_limit(self) -> bool {
        match self.status.as_u16() {
            429 => true,
            // GitHub reports its rate limits with a 403.
            403 => self.headers.contains_key("retry-after") || hint::none_remain(self.headers),
            _ => false,
        }
    }

    /// Reads `x-should-retry`, which OpenAI and Anthropic send, and Stripe's header. If two disagree, `false`
    /// wins.
    fn should_retry(self) -> Option<bool> {
        let read = |value: &str| {
            value
                .eq_ignore_ascii_case("true")
                .then_some(true)
                .or(value.eq_ignore_ascii_case("false").then_some(false))
        };
        let names = ["x-should-retry", "stripe-should-retry"];
        names.into_iter().flat_map(|name| hint::values(self.headers, name)).filter_map(read).min()
    }
}

impl Transient for Head<'_> {
    fn is_transient(&self) -> bool {
        if let Some(grpc) = self.grpc() {
            return grpc.is_transient();
        }
        self.should_retry().unwrap_or_else(|| self.is_fault() || self.is_rate_limit() || self.is_too_soon())
    }

    fn retry_after(&self) -> Option<Duration> {
        self.grpc().map_or_else(|| hint::of(self.headers), |grpc| grpc.retry_after())
    }

    /// Only a rate limit turns a request away without serving it. Servers also send 408 and 503 for a handler
    /// that is slow, and that handler has run.
    fn had_no_effect(&self) -> bool {
        self.is_rate_limit()
    }

    fn __retry_status(&self) -> Option<u16> {
        Some(self.status.as_u16())
    }

    fn __retry_details(&self) -> ErrorDetails {
        if let Some(grpc) = self.grpc() {
            return grpc.__retry_details();
        }
        let kind = match self.should_retry() {
            _ if self.is_rate_limit() => Kind::Throttle,
            should_retry if self.is_fault() || self.is_too_soon() || should_retry == Some(true) => {
                Kind::Fault
            }
            _ => Kind::Answer,
        };
        ErrorDetails {
            is_forbidden: self.should_retry() == Some(false),
            is_timeout: matches!(self.status.as_u16(), 408 | 504 | 524),
            is_conflict: self.status == StatusCode::CONFLICT,
            is_request: true,
            applied: if matches!(self.status.as_u16(), 301..=303) {
                Applied::Redirected
            } else {
                Applied::NotKnown
            },
            ..ErrorDetails::of_kind(kind)
        }
    }
}

impl fmt::Display for Head<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.grpc() {
            Some(grpc) => write!(f, "gRPC status {}", grpc.code),
            None => write!(f, "HTTP {}", self.status.as_str()),
        }
    }
}
