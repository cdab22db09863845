//! Retrying a closure, where an attribute does not fit.

mod extras;
mod hook;
mod options;
mod runner_call;
#[cfg(feature = "stream")]
mod stream;

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use extras::{Fallback, MakeTimer, MaybeFallback, Readiness, SleepFn, Until};
use hook::{Awaited, Plain};
use options::RunnerOptions;
use runner_call::RunnerCall;

use crate::classify::{Classification, ErrorText, TextOf, untyped};
use crate::engine::CallSite;
use crate::options::cancel::Cancel;
use crate::options::context::new_context;
use crate::options::recover::{Recovery, Renewer};
use crate::options::within::Within;
use crate::outcome::ResultOrWorkResult;
use crate::{
    Breaker, Budget, Context, Cooldown, GiveUpInfo, Level, Policy, PolicyError, Refused, Renewal, RetryInfo,
    TimedOut, Transient,
};

impl Policy {
    /// Calls `attempt` until it succeeds, fails with an error that is not [`Transient`], or the policy stops.
    ///
    /// ```
    /// # use retry_runtime::Policy;
    /// # #[tokio::main(flavor = "current_thread")] async fn main() -> Result<(), Box<dyn std::error::Error>> {
    /// let policy: Policy = "local_io".parse()?;
    /// let here = policy.run(|| async { std::env::current_dir() }).await?;
    /// # assert!(here.is_dir()); Ok(()) }
    /// ```
    ///
    /// The future cannot borrow mutably from the closure, and the call cannot block. For those, use
    /// [`retrying!`](crate::retrying). For other options, start from [`runner`](Self::runner) or
    /// [`runner_when`](Self::runner_when).
    #[cfg(feature = "tokio")]
    #[cfg_attr(feature = "testing", track_caller)]
    pub fn run<F, R, A>(&self, attempt: A) -> impl Future<Output = R> + use<F, R, A>
    where
        A: FnMut() -> F,
        F: Future<Output = R>,
        R: ResultOrWorkResult<Error: Transient>,
    {
        let site = CallSite::new("run", self.plan);
        async move { Runner::of_transient(site).run(attempt).await }
    }

    /// Prepares a call that retries what its error calls transient, and follows its hints.
    #[cfg_attr(feature = "testing", track_caller)]
    pub fn runner<'a, E: Transient>(&self) -> Runner<'a, E> {
        Runner::of_transient(CallSite::new("run", self.plan))
    }

    /// Prepares a call for an error type without [`Transient`]: it retries the errors that pass `test`.
    ///
    /// It still follows the hints of an error that derives the trait or that this crate knows, also inside a
    /// `Box<dyn Error>` or, with their features, inside anyhow's and eyre's. It cannot look into any other
    /// type, so add [`retry_after`](Runner::retry_after) there. Where the error has the trait, write
    /// `runner().when(test)`.
    #[cfg_attr(feature = "testing", track_caller)]
    pub fn runner_when<'a, E: 'static>(&self, test: impl FnMut(&E) -> bool + Send + 'a) -> Runner<'a, E> {
        Runner::new(CallSite::new("run", self.plan), untyped::classify, |_, _| false, untyped::text)
            .when(test)
    }
}

/// One call of a closure under a [`Policy`]. Each method is [the option](macro@crate::retry) of its name.
///
/// A runner suits options that are chosen at run time. Its attempts cannot borrow `&mut`, it cannot block or
/// be durable, and it has no `on`. [`retrying!`](crate::retrying) can do all that, and checks its options
/// when it is compiled.
///
/// ```
/// use retry_runtime::{Budget, Policy};
/// use std::time::Duration;
///
/// static BUDGET: Budget = Budget::new(50);
///
/// # #[tokio::main(flavor = "current_thread")] async fn main() -> std::io::Result<()> {
/// let here = Policy::local_io()
///     .build()
///     .runner()
///     .name("current_dir")
///     .budget(&BUDGET)
///     .attempt_timeout(Duration::from_secs(5))
///     .run(|| async { std::env::current_dir() })
///     .await?;
/// # assert!(here.is_dir()); Ok(()) }
/// ```
#[must_use = "a runner does nothing until `run` is awaited"]
pub struct Runner<'a, E, U = (), S = (), L = ()> {
    options: RunnerOptions<'a, E>,
    until: U,
    timer: S,
    fallback: L,
}

impl<'a, E> Runner<'a, E> {
    fn of_transient(site: CallSite) -> Self
    where
        E: Transient,
    {
        Self::new(
            site,
            Classification::of,
            |error, classification| classification.finds_transient(error),
            E::__retry_text,
        )
    }

    pub(crate) fn new(
        site: CallSite,
        classify: fn(&E) -> Classification,
        is_transient: fn(&E, &Classification) -> bool,
        text: TextOf<E>,
    ) -> Self {
        Self {
            options: RunnerOptions::new(site, classify, is_transient, text),
            until: (),
            timer: (),
            fallback: (),
        }
    }
}

impl<'a, E, U, S, L> Runner<'a, E, U, S, L> {
    fn with(mut self, change: impl FnOnce(&mut RunnerOptions<'a, E>)) -> Self {
        change(&mut self.options);
        self
    }

    /// Names the call in events and metrics. The default is `run`.
    pub fn name(self, name: &'static str) -> Self {
        self.with(|options| options.site.name = name)
    }

    /// Sets the level of the events that would be `WARN`.
    pub fn level(self, level: Level) -> Self {
        self.with(|options| options.site.level = level)
    }

    /// Puts the error's text in events, for a type whose text a runner cannot find by itself.
    ///
    /// It finds that of a string, and of an error that derives [`Transient`] or that this crate knows.
    pub fn log_error(self) -> Self
    where
        E: fmt::Display,
    {
        self.with(|options| options.text = |error| ErrorText::Display(error))
    }

    /// Leaves the error's text out of events, as `log_error = false` does.
    pub fn without_error_text(self) -> Self {
        self.with(|options| options.text = |_| ErrorText::Absent)
    }

    /// Retries the errors that pass `test`, in place of those that are transient. After those, it repeats
    /// even a POST that has no idempotency key.
    pub fn when(self, test: impl FnMut(&E) -> bool + Send + 'a) -> Self {
        self.with(|options| {
            options.site.names_errors = true;
            options.rules.when = Some(Box::new(test));
        })
    }

    /// Also retries a value that fails `test`. When no attempts are left, the last value is returned.
    ///
    /// `on_retry` and `on_give_up` take an error, so they are not called for such a value.
    /// [`on_retry_async`](Self::on_retry_async) and [`on_give_up_async`](Self::on_give_up_async) are. With
    /// `idempotent(false)` the value is returned at once, since the attempt has had its effect.
    pub fn until<T>(mut self, test: impl FnMut(&T) -> bool + Send + 'a) -> Runner<'a, E, Until<'a, T>, S, L> {
        self.options.site.repeats_requests = true;
        Runner {
            options: self.options,
            until: Until { is_ready: Box::new(test), poll_after: None },
            timer: self.timer,
            fallback: self.fallback,
        }
    }

    /// Retries the errors that pass `test` under `policy`, with a count of their own. The first case that
    /// matches takes the failure. There may be 8.
    pub fn case(self, test: impl FnMut(&E) -> bool + Send + 'a, policy: Policy) -> Self {
        self.with(|options| {
            options.site = options.site.with_case(&policy.plan);
            options.rules.cases.push(Box::new(test));
            options.option_state.cases.push(policy.plan);
        })
    }

    /// After an error that passes `test`, awaits what `with` returns and tries again at once. It does so once
    /// in a row; add it again for more.
    ///
    /// With `idempotent(false)` it takes only errors that had no effect, so follow it with
    /// [`no_effect`](Self::no_effect) for one such as a 401.
    pub fn recover<F, T, Error>(
        self,
        test: impl FnMut(&E) -> bool + Send + 'a,
        mut with: impl FnMut() -> F + Send + 'a,
    ) -> Self
    where
        F: Future<Output = Result<T, Error>> + Send + 'a,
        Error: Into<E>,
    {
        let with = Awaited::new(move |_: Option<&E>, ()| {
            let recovery = with();
            async { recovery.await.err().map(Into::into) }
        });
        self.with(|options| {
            options.rules.recoveries.push(Box::new(test));
            options.recoveries.push(Box::new(with));
            options.option_state.recoveries.push(Recovery::new(1, false));
        })
    }

    /// Promises that the errors which the preceding [`recover`](Self::recover) matches had no effect.
    pub fn no_effect(self) -> Self {
        self.with(|options| match options.option_state.recoveries.last_mut() {
            Some(recovery) => recovery.no_effect = true,
            None => options.mistake = Some("`no_effect` belongs to a `recover`; call it after one"),
        })
    }

    /// Shares the [`recover`](Self::recover) before it with the other calls on `renewal`.
    pub fn shared(self, renewal: &Renewal) -> Self {
        self.with(|options| match options.recoveries.len().checked_sub(1) {
            Some(index) => options.option_state.renewers.push(Renewer::new(index, renewal)),
            None => options.mistake = Some("`shared` belongs to a `recover`; call it after one"),
        })
    }

    /// Returns what `fallback` gives, in the cases where the option `fallback` runs.
    pub fn fallback<F: FnOnce(E, GiveUpInfo) -> A, A: Future>(
        self,
        fallback: F,
    ) -> Runner<'a, E, U, S, Fallback<F>> {
        Runner { options: self.options, until: self.until, timer: self.timer, fallback: Fallback(fallback) }
    }

    /// Changes the error that the call ends with, after any [`fallback`](Self::fallback).
    pub fn map_err(self, map: impl FnOnce(E, GiveUpInfo) -> E + Send + 'a) -> Self {
        self.with(|options| options.map_err = Some(Box::new(map)))
    }

    /// Gives the call a deadline, which the calls inside it inherit. See [`within`](crate::within).
    pub fn within(self, time: Duration) -> Self {
        self.with(|options| options.within = Some(time))
    }

    /// Reads the other side's hint from an error.
    pub fn retry_after(self, hint: impl FnMut(&E) -> Option<Duration> + Send + 'a) -> Self {
        self.with(|options| options.rules.retry_after = Some(Box::new(hint)))
    }

    /// Drops an attempt that runs longer than `limit`, and retries.
    ///
    /// Unlike the attribute, a runner cannot convert the timeout by way of `io::Error`. If another crate's
    /// error does not convert from [`TimedOut`], let the attempt return an error type of your own that holds
    /// either.
    pub fn attempt_timeout(self, limit: Duration) -> Self
    where
        E: From<TimedOut>,
    {
        self.with(|options| options.attempt_timeout = Some((limit, E::from as _)))
    }

    /// With `false`, retries only errors that [had no effect](Transient::had_no_effect). With `true`, repeats
    /// even an attempt that has made a write, such as a POST with no idempotency key.
    pub fn idempotent(self, idempotent: bool) -> Self
    where
        E: Transient,
    {
        self.with(|options| {
            options.site = options.site.with_idempotent(idempotent);
            options.rules.classify = Classification::of;
        })
    }

    /// Pays for retries from `budget`.
    pub fn budget(self, budget: &'a Budget) -> Self {
        self.with(|options| options.option_state.budget = Some(budget))
    }

    /// Asks `breaker` before each attempt, and tells it each result.
    pub fn breaker(self, breaker: &'a Breaker) -> Self
    where
        E: From<Refused>,
    {
        self.with(|options| {
            (options.option_state.breaker, options.refuse) = (Some(breaker), Some(E::from as _))
        })
    }

    /// Shares bans with the other calls on `cooldown`.
    pub fn cooldown(self, cooldown: &'a Cooldown) -> Self
    where
        E: From<Refused>,
    {
        self.with(|options| {
            (options.option_state.cooldown, options.refuse) = (Some(cooldown), Some(E::from as _))
        })
    }

    /// Awaits what `condition` returns before each attempt.
    pub fn wait_for<F: Future<Output = ()> + Send + 'a>(
        self,
        mut condition: impl FnMut() -> F + Send + 'a,
    ) -> Self
    where
        E: From<Refused>,
    {
        let condition = Awaited::new(move |_: Option<&E>, ()| condition());
        self.with(|options| {
            (options.wait_for, options.refuse) = (Some(Box::new(condition) as _), Some(E::from as _))
        })
    }

    /// Starts a second attempt beside one that has no result after `delay`. With `idempotent(false)` it
    /// starts none.
    pub fn hedge(self, delay: Duration) -> Self {
        self.with(|options| options.hedge = Some(delay))
    }

    /// With `false`, annotated functions called inside an attempt make one attempt each.
    pub fn inner_retries(self, inner_retries: bool) -> Self {
        self.with(|options| options.site.inner_retries = inner_retries)
    }

    /// Ends a wait when `cancel` finishes, and returns the last error.
    pub fn cancel(self, cancel: impl Future + Send + 'a) -> Self {
        self.with(|options| {
            (options.cancel, options.has_cancel) =
                (Cancel::new(Box::pin(async { drop(cancel.await) }) as _), true)
        })
    }

    /// Shows the call's status on `control`, which can also end a wait.
    #[cfg(feature = "control")]
    pub fn control(self, control: &'a crate::Control) -> Self {
        self.with(|options| options.control = Some(control))
    }

    /// Waits, and times attempts, by `sleep` in place of tokio's timer.
    pub fn sleep<F: Fn(Duration) -> T, T: IntoFuture>(self, sleep: F) -> Runner<'a, E, U, SleepFn<F>, L> {
        Runner { options: self.options, until: self.until, timer: SleepFn(sleep), fallback: self.fallback }
    }

    /// Calls `hook` before each wait.
    pub fn on_retry(self, hook: impl FnMut(&E, RetryInfo) + Send + 'a) -> Self {
        self.with(|options| options.on_retry = Some(Box::new(Plain(hook))))
    }

    /// Like [`on_retry`](Self::on_retry), but awaits what `hook` returns. The error is `None` for a value
    /// that is not ready.
    pub fn on_retry_async<F>(self, hook: impl FnMut(Option<&E>, RetryInfo) -> F + Send + 'a) -> Self
    where
        F: Future<Output = ()> + Send + 'a,
    {
        self.with(|options| options.on_retry = Some(Box::new(Awaited::new(hook))))
    }

    /// Calls `hook` when the call stops without succeeding.
    pub fn on_give_up(self, hook: impl FnMut(&E, GiveUpInfo) + Send + 'a) -> Self {
        self.with(|options| options.on_give_up = Some(Box::new(Plain(hook))))
    }

    /// Like [`on_give_up`](Self::on_give_up), but awaits what `hook` returns. The error is `None` for a value
    /// that is not ready.
    pub fn on_give_up_async<F>(self, hook: impl FnMut(Option<&E>, GiveUpInfo) -> F + Send + 'a) -> Self
    where
        F: Future<Output = ()> + Send + 'a,
    {
        self.with(|options| options.on_give_up = Some(Box::new(Awaited::new(hook))))
    }

    /// Makes the checks that the attribute makes at compile time. Call it where the values come from outside
    /// the program.
    ///
    /// # Errors
    ///
    /// For each value that makes [`run`](Self::run) panic. It also refuses these options, which would do
    /// nothing. `run` accepts them, since a policy may change while the program runs.
    ///
    /// - a `hedge` beside `max_attempts = 1` or `idempotent(false)`, or one that is at least as long as a
    ///   deadline
    /// - a `within` that is no longer than the first wait
    /// - a `recover` without `no_effect`, beside `idempotent(false)`
    pub fn check(self) -> Result<Self, PolicyError> {
        self.options.check_values().and(self.options.check_together()).map_err(PolicyError::fixed)?;
        Ok(self)
    }

    /// Panics for any option that `run` cannot obey.
    #[track_caller]
    fn checked_for_one_value(self) -> Self {
        assert!(
            !self.options.reopens,
            "`reopen` is for a stream; call `stream` in place of `run`, or remove it"
        );
        self.checked()
    }

    #[track_caller]
    fn checked(self) -> Self {
        match self.options.check_values() {
            Ok(()) => self,
            Err(mistake) => panic!("{mistake}"),
        }
    }

    /// Makes the call, and returns its success or its last error.
    ///
    /// # Panics
    ///
    /// Before any attempt, for an `attempt_timeout` or a `hedge` of zero, a `hedge` that is no shorter than
    /// the `attempt_timeout`, an empty `name`, more than 8 cases or more than 32 recoveries.
    /// [`check`](Self::check) gives an error instead. It also panics after `reopen`, which is for a stream.
    #[track_caller]
    pub fn run<F, R>(self, mut attempt: impl FnMut() -> F) -> impl Future<Output = R>
    where
        F: Future<Output = R>,
        R: ResultOrWorkResult<Error = E>,
        U: Readiness<R::Value>,
        S: MakeTimer,
        L: MaybeFallback<E, R>,
    {
        self.checked_for_one_value().call(move |_| attempt())
    }

    /// Like [`run`](Self::run), but for a closure that takes the attempt's [`Context`].
    ///
    /// # Panics
    ///
    /// As [`run`](Self::run) does.
    #[track_caller]
    pub fn run_with_context<F, R>(self, mut attempt: impl FnMut(Arc<Context>) -> F) -> impl Future<Output = R>
    where
        F: Future<Output = R>,
        R: ResultOrWorkResult<Error = E>,
        U: Readiness<R::Value>,
        S: MakeTimer,
        L: MaybeFallback<E, R>,
    {
        let runner = self.checked_for_one_value().with_context();
        runner.call(move |context| attempt(Arc::clone(context.expect("the runner has been given a context"))))
    }

    pub(crate) fn with_context(self) -> Self {
        self.with(|options| options.option_state.context = Some(new_context().into()))
    }

    pub(crate) async fn call<F, R>(self, start: impl FnMut(Option<&Arc<Context>>) -> F) -> R
    where
        F: Future<Output = R>,
        R: ResultOrWorkResult<Error = E>,
        U: Readiness<R::Value>,
        S: MakeTimer,
        L: MaybeFallback<E, R>,
    {
        let mut runner_call = RunnerCall::start(self.options, self.timer);
        Within::new(runner_call.deadline, runner_call.run(self.until, self.fallback, start)).await
    }
}

impl<'a, E, T, S, L> Runner<'a, E, Until<'a, T>, S, L> {
    /// Reads the other side's hint from a value that is not ready.
    pub fn poll_after(mut self, hint: impl FnMut(&T) -> Option<Duration> + Send + 'a) -> Self {
        self.until.poll_after = Some(Box::new(hint));
        self
    }
}

impl<E, U, S, L> fmt::Debug for Runner<'_, E, U, S, L> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let CallSite { name, plan, .. } = self.options.site;
        f.debug_struct("Runner")
            .field("name", &name)
            .field("policy", &Policy { plan })
            .finish_non_exhaustive()
    }
}
