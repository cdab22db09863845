//! Tracing events and metrics. Each is compiled out with its feature.
#![cfg_attr(not(feature = "tracing"), allow(unused_variables, unused_imports))]

use core::time::Duration;

use super::schedule::Count;
use super::{Level, Pause, Site, Stop};
use crate::classify::ErrorText;
use crate::{BreakerState, GiveUp, Hold};

/// An event at a level chosen at run time. tracing needs a constant level at each call site.
macro_rules! event {
    ($level:expr, $($fields:tt)*) => {
        #[cfg(feature = "tracing")]
        match $level {
            Level::Trace => tracing::trace!(target: "retry", $($fields)*),
            Level::Debug => tracing::debug!(target: "retry", $($fields)*),
            Level::Info => tracing::info!(target: "retry", $($fields)*),
            Level::Warn => tracing::warn!(target: "retry", $($fields)*),
            Level::Error => tracing::error!(target: "retry", $($fields)*),
        }
    };
}

#[inline(always)]
pub(super) fn retrying(site: &Site, count: Count, wait: Duration, error: &ErrorText<'_>) {
    #[cfg(feature = "metrics")]
    {
        metrics::counter!("retry_retries_total", "name" => site.name).increment(1);
        metrics::histogram!("retry_wait_seconds", "name" => site.name).record(wait);
    }
    event!(
        site.level,
        name = site.name,
        attempt = count.taken,
        max_attempts = count.limit,
        case = count.case.map(|index| index + 1),
        wait_ms = milliseconds(wait),
        error = error.render().map(tracing::field::display),
        "attempt failed, retrying"
    );
}

#[cold]
#[inline(never)]
pub(super) fn gave_up(site: &Site, attempts: u32, stop: &Stop, error: &ErrorText<'_>) {
    let Stop { reason, count, was_forbidden, .. } = *stop;
    #[cfg(feature = "metrics")]
    metrics::counter!("retry_give_ups_total", "name" => site.name, "reason" => reason.as_str()).increment(1);
    // A first failure that is permanent is an ordinary error, and the caller's to report.
    let ordinary = attempts == 1 && reason == GiveUp::Permanent;
    event!(
        if ordinary { site.level.min(Level::Debug) } else { site.level },
        name = site.name,
        attempt = count.map_or(attempts, |count| count.taken.into()),
        max_attempts = count.map_or(site.max_attempts(), |count| count.limit.into()),
        case = count.and_then(|count| count.case).map(|index| index + 1),
        reason = reason.as_str(),
        forbidden = was_forbidden.then_some(true),
        error = error.render().map(tracing::field::display),
        "giving up: {reason}"
    );
}

#[cold]
#[inline(never)]
pub(super) fn succeeded(site: &Site, failed: &u8) {
    event!(
        site.level.min(Level::Info),
        name = site.name,
        attempt = u32::from(*failed) + 1,
        max_attempts = site.max_attempts(),
        "succeeded after retrying"
    );
}

/// A counter, and an event that is no louder than the site's level.
macro_rules! counted {
    ($site:ident, $counter:literal $(, $label:ident = $value:expr)?; $level:ident, $($fields:tt)*) => {
        #[cfg(feature = "metrics")]
        metrics::counter!($counter, "name" => $site.name $(, stringify!($label) => $value)?).increment(1);
        event!($site.level.min(Level::$level), name = $site.name, $($label = $value,)? $($fields)*);
    };
}

#[cold]
pub(crate) fn recovering(site: &Site, attempt: u32, error: &ErrorText<'_>) {
    counted!(site, "retry_recoveries_total"; Info, attempt, error = error.render().map(tracing::field::display), "recovering, and then trying again");
}

#[cold]
pub(crate) fn fell_back(site: &Site, attempt: u32) {
    counted!(site, "retry_fallbacks_total"; Info, attempt, "using the fallback");
}

#[cold]
pub(crate) fn hedged(site: &Site, attempt: u32) {
    counted!(site, "retry_hedges_total"; Debug, attempt, "an attempt is slow, starting another beside it");
}

#[cold]
pub(crate) fn held(site: &Site, attempt: u32, pause: Pause) {
    let by = pause.held.map_or("", Hold::as_str);
    counted!(site, "retry_holds_total", by = by; Debug, attempt, wait_ms = milliseconds(pause.wait), "held back");
}

/// A worker's call has stopped, and its record comes up again.
#[cfg(feature = "_durable")]
pub(crate) fn postponed(site: &Site, attempt: u32, reason: GiveUp, error: Option<&str>) {
    event!(
        site.level,
        name = site.name,
        attempt,
        reason = reason.as_str(),
        error,
        "the work stays pending: {reason}"
    );
}

#[cold]
pub(crate) fn breaker_changed(site: &Site, state: BreakerState) {
    counted!(site, "retry_breaker_changes_total", state = state.as_str(); Warn, "the circuit breaker has changed");
}

#[cold]
pub(crate) fn cooling_down(site: &Site, wait: Duration) {
    counted!(site, "retry_cooldowns_total"; Warn, wait_ms = milliseconds(wait), "a hint holds back all callers");
}

#[cfg(feature = "tracing")]
fn milliseconds(wait: Duration) -> u64 {
    wait.as_millis().try_into().unwrap_or(u64::MAX)
}

/// Trouble in work that has no caller to return it to: a periodic cycle, or a worker's.
#[cfg(feature = "tokio")]
pub(crate) fn trouble(name: &str, what: &'static str, error: ErrorText<'_>) {
    #[cfg(feature = "tracing")]
    tracing::warn!(target: "retry", name, error = error.render().map(tracing::field::display), "{what}");
}
