//! Waits that a test skips, on a clock that moves as tokio's does when it is paused.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::pin::Pin;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use super::host::{self, Instant};

/// The turns that a wait gives to other tasks before it ends, so that they reach their own waits.
const TURNS: u8 = 4;
/// How long, in real time, it stays for a call with a deadline that is in an attempt, and may soon wait too.
const PATIENCE: Duration = Duration::from_millis(25);

tokio::task_local! {
    static OF_FUTURE: Timeline;
}

thread_local! {
    static OF_THREAD: RefCell<Option<Timeline>> = const { RefCell::new(None) };
}

/// The skipped waits of one future or thread.
#[derive(Clone, Debug, Default)]
pub(crate) struct Timeline(Arc<Mutex<State>>);

#[derive(Debug, Default)]
struct State {
    /// How far skipping has moved the clock ahead.
    now: Duration,
    waits: Vec<Duration>,
    /// The waits under way, by their end and their number.
    pending: BTreeMap<(Duration, usize), Option<Waker>>,
    /// The calls under way that look at the clock.
    timed_calls: usize,
    /// How often the first wait has been polled.
    pulse: u64,
    is_watched: bool,
}

impl Timeline {
    fn current() -> Option<Self> {
        OF_FUTURE.try_with(Self::clone).ok().or_else(Self::of_thread)
    }

    fn of_thread() -> Option<Self> {
        OF_THREAD.try_with(|timeline| timeline.borrow().clone()).ok().flatten()
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Wakes every wait whenever the first is not being polled, as in a stream that its reader has set aside.
    fn watch(&self, state: &mut State) {
        if std::mem::replace(&mut state.is_watched, true) {
            return;
        }
        let (timeline, mut pulse) = (self.clone(), state.pulse);
        let _ = std::thread::Builder::new().spawn(move || {
            loop {
                std::thread::sleep(PATIENCE);
                let mut state = timeline.state();
                state.is_watched = !state.pending.is_empty();
                if !state.is_watched {
                    return;
                }
                if std::mem::replace(&mut pulse, state.pulse) == state.pulse {
                    let wakers: Vec<_> = state.pending.values().flatten().cloned().collect();
                    drop(state);
                    wakers.into_iter().for_each(Waker::wake);
                }
            }
        });
    }

    pub(crate) fn around<F: Future>(&self, future: F) -> impl Future<Output = F::Output> + use<F> {
        OF_FUTURE.scope(self.clone(), future)
    }

    /// Makes `timeline` the thread's, and returns the one before.
    pub(crate) fn set_for_thread(timeline: Option<Self>) -> Option<Self> {
        OF_THREAD.try_with(|slot| slot.replace(timeline)).ok().flatten()
    }

    pub(crate) fn advance(&self, time: Duration) {
        const CENTURY: Duration = Duration::from_secs(100 * 365 * 86_400);
        let mut state = self.state();
        state.now = state.now.saturating_add(time).min(CENTURY);
        state.wake_next();
    }

    /// The waits so far, and how far they have moved the clock.
    pub(crate) fn read(&self) -> (Vec<Duration>, Duration) {
        let state = self.state();
        (state.waits.clone(), state.now)
    }
}

/// Whether a test skips every wait on this thread.
#[cfg(feature = "_durable")]
pub(crate) fn is_thread_wide() -> bool {
    Timeline::of_thread().is_some()
}

/// How far skipping has moved the clock ahead.
pub(super) fn skipped() -> Duration {
    [OF_FUTURE.try_with(Timeline::clone).ok(), Timeline::of_thread()]
        .iter()
        .flatten()
        .map(|it| it.state().now)
        .sum()
}

/// Returns `true` if `wait` is skipped. Nothing can overlap it, since it holds the thread.
#[allow(dead_code, reason = "a browser has no blocking waits")]
pub(crate) fn skip_blocking(wait: Duration) -> bool {
    let Some(timeline) = Timeline::current() else { return false };
    timeline.state().waits.push(wait);
    timeline.advance(wait);
    true
}

/// Counts a call that looks at the clock, for as long as it lives.
#[derive(Debug)]
pub(crate) struct TimedCall(Timeline);

impl TimedCall {
    pub(crate) fn enter() -> Option<Self> {
        Timeline::current().inspect(|timeline| timeline.state().timed_calls += 1).map(Self)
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
    pub(super) fn new(wait: Duration, timer: impl FnOnce(Duration) -> F) -> Self {
        let Some(timeline) = Timeline::current() else { return Self::Real { timer: timer(wait) } };
        let mut state = timeline.state();
        let place = (state.now.saturating_add(wait), state.waits.len());
        state.waits.push(wait);
        state.pending.insert(place, None);
        drop(state);
        Self::Skipped {
            wait: Box::new(Skipped { timeline, place, turns: 0, first_since: None, pulse: None }),
        }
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
    timeline: Timeline,
    place: (Duration, usize),
    turns: u8,
    first_since: Option<Instant>,
    /// The pulse when this wait last found another before it.
    pulse: Option<u64>,
}

impl Skipped {
    fn poll(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        let mut state = self.timeline.state();
        if state.now >= self.place.0 {
            return Poll::Ready(());
        }
        let first_since = *self.first_since.get_or_insert_with(|| host::now(true));
        let has_stayed = host::now(true) - first_since >= PATIENCE;
        state.pending.insert(self.place, Some(cx.waker().clone()));
        let (earlier, pulse) = ((state.now, usize::MAX)..self.place, state.pulse);
        if self.pulse == Some(pulse) {
            // Nobody polls the waits before this one. Any that is polled again gets its place back.
            state.pending.range_mut(earlier.clone()).for_each(|(_, waker)| *waker = None);
        }
        if state.pending.range(earlier).any(|(_, waker)| waker.is_some()) {
            (self.turns, self.first_since, self.pulse) = (0, None, Some(pulse));
            self.timeline.watch(&mut state);
            return Poll::Pending;
        }
        (self.turns, state.pulse) = (self.turns.saturating_add(1), pulse + 1);
        let waiting = state.pending.range((state.now, usize::MAX)..).take(state.timed_calls);
        if self.turns > TURNS && (has_stayed || waiting.count() == state.timed_calls) {
            state.now = self.place.0;
            state.wake_next();
            return Poll::Ready(());
        }
        cx.waker().wake_by_ref();
        Poll::Pending
    }
}

impl State {
    /// Wakes the waits that are over, and the first that is not.
    fn wake_next(&self) {
        for ((end, _), waker) in &self.pending {
            waker.iter().for_each(Waker::wake_by_ref);
            if *end > self.now && waker.is_some() {
                return;
            }
        }
    }
}

impl Drop for Skipped {
    fn drop(&mut self) {
        let mut state = self.timeline.state();
        state.pending.remove(&self.place);
        if self.place.0 > state.now {
            state.wake_next();
        }
    }
}
