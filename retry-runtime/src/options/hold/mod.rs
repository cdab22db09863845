//! What the options that hold a call back have in common: `breaker`, `cooldown` and `wait_for`.

mod refused;
#[cfg(not(target_os = "none"))]
pub(crate) mod release;
#[cfg(not(target_os = "none"))]
pub(crate) mod stagger;

pub use refused::Refused;

/// What holds a call back before an attempt.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Hold {
    /// Its [`Breaker`](crate::Breaker) is not closed.
    Breaker,
    /// Its [`Cooldown`](crate::Cooldown) has not passed.
    Cooldown,
    /// Its `wait_for` has not finished.
    Condition,
}

impl Hold {
    /// The stable label that events and metrics use.
    pub const fn as_str(self) -> &'static str {
        match self {
            Self::Breaker => "breaker",
            Self::Cooldown => "cooldown",
            Self::Condition => "condition",
        }
    }
}
