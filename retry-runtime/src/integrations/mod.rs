//! [`Transient`](crate::Transient) for other crates' errors.

#[cfg(feature = "reqwest")]
mod reqwest;
#[cfg(feature = "sqlx")]
pub(crate) mod sqlx;
#[cfg(feature = "tonic")]
mod tonic;
