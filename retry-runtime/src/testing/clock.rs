//! Waits that a test skips, on a clock that moves as tokio's does when it is paused.
//!
//! The wait that ends first moves the clock to its end, and wakes the next. Before that it gives other tasks
//! the time to reach their own waits, so that waits which would overlap do.

use std::collections::BTreeMap;
use std::pin::Pin;
use std::sync::{Arc, Mutex, MutexGuard};
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use futures_timer::Delay;

use super::test::{Test, lock};

/// How often a wait yields to other tasks before it moves the clock.
const TURNS: u8 = 4;
/// The longest real time for which a wait leaves the clock standing.
///
/// It leaves it standing while a call with a deadline may be about to wait too, or while another wait ends
/// earlier. Nobody may be polling that other wait, as in a stream that its reader has set aside.
const PATIENCE: Duration = Duration::from_millis(25);

#[derive(Clone, Debug, Default)]
pub(super) struct Clock(Arc<Mutex<ClockState>>);

/// Orders the waits: first by when they end, and then by when they began.
type WaitOrder = (Duration, usize);

#[derive(Debug, Default)]
struct ClockState {
    /// How far skipping has moved the clock ahead.
    now: Duration,
    waits: Vec<Duration>,
    /// The waits under way that have been polled.
    pending: BTreeMap<WaitOrder, Waker>,
    /// The calls under way that have a deadline.
    timed_calls: usize,
}

impl Clock {
    fn current() -> Option<Self> {
        Test::current().map(|test| test.clock.clone())
    }

    fn state(&self) -> MutexGuard<'_, ClockState> {
        lock(&self.0)
    }

    pub(super) fn advance(&self, time: Duration) {
        const CENTURY: Duration = Duration::from_secs(100 * 365 * 86_400);
        let mut state = self.state();
        state.now = state.now.saturating_add(time).min(CENTURY);
        state.wake_next();
    }

    /// The waits so far, and how far they have moved the clock.
    pub(super) fn read(&self) -> (Vec<Duration>, Duration) {
        let state = self.state();
        (state.waits.clone(), state.now)
    }
}

impl ClockState {
    /// The waits that are not over, the earliest first.
    fn waiting(&self) -> impl Iterator<Item = (&WaitOrder, &Waker)> {
        self.pending.range((self.now, usize::MAX)..)
    }

    /// Wakes the waits that are over, and the first that is not.
    fn wake_next(&self) {
        let over = self.pending.range(..(self.now, usize::MAX));
        over.chain(self.waiting().take(1)).for_each(|(_, waker)| waker.wake_by_ref());
    }
}

/// How far skipping has moved the clock ahead.
pub(crate) fn skipped() -> Duration {
    [Test::of_future(), Test::of_thread()].iter().flatten().map(|test| test.clock.state().now).sum()
}

/// Skips a blocking wait if a test is running, and returns whether it did. The clock moves at once, since the
/// wait holds its thread.
#[allow(dead_code, reason = "a browser has no blocking waits")]
pub(crate) fn skip_blocking(wait: Duration) -> bool {
    let Some(clock) = Clock::current() else { return false };
    clock.state().waits.push(wait);
    clock.advance(wait);
    true
}

/// Counts a call that has a deadline, for as long as it lives.
#[derive(Debug)]
pub(crate) struct TimedCall(Clock);

impl TimedCall {
    pub(crate) fn enter() -> Option<Self> {
        Clock::current().inspect(|clock| clock.state().timed_calls += 1).map(Self)
    }
}

impl Drop for TimedCall {
    fn drop(&mut self) {
        self.0.state().timed_calls -= 1;
    }
}

pin_project_lite::pin_project! {
    /// A wait, on its timer or skipped.
    #[project = Projected]
    pub enum Skippable<F> {
        Real { #[pin] timer: F },
        Skipped { wait: Box<Skipped> },
    }
}

impl<F> Skippable<F> {
    pub(crate) fn new(wait: Duration, timer: impl FnOnce(Duration) -> F) -> Self {
        let Some(clock) = Clock::current() else { return Self::Real { timer: timer(wait) } };
        let mut state = clock.state();
        let (since, place) = (state.now, (state.now.saturating_add(wait), state.waits.len()));
        state.waits.push(wait);
        drop(state);
        Self::Skipped { wait: Box::new(Skipped { clock, place, since, turns: 0, patience: None }) }
    }
}

impl<F: Future> Future for Skippable<F> {
    type Output = ();

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        match self.project() {
            Projected::Real { timer } => timer.poll(cx).map(drop),
            Projected::Skipped { wait } => wait.poll(cx),
        }
    }
}

/// A skipped wait that is under way.
pub struct Skipped {
    clock: Clock,
    place: WaitOrder,
    /// The clock's time when the next two fields began to count.
    since: Duration,
    turns: u8,
    patience: Option<Delay>,
}

impl Skipped {
    fn poll(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        let mut state = self.clock.state();
        if state.now >= self.place.0 {
            return Poll::Ready(());
        }
        if self.since != state.now {
            (self.since, self.turns, self.patience) = (state.now, 0, None);
        }
        state.pending.insert(self.place, cx.waker().clone());
        let first = state.waiting().next().map_or(self.place, |(place, _)| *place);
        let are_all_waiting = state.waiting().take(state.timed_calls).count() == state.timed_calls;
        let may_move_clock = first == self.place && are_all_waiting
            || Pin::new(self.patience.get_or_insert_with(|| Delay::new(PATIENCE))).poll(cx).is_ready();
        if first != self.place && !may_move_clock {
            return Poll::Pending;
        }
        self.turns = self.turns.saturating_add(1);
        if may_move_clock && self.turns > TURNS {
            state.now = first.0;
            state.wake_next();
            if first == self.place {
                return Poll::Ready(());
            }
        }
        cx.waker().wake_by_ref();
        Poll::Pending
    }
}

impl Drop for Skipped {
    fn drop(&mut self) {
        let mut state = self.clock.state();
        state.pending.remove(&self.place);
        if self.place.0 > state.now {
            state.wake_next();
        }
    }
}
