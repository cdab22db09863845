//! A runner's call: the protocol's steps, driven with options that are chosen at run time.

use std::ops::ControlFlow::{self, Break, Continue};
use std::pin::Pin;
use std::time::Duration;

use super::extras::{Boxed, Readiness, Timer};
use crate::classify::{ErrorText, Verdict};
use crate::context::new_context;
use crate::outcome::ResultOrWorkResult;
use crate::parts::cancel::Cancel;
#[cfg(feature = "control")]
use crate::parts::control::Reporter;
use crate::platform::{scope, sleep_by, timeout_by};
use crate::protocol::{Call, Failure, History, Site, Stop};
use crate::{Budget, Context, GiveUpInfo, RetryInfo};

type Question<'a, E, Answer> = Option<Box<dyn FnMut(&E) -> Answer + Send + 'a>>;
type Hook<'a, E, Info> = Option<Box<dyn super::hook::Hook<E, Info> + 'a>>;
type MakeError<E> = fn(Duration) -> E;

/// The options that do not show in a runner's type.
pub(super) struct Options<'a, E> {
    pub(super) site: Site,
    pub(super) classify: fn(&E) -> Verdict,
    pub(super) text: fn(&E) -> ErrorText<'_>,
    pub(super) when: Question<'a, E, bool>,
    pub(super) retry_after: Question<'a, E, Option<Duration>>,
    pub(super) attempt_timeout: Option<(Duration, MakeError<E>)>,
    pub(super) budget: Option<&'a Budget>,
    pub(super) inner_retries: bool,
    pub(super) cancel: Option<Cancel<Boxed<'a, ()>>>,
    #[cfg(feature = "control")]
    pub(super) control: Option<&'a crate::Control>,
    pub(super) on_retry: Hook<'a, E, RetryInfo>,
    pub(super) on_give_up: Hook<'a, E, GiveUpInfo>,
}

impl<E> Options<'_, E> {
    pub(super) fn new(site: Site, classify: fn(&E) -> Verdict) -> Self {
        Self {
            site,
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
}

pub(super) struct Session<'a, E, S> {
    options: Options<'a, E>,
    timer: S,
    call: Call<History>,
    context: Context,
    #[cfg(feature = "control")]
    reporter: Option<Pin<Box<Reporter>>>,
}

/// Every part. It is a macro so that the other fields stay free.
macro_rules! parts {
    ($session:ident) => {{
        let parts = (
            $session.options.cancel.as_mut().map(Pin::new),
            (&mut $session.context, $session.options.budget),
        );
        #[cfg(feature = "control")]
        let parts = (parts, $session.reporter.as_mut().map(Pin::as_mut));
        parts
    }};
}

/// An attempt that did not succeed: a value that is not ready, or an error.
type Miss<V, E> = Result<V, E>;

impl<'a, E, S: Timer> Session<'a, E, S> {
    pub(super) fn start(options: Options<'a, E>, timer: S) -> Self {
        Self {
            call: Call::timed(&options.site),
            context: new_context(),
            #[cfg(feature = "control")]
            reporter: options.control.map(|control| Box::pin(Reporter::new(control))),
            options,
            timer,
        }
    }

    pub(super) async fn run<F, R, U>(mut self, mut until: U, mut start: impl FnMut(&Context) -> F) -> R
    where
        F: Future<Output = R>,
        R: ResultOrWorkResult<Error = E>,
        U: Readiness<R::Value>,
    {
        let (miss, stop) = loop {
            self.call.begin(&self.options.site, parts!(self));
            let (miss, failure) = match self.attempt(&mut start).await.map(R::split) {
                Ok(Ok(value)) => match until.check(value) {
                    Ok(value) => {
                        self.call.succeed(&self.options.site, parts!(self));
                        return R::from_value(value);
                    }
                    Err(value) => (Ok(value), Failure::NOT_READY),
                },
                Ok(Err(error)) => {
                    let failure = self.judge(&error, R::is_final(&error));
                    (Err(error), failure)
                }
                Err(timed_out) => (Err(timed_out), Failure::TIMED_OUT),
            };
            if let Break(end) = self.between(miss, failure).await {
                break end;
            }
        };
        let info = self.call.give_up(&self.options.site, parts!(self), stop, text(self.options.text, &miss));
        if let Some(hook) =
            self.options.on_give_up.as_mut().and_then(|hook| hook.call(miss.as_ref().err(), info))
        {
            hook.await;
        }
        miss.map_or_else(|error| R::from_error(error, info), |value| R::from_value(U::settle_for(value)))
    }

    /// Runs one attempt. The error is that of a timeout.
    async fn attempt<F: Future>(&mut self, start: &mut impl FnMut(&Context) -> F) -> Result<F::Output, E> {
        let (context, inner_retries) = (&self.context, self.options.inner_retries);
        // The closure's own statements are a part of the attempt.
        let attempt = scope::without_inner_retries_if(!inner_retries, async { start(context).await });
        let Some((limit, timed_out)) = self.options.attempt_timeout else { return Ok(attempt.await) };
        let limit = self.call.attempt(&self.options.site).time_limit(limit);
        let timer = self.timer.after(limit);
        timeout_by(timer, attempt).await.map_err(|()| timed_out(limit))
    }

    fn judge(&mut self, error: &E, is_final: bool) -> Failure {
        let Options { classify, retry_after, when, .. } = &mut self.options;
        let verdict = classify(error).hint(retry_after.as_mut().and_then(|hint| hint(error)));
        Failure::new(when.as_mut().map_or(verdict, |when| verdict.retry_if(!is_final && when(error))))
    }

    /// The steps from a failure to the next attempt.
    async fn between<V>(&mut self, miss: Miss<V, E>, failure: Failure) -> ControlFlow<(Miss<V, E>, Stop)> {
        let site = &self.options.site;
        let wait = match self.call.decide(site, parts!(self), failure, text(self.options.text, &miss)) {
            Ok(wait) => wait,
            Err(stop) => return Break((miss, stop)),
        };
        if let Some(hook) = &mut self.options.on_retry {
            if let Some(hook) = { hook.call(miss.as_ref().err(), self.call.retry_info(site, wait)) } {
                hook.await;
            }
            if let Err(stop) = self.call.commit(site, wait) {
                return Break((miss, stop));
            }
        }
        // An error may hold a connection, and only `cancel` would return it.
        let kept = self.options.cancel.is_some().then_some(miss);
        let sleep = sleep_by(wait, |wait| self.timer.after(wait));
        match (self.call.wait(parts!(self), wait, sleep).await, kept) {
            (Err(stop), Some(miss)) => Break((miss, stop)),
            _ => Continue(()),
        }
    }
}

fn text<V, E>(text: fn(&E) -> ErrorText<'_>, miss: &Miss<V, E>) -> ErrorText<'_> {
    miss.as_ref().map_or_else(text, |_| ErrorText::NOT_READY)
}
