#![doc = include_str!("../docs/overview.md")]
#![forbid(unsafe_code)]
#![cfg_attr(target_os = "none", no_std, allow(dead_code, unused_imports))]
#![cfg_attr(docsrs, feature(doc_cfg))]

#[macro_use]
mod ladder;

mod arguments;
mod classify;
mod context;
mod conversions;
#[cfg(feature = "_durable")]
#[cfg_attr(docsrs, doc(cfg(any(feature = "sqlite", feature = "postgres"))))]
pub mod durable;
#[cfg(feature = "http")]
pub mod http;
mod info;
mod integrations;
mod options;
mod outcome;
#[cfg(feature = "tokio")]
mod periodic;
mod platform;
mod policy;
mod protocol;
mod refused;
pub mod requirements;
#[cfg(feature = "reqwest-middleware")]
pub mod reqwest_middleware;
#[cfg(not(target_os = "none"))]
mod runner;
mod seal;
#[cfg(not(target_os = "none"))]
mod secrets;
#[cfg(feature = "testing")]
pub mod testing;
mod timed_out;
#[cfg(feature = "tower")]
pub mod tower;
mod transient;
mod work_result;

#[doc(hidden)]
#[path = "private.rs"]
pub mod __private;

pub use context::Context;
#[cfg(feature = "_durable")]
#[cfg_attr(docsrs, doc(cfg(any(feature = "sqlite", feature = "postgres"))))]
#[doc(no_inline)]
pub use durable::DurableError;
pub use info::{BreakerState, GiveUp, GiveUpInfo, Hold, RetryInfo};
pub use integrations::postgres::postgres_sqlstate;
#[doc = include_str!("../docs/attribute.md")]
#[doc = include_str!("../docs/functions.md")]
pub use macros::retry;
#[doc = include_str!("../docs/retrying.md")]
pub use macros::retrying;
#[cfg(target_has_atomic = "32")]
pub use options::budget::Budget;
#[cfg(feature = "control")]
pub use options::control::{Control, Status};
#[cfg(not(target_os = "none"))]
pub use options::{breaker::Breaker, cooldown::Cooldown, recover::Renewal, within::within};
#[cfg(feature = "tokio")]
pub use periodic::{Periodic, PeriodicError};
pub use policy::{Policy, PolicyBuilder, PolicyError};
pub use protocol::Level;
pub use refused::Refused;
#[doc = include_str!("../docs/derive.md")]
pub use retry_macros::Transient;
#[doc(inline)]
pub use retry_policy::Jitter;
#[cfg(not(target_os = "none"))]
pub use runner::Runner;
pub use timed_out::TimedOut;
pub use transient::Transient;
pub use work_result::WorkResult;

/// With `testing`, the generated code lets a test see each attempt. A feature of the macros' crate could not say that,
/// since a build script's copy of this crate may lack it and share those macros.
mod macros {
    #[cfg(feature = "testing")]
    pub use retry_macros::{observed_retry as retry, observed_retrying as retrying};
    #[cfg(not(feature = "testing"))]
    pub use retry_macros::{retry, retrying};
}
