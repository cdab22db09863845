//! `attempt_timeout`.

#[cfg(feature = "tokio")]
pub use tokio::time::timeout;

/// Stands in for the timer, to explain its absence.
#[cfg(not(feature = "tokio"))]
pub async fn timeout<F: Future>(_: impl super::pause::TokioFeature, attempt: F) -> Result<F::Output, ()> {
    Ok(attempt.await)
}
