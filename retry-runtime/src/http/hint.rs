//! How long a reply's headers ask us to wait.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use ::http::HeaderMap;

use crate::platform::wall_clock;

/// A reset above this is a time since 1970, because no rate limit lasts 31 years.
const EPOCH_THRESHOLD: Duration = Duration::from_secs(1_000_000_000);

/// A time since 1970 above this is in a unit smaller than seconds, because it would otherwise be after the
/// year 5000.
const LATEST_IN_SECONDS: Duration = Duration::from_secs(100_000_000_000);

/// The header that says how much of a quota remains, and the one that says when it is full again.
const QUOTAS: [(&str, &str); 6] = [
    ("ratelimit-remaining", "ratelimit-reset"),
    ("x-ratelimit-remaining", "x-ratelimit-reset-after"),
    ("x-ratelimit-remaining", "x-ratelimit-reset"),
    ("x-rate-limit-remaining", "x-rate-limit-reset"),
    ("x-ratelimit-remaining-requests", "x-ratelimit-reset-requests"),
    ("x-ratelimit-remaining-tokens", "x-ratelimit-reset-tokens"),
];

/// Reads a `Retry-After` value: whole or fractional seconds, or a date in any of HTTP's three forms.
///
/// A date before `now` is zero, a number too large to hold is [`Duration::MAX`], and anything else,
/// a negative number included, is `None`.
pub fn parse_retry_after(value: &str, now: SystemTime) -> Option<Duration> {
    retry_after(value.trim(), || now)
}

/// Returns the first hint that can be read. The most exact header is tried first.
pub(super) fn of(headers: &HeaderMap) -> Option<Duration> {
    let longest =
        |name, read: &dyn Fn(&str) -> Option<Duration>| values(headers, name).filter_map(read).max();
    let of_spent_quota = |&(remaining, name)| {
        longest(name, &|value| reset(value, headers)).filter(|_| values(headers, remaining).any(is_zero))
    };
    ["retry-after-ms", "x-ms-retry-after-ms", "x-amz-retry-after"]
        .into_iter()
        .find_map(|name| longest(name, &|value| number(value, 1000.0)))
        .or_else(|| longest("retry-after", &|value| retry_after(value, || sent_at(headers))))
        .or_else(|| longest("ratelimit", &spent_rate_limit))
        .or_else(|| QUOTAS.iter().filter_map(of_spent_quota).max())
}

/// Whether a header says that nothing remains of a quota.
pub(super) fn none_remain(headers: &HeaderMap) -> bool {
    QUOTAS.iter().any(|(remaining, _)| values(headers, remaining).any(is_zero))
        || values(headers, "ratelimit").any(|value| spent_rate_limit(value).is_some())
}

/// Returns the reset time in a `RateLimit` header of any form, if nothing of the quota remains.
fn spent_rate_limit(value: &str) -> Option<Duration> {
    split(value, ',').filter_map(spent_quota).max().or_else(|| spent_dictionary(value))
}

/// The time until a reset, which is given as seconds left, as a time since 1970, as a date or as `1m30s`.
fn reset(value: &str, headers: &HeaderMap) -> Option<Duration> {
    match seconds(value) {
        Some(mut time) if time > EPOCH_THRESHOLD => {
            while time > LATEST_IN_SECONDS {
                time /= 1000;
            }
            Some(time.saturating_sub(sent_at(headers).duration_since(UNIX_EPOCH).ok()?))
        }
        _ => retry_after(value, || sent_at(headers))
            .or_else(|| retry_runtime_policy::parse_duration(value).ok()),
    }
}

pub(super) fn values<'a>(headers: &'a HeaderMap, name: &'static str) -> impl Iterator<Item = &'a str> {
    headers.get_all(name).into_iter().filter_map(|value| value.to_str().ok()).map(str::trim)
}

/// Returns the time at which the server sent the reply. Our own clock is the second choice, because it may be
/// off by more than the wait.
///
/// A browser hides `Date` from a page of another origin, unless the server allows it.
fn sent_at(headers: &HeaderMap) -> SystemTime {
    values(headers, "date").find_map(|date| httpdate::parse_http_date(date).ok()).unwrap_or_else(wall_clock)
}

fn retry_after(value: &str, now: impl FnOnce() -> SystemTime) -> Option<Duration> {
    seconds(value)
        .or_else(|| Some(httpdate::parse_http_date(value).ok()?.duration_since(now()).unwrap_or_default()))
}

/// The `reset` in an older form of `RateLimit`, such as `limit=10, remaining=0, reset=30`, if nothing
/// remains.
fn spent_dictionary(value: &str) -> Option<Duration> {
    let member = |key| {
        split(value, ',').filter_map(|member| split(member, ';').next()?.trim().strip_prefix(key)).last()
    };
    seconds(member("reset=")?).filter(|_| member("remaining=").is_some_and(is_zero))
}

/// The `t` of one item of `RateLimit`, such as `"default";r=0;t=30`, if its `r` is 0.
fn spent_quota(item: &str) -> Option<Duration> {
    let parameter = |key| split(item, ';').skip(1).filter_map(|part| part.trim().strip_prefix(key)).last();
    seconds(parameter("t=")?).filter(|_| parameter("r=").is_some_and(is_zero))
}

/// Splits `text` at each separator that is outside quotes.
fn split(text: &str, separator: char) -> impl Iterator<Item = &str> {
    let (mut quoted, mut escaped) = (false, false);
    text.split(move |c| {
        quoted ^= c == '"' && !escaped;
        escaped = quoted && c == '\\' && !escaped;
        c == separator && !quoted
    })
}

fn is_zero(value: &str) -> bool {
    seconds(value) == Some(Duration::ZERO)
}

fn seconds(value: &str) -> Option<Duration> {
    number(value, 1.0)
}

fn number(value: &str, per_second: f64) -> Option<Duration> {
    // `f64` alone would also take signs, exponents, `inf` and `NaN`.
    let is_plain = value.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.');
    let count: f64 = value.parse().ok().filter(|_| is_plain)?;
    Some(Duration::try_from_secs_f64(count / per_second).unwrap_or(Duration::MAX))
}
