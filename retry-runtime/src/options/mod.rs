//! The options that have state or behaviour of their own. Each has one file or folder.
//!
//! The engine decides when each is asked. `hold` has what `breaker`, `cooldown` and `wait_for` have in
//! common.

pub(crate) mod attempt_timeout;
#[cfg(not(target_os = "none"))]
pub(crate) mod breaker;
#[cfg(target_has_atomic = "32")]
pub(crate) mod budget;
pub(crate) mod cancel;
pub(crate) mod context;
#[cfg(feature = "control")]
pub(crate) mod control;
#[cfg(not(target_os = "none"))]
pub(crate) mod cooldown;
pub(crate) mod hedge;
pub(crate) mod hold;
pub(crate) mod recover;
pub(crate) mod wait_for;
#[cfg(not(target_os = "none"))]
pub(crate) mod within;

// The engine names these types on every target. Where an option does not exist, they are stand-ins.
#[cfg(target_has_atomic = "32")]
pub(crate) use budget::Budget;
#[cfg(not(target_os = "none"))]
pub(crate) use {
    breaker::{Breaker, BreakerPermit},
    cooldown::{Cooldown, HeldTime},
    hold::release::Release,
    recover::Renewer,
};

#[cfg(target_os = "none")]
pub(crate) use crate::platform::stand_ins::*;
