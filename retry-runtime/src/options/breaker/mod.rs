//! A circuit breaker.

mod circuit;
mod queue;

use std::sync::atomic::AtomicU64;
use std::sync::{Mutex, MutexGuard};
use std::time::Duration;

use retry_runtime_policy::Plan;

pub use self::circuit::BreakerPermit;
use self::circuit::{Blocked, Circuit, Outage, Window};
use self::queue::BreakerQueue;
use super::hold::release::{Release, Releases};
use super::hold::stagger::STEP;
use crate::classify::Kind;
use crate::engine::{Attempt, CallSite, Pause, Stop};
use crate::events;
use crate::platform::{Moment, scope};
use crate::{BreakerState, GiveUp, Hold};

/// Stops all callers from calling what keeps failing, and lets one find out when it is well again.
///
/// It opens after 5 failures in a row, or 10 in the last 20 attempts. While it is open, a `foreground` call
/// stops at once with [`GiveUp::BreakerOpen`], and any other call is held. An endless call, which has no
/// count and no deadline, is held even with `foreground`.
///
/// A failure is one that shows the peer to be sick or silent. An answer such as 404 counts as a success. A
/// rate limit counts as neither, and nor does an attempt that the caller's own deadline has cut short.
///
/// After 10s one attempt goes through as a probe. Its success closes the breaker, and the held calls are let
/// go one by one. Its failure opens it for twice as long, up to 5m. If it is dropped, or takes as long as the
/// breaker was open, another goes through. The calls that a probe awaits go through with it. A call that
/// succeeds through a closed breaker takes no lock and reads no clock.
///
/// ```
/// use retry_runtime::{Breaker, BreakerState, retry};
/// use std::time::Duration;
///
/// static BILLING: Breaker = Breaker::new().open_for(Duration::from_secs(30));
///
/// #[retry(network, breaker = &BILLING)]
/// async fn invoice() -> std::io::Result<()> {
///     Ok(())
/// }
///
/// assert_eq!(BILLING.state(), BreakerState::Closed);
/// ```
#[derive(Debug)]
pub struct Breaker {
    circuit: Circuit,
    releases: Releases,
    name: Option<Box<str>>,
}

impl Breaker {
    /// A closed breaker with the default limits.
    pub const fn new() -> Self {
        Self { circuit: Circuit::new(), releases: Releases::new(), name: None }
    }

    /// Opens after this many failures in a row.
    ///
    /// A number above 10 also turns off the default of 10 failures in the last 20 attempts, which would
    /// otherwise always open the breaker first. A limit that you set with
    /// [`after_failures_in`](Self::after_failures_in) always holds.
    ///
    /// # Panics
    ///
    /// If it is 0, which in a `static` is a compile error.
    #[must_use]
    #[track_caller]
    pub const fn after_failures(mut self, in_a_row: u32) -> Self {
        assert!(in_a_row > 0, "a breaker that opens after 0 failures would never be closed; write 1 or more");
        self.circuit.in_a_row = in_a_row;
        self
    }

    /// Opens once `failures` of the last `attempts` have failed.
    ///
    /// # Panics
    ///
    /// Unless `1 <= failures <= attempts <= 32`.
    #[must_use]
    #[track_caller]
    pub const fn after_failures_in(mut self, failures: u32, attempts: u32) -> Self {
        assert!(
            0 < failures && failures <= attempts && attempts <= 32,
            "a breaker remembers at most 32 attempts; write 1 <= failures <= attempts <= 32"
        );
        self.circuit.window = Some(Window { failures, attempts });
        self
    }

    /// Stays open this long at first.
    ///
    /// # Panics
    ///
    /// Unless it is from 1ms to 5h.
    #[must_use]
    #[track_caller]
    pub const fn open_for(mut self, time: Duration) -> Self {
        self.circuit.open_for = checked(time);
        self
    }

    /// Sets the longest time that it stays open, as failed probes double that time. It is never shorter than
    /// [`open_for`](Self::open_for).
    ///
    /// # Panics
    ///
    /// Unless it is from 1ms to 5h.
    #[must_use]
    #[track_caller]
    pub const fn max_open_for(mut self, time: Duration) -> Self {
        self.circuit.max_open_for = checked(time);
        self
    }

    /// Names it in events, and gives it a gauge. A `static` with a name needs a `LazyLock`.
    #[must_use]
    pub fn named(mut self, name: impl Into<String>) -> Self {
        self.name = Some(name.into().into());
        events::set_breaker_gauge(self.name(), self.state());
        self
    }

    #[inline]
    pub(crate) fn name(&self) -> Option<&str> {
        self.name.as_deref()
    }

    /// Opens it until [`reset`](Self::reset), with no probes. Attempts that are running go on, and their
    /// results do not count.
    pub fn force_open(&self) {
        self.circuit.force_open();
        events::breaker_changed(None, self.name(), BreakerState::Open);
    }

    /// Closes it, and forgets its failures. The calls that it holds go on at once, all together.
    ///
    /// A stored record that it has postponed keeps its due time.
    pub fn reset(&self) {
        self.circuit.reset();
        self.releases.release();
        events::breaker_changed(None, self.name(), BreakerState::Closed);
    }

    /// The state now.
    pub fn state(&self) -> BreakerState {
        self.circuit.state()
    }

    /// Lets `attempt` through, holds it back or refuses it.
    #[inline(always)]
    pub(crate) fn admit<'a>(
        &self,
        permit: &mut BreakerPermit,
        attempt: impl FnOnce() -> Attempt<'a>,
    ) -> Result<Option<(Pause, Release)>, Stop> {
        if self.circuit.enter(permit) { Ok(None) } else { self.admit_in_outage(permit, &attempt()) }
    }

    #[cold]
    fn admit_in_outage(
        &self,
        permit: &mut BreakerPermit,
        attempt: &Attempt<'_>,
    ) -> Result<Option<(Pause, Release)>, Stop> {
        let release = self.releases.listen();
        let probed = self.circuit.probe(permit, attempt.site.blocking, scope::has_pass, |blocked, outage| {
            let least = least_wait(attempt, blocked, outage)?;
            outage.queue.hold(attempt, least)
        });
        match probed {
            Ok(Some(state)) => events::breaker_changed(Some(attempt.site), self.name(), state),
            Ok(None) => {}
            Err(turned_away) => return turned_away.map(|pause| Some((pause, release))),
        }
        Ok(None)
    }

    /// Whether a hedge may start. A hedge shares the first attempt's permit, and none may run beside a probe.
    pub(crate) fn admits_hedge(&self, permit: &BreakerPermit) -> bool {
        self.circuit.is_closed_since(permit)
    }

    /// Stops a call now if the breaker would refuse its retry after `wait`.
    #[inline]
    pub(crate) fn check_retry<'a>(
        &self,
        attempt: impl Fn() -> Attempt<'a>,
        wait: Duration,
    ) -> Result<(), Stop> {
        match self
            .circuit
            .if_blocked(scope::has_pass, |blocked, outage| least_wait(&attempt(), blocked, outage))
        {
            None => Ok(()),
            Some(Ok(least)) => attempt().hold(Hold::Breaker, least.max(wait), Duration::ZERO).map(drop),
            Some(Err(stop)) => Err(Stop { resume_after: stop.resume_after.max(Some(wait)), ..stop }),
        }
    }

    #[inline(always)]
    pub(crate) fn record_success(&self, site: &CallSite, permit: &mut BreakerPermit) {
        if self.circuit.needs_success(permit) {
            self.record(site, permit, false);
        }
    }

    #[inline]
    pub(crate) fn record_failure(&self, site: &CallSite, permit: &mut BreakerPermit, kind: Kind) {
        match kind {
            Kind::Fault => self.record(site, permit, true),
            Kind::Answer => self.record_success(site, permit),
            // These say nothing about the peer's health, so the next attempt may be the probe instead.
            Kind::Throttle | Kind::Ours => permit.end_probe(),
        }
    }

    #[cold]
    fn record(&self, site: &CallSite, permit: &mut BreakerPermit, failed: bool) {
        let Some(state) = self.circuit.record(permit, failed, site.blocking) else { return };
        events::breaker_changed(Some(site), self.name(), state);
        if state == BreakerState::Closed {
            // The attempt may go on, as a stream or after a recovery. It gets a new permit so that its next
            // result counts.
            permit.end_probe();
            self.circuit.enter(permit);
        }
    }
}

/// A gauge outlives its breaker, and must not go on showing an outage.
#[cfg(feature = "metrics")]
impl Drop for Breaker {
    fn drop(&mut self) {
        if self.name.is_some() && self.state() != BreakerState::Closed {
            events::set_breaker_gauge(self.name(), BreakerState::Closed);
        }
    }
}

impl Default for Breaker {
    fn default() -> Self {
        Self::new()
    }
}

#[track_caller]
const fn checked(time: Duration) -> Duration {
    assert!(
        time.as_millis() > 0 && time.as_nanos() <= Plan::MAX_WAIT.as_nanos(),
        "a breaker stays open for 1ms to 5h; write a time in that range"
    );
    time
}

/// Returns the shortest time that a call is held. A call that someone is waiting for is refused instead.
fn least_wait(attempt: &Attempt<'_>, blocked: Blocked, outage: &Outage) -> Result<Duration, Stop> {
    let (least, come_back) = match blocked {
        Blocked::For(left) => (left, left),
        // Nobody knows when a probe will end.
        Blocked::Probing => (STEP, outage.span / 10),
    };
    if attempt.site.plan.has_waiting_caller() {
        Err(Stop::for_now(GiveUp::BreakerOpen, come_back))
    } else {
        Ok(least)
    }
}
