//! The state of one call, and its steps.

use core::future::poll_fn;
use core::ops::ControlFlow;
use core::pin::pin;
use core::task::Poll;
use core::time::Duration;

use super::attempt::{Attempt, Deadline};
use super::engine::{self, Past};
use super::failure::{Failure, Stop};
use super::part::{Part, Pause};
use super::report;
use super::site::Site;
use crate::classify::{ErrorText, Matches, Rule, Text};
use crate::outcome::Outcome;
use crate::platform::{Stopwatch, scope};
use crate::{GiveUp, GiveUpInfo, RetryInfo};

/// One call. `Call<()>` is two bytes; a policy that looks at time or at its last wait needs a [`History`].
#[derive(Debug)]
pub struct Call<M = ()> {
    /// The attempts that have failed.
    pub(crate) failed: u8,
    /// A retry has been reserved, and has not begun.
    promised: bool,
    memory: M,
}

/// What a policy with a deadline, `reset_after` or decorrelated jitter has to remember.
#[derive(Debug, Default)]
pub struct History {
    /// Absent where the policy does not look at time, so that it costs no clock read.
    stopwatch: Option<Stopwatch>,
    attempt_began: Duration,
    past: Past,
}

/// What a call remembers beside its count.
pub trait Memory: Sized {
    fn history(&mut self) -> Option<&mut History>;
    fn stopwatch(&self) -> Option<Stopwatch>;
    /// [`Call::decide`], compiled once, here, and not in every function.
    fn decide(
        call: &mut Call<Self>,
        site: &Site,
        parts: Parts<'_>,
        failure: &mut Failure,
        error: &ErrorText<'_>,
    ) -> Decision;
}

type Parts<'a> = Option<&'a mut dyn Part>;
type Decision = Result<Duration, Stop>;

/// With no parts, the failure path makes no virtual call.
#[inline(always)]
fn lend<P: Part>(parts: &mut P) -> Parts<'_> {
    if size_of::<P>() == 0 { None } else { Some(parts) }
}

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
            fn decide(call: &mut Call<Self>, site: &Site, parts: Parts<'_>, failure: &mut Failure, error: &ErrorText<'_>) -> Decision {
                call.ask_all(site, parts, failure, error)
            }
        }
    };
}

memory!((), self => None, None);
memory!(History, self => Some(self), self.stopwatch);

impl Call {
    /// A call that only counts.
    #[inline(always)]
    pub fn counted() -> Self {
        Self { failed: 0, promised: false, memory: () }
    }
}

impl Call<History> {
    /// A call that starts now.
    #[inline]
    pub fn timed(site: &Site) -> Self {
        let memory = History { stopwatch: stopwatch(site, Duration::ZERO), ..History::default() };
        Self { failed: 0, promised: false, memory }
    }

    /// Takes on what a store remembers.
    #[cfg(feature = "_durable")]
    pub(crate) fn restore(&mut self, site: &mut Site, standing: engine::Standing) {
        let engine::Standing { plan, attempts, age, previous, cases } = standing;
        // The store has not seen the waits that a test skipped.
        let age = age.max(self.memory.elapsed());
        (site.plan, self.failed) = (plan, attempts.try_into().unwrap_or(u8::MAX));
        self.memory =
            History { stopwatch: stopwatch(site, age), attempt_began: age, past: Past { previous, cases } };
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

#[inline]
fn stopwatch(site: &Site, age: Duration) -> Option<Stopwatch> {
    (site.plan.deadline.is_some() || site.plan.reset_after.is_some())
        .then(|| Stopwatch::start(site.blocking, age))
}

impl History {
    fn elapsed(&self) -> Duration {
        self.stopwatch.as_ref().map_or(Duration::ZERO, Stopwatch::elapsed)
    }
}

impl<M: Memory> Call<M> {
    /// The attempt that runs now, or next.
    #[inline(always)]
    pub fn attempt<'a>(&self, site: &'a Site) -> Attempt<'a> {
        let deadline = Deadline(site.plan.deadline.zip(self.memory.stopwatch()));
        Attempt { site, number: u32::from(self.failed) + 1, deadline }
    }

    /// An attempt is about to run.
    #[inline(always)]
    pub fn begin(&mut self, site: &Site, mut parts: impl Part) {
        self.promised = false;
        if let Some(history) =
            self.memory.history().filter(|_| site.plan.reset_after.is_some() && self.failed > 0)
        {
            history.attempt_began = history.elapsed();
        }
        parts.begin(&self.attempt(site));
    }

    /// It succeeded. On a first attempt with no parts, this is one comparison.
    #[inline(always)]
    pub fn succeed(&self, site: &Site, mut parts: impl Part) {
        if self.failed != 0 {
            report::recovered(site, u32::from(self.failed) + 1);
        }
        parts.end(Ok(()));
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
        M::decide(self, site, lend(&mut parts), &mut failure, &error)
    }

    #[inline(always)]
    fn ask_all(
        &mut self,
        site: &Site,
        mut parts: Parts<'_>,
        failure: &mut Failure,
        error: &ErrorText<'_>,
    ) -> Decision {
        self.promised = false;
        parts.review(failure);
        let timing = self.memory.history().map(|history| {
            let elapsed = history.elapsed();
            engine::Timing {
                elapsed,
                ran: elapsed.saturating_sub(history.attempt_began),
                past: &mut history.past,
            }
        });
        let wait = engine::decide(site, &mut self.failed, timing, failure)?;
        if let Some(reason) = failure.veto.or_else(|| scope::is_inner().then_some(GiveUp::InnerRetriesOff)) {
            return Err(Stop::for_now(reason, wait));
        }
        // Last, so that a token is spent only on a retry that nothing else forbids.
        parts.reserve(wait)?;
        self.promised = true;
        report::retrying(site, self.failed.into(), wait, error);
        Ok(wait)
    }

    /// What `on_retry` is told.
    #[inline]
    pub fn retry_info(&self, site: &Site, wait: Duration) -> RetryInfo {
        RetryInfo { attempt: self.failed.into(), max_attempts: site.plan.max_attempts, wait }
    }

    /// Checks the wait against the deadline again, since `on_retry` may have taken its time.
    pub fn commit(&self, site: &Site, wait: Duration) -> Result<(), Stop> {
        Ok(engine::fits(wait, self.attempt(site).deadline.remaining())?)
    }

    /// Runs `sleep`, which lasts `wait`, unless a part ends it. With no such part, a driver just sleeps.
    pub fn wait<P: Part, S: IntoFuture>(
        &self,
        mut parts: P,
        wait: Duration,
        sleep: S,
    ) -> impl Future<Output = Result<(), Stop>> + use<M, P, S> {
        parts.pause(Pause { after: self.failed.into(), wait });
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
        parts.end(Err(stop.reason));
        GiveUpInfo { attempt: self.failed.into(), reason: stop.reason }
    }

    /// The steps from an attempt to its wait as one call, which halves the time to compile a function that
    /// has no code of its own between them.
    #[inline(always)]
    pub fn settle<R, Value, E>(
        &mut self,
        site: &Site,
        mut parts: impl Part,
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
        match M::decide(
            self,
            site,
            lend(&mut parts),
            &mut Failure::new(rule.verdict(&error, site.name)),
            &text(&error),
        ) {
            Ok(wait) => ControlFlow::Continue(wait),
            Err(stop) => {
                let info = self.give_up(site, parts, stop, text(&error));
                ControlFlow::Break((outcome.from_error)(error, info))
            }
        }
    }
}
