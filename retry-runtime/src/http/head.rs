//! What a reply's status and headers say about another attempt.

use std::time::Duration;

use ::http::{HeaderMap, StatusCode};

use super::hint;
use crate::Transient;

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

    /// `x-should-retry`, which the APIs of OpenAI and Anthropic send. If two disagree, `false` counts.
    fn should_retry(self) -> Option<bool> {
        let read = |value: &str| {
            value
                .eq_ignore_ascii_case("true")
                .then_some(true)
                .or(value.eq_ignore_ascii_case("false").then_some(false))
        };
        hint::values(self.headers, "x-should-retry").filter_map(read).min()
    }
}

impl Transient for Head<'_> {
    fn is_transient(&self) -> bool {
        // 520 to 524 are Cloudflare's for an origin that fails, and 529 is "overloaded".
        let may_pass = matches!(self.status.as_u16(), 408 | 500 | 502..=504 | 520..=524 | 529);
        self.should_retry().unwrap_or_else(|| may_pass || self.had_no_effect())
    }

    fn retry_after(&self) -> Option<Duration> {
        hint::of(self.headers)
    }

    /// A rate limit turns a request away in place of serving it. No other status says as much: servers send
    /// 408 and 503 for a handler that is slow, and so has run.
    fn had_no_effect(&self) -> bool {
        match self.status.as_u16() {
            429 => true,
            // GitHub's rate limits.
            403 => self.headers.contains_key("retry-after") || hint::none_remain(self.headers),
            _ => false,
        }
    }
}
