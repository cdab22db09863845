//! What the tower layer and the reqwest middleware share.

mod failed;
mod options;
mod settings;

use ::http::{Extensions, HeaderMap, Method};
use retry_runtime_policy::Plan;

use crate::classify::ErrorText;
use crate::{PolicyBuilder, events};

pub use failed::Failed;
pub(crate) use failed::{Client, RequestError};
#[cfg_attr(
    not(feature = "tower"),
    allow(unreachable_pub, reason = "only the tower layer's type has it")
)]
pub use options::Options;
pub(crate) use options::{RequestOptions, option_setters};
pub(crate) use settings::{Settings, setters};

/// Returns the plan that a request brings among its `extensions`, for the middleware that has this `name`.
#[inline]
pub(crate) fn plan_of_request(extensions: &Extensions, name: &str) -> Option<Plan> {
    if extensions.is_empty() { None } else { find_plan(extensions, name) }
}

/// Extensions take a value of any type, so the compiler cannot report a missing `build()`. A builder is
/// therefore accepted too. If it breaks a limit, we cannot know what was meant, and so do not retry.
#[cold]
fn find_plan(extensions: &Extensions, name: &str) -> Option<Plan> {
    let policy =
        extensions.get().copied().map(Ok).or_else(|| extensions.get().copied().map(PolicyBuilder::try_build));
    Some(policy?.map_or_else(
        |error| {
            events::trouble(
                name,
                "a request's policy is invalid, so it is not retried",
                ErrorText::Display(&error),
            );
            Plan { max_attempts: 1, ..Plan::NETWORK }
        },
        |policy| policy.plan,
    ))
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
    /// It cannot be cloned, so it is sent once.
    Never,
}

impl Repeat {
    pub(crate) fn of(method: &Method, headers: &HeaderMap) -> Self {
        match method.is_idempotent() {
            _ if crate::http::has_key(headers) => Self::UnderKey,
            true => Self::Freely,
            false => Self::IfNoEffect,
        }
    }

    /// Whether any failure may be followed by another attempt.
    #[inline]
    pub(crate) fn is_safe(self) -> bool {
        matches!(self, Self::Freely | Self::UnderKey)
    }
}
