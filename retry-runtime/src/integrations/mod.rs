//! [`Transient`](crate::Transient) for other crates' errors.

#[cfg(any(feature = "http", feature = "tonic"))]
pub(crate) mod grpc;
#[cfg(not(target_os = "none"))]
mod io;
pub(crate) mod postgres;
#[cfg(feature = "reqwest")]
pub(crate) mod reqwest;
#[cfg(feature = "reqwest-middleware")]
mod reqwest_middleware;
#[cfg(feature = "sqlx")]
pub(crate) mod sqlx;
#[cfg(feature = "tokio")]
mod tokio;
#[cfg(feature = "tonic")]
mod tonic;
#[cfg(feature = "hyper")]
mod transport;
mod wrappers;
