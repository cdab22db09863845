//! Tests that retry without waiting.

use std::marker::PhantomData;
use std::time::Duration;

use crate::platform::random;
use crate::platform::skip::Timeline;

/// The waits that were skipped.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Report {
    waits: Vec<Duration>,
    elapsed: Duration,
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

    /// The time that they would have taken, with any that was advanced. Waits that overlap take that of the longest.
    pub fn elapsed(&self) -> Duration {
        self.elapsed
    }

    fn of(timeline: &Timeline) -> Self {
        let (waits, elapsed) = timeline.read();
        Self { waits, elapsed }
    }
}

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
    let timeline = Timeline::default();
    (timeline.around(future.into_future()).await, Report::of(&timeline))
}

/// Skips every retry wait on this thread until the guard is dropped.
///
/// Under `#[tokio::test]`, whose runtime has one thread, that covers spawned tasks, servers and a store's workers.
/// Tests on other threads are not affected, and neither are the threads of a `multi_thread` runtime.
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
    let timeline = Timeline::default();
    SkipGuard { outer: Timeline::set_for_thread(Some(timeline.clone())), timeline, thread: PhantomData }
}

/// Skips its thread's waits for as long as it lives.
#[derive(Debug)]
#[must_use = "waits are skipped only until this is dropped; bind it, as in `let _waits = …`"]
pub struct SkipGuard {
    timeline: Timeline,
    outer: Option<Timeline>,
    thread: PhantomData<*const ()>,
}

impl SkipGuard {
    /// Moves the clock ahead, as to the end of a breaker's time open or of a cooldown.
    pub fn advance(&self, time: Duration) {
        self.timeline.advance(time);
    }

    /// The waits so far, but for those inside a [`skip_waits`].
    pub fn report(&self) -> Report {
        Report::of(&self.timeline)
    }
}

impl Drop for SkipGuard {
    fn drop(&mut self) {
        Timeline::set_for_thread(self.outer.take());
    }
}

/// Makes this thread's jitter repeatable from now on.
pub fn seed_jitter(seed: u64) {
    random::seed(seed);
}
