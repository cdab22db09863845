//! A breaker's state machine. It takes its atomic, lock and clock from `super`, so that a test can replace
//! them and try many interleavings.

use std::num::NonZeroUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, PoisonError, Weak};
use std::time::Duration;

use super::{AtomicU64, BreakerQueue, BreakerState, Moment, Mutex, MutexGuard};

#[derive(Debug)]
pub(super) struct Circuit {
    /// The high half is the period, a counter that goes up with each change of state and is even while the
    /// breaker is closed. The low half holds the latest results, with a set bit for each failure.
    ///
    /// The period changes only under the lock. The word guards no other memory, so `Relaxed` is enough.
    word: AtomicU64,
    /// The latest outage. It is kept after it has ended, because the next one queues behind it.
    outage: Mutex<Option<Outage>>,
    pub(super) in_a_row: u32,
    /// The failures in a row so far, once they are more than `word` holds. It is written only under the lock.
    long_run: AtomicU64,
    /// This is `None` unless the user has called `after_failures_in`.
    pub(super) window: Option<Window>,
    pub(super) open_for: Duration,
    pub(super) max_open_for: Duration,
}

/// The breaker opens once the last `attempts` include this many `failures`.
#[derive(Clone, Copy, Debug)]
pub(super) struct Window {
    pub(super) failures: u32,
    pub(super) attempts: u32,
}

const DEFAULT_WINDOW: Window = Window { failures: 10, attempts: 20 };

#[derive(Debug)]
pub(super) struct Outage {
    /// How long it stays open this time.
    pub(super) span: Duration,
    pub(super) queue: BreakerQueue,
    /// When a probe may go through. It is `None` if an operator has forced the breaker open.
    until: Option<Moment>,
    /// A handle that is alive while the latest probe's call is, and the time at which that probe counts as
    /// hung.
    probe: Option<(Weak<()>, Moment)>,
}

/// Why no attempt may go through.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Blocked {
    For(Duration),
    Probing,
}

impl Outage {
    /// Whether the caller runs inside the latest probe, and so may go through with it.
    fn admits_inside(&self, runs_inside: impl FnOnce(usize) -> bool) -> bool {
        self.probe.as_ref().is_some_and(|(call, _)| runs_inside(call.as_ptr().addr()))
    }

    fn blocked(&self) -> Option<Blocked> {
        match &self.probe {
            Some((call, hung)) => {
                (call.strong_count() > 0 && !hung.left().is_zero()).then_some(Blocked::Probing)
            }
            None => Some(self.until.map_or(self.span, |until| until.left()))
                .filter(|left| !left.is_zero())
                .map(Blocked::For),
        }
    }
}

/// What one call remembers of the breaker's state when its attempt was admitted.
#[derive(Debug, Default)]
pub struct BreakerPermit {
    period: u32,
    probe: Option<Arc<()>>,
}

impl BreakerPermit {
    /// Returns an id for the call's probe, if the attempt is one. The id is unique while the call or the
    /// breaker remembers it.
    #[inline(always)]
    pub(crate) fn probe(&self) -> Option<NonZeroUsize> {
        self.probe.as_ref().and_then(|probe| NonZeroUsize::new(Arc::as_ptr(probe).addr()))
    }

    pub(super) fn end_probe(&mut self) {
        self.probe = None;
    }
}

const fn is_closed(period: u32) -> bool {
    period & 1 == 0
}

const fn period(word: u64) -> u32 {
    (word >> 32) as u32
}

impl Circuit {
    pub(super) const fn new() -> Self {
        Self {
            word: AtomicU64::new(0),
            outage: Mutex::new(None),
            in_a_row: 5,
            long_run: AtomicU64::new(0),
            window: None,
            open_for: Duration::from_secs(10),
            max_open_for: Duration::from_secs(300),
        }
    }

    pub(super) fn state(&self) -> BreakerState {
        let state = self.in_outage(|outage| match outage.blocked() {
            Some(Blocked::For(_)) => BreakerState::Open,
            _ => BreakerState::HalfOpen,
        });
        state.unwrap_or(BreakerState::Closed)
    }

    pub(super) fn force_open(&self) {
        let mut outage = self.lock();
        let queue = BreakerQueue::behind(None, self.open_for, None);
        *outage = Some(Outage { span: self.open_for, queue, until: None, probe: None });
        self.begin_period(false);
    }

    pub(super) fn reset(&self) {
        let mut outage = self.lock();
        *outage = None;
        self.begin_period(true);
    }

    /// Starts a new period, so that the results of attempts admitted earlier no longer count. The caller must
    /// hold the lock.
    fn begin_period(&self, closes: bool) {
        let period = self.period();
        let next = period.wrapping_add(if is_closed(period) == closes { 2 } else { 1 });
        self.word.store(u64::from(next) << 32, Relaxed);
    }

    /// Calls `answer` if the breaker would block the caller's attempt now.
    #[inline]
    pub(super) fn if_blocked<T>(
        &self,
        runs_inside: impl FnOnce(usize) -> bool,
        answer: impl FnOnce(Blocked, &Outage) -> T,
    ) -> Option<T> {
        let blocked = |outage: &Outage| outage.blocked().filter(|_| !outage.admits_inside(runs_inside));
        self.in_outage(|outage| Some(answer(blocked(outage)?, outage))).flatten()
    }

    /// Whether the breaker has stayed closed since it gave out `permit`.
    pub(super) fn is_closed_since(&self, permit: &BreakerPermit) -> bool {
        is_closed(permit.period) && self.period() == permit.period
    }

    /// Admits an attempt if the breaker is closed.
    #[inline]
    pub(super) fn enter(&self, permit: &mut BreakerPermit) -> bool {
        permit.period = self.period();
        is_closed(permit.period)
    }

    /// Admits an attempt as a probe, or as a part of the probe that it runs inside. Returns the new state, if
    /// the state has changed.
    ///
    /// If the attempt is blocked, returns the result of `turn_away`.
    pub(super) fn probe<T>(
        &self,
        permit: &mut BreakerPermit,
        blocking: bool,
        runs_inside: impl FnOnce(usize) -> bool,
        turn_away: impl FnOnce(Blocked, &mut Outage) -> T,
    ) -> Result<Option<BreakerState>, T> {
        let mut guard = self.lock();
        *permit = BreakerPermit { period: self.period(), probe: None };
        let Some(outage) = guard.as_mut().filter(|_| !is_closed(permit.period)) else { return Ok(None) };
        if outage.admits_inside(runs_inside) {
            return Ok(None);
        }
        if let Some(blocked) = outage.blocked() {
            return Err(turn_away(blocked, outage));
        }
        let probe = Arc::downgrade(permit.probe.insert(Arc::new(())));
        // The period does not change, so an earlier probe that was only slow can still close the breaker.
        let earlier = outage.probe.replace((probe, Moment::after(outage.span, blocking)));
        Ok(earlier.is_none().then_some(BreakerState::HalfOpen))
    }

    /// Whether a success would change anything. It would not while the breaker is closed and remembers no
    /// failure.
    #[inline]
    pub(super) fn needs_success(&self, permit: &BreakerPermit) -> bool {
        self.word.load(Relaxed) as u32 != 0 || !is_closed(permit.period)
    }

    /// Counts a result, unless the state has changed since its attempt was admitted. Returns the new state,
    /// if there is one.
    pub(super) fn record(
        &self,
        permit: &BreakerPermit,
        failed: bool,
        blocking: bool,
    ) -> Option<BreakerState> {
        let was_closed = is_closed(permit.period);
        // A run of more than 32 failures is counted in `long_run`. The lock keeps that in step with the word.
        let counting = (failed && self.in_a_row > u32::BITS).then(|| self.lock());
        if was_closed {
            let results = |word: u64| ((word as u32) << 1) | u32::from(failed);
            let counted = self.word.fetch_update(Relaxed, Relaxed, |word| {
                (period(word) == permit.period).then(|| (word >> 32 << 32) | u64::from(results(word)))
            });
            if !(failed && self.trips(counted.ok()? as u32)) {
                return None;
            }
        }
        let mut outage = counting.unwrap_or_else(|| self.lock());
        if self.period() != permit.period {
            return None;
        }
        if failed {
            *outage = Some(self.outage_after(outage.as_ref(), was_closed, blocking));
        }
        self.begin_period(!failed);
        Some(if failed { BreakerState::Open } else { BreakerState::Closed })
    }

    fn outage_after(&self, last: Option<&Outage>, was_closed: bool, blocking: bool) -> Outage {
        let failed_probe = last.filter(|_| !was_closed);
        let doubled = failed_probe.map(|last| (last.span * 2).min(self.max_open_for));
        let span = doubled.unwrap_or_default().max(self.open_for);
        let queue =
            BreakerQueue::behind(last.map(|last| &last.queue), span, was_closed.then_some(self.max_open_for));
        Outage { span, queue, until: Some(Moment::after(span, blocking)), probe: None }
    }

    /// Whether one more failure opens the breaker, after these `earlier` results.
    fn trips(&self, earlier: u32) -> bool {
        let results = (earlier << 1) | 1;
        let mut run = u64::from(results.trailing_ones());
        if self.in_a_row > u32::BITS {
            run = if earlier == u32::MAX { self.long_run.load(Relaxed) + 1 } else { run };
            self.long_run.store(run, Relaxed);
        }
        // The default window would open the breaker before a longer run that the user has asked for.
        let window = self.window.or((self.in_a_row <= DEFAULT_WINDOW.failures).then_some(DEFAULT_WINDOW));
        run >= u64::from(self.in_a_row)
            || window
                .is_some_and(|window| (results << (32 - window.attempts)).count_ones() >= window.failures)
    }

    #[inline]
    fn in_outage<T>(&self, answer: impl FnOnce(&Outage) -> T) -> Option<T> {
        let outage = (!is_closed(self.period())).then(|| self.lock())?;
        outage.as_ref().filter(|_| !is_closed(self.period())).map(answer)
    }

    #[inline]
    fn period(&self) -> u32 {
        period(self.word.load(Relaxed))
    }

    fn lock(&self) -> MutexGuard<'_, Option<Outage>> {
        self.outage.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
