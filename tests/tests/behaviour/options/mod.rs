//! The options that have state or behaviour of their own.

mod attempt_timeout;
mod breaker;
mod breaker_probes;
pub(crate) mod budget;
mod cancel;
mod context;
mod control;
mod cooldown;
mod hedge;
mod hold;
mod recover;
mod release;
mod renewal;
mod wait_for;
mod within;
