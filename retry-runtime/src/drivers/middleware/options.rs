//! The middleware options that hold the user's code or a timer. Each request passes them to a [`Runner`] of
//! its own.

use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use retry_runtime_policy::{MAX_CASES, MAX_RECOVERIES, Plan};

use super::failed::{Client, RequestError};
use super::{Failed, Repeat};
use crate::engine::CallSite;
use crate::{Context, GiveUpInfo, Policy, Refused, Renewal, RetryInfo, Runner, TimedOut};

type FailureTest<E> = Arc<dyn Fn(Failed<'_, E>) -> bool + Send + Sync>;
type FailureHook<E, Info> = Arc<dyn Fn(Failed<'_, E>, Info) + Send + Sync>;
type With<E> = Arc<dyn Fn() -> Pin<Box<dyn Future<Output = Result<(), E>> + Send>> + Send + Sync>;

/// In a layer's type, stands for hooks, `attempt_timeout`, `case` or `recover`, on errors of type `E`.
#[cfg_attr(not(feature = "tower"), allow(unreachable_pub, reason = "only the tower layer's type has it"))]
pub struct Options<E> {
    cases: Vec<(FailureTest<E>, Policy)>,
    recoveries: Vec<RecoverSetting<E>>,
    attempt_timeout: Option<(Duration, FromTimeout<E>)>,
    pub(crate) on_retry: Option<FailureHook<E, RetryInfo>>,
    pub(crate) on_give_up: Option<FailureHook<E, GiveUpInfo>>,
}

type FromTimeout<E> = fn(TimedOut) -> E;

struct RecoverSetting<E> {
    test: FailureTest<E>,
    with: With<E>,
    no_effect: bool,
    shared: Option<Renewal>,
}

impl<E> Options<E> {
    #[track_caller]
    pub(crate) fn add_case(&mut self, test: FailureTest<E>, policy: Policy) {
        assert!(self.cases.len() < MAX_CASES, "{}", retry_runtime_policy::TOO_MANY_CASES);
        self.cases.push((test, policy));
    }

    #[track_caller]
    pub(crate) fn add_recovery<F, T, Error>(
        &mut self,
        test: FailureTest<E>,
        with: impl Fn() -> F + Send + Sync + 'static,
    ) where
        F: Future<Output = Result<T, Error>> + Send + 'static,
        Error: Into<E>,
    {
        assert!(self.recoveries.len() < MAX_RECOVERIES, "{}", retry_runtime_policy::TOO_MANY_RECOVERIES);
        let with: With<E> = Arc::new(move || {
            let recovery = with();
            Box::pin(async { recovery.await.map(drop).map_err(Into::into) })
        });
        self.recoveries.push(RecoverSetting { test, with, no_effect: false, shared: None });
    }

    #[track_caller]
    pub(crate) fn set_no_effect(&mut self) {
        self.recoveries
            .last_mut()
            .expect("`no_effect` belongs to a `recover`; call it after one")
            .no_effect = true;
    }

    #[track_caller]
    pub(crate) fn share(&mut self, renewal: &Renewal) {
        let recovery =
            self.recoveries.last_mut().expect("`shared` belongs to a `recover`; call it after one");
        recovery.shared = Some(renewal.clone());
    }

    #[track_caller]
    pub(crate) fn limit_attempts(&mut self, limit: Duration, error: FromTimeout<E>) {
        if let Err(message) = retry_runtime_policy::check_attempt_timeout(limit) {
            panic!("{message}");
        }
        self.attempt_timeout = Some((limit, error));
    }

    /// Makes the attempts of one request. `attempt` is given a context only if the request `needs_context`.
    pub(crate) async fn call<'a, C, F>(
        &'a self,
        client: &'a C,
        RequestOptions { plan, repeat, has_copy, needs_context, refusal }: RequestOptions<E>,
        attempt: impl FnMut(Option<&Arc<Context>>) -> F,
    ) -> Result<C::Reply, E>
    where
        C: Client<Error = E>,
        F: Future<Output = Result<C::Reply, Box<RequestError<'a, C>>>>,
    {
        let runner = self.runner(client, client.settings().site_for(plan, repeat, has_copy), has_copy);
        let runner = if needs_context { runner.with_context() } else { runner };
        runner.call(attempt).await.or_else(|failure| match (*failure, self.attempt_timeout, refusal) {
            (RequestError::Sent { result, .. }, ..) => result,
            (RequestError::Recovery { error, .. }, ..) => Err(error),
            (RequestError::TimedOut(timed_out), Some((_, error)), _) => Err(error(timed_out)),
            (RequestError::Refused(refused), _, Some(error)) => Err(error(refused)),
            _ => unreachable!("each option that makes such an error has brought its conversion"),
        })
    }

    fn runner<'a, C: Client<Error = E>>(
        &'a self,
        client: &'a C,
        site: CallSite,
        has_copy: bool,
    ) -> Runner<'a, Box<RequestError<'a, C>>> {
        let settings = client.settings();
        let mut runner = Runner::<Box<RequestError<'a, C>>>::new(
            site,
            |failure| failure.classification(),
            |failure, classification| failure.is_retried(classification),
            |failure| failure.text(),
        );
        if !settings.has_error_text {
            runner = runner.without_error_text();
        }
        runner = settings.budget().into_iter().fold(runner, Runner::budget);
        runner = settings.breaker().into_iter().fold(runner, Runner::breaker);
        runner = settings.cooldown().into_iter().fold(runner, Runner::cooldown);
        if let Some((limit, _)) = self.attempt_timeout {
            runner = runner.attempt_timeout(limit);
        }
        if let Some(hook) = &self.on_retry {
            runner = runner.on_retry(move |failure, info| _ = failure.show(|failed| hook(failed, info)));
        }
        if let Some(hook) = &self.on_give_up {
            runner = runner.on_give_up(move |failure, info| _ = failure.show(|failed| hook(failed, info)));
        }
        // The remaining options would send the request again, which is impossible without a copy.
        if !has_copy {
            return runner;
        }
        for (test, policy) in &self.cases {
            runner = runner.case(move |failure| failure.show(&**test) == Some(true), *policy);
        }
        for RecoverSetting { test, with, no_effect, shared } in &self.recoveries {
            let recover = move || async move {
                with().await.map_err(|error| Box::new(RequestError::Recovery { error, client }))
            };
            runner = runner.recover(move |failure| failure.show(&**test) == Some(true), recover);
            runner = if *no_effect { runner.no_effect() } else { runner };
            runner = shared.iter().fold(runner, Runner::shared);
        }
        runner
    }
}

/// What is known of one request before it is sent.
pub(crate) struct RequestOptions<E> {
    pub(crate) plan: Plan,
    pub(crate) repeat: Repeat,
    /// The request could be cloned, and so can be sent again.
    pub(crate) has_copy: bool,
    pub(crate) needs_context: bool,
    /// Converts a `Refused` into the client's error. It is present if there is a breaker or a cooldown.
    pub(crate) refusal: Option<fn(Refused) -> E>,
}

impl<E> Default for Options<E> {
    fn default() -> Self {
        Self {
            cases: Vec::new(),
            recoveries: Vec::new(),
            attempt_timeout: None,
            on_retry: None,
            on_give_up: None,
        }
    }
}

impl<E> Clone for Options<E> {
    fn clone(&self) -> Self {
        let copy = |it: &RecoverSetting<E>| RecoverSetting {
            test: Arc::clone(&it.test),
            with: Arc::clone(&it.with),
            no_effect: it.no_effect,
            shared: it.shared.clone(),
        };
        Self {
            cases: self.cases.clone(),
            recoveries: self.recoveries.iter().map(copy).collect(),
            attempt_timeout: self.attempt_timeout,
            on_retry: self.on_retry.clone(),
            on_give_up: self.on_give_up.clone(),
        }
    }
}

impl<E> std::fmt::Debug for Options<E> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Options").finish_non_exhaustive()
    }
}

/// Writes the builder methods for these options. `$error` is the client's error, and `with_options` must
/// return a `$builder`.
macro_rules! option_setters {
    ($error:ty, $builder:ty, [$($generic:ident)?] where $($bounds:tt)*) => {
        /// Retries the failures that pass `test` under `policy`, with a count of their own. The first case
        /// that matches takes the failure.
        ///
        /// # Panics
        ///
        /// If there are more than 8.
        #[track_caller]
        pub fn case<$($generic)?>(
            self,
            test: impl Fn($crate::http::Failed<'_, $error>) -> bool + Send + Sync + 'static,
            policy: $crate::Policy,
        ) -> $builder where $($bounds)* {
            let mut builder = self.with_options();
            builder.options.add_case(std::sync::Arc::new(test), policy);
            builder
        }

        /// After a failure that passes `test`, awaits what `with` returns and sends the request again at
        /// once. It does so once in a row; add it again for more.
        ///
        /// A request that is not idempotent, such as a POST, is sent again only if
        /// [`no_effect`](Self::no_effect) follows. To change the request, as by a new token, add a middleware
        /// after this one. If `with` fails with an error that is retried, that is a failed attempt. Otherwise
        /// the request ends with that error.
        ///
        /// # Panics
        ///
        /// If there are more than 32.
        #[track_caller]
        pub fn recover<$($generic,)? F, Value, Cause>(
            self,
            test: impl Fn($crate::http::Failed<'_, $error>) -> bool + Send + Sync + 'static,
            with: impl Fn() -> F + Send + Sync + 'static,
        ) -> $builder
        where
            F: Future<Output = std::result::Result<Value, Cause>> + Send + 'static,
            Cause: Into<$error>,
            $($bounds)*
        {
            let mut builder = self.with_options();
            builder.options.add_recovery(std::sync::Arc::new(test), with);
            builder
        }

        /// Promises that the failures which the preceding [`recover`](Self::recover) matches had no effect. A
        /// 401 is such a failure.
        ///
        /// # Panics
        ///
        /// If there is no `recover` before it.
        #[track_caller]
        pub fn no_effect<$($generic)?>(self) -> $builder where $($bounds)* {
            let mut builder = self.with_options();
            builder.options.set_no_effect();
            builder
        }

        /// Makes all requests share one run of the preceding [`recover`](Self::recover), through `renewal`.
        ///
        /// # Panics
        ///
        /// If there is no `recover` before it.
        #[track_caller]
        pub fn shared<$($generic)?>(self, renewal: &$crate::Renewal) -> $builder where $($bounds)* {
            let mut builder = self.with_options();
            builder.options.share(renewal);
            builder
        }

        /// Drops an attempt that has no reply after `limit`, and retries if the request is idempotent.
        ///
        /// # Panics
        ///
        /// If it is zero.
        #[track_caller]
        pub fn attempt_timeout<$($generic)?>(self, limit: std::time::Duration) -> $builder
        where
            $error: From<$crate::TimedOut>,
            $($bounds)*
        {
            let mut builder = self.with_options();
            builder.options.limit_attempts(limit, From::from);
            builder
        }

        /// Calls `hook` before each wait.
        pub fn on_retry<$($generic)?>(
            self,
            hook: impl Fn($crate::http::Failed<'_, $error>, $crate::RetryInfo) + Send + Sync + 'static,
        ) -> $builder where $($bounds)* {
            let mut builder = self.with_options();
            builder.options.on_retry = Some(std::sync::Arc::new(hook));
            builder
        }

        /// Calls `hook` when a request ends without succeeding.
        pub fn on_give_up<$($generic)?>(
            self,
            hook: impl Fn($crate::http::Failed<'_, $error>, $crate::GiveUpInfo) + Send + Sync + 'static,
        ) -> $builder where $($bounds)* {
            let mut builder = self.with_options();
            builder.options.on_give_up = Some(std::sync::Arc::new(hook));
            builder
        }
    };
}

pub(crate) use option_setters;
