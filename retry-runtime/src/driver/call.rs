//! The state of one call, and the bridge from a loop to the engine.

use std::ops::ControlFlow;
use std::time::Duration;

use super::clock::Stopwatch;
use super::{Site, nesting, report};
use crate::classify::{ErrorText, Matches, Rule, Text, Verdict};
use crate::engine::{self, Engine, Stop, Timing};
use crate::outcome::Outcome;
use crate::{Budget, Context, GiveUp, GiveUpInfo, RetryInfo};

/// One call. `Call<()>` is a single byte; a policy that looks at time or at its last wait needs `Timed`.
#[derive(Debug)]
pub struct Call<Memory = ()> {
    /// The attempt that runs next, or the last one once the call has stopped.
    attempt: u8,
    memory: Memory,
}

/// What a policy with a deadline, `reset_after` or decorrelated jitter has to remember.
#[derive(Debug)]
pub struct Timed {
    /// Absent where the policy does not look at time, so that it costs no clock read.
    stopwatch: Option<Stopwatch>,
    attempt_began: Duration,
    previous: Duration,
}

impl<Memory> Call<Memory> {
    /// The current attempt, from 1.
    #[inline(always)]
    pub fn attempt(&self) -> u32 {
        self.attempt.into()
    }

    /// Ends the call well. On a first attempt this is one comparison.
    #[inline(always)]
    pub fn succeeded(&self, site: &Site) {
        if self.attempt != 1 {
            report::recovered(site, self.attempt());
        }
    }

    /// What `on_retry` is told, once `fail` has answered with `wait`.
    #[inline]
    pub fn retry_info(&self, site: &Site, wait: Duration) -> RetryInfo {
        RetryInfo { attempt: self.attempt() - 1, max_attempts: site.plan.max_attempts, wait }
    }

    /// What `on_give_up` is told.
    #[inline(always)]
    pub fn give_up_info(&self, stop: Stop) -> GiveUpInfo {
        GiveUpInfo { attempt: self.attempt(), reason: stop.reason }
    }

    /// Takes back the retry that `fail` promised, because `cancel` finished during the wait.
    pub fn cancelled(&mut self, site: &Site, error: ErrorText<'_>) -> Stop {
        Stop { resume_after: Some(Duration::ZERO), ..self.withdraw(site, GiveUp::Cancelled, error) }
    }

    pub(crate) fn withdraw(&mut self, site: &Site, reason: GiveUp, error: ErrorText<'_>) -> Stop {
        self.attempt = self.attempt.saturating_sub(1);
        report::gave_up(site, self.attempt(), reason, &error);
        reason.into()
    }
}

/// The failure path of each kind of call. It is compiled once, here, and not in every function.
pub trait Fail {
    /// Asks the engine about a failure, and reports its answer.
    fn fail(
        &mut self,
        site: &Site,
        failure: &Verdict,
        error: &ErrorText<'_>,
        budget: Option<&Budget>,
    ) -> Result<Duration, Stop>;
}

impl<Memory> Call<Memory>
where
    Self: Fail,
{
    /// All that lies between an attempt and its wait, for a function with no code of its own to run there.
    #[inline(always)]
    pub fn settle<R, Value, E>(
        &mut self,
        site: &Site,
        text: Text<E>,
        rule: Rule<E, impl Matches<E>>,
        budget: Option<&Budget>,
        outcome: Outcome<R, Value, E>,
    ) -> ControlFlow<R, Duration> {
        match outcome.result {
            Ok(value) => {
                self.succeeded(site);
                if let Some(budget) = budget {
                    budget.earn();
                }
                ControlFlow::Break((outcome.from_value)(value))
            }
            Err(error) => match self.fail(site, &rule.verdict(&error, site.name), &text(&error), budget) {
                Ok(wait) => ControlFlow::Continue(wait),
                Err(stop) => ControlFlow::Break((outcome.from_error)(error, self.give_up_info(stop))),
            },
        }
    }
}

impl Call {
    /// A call that only counts.
    #[inline(always)]
    pub fn counted() -> Self {
        Self { attempt: 1, memory: () }
    }

    /// Brings `context` up to the attempt that is about to run.
    #[inline]
    pub fn describe<'a>(&self, site: &Site, context: &'a mut Context) -> &'a Context {
        context.update(self.attempt(), &site.plan, None)
    }

    /// The time that this attempt gets.
    #[inline]
    pub fn time_limit(&self, _: &Site, attempt_timeout: Duration) -> Duration {
        attempt_timeout
    }
}

impl Call<Timed> {
    /// A call that starts now.
    #[inline]
    pub fn timed(site: &Site) -> Self {
        Self::resumed(site, 1, Duration::ZERO, Duration::ZERO)
    }

    /// A call that is `elapsed` old and about to make `attempt`.
    #[inline]
    pub(crate) fn resumed(site: &Site, attempt: u32, elapsed: Duration, previous: Duration) -> Self {
        let looks_at_time = site.plan.deadline.is_some() || site.plan.reset_after.is_some();
        let stopwatch = looks_at_time.then(|| Stopwatch::start(site.blocking, elapsed));
        Self { attempt: narrow(attempt), memory: Timed { stopwatch, attempt_began: elapsed, previous } }
    }

    /// Marks the start of an attempt.
    #[inline]
    pub fn begin(&mut self, site: &Site) {
        if site.plan.reset_after.is_some() && self.attempt != 1 {
            self.memory.attempt_began = self.elapsed();
        }
    }

    /// Checks the wait against the deadline again, since `on_retry` may have taken its time.
    pub fn confirm(&mut self, site: &Site, wait: Duration, error: ErrorText<'_>) -> Result<(), Stop> {
        engine::within_deadline(&site.plan, self.elapsed(), wait)
            .map_err(|reason| self.withdraw(site, reason, error))
    }

    /// Brings `context` up to the attempt that is about to run.
    #[inline]
    pub fn describe<'a>(&self, site: &Site, context: &'a mut Context) -> &'a Context {
        context.update(self.attempt(), &site.plan, self.memory.stopwatch)
    }

    /// The time that this attempt gets: `attempt_timeout`, or less if the deadline comes first.
    pub fn time_limit(&self, site: &Site, attempt_timeout: Duration) -> Duration {
        site.plan
            .deadline
            .map_or(attempt_timeout, |deadline| deadline.saturating_sub(self.elapsed()).min(attempt_timeout))
    }

    pub(crate) fn elapsed(&self) -> Duration {
        self.memory.stopwatch.as_ref().map_or(Duration::ZERO, Stopwatch::elapsed)
    }

    #[cfg(feature = "_durable")]
    pub(crate) fn previous_wait(&self) -> Duration {
        self.memory.previous
    }
}

impl Fail for Call {
    #[cold]
    #[inline(never)]
    fn fail(
        &mut self,
        site: &Site,
        failure: &Verdict,
        error: &ErrorText<'_>,
        budget: Option<&Budget>,
    ) -> Result<Duration, Stop> {
        advance(&mut self.attempt, site, None, failure, error, budget)
    }
}

impl Fail for Call<Timed> {
    #[cold]
    #[inline(never)]
    fn fail(
        &mut self,
        site: &Site,
        failure: &Verdict,
        error: &ErrorText<'_>,
        budget: Option<&Budget>,
    ) -> Result<Duration, Stop> {
        let elapsed = self.elapsed();
        let ran = elapsed.saturating_sub(self.memory.attempt_began);
        let mut timing = Timing { elapsed, ran, previous: self.memory.previous };
        let answer = advance(&mut self.attempt, site, Some(&mut timing), failure, error, budget);
        self.memory.previous = timing.previous;
        answer
    }
}

#[inline(always)]
fn narrow(attempt: u32) -> u8 {
    attempt.try_into().unwrap_or(u8::MAX)
}

#[inline(always)]
fn advance(
    counter: &mut u8,
    site: &Site,
    timing: Option<&mut Timing>,
    failure: &Verdict,
    error: &ErrorText<'_>,
    budget: Option<&Budget>,
) -> Result<Duration, Stop> {
    let engine =
        Engine { plan: &site.plan, idempotent: site.idempotent, budget, single_attempt: nesting::is_inner() };
    let mut attempt = u32::from(*counter);
    match engine.decide(&mut attempt, timing, failure) {
        Ok(wait) => {
            // The engine allows no attempt past the 30th.
            *counter = (attempt + 1) as u8;
            report::retrying(site, attempt, wait, error);
            Ok(wait)
        }
        Err(stop) => {
            *counter = narrow(attempt);
            report::gave_up(site, attempt, stop.reason, error);
            Err(stop)
        }
    }
}
