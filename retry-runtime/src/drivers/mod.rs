//! The loops that call the engine's steps, apart from the one that the macro writes.

#[cfg(any(feature = "tower", feature = "reqwest-middleware"))]
pub(crate) mod middleware;
#[cfg(feature = "tokio")]
pub(crate) mod periodic;
#[cfg(feature = "reqwest-middleware")]
pub mod reqwest_middleware;
pub(crate) mod runner;
#[cfg(feature = "tower")]
pub mod tower;
