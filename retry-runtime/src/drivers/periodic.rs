//! Work that runs on a fixed grid.

use std::error::Error;
use std::fmt;
use std::future::{pending, poll_fn};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::pin::pin;
use std::task::Poll;
use std::time::Duration;

use crate::WorkResult;
use crate::classify::ErrorText;
#[cfg(feature = "_durable")]
use crate::durable::{DurableError, Store, schedule::StoredSchedule};
use crate::events;
use crate::generated::seal::Seal;
use crate::platform::{Instant, timer, unless};

/// Calls a function at once, and then at each multiple of an interval.
///
/// Each call is a cycle with its own attempt count. A cycle that fails is reported as a `tracing` warning,
/// and the schedule goes on. Cycles never overlap or drift, and grid points that a long cycle covers are
/// passed over, not made up for. A panic ends the schedule, unless it is to [survive](Self::survive_panics)
/// that.
///
/// The warning has no error text, since an error need not be printable. To log it, wrap the call, as in
/// `|| async { sync().await.inspect_err(|error| tracing::warn!(%error)) }`. A cycle's future cannot borrow
/// mutably from the closure, so keep state that changes behind a lock.
///
/// ```
/// use retry_runtime::{Periodic, retry};
/// use std::time::Duration;
///
/// #[retry(batch)]
/// async fn sync() -> std::io::Result<()> {
///     Ok(())
/// }
///
/// # #[tokio::main(flavor = "current_thread", start_paused = true)]
/// # async fn main() -> Result<(), retry_runtime::PeriodicError> {
/// # let shutdown = tokio::time::sleep(Duration::from_secs(9000));
/// Periodic::every(Duration::from_secs(3600)).run_until(shutdown, || sync()).await?;
/// # Ok(()) }
/// ```
#[derive(Clone, Debug)]
#[must_use = "a schedule does nothing until `run` or `run_until` is awaited"]
pub struct Periodic {
    interval: Duration,
    name: String,
    survives_panics: bool,
    #[cfg(feature = "_durable")]
    store: Option<Store>,
}

impl Periodic {
    /// A schedule with this interval. A zero interval is refused when it is run.
    pub fn every(interval: Duration) -> Self {
        Self {
            interval,
            name: "periodic".into(),
            survives_panics: false,
            #[cfg(feature = "_durable")]
            store: None,
        }
    }

    /// Names the schedule in events and in a store. The default is `periodic`.
    ///
    /// [`durable`] sets the same name, and the later call counts. Under a new name, a stored grid starts
    /// afresh.
    ///
    /// [`durable`]: Self#method.durable
    pub fn name(self, name: impl Into<String>) -> Self {
        Self { name: name.into(), ..self }
    }

    /// Treats a cycle that panics as one that failed. The panic hook still runs, and the schedule goes on.
    ///
    /// What the cycle shares with later ones may be left half-changed, which is why this is not the default.
    pub fn survive_panics(self) -> Self {
        Self { survives_panics: true, ..self }
    }

    /// Keeps the grid in `store` under `name`, so that restarts do not move it and one process runs each
    /// cycle.
    ///
    /// A cycle that a shutdown drops is due again at once. One that ends in a crash or a panic is not
    /// repeated, since it may be the cause. After downtime, one overdue cycle runs at once.
    #[cfg(feature = "_durable")]
    #[cfg_attr(docsrs, doc(cfg(any(feature = "sqlite", feature = "postgres"))))]
    pub fn durable(self, store: &Store, name: impl Into<String>) -> Self {
        Self { store: Some(store.clone()), name: name.into(), ..self }
    }

    /// Runs `cycle` for ever. It returns a `Result`, a [`WorkResult`] or `()`.
    ///
    /// # Errors
    ///
    /// If the interval is zero, or a durable schedule's store is closed, corrupt or read-only.
    pub async fn run<F: Future<Output: CycleResult>>(
        self,
        cycle: impl FnMut() -> F,
    ) -> Result<(), PeriodicError> {
        self.run_until(pending::<()>(), cycle).await
    }

    /// Runs `cycle` until `shutdown` finishes. A cycle that is under way is then dropped, since it may be
    /// in a long wait.
    ///
    /// # Errors
    ///
    /// As for [`run`](Self::run).
    pub async fn run_until<F: Future<Output: CycleResult>>(
        self,
        shutdown: impl Future,
        mut cycle: impl FnMut() -> F,
    ) -> Result<(), PeriodicError> {
        if self.interval.is_zero() {
            return Err(PeriodicError::ZeroInterval);
        }
        let (name, survives_panics) = (&self.name, self.survives_panics);
        let reported = move || {
            let cycle = catch_unwind(AssertUnwindSafe(&mut cycle));
            async move {
                let what = match async { has_failed(cycle?).await }.await {
                    Ok(false) => return,
                    Ok(true) => "a periodic cycle failed; the schedule goes on",
                    Err(_) if survives_panics => "a periodic cycle panicked; the schedule goes on",
                    Err(panic) => resume_unwind(panic),
                };
                events::trouble(name, what, ErrorText::Absent);
            }
        };
        #[cfg(feature = "_durable")]
        if let Some(store) = &self.store {
            let schedule = StoredSchedule { store, name };
            let error = unless(shutdown, schedule.run(self.interval, reported)).await;
            schedule.stop().await;
            return error.map_or(Ok(()), |error| Err(PeriodicError::Store(error)));
        }
        unless(shutdown, on_grid(self.interval, reported)).await;
        Ok(())
    }
}

/// Runs `cycle`, and returns whether it failed. A panic is returned as the error.
async fn has_failed(cycle: impl Future<Output: CycleResult>) -> std::thread::Result<bool> {
    let mut cycle = pin!(cycle);
    poll_fn(|cx| match catch_unwind(AssertUnwindSafe(|| cycle.as_mut().poll(cx))) {
        Ok(poll) => poll.map(|result| Ok(result.failed())),
        Err(panic) => Poll::Ready(Err(panic)),
    })
    .await
}

/// Calls `cycle` at each multiple of `interval`. tokio's `Interval` is not used, because it would start a
/// late cycle at once, off the grid.
async fn on_grid<F: Future>(interval: Duration, mut cycle: impl FnMut() -> F) {
    let (start, step) = (Instant::now(), interval.as_nanos());
    let mut point = 0;
    loop {
        cycle().await;
        let elapsed = start.elapsed().as_nanos();
        point = elapsed.div_ceil(step).max(point + 1);
        timer(u64::try_from(point * step - elapsed).map_or(Duration::MAX, Duration::from_nanos)).await;
    }
}

/// What a cycle may return.
#[diagnostic::on_unimplemented(
    message = "a periodic cycle returns a `Result`, a `WorkResult` or `()`, not `{Self}`"
)]
pub trait CycleResult {
    #[doc(hidden)]
    const SEAL: Seal;
    #[doc(hidden)]
    fn failed(&self) -> bool;
}

impl<T, E> CycleResult for Result<T, E> {
    const SEAL: Seal = Seal;

    fn failed(&self) -> bool {
        self.is_err()
    }
}

impl CycleResult for WorkResult {
    const SEAL: Seal = Seal;

    fn failed(&self) -> bool {
        *self != Self::Success
    }
}

impl CycleResult for () {
    const SEAL: Seal = Seal;

    fn failed(&self) -> bool {
        false
    }
}

/// Why a schedule cannot run.
#[derive(Debug)]
#[non_exhaustive]
pub enum PeriodicError {
    /// The interval is zero.
    ZeroInterval,
    /// The store cannot be used, and waiting will not help.
    #[cfg(feature = "_durable")]
    #[cfg_attr(docsrs, doc(cfg(any(feature = "sqlite", feature = "postgres"))))]
    Store(DurableError),
}

impl fmt::Display for PeriodicError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::ZeroInterval => {
                f.write_str("a periodic interval of zero would never rest; use a longer one")
            }
            #[cfg(feature = "_durable")]
            Self::Store(error) => error.fmt(f),
        }
    }
}

impl Error for PeriodicError {}
