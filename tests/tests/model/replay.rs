//! Plays the model's callers in the order in which the real ones ran, and compares them with the log.

use std::cell::{Cell, RefCell};
use std::future::poll_fn;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use futures_util::FutureExt;
use retry_tests::{millis, secs};

use crate::case::Case;
use crate::log::{Entry, Event};
use crate::rules;
use crate::shared::Shared;

/// The first difference between the model and the log, if there is one.
pub(crate) fn compare(case: &Case, log: &[Entry]) -> Result<(), String> {
    let (next, difference, shared) = (Cell::new(0), RefCell::new(None), RefCell::new(Shared::new(case)));
    let clock = Cell::new(Duration::ZERO);
    let is_exact = case.driver.has_exact_clock();
    let mut callers: Vec<_> = (case.callers.iter().enumerate())
        .map(|(id, caller)| {
            let cursor =
                Cursor { caller: id, log, next: &next, difference: &difference, clock: &clock, is_exact };
            rules::caller(caller, cursor, &shared).boxed_local().fuse()
        })
        .collect();
    while let Some(entry) = log.get(next.get()) {
        let before = next.get();
        let _ = callers[entry.caller].poll_unpin(&mut Context::from_waker(Waker::noop()));
        if let Some(difference) = difference.take() {
            return Err(difference);
        }
        if next.get() == before {
            return Err(format!("the model expected nothing more, and the log has {entry}"));
        }
    }
    let have_ended = callers.iter().all(futures_util::future::FusedFuture::is_terminated);
    have_ended.then_some(()).ok_or("the log ends before the model does".into())
}

/// One caller's place in the log.
#[derive(Clone, Copy)]
pub(crate) struct Cursor<'a> {
    caller: usize,
    log: &'a [Entry],
    next: &'a Cell<usize>,
    difference: &'a RefCell<Option<String>>,
    clock: &'a Cell<Duration>,
    /// Otherwise real time passes too, and the model keeps its own.
    is_exact: bool,
}

impl Cursor<'_> {
    pub(crate) fn now(&self) -> Duration {
        self.clock.get()
    }

    fn entry(&self) -> Option<&Entry> {
        self.log.get(self.next.get()).filter(|entry| entry.caller == self.caller)
    }

    fn differs(&self, expected: &str) {
        let found = self.log.get(self.next.get()).map_or("ended".into(), |entry| format!("has {entry}"));
        let difference = format!("the model expected {expected}, and the log {found}");
        self.difference.borrow_mut().get_or_insert(difference);
    }

    /// This must be the next thing that happened.
    pub(crate) fn expect(&self, event: Event) {
        if self.entry().is_none_or(|entry| entry.event != event) {
            self.differs(&format!("{event:?}"));
        }
        self.next.set(self.next.get() + 1);
    }

    /// The call must be held next, for a time in this range. The library draws it, so it is read from the log.
    pub(crate) fn expect_hold(&self, holder: &str, least: Duration, most: Duration) -> Duration {
        let slack = if self.is_exact { Duration::ZERO } else { secs(3) };
        let is_allowed = |wait: Duration| wait + slack >= least && wait <= most.saturating_add(slack);
        match self.entry().map(|entry| &entry.event) {
            Some(Event::Held { by, wait }) if by == holder && is_allowed(*wait) => {
                self.next.set(self.next.get() + 1);
                return if self.is_exact { *wait } else { least };
            }
            _ => self.differs(&format!("a hold by the {holder} for {least:?} to {most:?}")),
        }
        least
    }

    /// Lets the other callers run until this one's next entry, which may come at any time.
    pub(crate) async fn take_turn(&self) -> Duration {
        let is_agreed = || self.difference.borrow().is_none();
        let at =
            poll_fn(|_| self.entry().filter(|_| is_agreed()).map_or(Poll::Pending, |it| Poll::Ready(it.at)));
        let at = at.await;
        if self.is_exact {
            self.clock.set(at);
        }
        at
    }

    /// The same, but that entry must come at `time`.
    pub(crate) async fn sleep_until(&self, time: Duration) {
        self.clock.set(time);
        // An event rounds a wait down to milliseconds, and the timer rounds it up.
        let slack = if self.is_exact { millis(1) } else { secs(3) };
        if self.take_turn().await.abs_diff(time) > slack {
            self.differs(&format!("its next entry at {time:?}"));
        }
    }

    /// Starts a caller, after its delay.
    pub(crate) async fn start(&self, after: Duration) {
        self.take_turn().await;
        if !self.is_exact {
            self.clock.set(self.now() + after);
        }
        self.expect(Event::Called);
    }
}
