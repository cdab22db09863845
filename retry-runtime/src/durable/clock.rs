//! Time as a lease's holder must count it, and tokio's paused clock.

use std::sync::mpsc;
use std::time::{Duration, SystemTime};

use tokio::time::Instant;

/// A reading of both clocks. A store counts by the wall clock, which runs on in a suspend and may be set
/// back. The monotonic clock does neither.
#[derive(Clone, Copy)]
pub(super) struct Moment(Instant, SystemTime);

impl Moment {
    pub(super) fn now() -> Self {
        Self(Instant::now(), wall())
    }

    /// By whichever clock has run further.
    pub(super) fn elapsed(self) -> Duration {
        let now = Self::now();
        (now.0 - self.0).max(now.1.duration_since(self.1).unwrap_or_default())
    }
}

#[cfg(test)]
thread_local! {
    /// What a simulation has set the wall clock to, and when. It then runs with tokio's clock, as its database's does.
    pub(super) static SIMULATED: std::cell::Cell<Option<(SystemTime, Instant)>> = const { std::cell::Cell::new(None) };
}

pub(super) fn wall() -> SystemTime {
    #[cfg(test)]
    if let Some((time, set_at)) = SIMULATED.get() {
        return time + set_at.elapsed();
    }
    SystemTime::now()
}

/// Whether waits end without the database's clock seeing them pass, as in a test.
pub(super) fn is_virtual() -> bool {
    crate::platform::skips_all() || is_paused()
}

/// Whether tokio's clock stands still while real time passes.
fn is_paused() -> bool {
    #[cfg(test)]
    if SIMULATED.get().is_some() {
        return false;
    }
    let (before, real) = (Instant::now(), std::time::Instant::now());
    loop {
        let has_passed = std::time::Instant::now() > real;
        if Instant::now() != before {
            return false;
        }
        if has_passed {
            return true;
        }
    }
}

/// Runs `work`, which waits for a database, without a paused clock leaping to its next timer meanwhile.
///
/// tokio takes such a wait for idleness, unless a blocking task is running.
pub(super) async fn in_real_time<F: Future>(work: F) -> F::Output {
    let _done = is_paused().then(|| {
        let (done, wait) = mpsc::channel::<()>();
        // After this long the clock may leap, so that time limits still end what hangs.
        tokio::task::spawn_blocking(move || wait.recv_timeout(Duration::from_secs(60)));
        done
    });
    work.await
}

/// Milliseconds, rounded up so that no wait shrinks, and small enough to add to a time.
pub(super) fn to_millis(duration: Duration) -> i64 {
    i64::try_from(duration.as_nanos().div_ceil(1_000_000)).unwrap_or(i64::MAX).min(i64::MAX / 4)
}

/// A stored number of milliseconds. One below zero is zero.
pub(super) fn millis(number: i64) -> Duration {
    Duration::from_millis(number.try_into().unwrap_or(0))
}
