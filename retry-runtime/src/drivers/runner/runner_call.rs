//! The loop behind `Runner`, streams, the reqwest middleware and the tower layers that box their future.

use std::ops::ControlFlow::{Break, Continue};
use std::pin::Pin;
use std::sync::Arc;

use super::extras::{MakeTimer, MaybeFallback, Readiness};
use super::options::{MakeError, RunnerOptions};
use crate::classify::ErrorText;
use crate::engine::{
    Admission, Attempt, AttemptNotes, AttemptWrites, Call, Ending, FailedAttempt, History, Interrupts, Next,
    OptionRefs, Pause, Reporter, Scope, Stop, Tracker, Uses, WasCut,
};
use crate::options::attempt_timeout::{TimeLimits, timeout};
use crate::options::context::hedge_context;
use crate::options::hedge::Hedge;
use crate::options::recover::Recovery;
use crate::options::wait_for::{is_met, wait_for};
use crate::outcome::{ResultOrWorkResult, map_err};
use crate::platform::{Moment, sleep_by};
use crate::{Context, GiveUpInfo, TimedOut};

/// A runner's call.
pub(super) struct RunnerCall<'a, E, S> {
    pub(super) options: RunnerOptions<'a, E>,
    /// The deadline from `within`. The caller sets it around everything that this call does.
    pub(super) deadline: Option<Moment>,
    timer: S,
    call: Call<History>,
    /// The scope of the latest attempt, in which a stream's items are polled.
    #[cfg(feature = "stream")]
    scope: Scope,
}

/// An attempt that did not succeed: a value that is not ready, or an error.
pub(super) type Unsuccessful<V, E> = Result<V, E>;
/// The end of a call that did not succeed.
pub(super) type Stopped<V, E> = (Unsuccessful<V, E>, Stop);

impl<'a, E, S: MakeTimer> RunnerCall<'a, E, S> {
    #[cfg_attr(not(feature = "control"), allow(unused_mut))]
    pub(super) fn start(mut options: RunnerOptions<'a, E>, timer: S) -> Self {
        #[cfg(feature = "control")]
        {
            let attach = |control| Box::pin(crate::options::control::ControlHandle::new(control));
            options.option_state.control_handle = options.control.map(attach);
        }
        Self {
            deadline: options.within.map(|time| Moment::after(time, false)),
            call: Call::timed(&options.site),
            #[cfg(feature = "stream")]
            scope: Scope::of_attempt(&options.site, None),
            options,
            timer,
        }
    }

    /// Runs the whole call, with its hooks and its fallback.
    pub(super) async fn run<F, R, U, L>(
        &mut self,
        mut until: U,
        fallback: L,
        mut start: impl FnMut(Option<&Arc<Context>>) -> F,
    ) -> R
    where
        F: Future<Output = R>,
        R: ResultOrWorkResult<Error = E>,
        U: Readiness<R::Value>,
        L: MaybeFallback<E, R>,
    {
        self.options.rules.details = R::details;
        let stopped = match self.retry(None, &mut until, &mut start).await {
            Ok((value, _)) => {
                self.call.on_success(&self.options.site, self.options.option_state.refs());
                return R::from_value(value);
            }
            Err(stopped) => stopped,
        };
        let (result, info) = match self.give_up(stopped).await {
            (Ok(value), _) => return R::from_value(U::settle_for(value)),
            (Err(error), ending) if L::IS_THERE && ending.falls_back(&self.options.site) => {
                (fallback.answer(error, ending.info).await, ending.info)
            }
            (Err(error), ending) => (R::from_error(error, ending.info), ending.info),
        };
        self.map_err(result, info)
    }

    pub(super) fn map_err<R: ResultOrWorkResult<Error = E>>(&mut self, result: R, info: GiveUpInfo) -> R {
        match self.options.map_err.take() {
            Some(map) => map_err(result, info, map),
            None => result,
        }
    }

    /// Makes attempts until one gives a value that is ready. A stream that has broken off passes its failure
    /// in as `failed`.
    pub(super) async fn retry<F, R, U>(
        &mut self,
        mut failed: Option<(Unsuccessful<U::Unready, E>, FailedAttempt)>,
        until: &mut U,
        start: &mut impl FnMut(Option<&Arc<Context>>) -> F,
    ) -> Result<(R::Value, AttemptNotes), Stopped<U::Unready, E>>
    where
        F: Future<Output = R>,
        R: ResultOrWorkResult<Error = E>,
        U: Readiness<R::Value>,
    {
        loop {
            if let Some((unsuccessful, failure)) = failed.take() {
                self.after_failure(unsuccessful, failure).await?;
            }
            let (result, notes) = if let Some(index) = Recovery::due(&self.options.option_state.recoveries) {
                let (Err(error), notes) = self.recover(index).await else { continue };
                (Err(error), notes)
            } else {
                self.admit().await?;
                loop {
                    match self.attempt(start, until).await {
                        Ok(ended) => break ended,
                        Err(cut) => self.on_cut(cut),
                    }
                }
            };
            failed = Some(match result.map(|value| until.check(value)) {
                Ok(Break(value)) => return Ok((value, notes)),
                Ok(Continue((unready, hint))) => (Ok(unready), FailedAttempt::not_ready(hint, notes)),
                Err(error) => {
                    let failure =
                        self.judge(&error, AttemptNotes { has_not_opened: U::OPENS_STREAM, ..notes });
                    (Err(error), failure)
                }
            });
        }
    }

    pub(super) fn on_cut(&mut self, cut: WasCut) {
        self.call.on_cut(cut, self.options.option_state.refs());
    }

    /// Offers the latest attempt's error to the rules.
    pub(super) fn judge(&mut self, error: &E, notes: AttemptNotes) -> FailedAttempt {
        let RunnerOptions { site, option_state, rules, .. } = &mut self.options;
        rules.judge(error, self.call.add_earlier_attempts(site, option_state.context.as_deref(), notes))
    }

    /// Waits until nothing holds the next attempt back.
    async fn admit<V>(&mut self) -> Result<(), Stopped<V, E>> {
        let goes_on = Recovery::has_succeeded(&self.options.option_state.recoveries);
        let Some(refuse) = self.options.refuse.filter(|_| !goes_on) else { return Ok(()) };
        // The future is boxed so that it adds nothing to the size of calls that are never held.
        Box::pin(self.hold()).await.map_err(|stop| (Err(refuse(self.call.refused(stop))), stop))
    }

    async fn hold(&mut self) -> Result<(), Stop> {
        loop {
            let RunnerOptions { site, option_state, cancel, wait_for: condition, .. } = &mut self.options;
            if let Some(mut condition) = condition.as_mut().and_then(|condition| condition.call(None, ())) {
                let (attempt, timer) = (self.call.attempt(site), |wait| self.timer.after(wait));
                if !is_met(condition.as_mut()).await
                    && !wait_for(attempt, option_state.interrupts(cancel), true, timer, condition).await?
                {
                    continue;
                }
            }
            let (pause, release) = match self.call.before_attempt(site, option_state.refs()) {
                Admission::Run => return Ok(()),
                Admission::Hold(pause, release) => (pause, release),
                Admission::Stop(stop) => return Err(stop),
            };
            let sleep = release.or(sleep_by(pause.wait, |wait| self.timer.after(wait)));
            self.call.wait(option_state.interrupts(cancel), pause, sleep).await?;
        }
    }

    /// Runs one attempt, or two if it is hedged.
    async fn attempt<F, R>(
        &mut self,
        start: &mut impl FnMut(Option<&Arc<Context>>) -> F,
        until: &mut impl Readiness<R::Value>,
    ) -> Result<(Result<R::Value, E>, AttemptNotes), WasCut>
    where
        F: Future<Output = R>,
        R: ResultOrWorkResult<Error = E>,
    {
        let attempt_timer = AttemptTimer::new(&self.options, &self.timer);
        let RunnerOptions { site, option_state, rules, hedge, cancel, wait_for, .. } = &mut self.options;
        let scope: Scope = self.call.begin(site, option_state.refs());
        #[cfg(feature = "stream")]
        {
            self.scope = scope;
        }
        if let Some(refusal) = attempt_timer.no_time_left(&self.call.attempt(site)) {
            return Ok(refusal);
        }
        // A closure may keep its context, so each attempt gets a new one.
        let first =
            option_state.context.as_ref().map(|earlier| Arc::new(earlier.fork(&self.call.attempt(site))));
        let second = first
            .as_ref()
            .zip(*hedge)
            .map(|(first, _)| Arc::new(hedge_context(first, self.call.attempt(site))));
        option_state.context.clone_from(&first);
        let watch = self.call.watch(site, [first.as_deref(), second.as_deref()]);
        let reporter = Reporter::new(site.safety, first.as_deref());
        let mut start = |attempt: Attempt<'_>| {
            let context = if attempt.is_hedge { second.as_ref() } else { first.as_ref() };
            let work = AttemptNotes::start(scope, || start(context));
            attempt_timer.run(Some(&attempt), context.map(|it| &**it), work)
        };
        let Some(delay) = *hedge else {
            let attempt = watch.run(|| Tracker::start(reporter, || start(self.call.attempt(site))));
            return watch.around(attempt).await.map(with_writes);
        };
        let judge = |result: &Result<R::Value, E>, notes| match result {
            Ok(value) => until.hint_if_unready(value).map(|hint| FailedAttempt::not_ready(hint, notes)),
            Err(error) => Some(rules.judge(error, notes)),
        };
        let timer = |delay| {
            let delay = self.timer.after(delay);
            async move {
                delay.await;
                if let Some(condition) = wait_for.as_mut().and_then(|condition| condition.call(None, ())) {
                    condition.await;
                }
            }
        };
        let hedge = Hedge::new(Interrupts::new(Pin::new(cancel)), second.as_deref(), start, judge);
        // The future is boxed so that it adds nothing to the size of calls that have no hedge.
        let both = || Box::pin(self.call.hedged(site, option_state.refs(), (delay, timer), hedge));
        let both = watch.run(|| Tracker::start(reporter, both));
        watch.around(both).await.map(with_writes)
    }

    /// Runs the `with` of the recovery that is due.
    async fn recover(&mut self, index: usize) -> (Result<(), E>, AttemptNotes) {
        let attempt_timer = AttemptTimer::new(&self.options, &self.timer);
        let RunnerOptions { option_state, recoveries, .. } = &mut self.options;
        let work = AttemptNotes::around(option_state.refs().begin_recovery(), async {
            let Some(with) = recoveries[index].call(None, ()) else { return Ok(()) };
            with.await.map_or(Ok(()), Err)
        });
        let (ended, writes) = Tracker::around((), attempt_timer.run(None, None, work)).await;
        if ended.0.is_ok() {
            option_state.refs().end_recovery(writes);
        }
        writes.add_to(ended)
    }

    /// Runs the steps after a failure, until a recovery or an attempt is due.
    async fn after_failure<V>(
        &mut self,
        unsuccessful: Unsuccessful<V, E>,
        failure: FailedAttempt,
    ) -> Result<(), Stopped<V, E>> {
        let mut next = self.on_failure(&unsuccessful, &failure);
        if matches!(next, Next::Recover) && !self.options.option_state.renewers.is_empty() {
            let RunnerOptions { site, option_state, cancel, attempt_timeout, .. } = &mut self.options;
            let (cancel, timer) = (Interrupts::new(Pin::new(cancel)), &self.timer);
            let limit = (attempt_timeout.map(|(time, _)| time), |time| timer.after(time));
            if let Some(failure) =
                Box::pin(self.call.wait_for_renewal(site, option_state.refs(), cancel, limit)).await
            {
                next = self.on_failure(&unsuccessful, &failure);
            }
        }
        let RunnerOptions { site, on_retry, has_cancel, .. } = &mut self.options;
        let wait = match next {
            Next::Wait(wait) => wait,
            Next::Stop(stop) => return Err((unsuccessful, stop)),
            Next::Recover => return Ok(()),
        };
        if let Some(hook) = on_retry {
            if let Some(hook) = { hook.call(unsuccessful.as_ref().err(), self.call.retry_info(site, wait)) } {
                hook.await;
            }
            if let Err(stop) = self.call.confirm_wait(site, wait) {
                return Err((unsuccessful, stop));
            }
        }
        // An error may hold a connection, so it is dropped before the wait unless `cancel` could need to
        // return it.
        let kept = has_cancel.then_some(unsuccessful);
        self.wait(Pause::retry(wait))
            .await
            .or_else(|stop| kept.map_or(Ok(()), |unsuccessful| Err((unsuccessful, stop))))
    }

    fn on_failure<V>(&mut self, unsuccessful: &Unsuccessful<V, E>, failure: &FailedAttempt) -> Next {
        let text = self.text_of(unsuccessful);
        let RunnerOptions { site, option_state, cancel, .. } = &mut self.options;
        let refs = OptionRefs { is_cancelled: Pin::new(cancel).has_finished(), ..option_state.refs() };
        self.call.on_failure(site, (refs, Uses::ANY), failure, &text)
    }

    fn text_of<'m, V>(&self, unsuccessful: &'m Unsuccessful<V, E>) -> ErrorText<'m> {
        match unsuccessful {
            Ok(_) if self.options.reopens => ErrorText::Display(&"the stream has ended"),
            Ok(_) => ErrorText::NOT_READY,
            Err(error) => (self.options.text)(error),
        }
    }

    async fn wait(&mut self, pause: Pause) -> Result<(), Stop> {
        let sleep = sleep_by(pause.wait, |wait| self.timer.after(wait));
        self.call.wait(self.options.option_state.interrupts(&mut self.options.cancel), pause, sleep).await
    }

    pub(super) async fn give_up<V>(
        &mut self,
        (unsuccessful, stop): Stopped<V, E>,
    ) -> (Unsuccessful<V, E>, Ending) {
        let ending = {
            let text = self.text_of(&unsuccessful);
            self.call.finish(&self.options.site, self.options.option_state.refs(), stop, &text)
        };
        let on_give_up = &mut self.options.on_give_up;
        if let Some(hook) =
            on_give_up.as_mut().and_then(|hook| hook.call(unsuccessful.as_ref().err(), ending.info))
        {
            hook.await;
        }
        (unsuccessful, ending)
    }
}

/// A stream's attempt goes on after it has opened the stream.
#[cfg(feature = "stream")]
impl<E, S: MakeTimer> RunnerCall<'_, E, S> {
    /// Awaits more of the attempt, under the same limits. `so_far` has the notes of its earlier parts.
    pub(super) async fn go_on<T>(
        &mut self,
        so_far: &AttemptNotes,
        more: impl Future<Output = Result<T, E>>,
    ) -> Result<(Result<T, E>, AttemptNotes), WasCut> {
        let (attempt_timer, attempt) =
            (AttemptTimer::new(&self.options, &self.timer), self.call.attempt(&self.options.site));
        let watch = self.call.watch_stream(&self.options.site, so_far.has_items);
        let reporter = Reporter::resume(self.options.site.safety, so_far.writes.own);
        let more = attempt_timer.run(Some(&attempt), None, AttemptNotes::around(self.scope, more));
        watch.around(Tracker::resume(reporter, so_far.writes.inner, more)).await.map(with_writes)
    }

    /// Tells the budget and the breaker that the peer is serving this attempt.
    pub(super) fn record_success(&mut self) {
        self.options.option_state.refs().record_success(&self.options.site);
    }

    /// Ends the call with a success. If that `is_recorded` already, the budget and the breaker are not told
    /// again.
    pub(super) fn succeed(&mut self, is_recorded: bool) {
        let refs = self.options.option_state.refs();
        let refs = if is_recorded { OptionRefs { budget: None, breaker: None, ..refs } } else { refs };
        self.call.on_success(&self.options.site, refs);
    }
}

/// Adds to an attempt's notes what its `Tracker` has found.
fn with_writes<T>((ended, writes): ((T, AttemptNotes), AttemptWrites)) -> (T, AttemptNotes) {
    writes.add_to(ended)
}

/// A runner's `attempt_timeout`, if it has one, and its timer.
struct AttemptTimer<'s, E, S> {
    limits: Option<(TimeLimits, MakeError<TimedOut, E>)>,
    timer: &'s S,
}

impl<'s, E, S: MakeTimer> AttemptTimer<'s, E, S> {
    fn new(options: &RunnerOptions<'_, E>, timer: &'s S) -> Self {
        let limits =
            |(attempt_timeout, error)| (TimeLimits { attempt_timeout, within: options.within }, error);
        Self { limits: options.attempt_timeout.map(limits), timer }
    }

    /// Returns the outcome of an attempt that has no time left and may not begin.
    fn no_time_left<V>(&self, attempt: &Attempt<'_>) -> Option<(Result<V, E>, AttemptNotes)> {
        let (limits, error) = self.limits?;
        limits
            .no_time_left(attempt)
            .map(|timed_out| (Err(error(timed_out)), AttemptNotes::not_begun(timed_out)))
    }

    /// Awaits the `work` of an attempt, or of a recovery if `attempt` is `None`. It is dropped once its time
    /// has passed with no progress.
    fn run<R: ResultOrWorkResult<Error = E>, F: Future<Output = (R, AttemptNotes)>>(
        &self,
        attempt: Option<&Attempt<'_>>,
        context: Option<&'s Context>,
        work: F,
    ) -> impl Future<Output = (Result<R::Value, E>, AttemptNotes)> + use<'s, R, F, E, S> {
        let timer = self.timer;
        let limit = |limits: TimeLimits| attempt.map_or(limits.for_recovery(), |it| limits.for_attempt(it));
        let limited = self.limits.map(|(limits, error)| (limits, error, limit(limits)));
        async move {
            let (outcome, notes) = match limited {
                None => work.await,
                Some((limits, error, limit)) => {
                    let restart =
                        || limits.after_progress(context?).map(|limit| (limit, timer.after(limit.after())));
                    match timeout(limit, |time| timer.after(time), restart, work).await {
                        Ok(ended) => ended,
                        Err(timed_out) => return (Err(error(timed_out)), AttemptNotes::timed_out(timed_out)),
                    }
                }
            };
            (outcome.split(), notes)
        }
    }
}
