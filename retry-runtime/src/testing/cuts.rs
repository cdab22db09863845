//! The points at which a rehearsal can cut, and one run of its scenario.

use std::collections::HashMap;
use std::fmt;
use std::panic::Location;
use std::sync::{Arc, Mutex};

use super::report::CallReport;
use super::test::lock;
use super::turns::{Turn, Turns};

/// The name of a call, its number, and that of its attempt.
pub(super) type AttemptId = (&'static str, u32, u32);

/// A point at which a rehearsal drops an attempt, and makes it again.
///
/// Its `Display` is the value for `RETRY_REHEARSE`: the name, and the three numbers.
#[derive(Clone, Debug)]
pub struct Cut {
    pub(super) name: &'static str,
    pub(super) call: u32,
    pub(super) attempt: u32,
    pub(super) wake_up: u32,
    pub(super) place: &'static Location<'static>,
    pub(super) inside: Vec<&'static str>,
}

impl Cut {
    pub(super) fn new(report: &CallReport, call: u32, wake_up: u32) -> Self {
        let CallReport { name, place, attempts: attempt, .. } = *report;
        Self { name, call, attempt, wake_up, place, inside: report.inside.clone() }
    }

    /// The name of the call.
    pub fn name(&self) -> &'static str {
        self.name
    }

    /// Which call of that name it is in the scenario, from 1.
    pub fn call(&self) -> u32 {
        self.call
    }

    /// Which attempt of that call, from 1.
    pub fn attempt(&self) -> u32 {
        self.attempt
    }

    /// Which wake-up of that attempt, from 1.
    pub fn wake_up(&self) -> u32 {
        self.wake_up
    }

    /// Tells its attempt from every other of the scenario.
    pub(super) fn attempt_id(&self) -> AttemptId {
        (self.name, self.call, self.attempt)
    }

    /// The point that `text` names, if one of `known` is in the same attempt.
    pub(super) fn parse(text: &str, known: &[Self]) -> Option<Self> {
        let [wake_up, attempt, call, name] = text.trim().rsplitn(4, '/').collect::<Vec<_>>()[..] else {
            panic!(
                "RETRY_REHEARSE is `{text}`; write what a failed rehearsal has printed, such as `pay/1/1/3`"
            );
        };
        let number = |digits: &str| {
            digits
                .parse()
                .unwrap_or_else(|_| panic!("RETRY_REHEARSE is `{text}`, and `{digits}` is no number"))
        };
        let (call, attempt, wake_up) = (number(call), number(attempt), number(wake_up));
        Some(Self { wake_up, ..known.iter().find(|cut| cut.attempt_id() == (name, call, attempt))?.clone() })
    }
}

impl PartialEq for Cut {
    fn eq(&self, other: &Self) -> bool {
        (self.attempt_id(), self.wake_up) == (other.attempt_id(), other.wake_up)
    }
}

impl Eq for Cut {}

impl fmt::Display for Cut {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}/{}/{}", self.name, self.call, self.attempt, self.wake_up)
    }
}

/// One run of a scenario.
#[derive(Debug)]
pub(super) struct Run {
    /// Where to cut. A run with no target notes every point.
    target: Option<Cut>,
    turns: Arc<Turns>,
    state: Mutex<RunState>,
}

#[derive(Debug, Default)]
struct RunState {
    /// How many calls of each name have begun.
    calls: HashMap<&'static str, u32>,
    /// Every point so far, or with a target only that one.
    reached: Vec<Cut>,
    has_other_threads: bool,
    is_over: bool,
}

impl Run {
    pub(super) fn new(target: Option<Cut>) -> Self {
        Self { target, turns: Turns::new(), state: Mutex::default() }
    }

    /// Counts a call that begins, and returns its number among the calls of that name.
    pub(super) fn number_call(&self, name: &'static str) -> u32 {
        *lock(&self.state).calls.entry(name).and_modify(|calls| *calls += 1).or_insert(1)
    }

    /// Pauses the runtime's other threads for one poll, unless this run needs no more points.
    pub(super) fn take_turn(&self) -> Option<Turn> {
        let state = lock(&self.state);
        let is_done = state.is_over || self.target.is_some() && !state.reached.is_empty();
        drop(state);
        if is_done { None } else { self.turns.take() }
    }

    /// Notes that another thread has woken the scenario or an attempt.
    pub(super) fn note_other_thread(&self) {
        lock(&self.state).has_other_threads = true;
    }

    pub(super) fn has_other_threads(&self) -> bool {
        lock(&self.state).has_other_threads
    }

    /// Notes that an attempt has reached `point`, and returns whether it must be cut there.
    pub(super) fn reach(&self, point: Cut) -> bool {
        let mut state = lock(&self.state);
        let is_wanted = match &self.target {
            _ if state.is_over => false,
            None => true,
            Some(target) => state.reached.is_empty() && *target == point,
        };
        if is_wanted {
            state.reached.push(point);
        }
        is_wanted && self.target.is_some()
    }

    /// Gives the points that were reached. A task that has outlived the run is left alone from now on.
    pub(super) fn end(&self) -> Vec<Cut> {
        let mut state = lock(&self.state);
        state.is_over = true;
        std::mem::take(&mut state.reached)
    }
}
