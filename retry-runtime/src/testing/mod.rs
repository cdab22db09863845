//! Tests that retry without waiting, and that show whether a function is safe to repeat.

pub(crate) mod clock;
mod coverage;
mod cuts;
mod message;
pub(crate) mod observer;
mod rehearsal;
mod report;
mod scenario;
mod test;
mod turns;
mod wakes;

use std::marker::PhantomData;
use std::sync::Arc;
use std::time::Duration;

pub use coverage::Rehearsal;
pub use cuts::Cut;
pub use rehearsal::rehearse;
pub use report::{CallReport, Report};
pub use scenario::Verdict;
use test::Test;

use crate::platform::random;

/// Runs `future` with its retry waits skipped, and reports them.
///
/// Other timers keep real time, so this suits tests with real sockets, where a paused clock would fire
/// the client's timeouts. Skipped waits count toward deadlines. Other futures are not affected, nor are
/// tasks that this one spawns: for those, use [`skip_all_waits`].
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
    let test = Test::inside_current();
    (test.cover_future(future.into_future()).await, Report::of(&test))
}

/// Skips every retry wait on this thread, and in the tokio runtime that it is in, until the guard is dropped.
///
/// That covers a test's spawned tasks, servers and workers, also under a `multi_thread` runtime. A test that
/// has a runtime of its own, as each `#[tokio::test]` has, is not affected by another.
///
/// ```
/// use retry_runtime::{retry, testing::skip_all_waits};
/// use std::io;
///
/// #[retry(linear(30s), max_attempts = 3)]
/// async fn connect() -> io::Result<()> {
///     Err(io::ErrorKind::ConnectionRefused.into())
/// }
///
/// # #[tokio::main(flavor = "current_thread")] async fn main() {
/// let waits = skip_all_waits();
/// assert!(tokio::spawn(connect()).await.unwrap().is_err());
/// assert_eq!(waits.report().total().as_secs(), 90);
/// # }
/// ```
pub fn skip_all_waits() -> SkipGuard {
    SkipGuard::new(Test::inside_current())
}

/// Skips a test's waits for as long as it lives.
#[derive(Debug)]
#[must_use = "waits are skipped only until this is dropped; bind it, as in `let _waits = …`"]
pub struct SkipGuard {
    test: Arc<Test>,
    thread: PhantomData<*const ()>,
}

impl SkipGuard {
    fn new(test: Arc<Test>) -> Self {
        test.cover_runtime();
        Self { test, thread: PhantomData }
    }

    /// Moves the clock ahead, as to the end of a breaker's time open or of a cooldown.
    pub fn advance(&self, time: Duration) {
        self.test.clock.advance(time);
    }

    /// Returns the waits and the calls so far. Those inside a [`skip_waits`] are left out.
    pub fn report(&self) -> Report {
        Report::of(&self.test)
    }
}

impl Drop for SkipGuard {
    fn drop(&mut self) {
        self.test.uncover();
    }
}

/// Makes this thread's jitter repeatable from now on.
pub fn seed_jitter(seed: u64) {
    random::seed(seed);
}

/// Whether a test skips the waits of every task here.
#[cfg(feature = "_durable")]
pub(crate) fn covers_every_task() -> bool {
    Test::of_thread().is_some()
}
