//! The state of one call, and its steps.

use core::future::poll_fn;
use core::ops::ControlFlow;
use core::pin::pin;
use core::task::{Context, Poll, Waker};
use core::time::Duration;

use super::attempt::{Admit, Attempt, Deadline, Pause};
use super::engine::{self, Past};
use super::failure::{Failure, Stop};
use super::part::Part;
use super::report;
use super::site::Site;
use crate::classify::{ErrorText, Matches, Rule, Text, Verdict};
use crate::outcome::Outcome;
use crate::platform::{Scope, Stopwatch};
use crate::{GiveUp, GiveUpInfo, Refused, RetryInfo};

/// One call. `Call<()>` is two bytes; one with cases, or that looks at time or at its last wait, needs a `History`.
#[derive(Debug)]
pub struct Call<M = ()> {
    /// The attempts that have failed.
    pub(crate) failed: u8,
    /// A retry has been reserved, and has not begun.
    promised: bool,
    memory: M,
}

/// What a call with cases, a deadline, `reset_after` or decorrelated jitter has to remember.
#[derive(Debug)]
pub struct History {
    /// Absent where the policy does not look at time, so that it costs no clock read.
    stopwatch: Option<Stopwatch>,
    attempt_began: Duration,
    past: Past,
    #[cfg(feature = "testing")]
    _seen_by_tests: Option<crate::platform::skip::TimedCall>,
}

/// What a call remembers beside its count.
pub trait Memory: Sized {
    fn history(&mut self) -> Option<&mut History>;
    fn stopwatch(&self) -> Option<Stopwatch>;
    /// [`Call::decide`], compiled once, here, and not in every function.
    fn decide(
        call: &mut Call<Self>,
        site: &Site,
        failure: &mut Failure,
        error: &ErrorText<'_>,
        parts: &mut dyn Part,
    ) -> Decision;
    /// The same with no parts, and so no virtual call.
    fn decide_alone(call: &mut Call<Self>, site: &Site, verdict: &Verdict, error: &ErrorText<'_>)
    -> Decision;
}

type Decision = Result<Duration, Stop>;

macro_rules! memory {
    ($memory:ty, $this:ident => $history:expr, $stopwatch:expr) => {
        impl Memory for $memory {
            #[inline(always)]
            fn history(&mut $this) -> Option<&mut History> {
                $history
            }

            #[inline(always)]
            fn stopwatch(&$this) -> Option<Stopwatch> {
                $stopwatch
            }

            #[cold]
            #[inline(never)]
            fn decide(call: &mut Call<Self>, site: &Site, failure: &mut Failure, error: &ErrorText<'_>, parts: &mut dyn Part) -> Decision {
                call.promised = false;
                call.ask_all(site, parts, failure, error).inspect(|_| call.promised = true)
            }

            #[cold]
            #[inline(never)]
            fn decide_alone(call: &mut Call<Self>, site: &Site, verdict: &Verdict, error: &ErrorText<'_>) -> Decision {
                call.ask_all(site, (), &mut Failure::new(*verdict), error)
            }
        }
    };
}

memory!((), self => None, None);
memory!(History, self => Some(self), self.stopwatch);

impl Call {
    /// A call that only counts.
    pub const COUNTED: Self = Self { failed: 0, promised: false, memory: () };
}

impl Call<History> {
    /// A call that starts now.
    #[inline]
    pub fn timed(site: &Site) -> Self {
        let memory = History::new(site, Duration::ZERO, Past::default());
        Self { failed: 0, promised: false, memory }
    }

    /// Takes on what a store remembers.
    #[cfg(feature = "_durable")]
    pub(crate) fn restore(&mut self, site: &mut Site, standing: engine::Standing) {
        let engine::Standing { plan, attempts, age, previous, cases } = standing;
        // The store has not seen the waits that a test skipped. Those before the first attempt do not count.
        let age = if attempts > 1 { age.max(self.memory.elapsed()) } else { age };
        (site.plan, self.failed) = (plan, attempts.try_into().unwrap_or(u8::MAX));
        self.memory = History::new(site, age, Past { previous, cases });
    }

    /// What a store must remember.
    #[cfg(feature = "_durable")]
    pub(crate) fn standing(&self, site: &Site) -> engine::Standing {
        let Past { previous, cases } = self.memory.past;
        engine::Standing {
            plan: site.plan,
            attempts: self.failed.into(),
            age: self.memory.elapsed(),
            previous,
            cases,
        }
    }
}

impl History {
    #[inline]
    fn new(site: &Site, age: Duration, past: Past) -> Self {
        Self {
            stopwatch: site.looks_at_time().then(|| Stopwatch::start(site.blocking, age)),
            attempt_began: age,
            past,
            #[cfg(feature = "testing")]
            _seen_by_tests: site.plan.deadline.and_then(|_| crate::platform::skip::TimedCall::enter()),
        }
    }

    fn elapsed(&self) -> Duration {
        self.stopwatch.as_ref().map_or(Duration::ZERO, Stopwatch::elapsed)
    }
}

impl<M: Memory> Call<M> {
    /// The attempt that runs now, or next.
    #[inline(always)]
    pub fn attempt<'a>(&self, site: &'a Site) -> Attempt<'a> {
        let deadline = Deadline(site.plan.deadline.zip(self.memory.stopwatch()));
        Attempt { site, number: u32::from(self.failed) + 1, deadline, is_hedge: false }
    }

    /// An attempt is due. After a pause, ask again.
    #[inline(always)]
    pub fn admit(&self, site: &Site, mut parts: impl Part) -> Admit {
        parts
            .admit(&self.attempt(site))
            .inspect(|pause| pause.iter().for_each(|pause| report::held(site, self.failed.into(), *pause)))
    }

    /// The error of a call that was not admitted.
    pub fn refused(&self, stop: Stop) -> Refused {
        Refused {
            reason: stop.reason,
            retry_after: stop.resume_after.filter(|wait| !wait.is_zero()),
            is_untried: self.failed == 0,
        }
    }

    /// An attempt is about to run.
    #[inline(always)]
    pub fn begin(&mut self, site: &Site, mut parts: impl Part) {
        self.promised = false;
        let may_reset = (site.plan.reset_after.is_some() || site.cases.is_some()) && self.failed > 0;
        if let Some(history) = self.memory.history().filter(|_| may_reset) {
            history.attempt_began = history.elapsed();
        }
        parts.begin(&self.attempt(site));
    }

    /// It is slow: answers with a second one to run beside it, if all that would allow a retry allows that.
    pub(crate) fn hedge<'a>(&mut self, site: &'a Site, parts: &mut dyn Part) -> Option<Attempt<'a>> {
        let first = self.attempt(site);
        let cases = self.memory.history().map(|history| history.past.cases).unwrap_or_default();
        let second = Attempt { number: first.number + 1, is_hedge: true, ..first };
        let is_allowed = site.idempotent
            && !Scope::current().is_inner
            && engine::has_room(&site.plan, first.number, &cases)
            && second.deadline.remaining() != Some(Duration::ZERO)
            && matches!(parts.admit(&second), Ok(None))
            && parts.reserve(&second, Duration::ZERO).is_ok();
        is_allowed.then(|| {
            self.failed += 1;
            report::hedged(site, second.number);
            second
        })
    }

    /// It succeeded. On a first attempt with no parts, this is one comparison.
    #[inline(always)]
    pub fn succeed(&self, site: &Site, mut parts: impl Part) {
        if self.failed != 0 {
            report::recovered(site, &self.failed);
        }
        parts.end(site, Ok(()));
    }

    /// It failed in a way that `recover` mends: whether to do that, out of the times that are `left`.
    pub fn recovers(&self, site: &Site, mut cancel: impl Part, left: &mut u8, error: ErrorText<'_>) -> bool {
        let attempt = self.attempt(site);
        let recovers = *left > 0
            && attempt.deadline.remaining() != Some(Duration::ZERO)
            && cancel.poll_wait(&mut Context::from_waker(Waker::noop())).is_pending();
        if recovers {
            *left -= 1;
            report::recovering(site, attempt.number, &error);
        }
        recovers
    }

    /// Tells a breaker and a cooldown of such a failure, which is never decided.
    pub fn share(&self, site: &Site, mut parts: impl Part, mut failure: Failure) {
        parts.review(site, &mut failure);
    }

    /// The mending failed.
    pub fn recovery_failed(&mut self) -> Stop {
        (self.failed, self.promised) = (self.failed + 1, false);
        GiveUp::RecoveryFailed.into()
    }

    /// It failed: answers with the wait before the next, or with a reason to stop.
    #[inline(always)]
    pub fn decide(
        &mut self,
        site: &Site,
        mut parts: impl Part,
        mut failure: Failure,
        error: ErrorText<'_>,
    ) -> Decision {
        M::decide(self, site, &mut failure, &error, &mut parts)
    }

    #[inline(always)]
    fn ask_all(
        &mut self,
        site: &Site,
        mut parts: impl Part,
        failure: &mut Failure,
        error: &ErrorText<'_>,
    ) -> Decision {
        parts.review(site, failure);
        let timing = self.memory.history().map(|history| {
            let elapsed = history.elapsed();
            engine::Timing {
                elapsed,
                ran: elapsed.saturating_sub(history.attempt_began),
                past: &mut history.past,
            }
        });
        let wait = engine::decide(site, &mut self.failed, timing, failure)?;
        // These end the call, but say nothing against the work.
        let outer_veto =
            || Scope::is_set().then(|| engine::outer_veto(Scope::current(), wait, failure.verdict.hint))?;
        if let Some(reason) = failure.veto.or_else(outer_veto) {
            return Err(Stop::for_now(reason, wait));
        }
        // Last, so that a token is spent only on a retry that nothing else forbids.
        parts.reserve(&self.attempt(site), wait)?;
        report::retrying(
            site,
            self.failed.into(),
            failure.case.as_ref().map(|(case, _)| case + 1),
            wait,
            error,
        );
        Ok(wait)
    }

    /// What `on_retry` is told.
    #[inline]
    pub fn retry_info(&self, site: &Site, wait: Duration) -> RetryInfo {
        RetryInfo { attempt: self.failed.into(), max_attempts: site.max_attempts(), wait }
    }

    /// Checks the wait against the deadlines again, since `on_retry` may have taken its time.
    pub fn commit(&self, site: &Site, wait: Duration) -> Result<(), Stop> {
        engine::fits(wait, self.attempt(site).deadline.own())?;
        engine::fits(wait, Scope::current().remaining()).map_err(|reason| Stop::for_now(reason, wait))
    }

    /// Runs `sleep`, unless a part ends it. With no such part, a driver just sleeps.
    pub fn wait<P: Part, S: IntoFuture>(
        &self,
        mut parts: P,
        pause: Pause,
        sleep: S,
    ) -> impl Future<Output = Result<(), Stop>> + use<M, P, S> {
        parts.pause(self.failed.into(), pause);
        async move {
            let mut sleep = pin!(sleep.into_future());
            poll_fn(|cx| match parts.poll_wait(cx) {
                Poll::Pending => sleep.as_mut().poll(cx).map(|_| Ok(())),
                ended => ended,
            })
            .await
        }
    }

    /// The call ends without success. Answers with what `on_give_up` is told.
    #[inline(always)]
    pub fn give_up(&self, site: &Site, mut parts: impl Part, stop: Stop, error: ErrorText<'_>) -> GiveUpInfo {
        if self.promised {
            parts.refund();
        }
        report::gave_up(site, self.failed.into(), stop.reason, &error);
        parts.end(site, Err(stop.reason));
        GiveUpInfo { attempt: self.failed.into(), reason: stop.reason }
    }

    /// Whether `fallback` answers in its place. A permanent error is an answer, and after a cancel none is wanted.
    pub fn falls_back(&self, site: &Site, info: GiveUpInfo) -> bool {
        let falls_back = !matches!(info.reason, GiveUp::Permanent | GiveUp::Cancelled);
        if falls_back {
            report::fell_back(site, info.attempt);
        }
        falls_back
    }

    /// The steps from an attempt to its wait as one call, which halves the time to compile a function that
    /// has no code of its own between them.
    #[inline(always)]
    pub fn settle<R, Value, E, P: Part>(
        &mut self,
        site: &Site,
        mut parts: P,
        text: Text<E>,
        rule: Rule<E, impl Matches<E>>,
        outcome: Outcome<R, Value, E>,
    ) -> ControlFlow<R, Duration> {
        let error = match outcome.result {
            Ok(value) => {
                self.succeed(site, parts);
                return ControlFlow::Break((outcome.from_value)(value));
            }
            Err(error) => error,
        };
        let verdict = rule.verdict(&error, site.name);
        let decision = match size_of::<P>() {
            0 => M::decide_alone(self, site, &verdict, &text(&error)),
            _ => self.decide(site, &mut parts, Failure::new(verdict), text(&error)),
        };
        match decision {
            Ok(wait) => ControlFlow::Continue(wait),
            Err(stop) => {
                let info = self.give_up(site, parts, stop, text(&error));
                ControlFlow::Break((outcome.from_error)(error, info))
            }
        }
    }
}
