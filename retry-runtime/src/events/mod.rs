//! Tracing events and metrics. Each is compiled out with its feature.
#![cfg_attr(not(feature = "tracing"), allow(unused_variables, unused_imports))]

#[cfg(feature = "metrics")]
mod metrics;
#[cfg(not(target_os = "none"))]
pub(crate) mod secrets;

use core::time::Duration;

use retry_runtime_policy::Plan;

use crate::classify::ErrorText;
use crate::engine::{CallSite, Count, Level, Pause, Stop};
use crate::options::{Budget, Cooldown};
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

/// Adds one to a counter, which has the site's name and any other labels.
macro_rules! count {
    ($site:ident, $counter:literal $(, $label:ident = $value:expr)?) => {
        #[cfg(feature = "metrics")]
        {
            self::metrics::describe();
            ::metrics::counter!($counter, "name" => $site.name $(, stringify!($label) => $value)?).increment(1);
        }
    };
}

/// Sets the gauge of a breaker, a cooldown or a budget, if it has a name.
macro_rules! gauge {
    ($gauge:literal, $label:ident = $name:expr, $value:expr) => {
        #[cfg(feature = "metrics")]
        if let Some(name) = $name {
            self::metrics::describe();
            ::metrics::gauge!($gauge, stringify!($label) => name.to_owned()).set($value);
        }
    };
}

/// The names that the user has given to a call's breaker, cooldown and budget.
#[derive(Default)]
#[cfg_attr(not(feature = "tracing"), allow(dead_code, reason = "only events show them"))]
pub(crate) struct Names<'a> {
    pub(crate) breaker: Option<&'a str>,
    pub(crate) cooldown: Option<&'a str>,
    pub(crate) budget: Option<&'a str>,
}

#[inline(always)]
pub(crate) fn retrying(
    site: &CallSite,
    names: &Names<'_>,
    failed: u32,
    count: Count,
    wait: Duration,
    error: &ErrorText<'_>,
) {
    count!(site, "retry_retries_total");
    #[cfg(feature = "metrics")]
    ::metrics::histogram!("retry_wait_seconds", "name" => site.name).record(wait);
    // An outage of days would otherwise fill the log.
    #[cfg(feature = "tracing")]
    if failed > Plan::MAX_ATTEMPTS && !failed.is_power_of_two() {
        return;
    }
    event!(
        site.level,
        name = site.name,
        attempt = count.taken,
        max_attempts = shown(count.limit),
        case = count.case.map(|index| index + 1),
        wait_ms = milliseconds(wait),
        breaker = names.breaker,
        cooldown = names.cooldown,
        budget = names.budget,
        error = error.render().map(tracing::field::display),
        "attempt failed, retrying"
    );
}

/// Explains a `NotIdempotent` to someone who has not written `idempotent = false`.
#[cfg(feature = "tracing")]
const INNER_WRITE: &str = "a call or a request inside the attempt is a write; if repeating that does no harm, add `idempotent = true` to this function";

#[cold]
#[inline(never)]
pub(crate) fn gave_up(site: &CallSite, names: &Names<'_>, attempts: u32, stop: &Stop, error: &ErrorText<'_>) {
    let Stop { reason, count, was_forbidden, is_for_inner_write, .. } = *stop;
    count!(site, "retry_give_ups_total", reason = reason.as_str());
    count!(
        site,
        "retry_calls_total",
        outcome = match reason {
            GiveUp::Permanent => "permanent",
            GiveUp::InnerRetriesOff => "passed_up",
            _ => "gave_up",
        }
    );
    // A first failure that is permanent is an ordinary error, and the caller's to report.
    let ordinary = attempts == 1 && reason == GiveUp::Permanent;
    event!(
        if ordinary { site.level.min(Level::Debug) } else { site.level },
        name = site.name,
        attempt = count.map_or(attempts, |count| count.taken),
        max_attempts = shown(count.map_or(site.max_attempts(), |count| count.limit)),
        case = count.and_then(|count| count.case).map(|index| index + 1),
        reason = reason.as_str(),
        forbidden = was_forbidden.then_some(true),
        note = is_for_inner_write.then_some(INNER_WRITE),
        breaker = names.breaker,
        cooldown = names.cooldown,
        budget = names.budget,
        error = error.render().map(tracing::field::display),
        "giving up: {reason}"
    );
}

/// Counts a successful call. Without the feature `metrics`, it does nothing.
#[inline(always)]
#[cfg_attr(not(feature = "metrics"), allow(unused_variables))]
pub(crate) fn count_success(site: &CallSite) {
    count!(site, "retry_calls_total", outcome = "success");
}

#[cold]
#[inline(never)]
pub(crate) fn succeeded(site: &CallSite, failed: &(impl Copy + Into<u32>)) {
    event!(
        site.level.min(Level::Info),
        name = site.name,
        attempt = (*failed).into() + 1,
        max_attempts = shown(site.max_attempts()),
        "succeeded after retrying"
    );
}

/// Adds one to a counter, and emits an event that is no louder than the site's level.
macro_rules! counted {
    ($site:ident, $counter:literal $(, $label:ident = $value:expr)?; $level:ident, $($fields:tt)*) => {
        count!($site, $counter $(, $label = $value)?);
        event!($site.level.min(Level::$level), name = $site.name, $($label = $value,)? $($fields)*);
    };
}

#[cold]
pub(crate) fn recovering(site: &CallSite, attempt: u32, error: &ErrorText<'_>) {
    counted!(site, "retry_recoveries_total"; Info, attempt, error = error.render().map(tracing::field::display), "recovering, and then trying again");
}

#[cold]
pub(crate) fn fell_back(site: &CallSite, attempt: u32) {
    counted!(site, "retry_fallbacks_total"; Info, attempt, "using the fallback");
}

#[cold]
pub(crate) fn hedged(site: &CallSite, attempt: u32) {
    counted!(site, "retry_hedges_total"; Debug, attempt, "an attempt is slow, starting another beside it");
}

#[cold]
pub(crate) fn held(site: &CallSite, names: &Names<'_>, attempt: u32, pause: Pause) {
    let by = pause.held.map_or("", Hold::as_str);
    counted!(site, "retry_holds_total", by = by; Debug, attempt, wait_ms = milliseconds(pause.wait), breaker = names.breaker, cooldown = names.cooldown, "held back");
}

/// Reports that a worker's call has stopped, and that its record will be tried again.
#[cfg(feature = "_durable")]
pub(crate) fn postponed(site: &CallSite, attempt: u32, reason: GiveUp, error: Option<&str>) {
    event!(
        site.level,
        name = site.name,
        attempt,
        reason = reason.as_str(),
        error,
        "the work stays pending: {reason}"
    );
}

/// Reports that a breaker has changed its state. With no `site`, an operator has changed it.
#[cold]
pub(crate) fn breaker_changed(site: Option<&CallSite>, breaker: Option<&str>, state: BreakerState) {
    set_breaker_gauge(breaker, state);
    let Some(site) = site else {
        event!(Level::Warn, state = state.as_str(), breaker, "an operator has changed the circuit breaker");
        return;
    };
    counted!(site, "retry_breaker_changes_total", state = state.as_str(); Warn, breaker, "the circuit breaker has changed");
}

#[cold]
pub(crate) fn cooling_down(site: &CallSite, cooldown: Option<&str>, wait: Duration) {
    counted!(site, "retry_cooldowns_total"; Warn, wait_ms = milliseconds(wait), cooldown, "a hint holds back all callers");
}

#[cold]
pub(crate) fn ban_is_lifted(cooldown: Option<&str>) {
    event!(Level::Warn, cooldown, "an operator has lifted the ban");
}

#[cfg_attr(not(feature = "metrics"), allow(unused_variables))]
pub(crate) fn set_breaker_gauge(breaker: Option<&str>, state: BreakerState) {
    gauge!("retry_breaker_open", breaker = breaker, u8::from(state != BreakerState::Closed));
}

/// Sets a cooldown's gauge. The gauge is the time at which the ban ends, since no code runs then that could
/// clear a flag.
#[cfg_attr(not(feature = "metrics"), allow(unused_variables))]
pub(crate) fn cooldown_changed(cooldown: &Cooldown) {
    gauge!("retry_cooldown_until_seconds", cooldown = cooldown.name(), {
        let now = crate::platform::wall_clock().duration_since(std::time::UNIX_EPOCH).unwrap_or_default();
        cooldown.remaining().map_or(Duration::ZERO, |left| now + left)
    });
}

#[inline]
#[cfg_attr(not(feature = "metrics"), allow(unused_variables))]
pub(crate) fn budget_changed(budget: &Budget) {
    gauge!("retry_budget_tokens", budget = budget.name(), budget.available());
}

/// Returns the `max_attempts` of an event, which is left out if there is no limit.
#[cfg(feature = "tracing")]
fn shown(limit: u32) -> Option<u32> {
    (limit != Plan::UNLIMITED).then_some(limit)
}

#[cfg(feature = "tracing")]
fn milliseconds(wait: Duration) -> u64 {
    wait.as_millis().try_into().unwrap_or(u64::MAX)
}

/// Reports an error in work that has no caller to return it to, such as a periodic cycle or a worker.
#[cfg(feature = "tokio")]
pub(crate) fn trouble(name: &str, what: &'static str, error: ErrorText<'_>) {
    #[cfg(feature = "tracing")]
    tracing::warn!(target: "retry", name, error = error.render().map(tracing::field::display), "{what}");
}
