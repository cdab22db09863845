//! Tests that retry without waiting.

use std::time::Duration;

use crate::platform::{random, skip};

/// The waits that [`skip_waits`] skipped.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Report {
    waits: Vec<Duration>,
}

impl Report {
    /// Each wait, in order.
    pub fn waits(&self) -> &[Duration] {
        &self.waits
    }

    /// Their sum.
    pub fn total(&self) -> Duration {
        self.waits.iter().sum()
    }
}

/// Runs `future` with its retry waits skipped, and reports them.
///
/// Other timers keep real time, so this suits tests with real sockets, where a paused clock would fire
/// the client's timeouts. Skipped waits count toward deadlines. Other futures are not affected, nor are
/// tasks that this one spawns.
///
/// ```
/// use retry_runtime::{retry, testing::skip_waits};
/// use std::{io, time::Duration};
///
/// #[retry(linear(30s), max_attempts = 3)]
/// async fn connect() -> io::Result<()> {
///     Err(io::ErrorKind::ConnectionRefused.into())
/// }
///
/// # #[tokio::main(flavor = "current_thread")] async fn main() {
/// let (result, report) = skip_waits(connect()).await;
/// assert!(result.is_err());
/// assert_eq!(report.waits(), [30, 60].map(Duration::from_secs));
/// # }
/// ```
pub async fn skip_waits<F: IntoFuture>(future: F) -> (F::Output, Report) {
    let (output, waits) = skip::in_future(future.into_future()).await;
    (output, Report { waits })
}

/// Makes this thread's jitter repeatable from now on.
pub fn seed_jitter(seed: u64) {
    random::seed(seed);
}
