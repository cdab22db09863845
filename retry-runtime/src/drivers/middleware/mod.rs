//! What the tower layer and the reqwest middleware share.

mod failed;
mod options;
mod settings;

use std::fmt::Display;

use ::http::{Extensions, HeaderMap, Method};
use retry_runtime_policy::Plan;

use crate::classify::ErrorText;
use crate::engine::CallSite;
use crate::{Policy, PolicyBuilder, events};

pub use failed::Failed;
pub(crate) use failed::{Client, RequestError};
#[cfg_attr(
    not(feature = "tower"),
    allow(unreachable_pub, reason = "only the tower layer's type has it")
)]
pub use options::Options;
pub(crate) use options::{RequestOptions, option_setters};
pub(crate) use settings::{Settings, setters};

/// Returns the plan that a request brings among its `extensions`, for the middleware at `site`.
#[inline]
pub(crate) fn plan_of_request(extensions: &Extensions, site: &CallSite) -> Option<Plan> {
    if extensions.is_empty() { None } else { find_plan(extensions, site) }
}

/// Extensions take a value of any type, so the compiler cannot report a missing `build()`. A builder is
/// therefore accepted too. If we cannot know what was meant, the main rule does not retry.
#[cold]
fn find_plan(extensions: &Extensions, site: &CallSite) -> Option<Plan> {
    let one_attempt = |cause: &dyn Display| {
        let message = "a request's policy cannot be used, so only a `case` or a `recover` repeats it";
        events::trouble(site.name, message, ErrorText::Display(cause));
        Plan { max_attempts: 1, ..site.plan }
    };
    Some(match (extensions.get::<Policy>(), extensions.get::<PolicyBuilder>()) {
        (None, None) => return None,
        (Some(policy), None) => policy.plan,
        (None, Some(builder)) => {
            builder.try_build().map_or_else(|error| one_attempt(&error), |policy| policy.plan)
        }
        (Some(_), Some(_)) => {
            one_attempt(&"it has both a `Policy` and a `PolicyBuilder`; call `build()` on the builder")
        }
    })
}

/// Says whether a request may be sent again after a failure.
#[derive(Clone, Copy, PartialEq)]
#[allow(unreachable_pub, reason = "a bound of the tower layer names it")]
pub enum Repeat {
    /// Sending it twice has the same effect as sending it once.
    Freely,
    /// It has an idempotency key, so the server can recognise a repeat.
    UnderKey,
    /// Only a failure that had no effect may be followed by another attempt.
    IfNoEffect,
    /// The same holds, but it has a key outside the standard header, which a call further out may rely on.
    IfNoEffectWithKey,
}

impl Repeat {
    pub(crate) fn of(method: &Method, headers: &HeaderMap, has_other_key: impl FnOnce() -> bool) -> Self {
        match method.is_idempotent() {
            _ if crate::http::key::has_key(headers) => Self::UnderKey,
            true => Self::Freely,
            false if has_other_key() => Self::IfNoEffectWithKey,
            false => Self::IfNoEffect,
        }
    }

    /// Whether any failure may be followed by another attempt.
    #[inline]
    pub(crate) fn is_safe(self) -> bool {
        matches!(self, Self::Freely | Self::UnderKey)
    }
}
