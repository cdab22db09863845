#![doc = include_str!("../docs/overview.md")]
#![forbid(unsafe_code)]
#![cfg_attr(docsrs, feature(doc_cfg))]

mod arguments;
mod budget;
mod classify;
mod context;
#[cfg(feature = "control")]
mod control;
mod driver;
#[cfg(feature = "_durable")]
#[cfg_attr(docsrs, doc(cfg(any(feature = "sqlite", feature = "postgres"))))]
pub mod durable;
mod engine;
#[cfg(feature = "http")]
pub mod http;
mod info;
mod integrations;
mod jitter;
mod outcome;
#[cfg(feature = "tokio")]
mod periodic;
mod policy;
pub mod requirements;
#[cfg(feature = "testing")]
pub mod testing;
mod timed_out;
mod transient;
mod work_result;

#[doc(hidden)]
#[path = "private.rs"]
pub mod __private;

pub use budget::Budget;
pub use context::Context;
#[cfg(feature = "control")]
pub use control::{Control, Status};
#[cfg(feature = "_durable")]
#[cfg_attr(docsrs, doc(cfg(any(feature = "sqlite", feature = "postgres"))))]
#[doc(no_inline)]
pub use durable::DurableError;
pub use info::{GiveUp, GiveUpInfo, RetryInfo};
#[cfg(feature = "tokio")]
pub use periodic::{Periodic, PeriodicError};
#[cfg(feature = "tokio")]
pub use policy::Runner;
pub use policy::{Policy, PolicyBuilder, PolicyError};
#[doc = include_str!("../docs/derive.md")]
pub use retry_macros::Transient;
#[doc = include_str!("../docs/attribute.md")]
#[doc = include_str!("../docs/functions.md")]
pub use retry_macros::retry;
#[doc(inline)]
pub use retry_policy::Jitter;
pub use timed_out::TimedOut;
pub use transient::Transient;
pub use work_result::WorkResult;
