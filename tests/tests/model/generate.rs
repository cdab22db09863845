//! Makes a case from a seed.

use std::time::Duration;

use fastrand::Rng;
use retry_tests::secs;

use crate::case::{
    Action, Call, Caller, Case, Error, Errors, Options, Recover, Schedule, Step, UNLIMITED, Value,
};
use crate::drivers::{Driver, attribute};

/// Waits and replies take whole units, and limits lie half-way between. So a driver whose clock cannot be paused
/// comes to the same decisions as one whose clock can.
pub(crate) const UNIT: Duration = secs(14);

struct Generator {
    rng: Rng,
    calls: usize,
}

impl Case {
    pub(crate) fn generate(driver: Driver, seed: u64) -> Self {
        let mut generator = Generator { rng: Rng::with_seed(seed), calls: 0 };
        let overlaps = driver.can_overlap() && generator.one_in(2);
        let callers = generator.pick([1, 1, 2, 3, 4]);
        Self {
            driver,
            tokens: generator.pick([0, 1, 3, 50]),
            after_failures: generator.pick([1, 2, 2, 3, 12]),
            open_for: generator.units([1, 3, 10]),
            overlaps,
            callers: (0..callers).map(|_| generator.caller(driver, overlaps)).collect(),
        }
    }
}

impl Generator {
    fn one_in(&mut self, odds: u32) -> bool {
        self.rng.u32(..odds) == 0
    }

    fn pick<T: Copy, const N: usize>(&mut self, choices: [T; N]) -> T {
        choices[self.rng.usize(..N)]
    }

    fn units<const N: usize>(&mut self, choices: [u32; N]) -> Duration {
        UNIT * self.pick(choices)
    }

    /// A limit, for one case in so many.
    fn limit<const N: usize>(&mut self, odds: u32, choices: [u32; N]) -> Option<Duration> {
        self.one_in(odds).then(|| self.units(choices) + UNIT / 2)
    }

    fn caller(&mut self, driver: Driver, overlaps: bool) -> Caller {
        let mut call = self.call(driver, overlaps);
        if driver != Driver::Worker && self.one_in(3) {
            let mut outer = self.call(driver.around(), overlaps);
            // The model does not drop an inner call half-way.
            while outer.options.attempt_timeout.or(outer.options.hedge).is_some() {
                outer = self.call(driver.around(), overlaps);
            }
            call = Call { inner: Some(Box::new(call)), ..outer };
        }
        let has_patience = !matches!(driver, Driver::Worker | Driver::Blocking);
        let patience = self.limit(4, [0, 0, 1, 4]).filter(|_| has_patience);
        let actions: &[_] = match self.rng.u32(..16) {
            _ if !driver.can_overlap() => &[],
            0 => &[Action::ForceOpen, Action::Lift, Action::Reset],
            1 => &[Action::Reset, Action::Lift],
            2 => &[Action::SetCapacity(0), Action::SetCapacity(2)],
            _ => &[],
        };
        Caller { after: self.units([0, 0, 1, 2, 5]), actions, patience, call }
    }

    fn call(&mut self, driver: Driver, overlaps: bool) -> Call {
        let (function, options) = loop {
            let (function, mut options) = (self.rng.usize(..attribute::FUNCTIONS), self.options());
            // A hedge that is refused leaves nothing in the log, so its place among other callers is not known.
            if driver.fit(function, &mut options) && !(overlaps && options.hedge.is_some()) {
                break (function, options);
            }
        };
        // Some servers are down for long.
        let (length, is_down) =
            if self.one_in(10) { (self.pick([16, 16, 35]), true) } else { (self.rng.usize(..7), false) };
        let down = Step { outcome: Err(reply(503)), ..Step::DONE };
        let mut script: Vec<_> =
            (0..length).map(|_| if is_down { down } else { self.step(driver, &options) }).collect();
        // A stream that is always opened again needs something to end it.
        if options.reopen {
            script.extend(
                [Step {
                    outcome: Err(Error::Reply { status: 404, retry_after: None, forbids: true }),
                    ..Step::DONE
                }; 64],
            );
        }
        let recoveries = (0..self.rng.usize(..3)).map(|_| self.step(driver, &options));
        let recoveries = recoveries.map(|step| Step { progresses: false, stops: false, ..step }).collect();
        self.calls += 1;
        let ignores_inner_error = self.one_in(3);
        let sends_key = options.context && self.one_in(2);
        Call {
            sends_key,
            id: self.calls,
            driver,
            function,
            options,
            script,
            recoveries,
            inner: None,
            ignores_inner_error,
        }
    }

    /// Any options at all. The driver then takes out those that it lacks.
    fn options(&mut self) -> Options {
        let when = self.pick([Errors::All, Errors::Status(503), Errors::Status(404)]);
        let case = self.pick([Errors::Status(429), Errors::Status(429), Errors::Silence]);
        let case_policy = Schedule { foreground: false, deadline: None, ..self.schedule() };
        let on = self.pick([Errors::Status(401), Errors::Status(401), Errors::Silence, Errors::All]);
        Options {
            policy: self.schedule(),
            when: self.one_in(3).then_some(when),
            until: self.one_in(5),
            case: self.one_in(3).then_some((case, case_policy)),
            recover: self.one_in(3).then(|| Recover {
                on,
                times: self.pick([1, 2]),
                no_effect: self.one_in(2),
            }),
            idempotent: !self.one_in(3),
            is_promised: self.one_in(4),
            inner_retries: !self.one_in(4),
            attempt_timeout: self.limit(3, [1, 2]),
            within: self.limit(6, [0, 1, 6]),
            cancel: self.limit(8, [0, 2, 5]),
            hedge: self.one_in(5).then_some(secs(5)),
            budget: self.one_in(3),
            breaker: self.one_in(2),
            cooldown: self.one_in(2),
            context: self.one_in(2),
            hooks: self.one_in(2),
            fallback: self.one_in(2),
            map_err: self.one_in(3),
            reopen: self.one_in(3),
        }
    }

    fn schedule(&mut self) -> Schedule {
        let reset_after = self.limit(5, [0, 1]);
        Schedule {
            first: self.units([1, 1, 2]),
            max_attempts: self.pick([1, 2, 3, 3, 4, 5, 15, UNLIMITED, UNLIMITED]),
            foreground: self.one_in(2),
            max_retry_after: self.limit(3, [2, 6]),
            // A deadline leaves room for a healthy attempt and a wait.
            deadline: self.limit(5, [if reset_after.is_some() { 4 } else { 2 }, 7]),
            reset_after,
        }
    }

    fn step(&mut self, driver: Driver, options: &Options) -> Step {
        let status = self.pick([401, 401, 404, 409, 429, 429, 429, 503, 503, 503]);
        let retry_after = self.one_in(3).then(|| self.units([1, 2, 4, 5, 100_000]));
        let reply = Error::Reply { status, retry_after, forbids: self.one_in(10) };
        let other = self.pick([
            Error::ConnectionRefused,
            Error::ConnectionReset,
            Error::ClientTimeout,
            Error::Unknown,
        ]);
        let outcome = match self.rng.u32(..12) {
            0 => Ok(Value::Done),
            1 | 2 if options.reopen => Ok(Value::Done),
            1 | 2 if options.until => Ok(Value::NotReady),
            3..7 if driver != Driver::Reqwest => Err(other),
            _ => Err(reply),
        };
        let is_alone = options.hedge.is_none();
        Step {
            takes: self.units([0, 0, 0, 1, 1, 2, 3]),
            progresses: is_alone && (options.context || driver == Driver::Stream) && self.one_in(4),
            stops: is_alone && options.context && self.one_in(12),
            outcome,
        }
    }
}

fn reply(status: u16) -> Error {
    Error::Reply { status, retry_after: None, forbids: false }
}
