//! The options that have state or behaviour of their own. Each has one file or folder.

pub(crate) mod attempt_timeout;
#[cfg(not(target_os = "none"))]
pub(crate) mod breaker;
#[cfg(target_has_atomic = "32")]
pub(crate) mod budget;
pub(crate) mod cancel;
pub(crate) mod condition;
#[cfg(feature = "control")]
pub(crate) mod control;
#[cfg(not(target_os = "none"))]
pub(crate) mod cooldown;
#[cfg(not(target_os = "none"))]
mod crowd;
pub(crate) mod hedge;
pub(crate) mod recover;
#[cfg(not(target_os = "none"))]
pub(crate) mod release;
#[cfg(not(target_os = "none"))]
pub(crate) mod within;

/// Bare metal has nothing that holds a call.
#[cfg(target_os = "none")]
pub(crate) mod release {
    pub(crate) type Release = core::convert::Infallible;
}
