//! Tracing events and metrics. Each is compiled out with its feature.
#![cfg_attr(not(feature = "tracing"), allow(unused_variables, unused_imports))]

use std::time::Duration;

use super::site::{Level, Site};
use crate::GiveUp;
use crate::classify::ErrorText;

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
pub(crate) fn retrying(site: &Site, attempt: u32, wait: Duration, error: &ErrorText<'_>) {
    #[cfg(feature = "metrics")]
    {
        metrics::counter!("retry_retries_total", "name" => site.name).increment(1);
        metrics::histogram!("retry_wait_seconds", "name" => site.name).record(wait);
    }
    event!(
        site.level,
        name = site.name,
        attempt,
        max_attempts = site.plan.max_attempts,
        wait_ms = u64::try_from(wait.as_millis()).unwrap_or(u64::MAX),
        error = error.render().map(tracing::field::display),
        "attempt failed, retrying"
    );
}

#[cold]
#[inline(never)]
pub(crate) fn gave_up(site: &Site, attempt: u32, reason: GiveUp, error: &ErrorText<'_>) {
    #[cfg(feature = "metrics")]
    metrics::counter!("retry_give_ups_total", "name" => site.name, "reason" => reason.as_str()).increment(1);
    // A first failure that is permanent is an ordinary error, and the caller's to report.
    let ordinary = attempt == 1 && reason == GiveUp::Permanent;
    event!(
        if ordinary { site.level.min(Level::Debug) } else { site.level },
        name = site.name,
        attempt,
        max_attempts = site.plan.max_attempts,
        reason = reason.as_str(),
        error = error.render().map(tracing::field::display),
        "giving up: {reason}"
    );
}

#[cold]
#[inline(never)]
pub(crate) fn recovered(site: &Site, attempt: u32) {
    event!(
        site.level.min(Level::Info),
        name = site.name,
        attempt,
        max_attempts = site.plan.max_attempts,
        "succeeded after retrying"
    );
}

/// Trouble in work that has no caller to return it to: a periodic cycle, or `resume`.
#[cfg(feature = "tokio")]
pub(crate) fn trouble(name: &str, what: &'static str, error: ErrorText<'_>) {
    #[cfg(feature = "tracing")]
    tracing::warn!(target: "retry", name, error = error.render().map(tracing::field::display), "{what}");
}
