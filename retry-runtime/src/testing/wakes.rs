//! A waker that notes its wake-ups.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::task::{Context, Wake, Waker};
use std::thread::{self, ThreadId};

use super::test::lock;

#[derive(Default)]
pub(super) struct Wakes {
    is_woken: AtomicBool,
    is_from_other_thread: AtomicBool,
    /// The task that the wake-ups are passed on to, and the thread that last polled it.
    task: Mutex<Option<(Waker, ThreadId)>>,
}

impl Wakes {
    /// The waker to poll with, in place of that of `cx`.
    pub(super) fn waker(self: &Arc<Self>, cx: &Context<'_>) -> Waker {
        *lock(&self.task) = Some((cx.waker().clone(), thread::current().id()));
        Arc::clone(self).into()
    }

    /// Whether it has been woken since this was last asked.
    pub(super) fn take(&self) -> bool {
        self.is_woken.swap(false, SeqCst)
    }

    /// Whether another thread has woken it.
    pub(super) fn is_from_other_thread(&self) -> bool {
        self.is_from_other_thread.load(SeqCst)
    }
}

impl Wake for Wakes {
    fn wake(self: Arc<Self>) {
        self.is_woken.store(true, SeqCst);
        let task = lock(&self.task).clone();
        if let Some((task, thread)) = task {
            self.is_from_other_thread.fetch_or(thread != thread::current().id(), SeqCst);
            task.wake();
        }
    }
}
