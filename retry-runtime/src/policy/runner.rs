//! Retrying a closure, where an attribute does not fit.

use std::fmt;
use std::pin::Pin;
use std::time::Duration;

use crate::classify::{ErrorText, Verdict};
#[cfg(feature = "control")]
use crate::control::Reporter;
use crate::driver::pause::{has_fired, sleep, unless};
use crate::driver::{Call, Fail, Site, Timed, timeout, without_inner_retries};
use crate::outcome::ResultOrWorkResult;
use crate::requirements::FromTimedOut;
use crate::{Budget, GiveUpInfo, Policy, RetryInfo, TimedOut, Transient};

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
    /// The future cannot borrow mutably from the closure; the attribute has no such limit. For other
    /// options, start from [`runner`](Self::runner) or [`runner_when`](Self::runner_when).
    pub fn run<F, R, A>(&self, attempt: A) -> impl Future<Output = R> + use<F, R, A>
    where
        A: FnMut() -> F,
        F: Future<Output = R>,
        R: ResultOrWorkResult<Error: Transient>,
    {
        let policy = *self;
        async move { policy.runner().run(attempt).await }
    }

    /// Prepares a call that retries what its error calls transient, and follows its hints.
    pub fn runner<'a, E: Transient>(&self) -> Runner<'a, E> {
        Runner::new(self, |error| Verdict::of(error))
    }

    /// Prepares a call for an error type without [`Transient`]: it retries the errors that pass `test`.
    ///
    /// It sees no hints unless given [`retry_after`](Runner::retry_after). Where the error has the trait, write
    /// `runner().when(test)`.
    pub fn runner_when<'a, E>(&self, test: impl FnMut(&E) -> bool + Send + 'a) -> Runner<'a, E> {
        Runner::new(self, |_| Verdict::default()).when(test)
    }
}

type Question<'a, E, Answer> = Option<Box<dyn FnMut(&E) -> Answer + Send + 'a>>;
type Hook<'a, E, Info> = Option<Box<dyn FnMut(&E, Info) + Send + 'a>>;
type MakeError<E> = fn(Duration) -> E;

/// One call of a closure under a [`Policy`]. Each method is [the option](macro@crate::retry) of its name.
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
///     .log_error()
///     .budget(&BUDGET)
///     .attempt_timeout(Duration::from_secs(5))
///     .run(|| async { std::env::current_dir() })
///     .await?;
/// # assert!(here.is_dir()); Ok(()) }
/// ```
#[must_use = "a runner does nothing until `run` is awaited"]
pub struct Runner<'a, E> {
    site: Site,
    classify: fn(&E) -> Verdict,
    text: fn(&E) -> ErrorText<'_>,
    when: Question<'a, E, bool>,
    retry_after: Question<'a, E, Option<Duration>>,
    attempt_timeout: Option<(Duration, MakeError<E>)>,
    budget: Option<&'a Budget>,
    inner_retries: bool,
    cancel: Option<Pin<Box<dyn Future<Output = ()> + Send + 'a>>>,
    #[cfg(feature = "control")]
    control: Option<&'a crate::Control>,
    on_retry: Hook<'a, E, RetryInfo>,
    on_give_up: Hook<'a, E, GiveUpInfo>,
}

impl<'a, E> Runner<'a, E> {
    fn new(policy: &Policy, classify: fn(&E) -> Verdict) -> Self {
        Self {
            site: Site::new("run", policy.plan),
            classify,
            text: |_| ErrorText::Absent,
            when: None,
            retry_after: None,
            attempt_timeout: None,
            budget: None,
            inner_retries: true,
            cancel: None,
            #[cfg(feature = "control")]
            control: None,
            on_retry: None,
            on_give_up: None,
        }
    }

    /// Names the call in events and metrics. The default is `run`.
    pub fn name(mut self, name: &'static str) -> Self {
        self.site.name = name;
        self
    }

    /// Puts the error's text in events. It is off at first, since an error need not be `Display`.
    pub fn log_error(self) -> Self
    where
        E: fmt::Display,
    {
        Self { text: |error| ErrorText::Display(error), ..self }
    }

    /// Retries the errors that pass `test`, in place of those that are transient.
    pub fn when(self, test: impl FnMut(&E) -> bool + Send + 'a) -> Self {
        Self { when: Some(Box::new(test)), ..self }
    }

    /// Reads the other side's hint from an error.
    pub fn retry_after(self, hint: impl FnMut(&E) -> Option<Duration> + Send + 'a) -> Self {
        Self { retry_after: Some(Box::new(hint)), ..self }
    }

    /// Drops an attempt that runs longer than `limit`, and retries.
    pub fn attempt_timeout(self, limit: Duration) -> Self
    where
        E: From<TimedOut>,
    {
        Self { attempt_timeout: Some((limit, E::timed_out)), ..self }
    }

    /// With `false`, retries only errors that [had no effect](Transient::had_no_effect).
    pub fn idempotent(mut self, idempotent: bool) -> Self
    where
        E: Transient,
    {
        self.site.idempotent = idempotent;
        Self { classify: |error| Verdict::of(error), ..self }
    }

    /// Pays for retries from `budget`.
    pub fn budget(self, budget: &'a Budget) -> Self {
        Self { budget: Some(budget), ..self }
    }

    /// With `false`, annotated functions awaited inside an attempt make one attempt each.
    pub fn inner_retries(self, inner_retries: bool) -> Self {
        Self { inner_retries, ..self }
    }

    /// Ends a wait when `cancel` finishes, and returns the last error.
    pub fn cancel(self, cancel: impl Future + Send + 'a) -> Self {
        Self { cancel: Some(Box::pin(async { drop(cancel.await) })), ..self }
    }

    /// Shows the call's status on `control`, which can also end a wait.
    #[cfg(feature = "control")]
    pub fn control(self, control: &'a crate::Control) -> Self {
        Self { control: Some(control), ..self }
    }

    /// Calls `hook` before each wait.
    pub fn on_retry(self, hook: impl FnMut(&E, RetryInfo) + Send + 'a) -> Self {
        Self { on_retry: Some(Box::new(hook)), ..self }
    }

    /// Calls `hook` when the call stops without succeeding.
    pub fn on_give_up(self, hook: impl FnMut(&E, GiveUpInfo) + Send + 'a) -> Self {
        Self { on_give_up: Some(Box::new(hook)), ..self }
    }

    /// Makes the call, and returns its success or its last error.
    pub async fn run<F, R>(mut self, mut attempt: impl FnMut() -> F) -> R
    where
        F: Future<Output = R>,
        R: ResultOrWorkResult<Error = E>,
    {
        let mut call = Call::timed(&self.site);
        #[cfg(feature = "control")]
        let reporter = self.control.map(Reporter::new);
        let (error, stop) = loop {
            call.begin(&self.site);
            #[cfg(feature = "control")]
            reporter.iter().for_each(|reporter| reporter.running(call.attempt()));
            let (error, verdict) = match self.attempt(&call, &mut attempt).await {
                Err(failure) => failure,
                Ok(value) => {
                    call.succeeded(&self.site);
                    self.budget.into_iter().for_each(Budget::earn);
                    #[cfg(feature = "control")]
                    reporter.into_iter().for_each(Reporter::succeeded);
                    return R::from_value(value);
                }
            };
            let wait = match self.decide(&mut call, &error, verdict) {
                Ok(wait) => wait,
                Err(stop) => break (error, stop),
            };
            let pause = sleep(wait);
            #[cfg(feature = "control")]
            let pause = Reporter::maybe_waiting(reporter.as_ref(), call.attempt(), wait, pause);
            let Some(cancel) = &mut self.cancel else {
                // It may hold a connection, and only `cancel` would return it.
                drop(error);
                pause.await;
                continue;
            };
            if unless(cancel.as_mut(), pause).await.is_none() {
                let stop = call.cancelled(&self.site, (self.text)(&error));
                break (error, stop);
            }
        };
        let info = call.give_up_info(stop);
        self.on_give_up.iter_mut().for_each(|hook| hook(&error, info));
        #[cfg(feature = "control")]
        reporter.into_iter().for_each(|reporter| reporter.stopped(stop.reason));
        R::from_error(error, info)
    }

    async fn attempt<F, R>(
        &mut self,
        call: &Call<Timed>,
        start: &mut impl FnMut() -> F,
    ) -> Result<R::Value, (E, Verdict)>
    where
        F: Future<Output = R>,
        R: ResultOrWorkResult<Error = E>,
    {
        let inner_retries = self.inner_retries;
        let attempt =
            async { if inner_retries { start().await } else { without_inner_retries(start()).await } };
        let outcome = match self.attempt_timeout {
            None => attempt.await,
            Some((limit, timed_out)) => {
                let limit = call.time_limit(&self.site, limit);
                timeout(limit, attempt).await.map_err(|_| (timed_out(limit), Verdict::RETRY))?
            }
        };
        outcome.split().map_err(|error| {
            let mut verdict =
                (self.classify)(&error).hint(self.retry_after.as_mut().and_then(|hint| hint(&error)));
            if let Some(when) = &mut self.when {
                verdict = verdict.retry_if(!R::is_final(&error) && when(&error));
            }
            (error, verdict)
        })
    }

    fn decide(
        &mut self,
        call: &mut Call<Timed>,
        error: &E,
        verdict: Verdict,
    ) -> Result<Duration, crate::engine::Stop> {
        let verdict =
            verdict.cancelled(self.cancel.as_mut().is_some_and(|cancel| has_fired(cancel.as_mut())));
        let wait = call.fail(&self.site, &verdict, &(self.text)(error), self.budget)?;
        if let Some(hook) = &mut self.on_retry {
            hook(error, call.retry_info(&self.site, wait));
            call.confirm(&self.site, wait, (self.text)(error))?;
        }
        Ok(wait)
    }
}

impl<E> fmt::Debug for Runner<'_, E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let policy = Policy { plan: self.site.plan };
        f.debug_struct("Runner")
            .field("name", &self.site.name)
            .field("policy", &policy)
            .finish_non_exhaustive()
    }
}
