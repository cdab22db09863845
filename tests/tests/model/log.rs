//! What can be seen of a run: at the server, in hooks, in the library's events and at the caller.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::fmt;
use std::sync::Once;
use std::time::Duration;

#[cfg(feature = "testing")]
use retry_runtime::testing::{SkipGuard, skip_all_waits};
use retry_runtime::{BreakerState, GiveUp};
use retry_tests::millis;
use tokio::time::Instant;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::Context;
use tracing_subscriber::prelude::*;

use crate::case::{Action, Outcome, UNLIMITED};

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Event {
    Called,
    Operated(Action),
    /// An attempt begins. A context tells it its number, and whether an earlier one may have worked.
    Attempt(Option<(u32, bool)>),
    /// `recover`'s `with` begins.
    Recovery,
    Progress,
    /// A request has its outcome, or is dropped.
    Ended,
    Held {
        by: String,
        wait: Duration,
    },
    Hedged,
    Recovering,
    Retrying {
        count: u32,
        limit: u32,
        wait: Duration,
    },
    GaveUp {
        reason: String,
    },
    OnRetry {
        attempt: u32,
        wait: Duration,
    },
    OnGiveUp {
        attempt: u32,
        reason: GiveUp,
        may_have_had_effect: bool,
    },
    MapErr {
        attempt: u32,
        reason: GiveUp,
    },
    /// The call has ended, and so stands what callers share. The ban is in half units, and the budget in tenths.
    Returned {
        outcome: Outcome,
        breaker: BreakerState,
        ban: u32,
        budget: u32,
    },
}

#[derive(Debug)]
pub(crate) struct Entry {
    pub(crate) caller: usize,
    pub(crate) at: Duration,
    pub(crate) event: Event,
}

impl fmt::Display for Entry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:>10.3}s  caller {}  {:?}", self.at.as_secs_f64(), self.caller, self.event)
    }
}

enum Clock {
    Paused(Instant),
    #[cfg(feature = "testing")]
    Skipping(SkipGuard),
}

thread_local! {
    static ENTRIES: RefCell<Vec<Entry>> = const { RefCell::new(Vec::new()) };
    static CLOCK: RefCell<Option<Clock>> = const { RefCell::new(None) };
    /// The caller that is being polled.
    pub(crate) static CALLER: Cell<usize> = const { Cell::new(0) };
}

/// Starts this thread's log. A blocking call needs skipped waits, since its clock cannot be paused.
pub(crate) fn start(is_blocking: bool) {
    static INSTALL: Once = Once::new();
    INSTALL.call_once(|| {
        let ours = Targets::new().with_target("retry", tracing::Level::TRACE);
        tracing_subscriber::registry().with(Events).with(ours).init();
    });
    CLOCK.set(Some(match is_blocking {
        #[cfg(feature = "testing")]
        true => Clock::Skipping(skip_all_waits()),
        _ => Clock::Paused(Instant::now()),
    }));
}

pub(crate) fn finish() -> Vec<Entry> {
    CLOCK.set(None);
    ENTRIES.take()
}

pub(crate) fn note(event: Event) {
    let at = CLOCK.with_borrow(|clock| match clock.as_ref().expect("the log has been started") {
        Clock::Paused(start) => start.elapsed(),
        #[cfg(feature = "testing")]
        Clock::Skipping(waits) => waits.report().elapsed(),
    });
    ENTRIES.with_borrow_mut(|entries| entries.push(Entry { caller: CALLER.get(), at, event }));
}

/// Lets `time` pass. Where waits are skipped, the future is ready at once.
pub(crate) async fn pass(time: Duration) {
    let is_skipped = CLOCK.with_borrow(|clock| match clock {
        #[cfg(feature = "testing")]
        Some(Clock::Skipping(waits)) => (waits.advance(time), true).1,
        _ => time.is_zero(),
    });
    if !is_skipped {
        tokio::time::sleep(time).await;
    }
}

/// Puts the library's own events in the log.
struct Events;

impl<S: tracing::Subscriber> tracing_subscriber::Layer<S> for Events {
    fn on_event(&self, event: &tracing::Event<'_>, _: Context<'_, S>) {
        let mut fields = HashMap::new();
        event.record(&mut |field: &tracing::field::Field, value: &dyn fmt::Debug| {
            fields.insert(field.name(), format!("{value:?}").replace('"', ""));
        });
        let number = |name| fields[name].parse::<u32>().unwrap();
        let wait = || millis(number("wait_ms").into());
        note(match &*fields["message"] {
            "held back" => Event::Held { by: fields["by"].clone(), wait: wait() },
            "attempt failed, retrying" => {
                let limit =
                    if fields.contains_key("max_attempts") { number("max_attempts") } else { UNLIMITED };
                Event::Retrying { count: number("attempt"), limit, wait: wait() }
            }
            message if message.starts_with("recovering") => Event::Recovering,
            message if message.starts_with("an attempt is slow") => Event::Hedged,
            message if message.starts_with("giving up") => Event::GaveUp { reason: fields["reason"].clone() },
            _ => return,
        });
    }
}
