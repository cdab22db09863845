//! What a row of the options table can say.

use super::RetryOptions;
use crate::parse::value::Value;

/// Names an option that is not part of a policy. Its value is the field of `RetryOptions` with the same name.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Key {
    Policy,
    On,
    When,
    Until,
    PollAfter,
    Case,
    Recover,
    Fallback,
    MapErr,
    Within,
    RetryAfter,
    AttemptTimeout,
    Idempotent,
    WaitFor,
    Cooldown,
    Breaker,
    Hedge,
    Budget,
    InnerRetries,
    Cancel,
    Control,
    OnRetry,
    OnGiveUp,
    Durable,
    Context,
    Clone,
    Keep,
    Blocking,
    Sleep,
    Seed,
    Name,
    Level,
    LogError,
    Doc,
    Crate,
}

/// An option that another cannot stand beside.
pub(crate) struct Conflict {
    pub(crate) with: Key,
    pub(crate) why: &'static str,
    pub(crate) applies: fn(&RetryOptions) -> bool,
}

pub(super) const fn against(with: Key, why: &'static str) -> Conflict {
    Conflict { with, why, applies: |_| true }
}

/// Reads a value into its field.
pub(super) type Read = fn(&mut RetryOptions, &Value<'_>) -> syn::Result<()>;

pub(crate) struct Spec {
    pub(crate) name: &'static str,
    pub(crate) key: Key,
    pub(super) example: &'static str,
    pub(super) read: Read,
    /// Whether it has an effect as it is written. `blocking = false` has none.
    pub(super) is_on: fn(&RetryOptions) -> bool,
    /// The runtime's macro that asks for its feature.
    pub(crate) feature: Option<&'static str>,
    /// What it needs of an operating system.
    pub(crate) host: Option<&'static str>,
    pub(crate) conflicts: &'static [Conflict],
    /// It may be given more than once.
    pub(super) repeats: bool,
}

/// Starts a row from a name, a correct use and the way to read it.
pub(super) const fn option(name: &'static str, key: Key, example: &'static str, read: Read) -> Spec {
    Spec {
        name,
        key,
        example,
        read,
        is_on: |_| true,
        feature: None,
        host: None,
        conflicts: &[],
        repeats: false,
    }
}

impl Spec {
    pub(super) const fn on_if(self, is_on: fn(&RetryOptions) -> bool) -> Self {
        Self { is_on, ..self }
    }

    pub(super) const fn repeats(self) -> Self {
        Self { repeats: true, ..self }
    }

    pub(super) const fn feature(self, gate: &'static str) -> Self {
        Self { feature: Some(gate), ..self }
    }

    pub(super) const fn host(self, needed: &'static str) -> Self {
        Self { host: Some(needed), ..self }
    }

    pub(super) const fn conflicts(self, conflicts: &'static [Conflict]) -> Self {
        Self { conflicts, ..self }
    }
}
