#![doc = include_str!("../docs/overview.md")]
#![forbid(unsafe_code)]
#![cfg_attr(target_os = "none", no_std, allow(dead_code, unused_imports))]
#![cfg_attr(docsrs, feature(doc_cfg))]

// This comes first, because the others use its macro `ladder!`.
#[macro_use]
mod classify;

#[cfg(not(target_os = "none"))]
mod drivers;
#[cfg(feature = "_durable")]
#[cfg_attr(docsrs, doc(cfg(any(feature = "sqlite", feature = "postgres"))))]
pub mod durable;
mod engine;
mod events;
mod generated;
#[cfg(feature = "http")]
pub mod http;
mod integrations;
// The examples of the manual are tested in the crate `retry-tests`, which has their dependencies.
#[cfg(all(doc, not(doctest)))]
pub mod manual;
mod options;
mod outcome;
mod platform;
mod policy;
#[cfg(feature = "testing")]
pub mod testing;

/// The path by which generated code reaches this crate. It is not public API.
#[doc(hidden)]
pub mod __private {
    pub use crate::generated::*;
}

pub use classify::Transient;
#[cfg(feature = "tokio")]
pub use drivers::periodic::{Periodic, PeriodicError};
#[cfg(feature = "reqwest-middleware")]
pub use drivers::reqwest_middleware;
#[cfg(feature = "tower")]
pub use drivers::tower;
#[cfg(feature = "_durable")]
#[cfg_attr(docsrs, doc(cfg(any(feature = "sqlite", feature = "postgres"))))]
#[doc(no_inline)]
pub use durable::DurableError;
pub use engine::Level;
pub use generated::requirements;
pub use integrations::postgres::postgres_sqlstate;
#[doc = include_str!("../docs/attribute.md")]
pub use macros::retry;
#[doc = include_str!("../docs/retrying.md")]
pub use macros::retrying;
pub use options::attempt_timeout::TimedOut;
#[cfg(target_has_atomic = "32")]
pub use options::budget::Budget;
pub use options::context::Context;
#[cfg(feature = "control")]
pub use options::control::{Control, Status};
pub use options::hold::{Hold, Refused};
pub use outcome::{BreakerState, GiveUp, GiveUpInfo, RetryInfo, WorkResult};
pub use policy::{Policy, PolicyBuilder, PolicyError};
#[doc = include_str!("../docs/derive.md")]
pub use retry_macros::Transient;
#[doc(inline)]
pub use retry_runtime_policy::Jitter;
#[cfg(not(target_os = "none"))]
pub use {
    drivers::runner::Runner,
    options::{breaker::Breaker, cooldown::Cooldown, recover::Renewal, within::within},
};

/// With `testing`, the generated code lets a test see each attempt. A feature of the macros' crate could not
/// say that, since a build script's copy of this crate may lack it and share those macros.
mod macros {
    #[cfg(feature = "testing")]
    pub use retry_macros::{observed_retry as retry, observed_retrying as retrying};
    #[cfg(not(feature = "testing"))]
    pub use retry_macros::{retry, retrying};
}
