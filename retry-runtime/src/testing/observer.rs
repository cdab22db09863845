//! Records each call for a test, and finds the points where a rehearsal cuts an attempt.
//!
//! Without the feature `testing`, `engine/unobserved.rs` stands in for this file.

use std::cell::RefCell;
use std::sync::{Arc, Mutex};
use std::task::{Context as TaskContext, Poll};
use std::time::Duration;

use super::cuts::{Cut, Run};
use super::report::CallReport;
use super::test::{Test, lock};
use super::wakes::Wakes;
use crate::engine::{CallSite, MayRepeat};
use crate::platform::scope;
use crate::{Context, GiveUp};

thread_local! {
    /// The call whose attempt is being polled.
    static RUNNING: RefCell<Option<Arc<CallLog>>> = const { RefCell::new(None) };
}

/// All that a test knows of one call.
#[derive(Debug)]
pub(super) struct CallLog {
    /// The rehearsal's run, and the number of this call among those of its name there.
    run: Option<(Arc<Run>, u32)>,
    /// How often the calls around it can make it.
    most_calls: u32,
    state: Mutex<CallProgress>,
}

#[derive(Debug)]
struct CallProgress {
    report: CallReport,
    /// How often the latest attempt has been woken.
    wake_ups: u32,
}

impl CallLog {
    pub(super) fn report(&self) -> CallReport {
        lock(&self.state).report.clone()
    }
}

/// Records one call for the running test. Every call has one, and outside a test it is empty.
#[derive(Debug)]
pub(crate) struct Observer(Option<Arc<CallLog>>);

impl Observer {
    pub(crate) const NONE: Self = Self(None);

    /// Starts to record a call.
    pub(crate) fn new(site: &CallSite) -> Self {
        let Some(test) = Test::current() else { return Self::NONE };
        let (mut report, mut most_calls) = (CallReport::new(site), 1);
        if let Some(outer) = RUNNING.try_with(|running| running.borrow().clone()).ok().flatten() {
            let outer = lock(&outer.state);
            report.inside = [&outer.report.inside[..], &[outer.report.name]].concat();
            most_calls = outer.report.most_attempts;
        }
        let run = test.run.as_ref().map(|run| (Arc::clone(run), run.number_call(site.name)));
        let log =
            Arc::new(CallLog { run, most_calls, state: Mutex::new(CallProgress { report, wake_ups: 0 }) });
        test.calls().push(Arc::clone(&log));
        let observer = Self(Some(log));
        observer.note_limits(site, 0);
        observer
    }

    /// Whether a call that began now would be observed.
    #[cfg(feature = "tower")]
    pub(crate) fn is_wanted() -> bool {
        Test::current().is_some()
    }

    fn change(&self, change: impl FnOnce(&mut CallProgress)) {
        if let Some(log) = &self.0 {
            change(&mut lock(&log.state));
        }
    }

    fn note_limits(&self, site: &CallSite, recoveries: u32) {
        let Some(log) = &self.0 else { return };
        let attempts = if scope::has(scope::NO_RETRIES) { 1 } else { site.max_attempts() };
        lock(&log.state).report.most_attempts =
            log.most_calls.saturating_mul(attempts).saturating_mul(1 + recoveries);
    }

    /// Records that an attempt begins. `recoveries` gives how often `recover` can repeat it.
    pub(crate) fn begin(&self, site: &CallSite, recoveries: impl FnOnce() -> u32) {
        self.note_limits(site, recoveries());
        self.change(|state| {
            (state.report.attempts, state.wake_ups) = (state.report.attempts.saturating_add(1), 0)
        });
    }

    pub(crate) fn hedge(&self) {
        self.change(|state| state.report.attempts = state.report.attempts.saturating_add(1));
    }

    /// Takes back the count of an attempt that has been cut.
    pub(crate) fn cut(&self) {
        self.change(|state| state.report.attempts -= 1);
    }

    pub(crate) fn wait(&self, wait: Duration) {
        self.change(|state| state.report.waits.push(wait));
    }

    pub(crate) fn end(&self, ending: Result<(), GiveUp>) {
        self.change(|state| state.report.ending = Some(ending));
    }

    /// Watches the attempt that runs next. The call's rules say whether it `may_repeat` it, given its
    /// `contexts`.
    pub(crate) fn watch<'a>(&self, may_repeat: MayRepeat, contexts: [Option<&'a Context>; 2]) -> Watch<'a> {
        Watch(self.0.clone().map(|log| Box::new(Watching { log, may_repeat, contexts, wakes: None })))
    }
}

/// A rehearsal has dropped the attempt.
#[derive(Debug)]
pub struct WasCut(());

/// Runs one attempt for a test.
pub struct Watch<'a>(Option<Box<Watching<'a>>>);

struct Watching<'a> {
    log: Arc<CallLog>,
    may_repeat: MayRepeat,
    contexts: [Option<&'a Context>; 2],
    /// In a rehearsal, this notes the attempt's wake-ups from its first poll on.
    wakes: Option<Arc<Wakes>>,
}

impl Watch<'_> {
    /// Treats the calls that begin on this thread as inside the attempt, until the guard is dropped.
    pub fn enter(&self) -> Entered {
        Entered(self.0.as_ref().map(|watching| RUNNING.replace(Some(Arc::clone(&watching.log)))))
    }

    /// Runs a part of the attempt.
    pub(crate) fn run<T>(&self, work: impl FnOnce() -> T) -> T {
        let _entered = self.enter();
        work()
    }

    /// Polls the attempt, unless this is the wake-up at which it is to be dropped.
    pub(crate) fn poll<T>(
        &mut self,
        cx: &mut TaskContext<'_>,
        poll: impl FnOnce(&mut TaskContext<'_>) -> Poll<T>,
    ) -> Poll<Result<T, WasCut>> {
        let Some(watching) = self.0.as_mut().filter(|watching| watching.log.run.is_some()) else {
            return self.run(|| poll(cx)).map(Ok);
        };
        let is_first = watching.wakes.is_none();
        let wakes = Arc::clone(watching.wakes.get_or_insert_default());
        let waker = wakes.waker(cx);
        if let Some((run, _)) = watching.log.run.as_ref().filter(|_| wakes.is_from_other_thread()) {
            run.note_other_thread();
        }
        if !is_first {
            // The task may have been woken for another future, as under `join!`.
            if !wakes.take() {
                return Poll::Pending;
            }
            if watching.is_cut() {
                return Poll::Ready(Err(WasCut(())));
            }
        }
        let _turn = watching.log.run.as_ref().and_then(|(run, _)| run.take_turn());
        self.run(|| poll(&mut TaskContext::from_waker(&waker))).map(Ok)
    }
}

/// Restores the call that was running before, when it is dropped.
pub struct Entered(Option<Option<Arc<CallLog>>>);

impl Drop for Entered {
    fn drop(&mut self) {
        if let Some(before) = self.0.take() {
            RUNNING.set(before);
        }
    }
}

impl Watching<'_> {
    /// Tells the rehearsal of a wake-up, and answers whether that is the one to cut.
    fn is_cut(&self) -> bool {
        let Some((run, call)) = self.log.run.as_ref().filter(|_| self.may_repeat.now(self.contexts)) else {
            return false;
        };
        let mut state = lock(&self.log.state);
        state.wake_ups += 1;
        run.reach(Cut::new(&state.report, *call, state.wake_ups))
    }
}
