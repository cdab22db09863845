//! Starts tasks at a later time. It suits tasks that are nearly always cancelled first, such as a lease's
//! renewals.
//!
//! A sleeping task for each lease would cost a timer, and two wake-ups of the store's thread.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use tokio::sync::Notify;
use tokio::time::timeout_at;

/// An alarm's time, and a number that makes it unique.
pub(super) type AlarmId = (Instant, u64);

/// Something that runs when its time comes. It must not block.
pub(super) trait Alarm: Send + Sync {
    fn ring(self: Arc<Self>);
}

#[derive(Default)]
pub(super) struct Alarms {
    state: Mutex<AlarmQueue>,
    has_earlier: Notify,
}

#[derive(Default)]
struct AlarmQueue {
    set: BTreeMap<AlarmId, Arc<dyn Alarm>>,
    count: u64,
    /// When `run` will next wake up by itself.
    wakes_at: Option<Instant>,
}

impl Alarms {
    pub(super) fn set(&self, at: Instant, alarm: Arc<dyn Alarm>) -> AlarmId {
        let mut state = self.state();
        state.count += 1;
        let id = (at, state.count);
        state.set.insert(id, alarm);
        if state.wakes_at.is_none_or(|wakes_at| at < wakes_at) {
            state.wakes_at = Some(at);
            self.has_earlier.notify_one();
        }
        id
    }

    pub(super) fn cancel(&self, id: AlarmId) {
        let alarm = self.state().set.remove(&id);
        drop(alarm);
    }

    /// Rings each alarm at its time, and never ends.
    pub(super) async fn run(&self) {
        loop {
            match self.ring_due() {
                Some(next) => drop(timeout_at(next.into(), self.has_earlier.notified()).await),
                None => self.has_earlier.notified().await,
            }
        }
    }

    /// Rings the alarms that are due, and returns when to check again.
    fn ring_due(&self) -> Option<Instant> {
        let (now, mut state) = (tokio::time::Instant::now().into_std(), self.state());
        let later = state.set.split_off(&(now, u64::MAX));
        let due = std::mem::replace(&mut state.set, later);
        let first = state.set.keys().next().map(|(at, _)| *at);
        // The wake-up time is kept even if its alarm was cancelled. Alarms that are set for later then need
        // not wake this task.
        state.wakes_at = state.wakes_at.filter(|at| *at > now).or(first);
        let wakes_at = state.wakes_at;
        drop(state);
        due.into_values().for_each(Alarm::ring);
        wakes_at
    }

    fn state(&self) -> MutexGuard<'_, AlarmQueue> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
