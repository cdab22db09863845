//! [`Transient`](crate::Transient) for other crates' errors.

#[cfg(not(target_os = "none"))]
mod io;
#[cfg(feature = "reqwest")]
mod reqwest;
#[cfg(feature = "sqlx")]
pub(crate) mod sqlx;
#[cfg(feature = "tonic")]
mod tonic;
#[cfg(any(feature = "reqwest", feature = "tonic"))]
mod transport;
