//! Keeps the other threads of a `multi_thread` runtime still while a rehearsal polls an attempt.
//!
//! Otherwise they could send a request, serve it and deliver its reply within one poll. The attempt would
//! then never wait for that reply, and the cut that matters most would be missed. On one busy core that
//! happens in a third of all runs.

use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::thread::{self, ThreadId};
use std::time::Duration;

use tokio::runtime::{Handle, RuntimeFlavor};

use super::test::lock;

/// The longest that any thread waits here. The limit prevents a deadlock when an attempt or a worker blocks
/// until another task has run.
const PATIENCE: Duration = Duration::from_millis(100);

#[derive(Debug)]
pub(super) struct Turns {
    /// The thread that runs the rehearsal. It is not one of the runtime's workers, though it may run local
    /// tasks.
    home: ThreadId,
    state: Mutex<TurnState>,
    changed: Condvar,
}

#[derive(Debug, Default)]
struct TurnState {
    /// The thread that polls an attempt now.
    polling: Option<ThreadId>,
    turns_ended: u64,
    /// How many workers are paused for this turn.
    stopped: usize,
    /// How many workers are waiting for a turn of their own.
    queued: usize,
}

/// Keeps the other workers paused until it is dropped.
pub(super) struct Turn(Arc<Turns>);

impl Turns {
    pub(super) fn new() -> Arc<Self> {
        Arc::new(Self { home: thread::current().id(), state: Mutex::default(), changed: Condvar::new() })
    }

    /// Stops the other workers, unless there are none or this thread has stopped them already.
    pub(super) fn take(self: &Arc<Self>) -> Option<Turn> {
        let runtime =
            Handle::try_current().ok().filter(|it| it.runtime_flavor() == RuntimeFlavor::MultiThread)?;
        let (me, mut state) = (thread::current().id(), lock(&self.state));
        if state.polling == Some(me) {
            return None;
        }
        let own_worker = usize::from(me != self.home && tokio::task::try_id().is_some());
        state.queued += own_worker;
        state = self.wait_while(state, |state| state.polling.is_some());
        state.queued -= own_worker;
        if state.polling.is_some() {
            return None;
        }
        (state.polling, state.stopped) = (Some(me), 0);
        let (turn, workers) = (state.turns_ended, runtime.metrics().num_workers());
        for turns in vec![Arc::clone(self); workers] {
            runtime.spawn(async move { turns.sit_out(turn) });
        }
        drop(self.wait_while(state, |state| state.stopped + state.queued + own_worker < workers));
        Some(Turn(Arc::clone(self)))
    }

    /// Blocks a worker until that turn has ended.
    fn sit_out(&self, turn: u64) {
        let mut state = lock(&self.state);
        if state.turns_ended == turn {
            state.stopped += 1;
            drop(self.wait_while(state, |state| state.turns_ended == turn));
        }
    }

    /// Wakes the other threads so that they see the latest change, and then waits while `condition` holds.
    fn wait_while<'a>(
        &self,
        state: MutexGuard<'a, TurnState>,
        condition: impl FnMut(&mut TurnState) -> bool,
    ) -> MutexGuard<'a, TurnState> {
        self.changed.notify_all();
        self.changed.wait_timeout_while(state, PATIENCE, condition).unwrap_or_else(PoisonError::into_inner).0
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        let mut state = lock(&self.0.state);
        (state.polling, state.turns_ended) = (None, state.turns_ended + 1);
        self.0.changed.notify_all();
    }
}
