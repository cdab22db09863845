//! Finds the test that the running code belongs to.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError, RwLock};
use std::thread::{self, ThreadId};

use tokio::runtime::{self, Handle};

use super::clock::Clock;
use super::cuts::Run;
use super::observer::CallLog;

/// What one `skip_waits`, one `skip_all_waits` or one run of a rehearsal keeps.
#[derive(Debug)]
pub(super) struct Test {
    pub(super) clock: Clock,
    /// Present in a rehearsal.
    pub(super) run: Option<Arc<Run>>,
    calls: Mutex<Vec<Arc<CallLog>>>,
}

/// A test that covers the thread that began it, and the runtime that this thread was in.
struct Entry {
    test: Arc<Test>,
    thread: ThreadId,
    runtime: Option<runtime::Id>,
}

/// The tests that are running, the oldest first.
static ENTRIES: RwLock<Vec<Entry>> = RwLock::new(Vec::new());

tokio::task_local! {
    static OF_FUTURE: Arc<Test>;
}

impl Test {
    pub(super) fn new(clock: Clock, run: Option<Arc<Run>>) -> Arc<Self> {
        Arc::new(Self { clock, run, calls: Mutex::default() })
    }

    /// Returns a test with a clock of its own. If it begins inside a rehearsal, its calls are still
    /// rehearsed.
    pub(super) fn inside_current() -> Arc<Self> {
        Self::new(Clock::default(), Self::current().and_then(|outer| outer.run.clone()))
    }

    pub(super) fn current() -> Option<Arc<Self>> {
        Self::of_future().or_else(Self::of_thread)
    }

    pub(super) fn of_future() -> Option<Arc<Self>> {
        OF_FUTURE.try_with(Arc::clone).ok()
    }

    /// Returns the latest test that this thread has begun, or else the latest in its runtime.
    pub(super) fn of_thread() -> Option<Arc<Self>> {
        let entries = ENTRIES.read().unwrap_or_else(PoisonError::into_inner);
        let own = entries.iter().rfind(|entry| entry.thread == thread::current().id());
        let of_runtime =
            || entries.iter().rfind(|entry| entry.runtime.is_some() && entry.runtime == runtime_id());
        own.or_else(of_runtime).map(|entry| Arc::clone(&entry.test))
    }

    pub(super) fn cover_future<F: Future>(
        self: &Arc<Self>,
        future: F,
    ) -> impl Future<Output = F::Output> + use<F> {
        OF_FUTURE.scope(Arc::clone(self), future)
    }

    /// Covers this thread and its runtime, until [`uncover`](Self::uncover).
    pub(super) fn cover_runtime(self: &Arc<Self>) {
        let entry = Entry { test: Arc::clone(self), thread: thread::current().id(), runtime: runtime_id() };
        ENTRIES.write().unwrap_or_else(PoisonError::into_inner).push(entry);
    }

    pub(super) fn uncover(self: &Arc<Self>) {
        ENTRIES
            .write()
            .unwrap_or_else(PoisonError::into_inner)
            .retain(|entry| !Arc::ptr_eq(&entry.test, self));
    }

    /// The calls that have begun, in order.
    pub(super) fn calls(&self) -> MutexGuard<'_, Vec<Arc<CallLog>>> {
        lock(&self.calls)
    }
}

fn runtime_id() -> Option<runtime::Id> {
    Handle::try_current().ok().map(|runtime| runtime.id())
}

/// Locks `mutex` even if it is poisoned, because a test that has panicked is still asked for its report.
pub(super) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
