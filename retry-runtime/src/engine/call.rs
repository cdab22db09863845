//! The state of one call, and its steps. The longest step, `on_failure`, has a file of its own.

use core::ops::ControlFlow;
use core::time::Duration;

use super::failure::EarlierAttempts;
use super::schedule::fits;
use super::wait::Wait;
use super::{
    Attempt, AttemptNotes, AttemptWrites, CallSite, Deadline, Effects, Ending, FailedAttempt, History,
    HistorySlot, Interrupts, Next, Observer, OptionRefs, Pause, Scope, Stop, Uses, WorkStatus, Writes,
};
use crate::classify::{Classification, Classifier, ErrorText, Matches, TextOf, TypeTag};
use crate::events;
use crate::options::Release;
use crate::options::recover::Recovery;
use crate::outcome::Outcome;
use crate::platform::scope;
use crate::{Context, GiveUpInfo, Refused, RetryInfo};

/// A retry has been paid for, and has not begun.
pub(super) const IS_PAID: u8 = 2;
/// A store has the work, or is about to.
pub(super) const IS_STORED: u8 = 4;
/// An attempt may have had an effect.
const MAY_HAVE_HAD_EFFECT: u8 = 1;

/// The state of one call.
///
/// `Call<()>` is two bytes. A call needs a `History` if it has cases, is unlimited, or looks at the time or
/// at its last wait.
#[derive(Debug)]
// With the fields in this order, one store instruction clears the count together with the start of a
// `History`.
#[repr(C)]
pub struct Call<M: HistorySlot = ()> {
    /// The flags share a byte, so that one instruction starts a call.
    pub(super) flags: u8,
    /// The attempts that have failed.
    failed: M::Number,
    pub(super) history_slot: M,
    pub(super) observer: Observer,
}

/// Whether an attempt may begin.
#[derive(Debug)]
pub enum Admission {
    /// The attempt may begin at once.
    Run,
    /// The driver must ask again after this pause, or as soon as an operator releases the call.
    Hold(Pause, Release),
    /// The attempt may not begin, and the call ends.
    Stop(Stop),
}

impl Call {
    /// A new call that has no `History`.
    pub const COUNTED: Self = Self { flags: 0, failed: 0, history_slot: (), observer: Observer::NONE };

    /// Like `COUNTED`, but a test can observe the call.
    #[cfg(feature = "testing")]
    pub fn observed(site: &CallSite) -> Self {
        Self { flags: 0, failed: 0, history_slot: (), observer: Observer::new(site) }
    }
}

impl Call<History> {
    /// Returns a call with a `History`, whose clock starts now.
    #[inline(always)]
    pub fn timed(site: &CallSite) -> Self {
        Self {
            flags: 0,
            failed: 0,
            history_slot: History::new(site, Duration::ZERO),
            observer: Observer::new(site),
        }
    }
}

impl<M: HistorySlot> Call<M> {
    /// Asks whether the next attempt may begin. A call that has no breaker and no cooldown need not ask.
    #[inline(always)]
    pub fn before_attempt(&self, site: &CallSite, mut options: OptionRefs<'_>) -> Admission {
        match options.admit(|| self.attempt(site)) {
            Ok(None) => Admission::Run,
            Ok(Some((pause, release))) => {
                events::held(site, &options.names(), self.failed(), pause);
                Admission::Hold(pause, release)
            }
            Err(stop) => Admission::Stop(stop),
        }
    }

    /// Begins an attempt, and returns the scope that the calls inside it inherit.
    #[inline(always)]
    pub fn begin(&mut self, site: &CallSite, options: OptionRefs<'_>) -> Scope {
        Effects::mark(self).count();
        self.begin_unmarked(site, options)
    }

    /// Like `begin`, but does not add the attempt to this thread's effects. This is for tower, whose call may
    /// move to another task, and so counts its effects itself.
    #[inline(always)]
    pub(crate) fn begin_unmarked(&mut self, site: &CallSite, mut options: OptionRefs<'_>) -> Scope {
        // The start time matters only if there is a count to restart. So most first attempts read no clock.
        if self.failed() > 0 || options.recoveries.is_some() {
            self.note_start(site);
        }
        options.note_renewals();
        self.observer.begin(site, || options.recoveries.as_deref().map_or(0, Recovery::most_in_a_row));
        #[cfg(feature = "control")]
        if let Some(control) = &options.control {
            control.show_running(self.failed() + 1);
        }
        Scope::of_attempt(site, options.probe())
    }

    /// Notes that an attempt begins now, if `reset_after` may ask how long it has lasted.
    #[inline(always)]
    pub(crate) fn note_start(&mut self, site: &CallSite) {
        let may_restart = site.plan.reset_after.is_some() || site.has_timed_case;
        if let Some(history) = self.history_slot.history_mut().filter(|_| may_restart) {
            history.attempt_began = history.elapsed().into();
        }
    }

    /// Ends the call after a successful attempt. After a first attempt with no budget or breaker, this is one
    /// comparison.
    #[inline(always)]
    pub fn on_success(&self, site: &CallSite, mut options: OptionRefs<'_>) {
        if self.failed() != 0 {
            events::succeeded(site, &self.failed);
        }
        events::count_success(site);
        self.observer.end(Ok(()));
        options.record_success(site);
        #[cfg(feature = "control")]
        if let Some(control) = options.control {
            control.end(Ok(()));
        }
    }

    /// Ends the call without success, and says which hooks the driver must run.
    #[inline(always)]
    pub fn finish(
        &self,
        site: &CallSite,
        mut options: OptionRefs<'_>,
        stop: Stop,
        error: &ErrorText<'_>,
    ) -> Ending {
        if self.flags & IS_PAID != 0 {
            options.refund();
        }
        let is_one_time = site.safety.is_one_time(options.context);
        if is_one_time && stop.work_status != WorkStatus::Over {
            Writes::ONE_CALL.count();
        }
        // The hooks may take their time, and other calls must not wait for that.
        options.end_renewal(None);
        if stop.work_status != WorkStatus::HandedBack {
            events::gave_up(site, &options.names(), self.failed(), &stop, error);
            self.observer.end(Err(stop.reason));
        }
        #[cfg(feature = "control")]
        if let Some(control) = options.control {
            control.end(Err(stop.reason));
        }
        Ending {
            info: GiveUpInfo {
                attempt: self.failed(),
                reason: stop.reason,
                may_have_had_effect: self.may_have_had_effect(),
            },
            is_one_time,
            is_final: stop.work_status == WorkStatus::Over,
            // Where a call further out does the retrying, the work is not over, whatever has stopped this
            // one.
            allows_fallback: stop.allows_fallback
                && stop.work_status == WorkStatus::Over
                && !scope::has(scope::NO_RETRIES),
        }
    }

    /// Runs all the steps between an attempt and its wait. Returns the wait, or the function's result.
    ///
    /// The macro uses this for a function that has no code of its own between the steps, because one call
    /// halves the time to compile it.
    ///
    /// `rule` gives the means to print, classify and match the error. It is a closure so that it is not a
    /// part of the function's future, whose every statement the compiler goes over several times.
    #[inline(always)]
    pub fn after_attempt<R, Value, E, On: Matches<E>, const USES: u8>(
        &mut self,
        site: &CallSite,
        options: (OptionRefs<'_>, Uses<USES>),
        outcome: Outcome<R, Value, E>,
        (notes, writes): (AttemptNotes, AttemptWrites),
        rule: impl FnOnce(TypeTag<E>) -> (TextOf<E>, Classifier<E>, On),
    ) -> ControlFlow<R, Duration> {
        let error = match outcome.result {
            Ok(value) => {
                self.on_success(site, options.0);
                return ControlFlow::Break((outcome.from_value)(value));
            }
            Err(error) => error,
        };
        let (mut options, _) = options;
        let mut options = (USES != 0).then(|| options.only::<USES>());
        self.after_error::<E, USES>(site, options.as_mut(), rule(TypeTag::NEW), (notes.inner, writes), &error)
            .map_break(|info| (outcome.from_error)(error, info))
    }

    /// Classifies the error, and asks `on`. Inlined, this would take registers that every first attempt then
    /// has to save.
    #[cold]
    #[inline(never)]
    fn after_error<E, const USES: u8>(
        &mut self,
        site: &CallSite,
        options: Option<&mut OptionRefs<'_>>,
        (text, classifier, on): (TextOf<E>, Classifier<E>, impl Matches<E>),
        inside: (Effects, AttemptWrites),
        error: &E,
    ) -> ControlFlow<GiveUpInfo, Duration> {
        let context = options.as_ref().and_then(|options| options.context);
        let mut classification = self.earlier(site, context).add_to(classifier.classify(error));
        let is_retried = on.matches(error, &mut classification);
        self.after_failure::<USES>(site, options, (&classification, is_retried), inside, &text(error))
    }

    /// Decides what follows the failure. This part does not depend on the function's types, so a program has
    /// only one copy of it for each set of options that it uses.
    #[cold]
    #[inline(never)]
    fn after_failure<const USES: u8>(
        &mut self,
        site: &CallSite,
        options: Option<&mut OptionRefs<'_>>,
        (classification, is_retried): (&Classification, bool),
        (inner, writes): (Effects, AttemptWrites),
        text: &ErrorText<'_>,
    ) -> ControlFlow<GiveUpInfo, Duration> {
        let mut failure =
            FailedAttempt::error(*classification, AttemptNotes { inner, writes, ..AttemptNotes::NOTHING });
        failure.offer_to_main_rule(|_| is_retried);
        let mut options = options.map_or_else(OptionRefs::none, OptionRefs::only::<USES>);
        match self.decide::<USES>(site, &mut options, &failure, text) {
            Next::Wait(wait) => ControlFlow::Continue(wait),
            Next::Stop(stop) => ControlFlow::Break(self.finish(site, options, stop, text).info),
            Next::Recover => unreachable!("the failure was offered to no recovery"),
        }
    }

    /// Adds what the call knows of its earlier attempts to `notes`. Whether a 409 is transient depends on
    /// that.
    #[inline(always)]
    pub fn add_earlier_attempts(
        &self,
        site: &CallSite,
        context: Option<&Context>,
        notes: AttemptNotes,
    ) -> AttemptNotes {
        AttemptNotes { earlier: self.earlier(site, context), ..notes }
    }

    #[inline(always)]
    fn earlier(&self, site: &CallSite, context: Option<&Context>) -> EarlierAttempts {
        EarlierAttempts { is_repeat: self.may_have_had_effect(), has_key: site.shows_key(context) }
    }

    /// Describes the attempt that runs now, or that runs next.
    #[inline(always)]
    pub fn attempt<'a>(&self, site: &'a CallSite) -> Attempt<'a> {
        Attempt {
            site,
            number: self.failed() + 1,
            deadline: Deadline(
                site.plan.deadline.zip(self.history_slot.history().and_then(|it| it.stopwatch)),
            ),
            follows_effect: self.may_have_had_effect(),
            is_hedge: false,
        }
    }

    /// The error of a call that was not admitted.
    pub fn refused(&self, stop: Stop) -> Refused {
        Refused {
            reason: stop.reason,
            retry_after: stop.asked.or(stop.resume_after).filter(|wait| !wait.is_zero()),
            is_untried: self.failed() == 0 && self.flags & (IS_STORED | MAY_HAVE_HAD_EFFECT) == 0,
        }
    }

    /// Returns what `on_retry` is told.
    #[inline]
    pub fn retry_info(&self, site: &CallSite, wait: Duration) -> RetryInfo {
        RetryInfo { attempt: self.failed(), max_attempts: site.max_attempts(), wait }
    }

    /// Checks the wait against the deadlines again, since `on_retry` may have taken its time.
    pub fn confirm_wait(&self, site: &CallSite, wait: Duration) -> Result<(), Stop> {
        fits(wait, self.attempt(site).deadline.own())?;
        fits(wait, scope::remaining()).map_err(|reason| Stop::for_now(reason, wait))
    }

    /// Runs `sleep`, unless `cancel` or `control` ends it. With neither option, a driver just sleeps.
    #[inline(always)]
    pub fn wait<'a, C: Future<Output = ()> + Unpin, S: IntoFuture>(
        &self,
        mut interrupts: Interrupts<'a, C>,
        pause: Pause,
        sleep: S,
    ) -> Wait<'a, C, S::IntoFuture> {
        interrupts.show(self.failed(), pause);
        interrupts.around(sleep)
    }

    /// The attempts that have failed since the count last began.
    #[inline(always)]
    pub(crate) fn failed(&self) -> u32 {
        self.failed.into()
    }

    #[inline(always)]
    pub(crate) fn set_failed(&mut self, failures: u32) {
        self.failed = M::number(failures);
    }

    #[inline(always)]
    pub(crate) fn count_one_more(&mut self) {
        self.set_failed(self.failed() + 1);
    }

    #[inline(always)]
    pub(super) fn may_have_had_effect(&self) -> bool {
        self.flags & MAY_HAVE_HAD_EFFECT != 0
    }

    /// Notes that an attempt may have had an effect.
    #[inline(always)]
    pub(crate) fn note_effect(&mut self) {
        self.flags |= MAY_HAVE_HAD_EFFECT;
    }
}
