//! A circuit breaker.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::time::Duration;

use retry_policy::Plan;

use super::crowd::{Crowd, STEP};
use crate::platform::Moment;
use crate::protocol::{Admit, Attempt, Failure, Kind, Part, Site, Stop, report};
use crate::{BreakerState, GiveUp, Hold};

/// Stops all callers from calling what keeps failing, and lets one find out when it is well again.
///
/// It opens after 5 failures in a row, or 10 in the last 20 attempts. A failure is an error that would be
/// retried, or a timed-out attempt; any other result is an answer, and counts as a success. While it is open, a
/// `foreground` call stops at once with [`GiveUp::BreakerOpen`], and any other call is held.
///
/// After 10s one attempt goes through as a probe. Its success closes the breaker, and the held calls are let go
/// one by one. Its failure opens it for twice as long, up to 5m. If it is dropped, or takes as long as the breaker
/// was open, another goes through. Closed, a breaker takes no lock and reads no clock.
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
    /// The period in the high half, and the latest results in the low half, a set bit for a failure. A period is
    /// even while closed, and changes only under the lock. It guards no other memory, so `Relaxed` is enough.
    word: AtomicU64,
    outage: Mutex<Option<Outage>>,
    in_a_row: u32,
    failures: u32,
    window: u32,
    open_for: Duration,
    max_open_for: Duration,
}

#[derive(Debug)]
struct Outage {
    span: Duration,
    until: Moment,
    /// The latest probe, which lives while its call does, and when it counts as hung.
    probe: Option<(Weak<()>, Moment)>,
    crowd: Crowd,
}

impl Outage {
    /// The least time until an attempt may go through, unless one may now.
    fn shut_for(&self) -> Option<Duration> {
        let is_probing =
            self.probe.as_ref().is_some_and(|(call, hung)| call.strong_count() > 0 && !hung.left().is_zero());
        Some(self.until.left()).filter(|left| !left.is_zero()).or(is_probing.then_some(STEP))
    }
}

const fn period(word: u64) -> u32 {
    (word >> 32) as u32
}

const fn is_closed(period: u32) -> bool {
    period % 2 == 0
}

impl Breaker {
    /// A closed breaker with the default limits.
    pub const fn new() -> Self {
        Self {
            word: AtomicU64::new(0),
            outage: Mutex::new(None),
            in_a_row: 5,
            failures: 10,
            window: 20,
            open_for: Duration::from_secs(10),
            max_open_for: Duration::from_secs(300),
        }
    }

    /// Opens after this many failures in a row, if [the other limit](Self::after_failures_in) is not reached first.
    ///
    /// # Panics
    ///
    /// If it is 0, which in a `static` is a compile error.
    #[must_use]
    #[track_caller]
    pub const fn after_failures(mut self, in_a_row: u32) -> Self {
        assert!(in_a_row > 0, "a breaker that opens after 0 failures would never be closed; write 1 or more");
        self.in_a_row = in_a_row;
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
        (self.failures, self.window) = (failures, attempts);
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
        self.open_for = checked(time);
        self
    }

    /// Stops doubling the time that it stays open here, or at [`open_for`](Self::open_for) if that is longer.
    ///
    /// # Panics
    ///
    /// Unless it is from 1ms to 5h.
    #[must_use]
    #[track_caller]
    pub const fn max_open_for(mut self, time: Duration) -> Self {
        self.max_open_for = checked(time);
        self
    }

    /// The state now.
    pub fn state(&self) -> BreakerState {
        if is_closed(self.period()) {
            return BreakerState::Closed;
        }
        match &*self.lock() {
            None => BreakerState::Closed,
            Some(outage) if outage.until.left().is_zero() => BreakerState::HalfOpen,
            Some(_) => BreakerState::Open,
        }
    }

    #[inline]
    fn period(&self) -> u32 {
        period(self.word.load(Relaxed))
    }

    fn lock(&self) -> MutexGuard<'_, Option<Outage>> {
        self.outage.lock().unwrap_or_else(PoisonError::into_inner)
    }

    #[cold]
    fn admit_in_outage(&self, ticket: &mut Ticket, attempt: &Attempt<'_>) -> Admit {
        let mut guard = self.lock();
        *ticket = Ticket { period: self.period(), probe: None };
        let Some(outage) = &mut *guard else { return Ok(None) };
        if let Some(least) = outage.shut_for() {
            refuse_foreground(attempt, outage, least)?;
            return attempt.hold(Hold::Breaker, least, outage.crowd.place(outage.span)).map(Some);
        }
        let probe = Arc::downgrade(ticket.probe.insert(Arc::new(())));
        // The period stays. A probe that is only slow can still close the breaker.
        let is_first =
            outage.probe.replace((probe, Moment::after(outage.span, attempt.site.blocking))).is_none();
        drop(guard);
        if is_first {
            report::breaker_changed(attempt.site, BreakerState::HalfOpen);
        }
        Ok(None)
    }

    /// Counts a result, unless the state has changed since its attempt was admitted.
    #[cold]
    fn record(&self, site: &Site, admitted_in: u32, failed: bool) {
        if is_closed(admitted_in) {
            let results = |word: u64| (word as u32) << 1 | u32::from(failed);
            let counted = self.word.fetch_update(Relaxed, Relaxed, |word| {
                (period(word) == admitted_in).then(|| u64::from(admitted_in) << 32 | u64::from(results(word)))
            });
            let trips = |results: u32| {
                results.trailing_ones() >= self.in_a_row
                    || (results << (32 - self.window)).count_ones() >= self.failures
            };
            if !(failed && counted.map(results).is_ok_and(trips)) {
                return;
            }
        }
        let mut outage = self.lock();
        if self.period() != admitted_in {
            return;
        }
        let span = outage
            .as_ref()
            .map_or(self.open_for, |last| (last.span * 2).min(self.max_open_for).max(self.open_for));
        *outage = failed.then(|| Outage {
            span,
            until: Moment::after(span, site.blocking),
            probe: None,
            crowd: Crowd::NONE,
        });
        let next = admitted_in.wrapping_add(if failed && !is_closed(admitted_in) { 2 } else { 1 });
        self.word.store(u64::from(next) << 32, Relaxed);
        drop(outage);
        report::breaker_changed(site, if failed { BreakerState::Open } else { BreakerState::Closed });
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

fn refuse_foreground(attempt: &Attempt<'_>, outage: &Outage, least: Duration) -> Result<(), Stop> {
    // Nobody knows when a probe will end.
    let come_back = if outage.probe.is_some() { outage.span / 10 } else { least };
    if attempt.site.plan.foreground { Err(Stop::for_now(GiveUp::BreakerOpen, come_back)) } else { Ok(()) }
}

/// What one call remembers of its admission.
#[derive(Debug, Default)]
pub struct Ticket {
    period: u32,
    probe: Option<Arc<()>>,
}

impl Ticket {
    /// Lends it to a step, with its breaker.
    #[inline(always)]
    pub fn at<'a>(&'a mut self, breaker: &'a Breaker) -> Gate<'a> {
        Gate { breaker, ticket: self }
    }
}

/// A breaker's part.
#[derive(Debug)]
pub struct Gate<'a> {
    breaker: &'a Breaker,
    ticket: &'a mut Ticket,
}

impl Part for Gate<'_> {
    #[inline]
    fn admit(&mut self, attempt: &Attempt<'_>) -> Admit {
        let period = self.breaker.period();
        if attempt.is_hedge && !(is_closed(period) && period == self.ticket.period) {
            return Err(GiveUp::BreakerOpen.into());
        }
        if !is_closed(period) {
            return self.breaker.admit_in_outage(self.ticket, attempt);
        }
        self.ticket.period = period;
        Ok(None)
    }

    fn review(&mut self, site: &Site, failure: &mut Failure) {
        self.breaker.record(
            site,
            self.ticket.period,
            failure.verdict.is_retryable() && failure.kind != Kind::NotReady,
        );
    }

    /// Stopping here returns the real error, which is gone after the wait.
    fn reserve(&mut self, attempt: &Attempt<'_>, wait: Duration) -> Result<(), Stop> {
        if is_closed(self.breaker.period()) {
            return Ok(());
        }
        let outage = self.breaker.lock();
        let Some((outage, least)) = outage.as_ref().and_then(|outage| Some((outage, outage.shut_for()?)))
        else {
            return Ok(());
        };
        refuse_foreground(attempt, outage, least)
            .map_err(|stop| Stop { resume_after: stop.resume_after.max(Some(wait)), ..stop })?;
        attempt.hold(Hold::Breaker, least.max(wait), Duration::ZERO).map(drop)
    }

    #[inline]
    fn end(&mut self, site: &Site, end: Result<(), GiveUp>) {
        // With no failure to forget, a success writes nothing.
        if end.is_ok() && (self.breaker.word.load(Relaxed) as u32 != 0 || !is_closed(self.ticket.period)) {
            self.breaker.record(site, self.ticket.period, false);
        }
    }
}
