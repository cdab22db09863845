//! The breaker's and the cooldown's own source, on shuttle's atomics and lock, in many orders of their steps.
//!
//! Shuttle runs atomics as `SeqCst`. That is enough: each has one atomic, which guards no other memory.

#[path = "../../retry-runtime/src/options/cooldown/ban.rs"]
#[allow(dead_code, reason = "only the states are checked")]
mod ban;
#[path = "../../retry-runtime/src/options/breaker/circuit.rs"]
#[allow(dead_code, unreachable_pub, reason = "only the states are checked")]
mod circuit;

use std::cell::Cell;
use std::sync::Arc;
use std::time::Duration;

use retry_runtime::BreakerState::{self, Closed, HalfOpen, Open};
use retry_tests::secs;
use shuttle::scheduler::{PctScheduler, RandomScheduler};
use shuttle::sync::atomic::{AtomicBool, AtomicU64};
use shuttle::sync::{Mutex, MutexGuard};
use shuttle::{Config, Runner};

use self::ban::Bans;
use self::circuit::{Blocked, BreakerPermit, Circuit};

const ORDERS: usize = 400;

thread_local! {
    /// Shuttle's threads all run on the test's own.
    static NOW: Cell<Duration> = const { Cell::new(Duration::ZERO) };
}

fn pass(seconds: u64) {
    NOW.set(NOW.get() + secs(seconds));
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Moment(Duration);

impl Moment {
    fn after(wait: Duration, _blocking: bool) -> Self {
        Self(NOW.get() + wait)
    }

    fn left(&self) -> Duration {
        self.0.saturating_sub(NOW.get())
    }
}

#[derive(Debug)]
struct Stagger;

impl Stagger {
    const NONE: Self = Self;
}

#[derive(Debug)]
struct BreakerQueue;

impl BreakerQueue {
    fn behind(_last: Option<&Self>, _span: Duration, _longest: Option<Duration>) -> Self {
        Self
    }
}

/// The orders are too many to try them all. Random ones find the shallow races, and PCT those where one thread
/// has to run far ahead.
fn in_many_orders(check: fn()) {
    Runner::new(RandomScheduler::new_from_seed(1, ORDERS), Config::new()).run(check);
    Runner::new(PctScheduler::new_from_seed(1, 3, ORDERS), Config::new()).run(check);
}

/// Runs two things at once.
fn race<S: Send + Sync + 'static, A: Send + 'static, B>(
    shared: &Arc<S>,
    first: impl FnOnce(&S) -> A + Send + 'static,
    second: impl FnOnce(&S) -> B,
) -> (A, B) {
    let own = Arc::clone(shared);
    let first = shuttle::thread::spawn(move || first(&own));
    let second = second(shared);
    (first.join().unwrap(), second)
}

fn opening_after(in_a_row: u32) -> Arc<Circuit> {
    let mut circuit = Circuit::new();
    circuit.in_a_row = in_a_row;
    Arc::new(circuit)
}

fn admit(circuit: &Circuit) -> Result<BreakerPermit, Blocked> {
    let mut permit = BreakerPermit::default();
    if !circuit.enter(&mut permit) {
        circuit.probe(&mut permit, false, |_| false, |blocked, _| blocked)?;
    }
    Ok(permit)
}

fn fail(circuit: &Circuit, permit: &BreakerPermit) -> Option<BreakerState> {
    circuit.record(permit, true, false)
}

fn succeed(circuit: &Circuit, permit: &BreakerPermit) -> Option<BreakerState> {
    circuit.needs_success(permit).then(|| circuit.record(permit, false, false)).flatten()
}

fn attempt_and_fail(circuit: &Circuit) -> Option<BreakerState> {
    fail(circuit, &admit(circuit).ok()?)
}

fn half_open(circuit: &Circuit) {
    while attempt_and_fail(circuit).is_none() {}
    pass(10);
}

#[test]
fn no_failure_is_lost_and_it_opens_once() {
    in_many_orders(|| {
        for in_a_row in [1, 2] {
            let circuit = opening_after(in_a_row);
            let changes = race(&circuit, attempt_and_fail, attempt_and_fail);
            assert!(matches!(changes, (Some(Open), None) | (None, Some(Open))), "{changes:?}");
            assert_eq!(admit(&circuit).unwrap_err(), Blocked::For(secs(10)));
        }
    });
}

#[test]
fn a_success_that_races_the_opening_does_not_undo_it() {
    in_many_orders(|| {
        let circuit = opening_after(2);
        attempt_and_fail(&circuit);
        let permit = admit(&circuit).unwrap();
        let (closed, opened) = race(&circuit, move |circuit| succeed(circuit, &permit), attempt_and_fail);
        assert_eq!((closed, circuit.state()), (None, opened.unwrap_or(Closed)));
    });
}

#[test]
fn one_of_two_callers_is_the_probe() {
    in_many_orders(|| {
        let circuit = opening_after(1);
        half_open(&circuit);
        let admitted = race(&circuit, admit, admit);
        assert!(matches!(admitted, (Ok(_), Err(Blocked::Probing)) | (Err(Blocked::Probing), Ok(_))));
        assert_eq!(circuit.state(), HalfOpen);
    });
}

#[test]
fn of_a_hung_probe_and_its_successor_one_decides() {
    in_many_orders(|| {
        let circuit = opening_after(1);
        half_open(&circuit);
        let hung = admit(&circuit).unwrap();
        pass(10);
        let next = admit(&circuit).unwrap();
        match race(&circuit, move |circuit| fail(circuit, &hung), |circuit| succeed(circuit, &next)) {
            (Some(Open), None) => assert_eq!(admit(&circuit).unwrap_err(), Blocked::For(secs(20))),
            (None, Some(Closed)) => assert_eq!(circuit.state(), Closed),
            changes => panic!("{changes:?}"),
        }
    });
}

#[test]
fn a_caller_that_races_the_closing_is_turned_away_or_counted() {
    in_many_orders(|| {
        let circuit = opening_after(1);
        half_open(&circuit);
        let probe = admit(&circuit).unwrap();
        match race(&circuit, move |circuit| succeed(circuit, &probe), admit) {
            (Some(Closed), Ok(permit)) => assert_eq!(fail(&circuit, &permit), Some(Open)),
            (Some(Closed), Err(Blocked::Probing)) => {}
            other => panic!("{other:?}"),
        }
    });
}

#[test]
fn a_failure_that_is_overtaken_by_a_whole_outage_leaves_no_trace() {
    in_many_orders(|| {
        let circuit = opening_after(2);
        let slow = admit(&circuit).unwrap();
        attempt_and_fail(&circuit);
        let outage = |circuit: &Circuit| {
            attempt_and_fail(circuit);
            pass(10);
            succeed(circuit, &admit(circuit).ok()?)
        };
        if race(&circuit, move |circuit| fail(circuit, &slow), outage).1 == Some(Closed) {
            assert_eq!((circuit.state(), attempt_and_fail(&circuit)), (Closed, None));
        }
    });
}

fn left(bans: &Bans) -> Option<Duration> {
    bans.in_force(|_, left| left)
}

#[test]
fn of_two_hints_the_longer_holds_and_one_ban_begins() {
    in_many_orders(|| {
        let bans = Arc::new(Bans::new());
        let (short, long) = race(
            &bans,
            |bans| bans.extend(secs(1), secs(1), false),
            |bans| bans.extend(secs(9), secs(9), false),
        );
        assert_eq!((short != long, left(&bans)), (true, Some(secs(9))));
    });
}

#[test]
fn clearing_an_old_ban_loses_no_new_one() {
    in_many_orders(|| {
        let bans = Arc::new(Bans::new());
        bans.extend(secs(1), secs(1), false);
        pass(1);
        let (_, has_begun) = race(&bans, left, |bans| bans.extend(secs(9), secs(9), false));
        assert_eq!((has_begun, left(&bans)), (true, Some(secs(9))));
    });
}
