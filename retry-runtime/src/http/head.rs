//! What a reply's status and headers say about another attempt.

use std::fmt;
use std::time::Duration;

use ::http::{HeaderMap, StatusCode};

use super::hint;
use crate::Transient;
use crate::classify::{Kind, Signs};

/// A reply's status and headers. Asking them allocates nothing.
#[derive(Clone, Copy)]
#[allow(unreachable_pub, reason = "a bound of the tower layer names it")]
pub struct Head<'a> {
    pub(crate) status: StatusCode,
    pub(crate) headers: &'a HeaderMap,
}

impl Head<'_> {
    #[inline]
    pub(crate) fn is_error(self) -> bool {
        self.status.is_client_error() || self.status.is_server_error()
    }

    /// Whether the status says that the server is unwell.
    fn is_fault(self) -> bool {
        // 520 to 524 are Cloudflare's for an origin that fails, and 529 is "overloaded".
        matches!(self.status.as_u16(), 408 | 500 | 502..=504 | 520..=524 | 529)
    }

    fn is_rate_limit(self) -> bool {
        match self.status.as_u16() {
            429 => true,
            // GitHub's rate limits.
            403 => self.headers.contains_key("retry-after") || hint::none_remain(self.headers),
            _ => false,
        }
    }

    /// OpenAI's and Anthropic's `x-should-retry`, or Stripe's header. If two disagree, `false` counts.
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
        self.should_retry().unwrap_or_else(|| self.is_fault() || self.is_rate_limit())
    }

    fn retry_after(&self) -> Option<Duration> {
        hint::of(self.headers)
    }

    /// A rate limit turns a request away in place of serving it. No other status says as much: servers send
    /// 408 and 503 for a handler that is slow, and so has run.
    fn had_no_effect(&self) -> bool {
        self.is_rate_limit()
    }

    fn __retry_signs(&self) -> Signs {
        let kind = match self.should_retry() {
            _ if self.is_rate_limit() => Kind::Throttle,
            should_retry if self.is_fault() || should_retry == Some(true) => Kind::Fault,
            _ => Kind::Answer,
        };
        Signs {
            is_forbidden: self.should_retry() == Some(false),
            is_timeout: matches!(self.status.as_u16(), 408 | 504 | 524),
            is_conflict: self.status == StatusCode::CONFLICT,
            ..Signs::of_kind(kind)
        }
    }
}

impl fmt::Display for Head<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "HTTP {}", self.status.as_str())
    }
}
