//! A circuit breaker.

mod circuit;
mod queue;

use std::num::NonZeroUsize;
use std::sync::atomic::AtomicU64;
use std::sync::{Mutex, MutexGuard};
use std::time::Duration;

use retry_policy::Plan;

pub use self::circuit::Ticket;
use self::circuit::{Circuit, Outage, Shut};
use self::queue::Queue;
use super::crowd::STEP;
use crate::platform::Moment;
use crate::platform::pass::{self, Pass};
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
/// was open, another goes through. The calls that a probe awaits go through with it. Closed, a breaker takes no
/// lock and reads no clock.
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
}

impl Breaker {
    /// A closed breaker with the default limits.
    pub const fn new() -> Self {
        Self { circuit: Circuit::new() }
    }

    /// Opens after this many failures in a row.
    ///
    /// [The other limit](Self::after_failures_in) still holds, so for more than 10 raise that too.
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
        (self.circuit.failures, self.circuit.window) = (failures, attempts);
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

    /// Stops doubling the time that it stays open here, or at [`open_for`](Self::open_for) if that is longer.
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

    /// The state now.
    pub fn state(&self) -> BreakerState {
        self.circuit.state()
    }

    #[cold]
    fn admit_in_outage(&self, ticket: &mut Ticket, attempt: &Attempt<'_>) -> Admit {
        let probed = self.circuit.probe(ticket, attempt.site.blocking, pass::runs_inside, |shut, outage| {
            let least = least_wait(attempt, shut, outage)?;
            outage.queue.hold(attempt, least)
        });
        match probed {
            Ok(Some(state)) => report::breaker_changed(attempt.site, state),
            Ok(None) => {}
            Err(turned_away) => return turned_away,
        }
        Ok(None)
    }

    #[cold]
    fn record(&self, site: &Site, ticket: &Ticket, failed: bool) {
        if let Some(state) = self.circuit.record(ticket, failed, site.blocking) {
            report::breaker_changed(site, state);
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

/// How long a call is held at least. One that someone waits for is refused instead.
fn least_wait(attempt: &Attempt<'_>, shut: Shut, outage: &Outage) -> Result<Duration, Stop> {
    let (least, come_back) = match shut {
        Shut::For(left) => (left, left),
        // Nobody knows when a probe will end.
        Shut::Probing => (STEP, outage.span / 10),
    };
    if attempt.site.plan.foreground { Err(Stop::for_now(GiveUp::BreakerOpen, come_back)) } else { Ok(least) }
}

impl Ticket {
    /// Lends it to a step, with its breaker.
    #[inline(always)]
    pub fn at<'a>(&'a mut self, breaker: &'a Breaker) -> Gate<'a> {
        Gate { breaker, ticket: self }
    }

    /// What the attempt that it admits runs under.
    #[inline(always)]
    pub fn pass(&self) -> Pass {
        Pass(self.probe().and_then(NonZeroUsize::new))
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
        let circuit = &self.breaker.circuit;
        // Two attempts share a ticket, and a probe goes alone.
        if attempt.is_hedge {
            return if circuit.is_closed_since(self.ticket) {
                Ok(None)
            } else {
                Err(GiveUp::BreakerOpen.into())
            };
        }
        if circuit.enter(self.ticket) { Ok(None) } else { self.breaker.admit_in_outage(self.ticket, attempt) }
    }

    fn review(&mut self, site: &Site, failure: &mut Failure) {
        self.breaker.record(
            site,
            self.ticket,
            failure.verdict.is_retryable() && failure.kind != Kind::NotReady,
        );
    }

    /// Stopping here returns the real error, which is gone after the wait.
    fn reserve(&mut self, attempt: &Attempt<'_>, wait: Duration) -> Result<(), Stop> {
        let least = self.breaker.circuit.if_shut(|shut, outage| least_wait(attempt, shut, outage));
        match least {
            None => Ok(()),
            Some(Ok(least)) => attempt.hold(Hold::Breaker, least.max(wait), Duration::ZERO).map(drop),
            Some(Err(stop)) => Err(Stop { resume_after: stop.resume_after.max(Some(wait)), ..stop }),
        }
    }

    #[inline]
    fn end(&mut self, site: &Site, end: Result<(), GiveUp>) {
        if end.is_ok() && self.breaker.circuit.needs_success(self.ticket) {
            self.breaker.record(site, self.ticket, false);
        }
    }
}
