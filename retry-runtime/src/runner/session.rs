//! A runner's call: the protocol's steps, driven with options that are chosen at run time.

use std::ops::ControlFlow::{Break, Continue};
use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use super::extras::{LastResort, Readiness, Timer};
use super::options::{MakeError, Options};
use crate::classify::ErrorText;
use crate::context::new_context;
use crate::outcome::ResultOrWorkResult;
use crate::parts::breaker::Ticket;
use crate::parts::condition::wait_for;
#[cfg(feature = "control")]
use crate::parts::control::Reporter;
use crate::parts::hedge::{Hedge, hedged};
use crate::platform::{Scope, sleep_by, timeout_by};
use crate::protocol::{Attempt, Call, Failure, History, Pause, Stop};
use crate::{Context, GiveUpInfo};

pub(super) struct Session<'a, E, S> {
    pub(super) options: Options<'a, E>,
    /// What `within` asks, to be put around all that the session does.
    pub(super) scope: Scope,
    timer: S,
    call: Call<History>,
    pub(super) contexts: Contexts,
    ticket: Ticket,
    hedge: Hedge,
    #[cfg(feature = "control")]
    reporter: Option<Pin<Box<Reporter>>>,
    /// The attempt goes on, after a recovery.
    is_recovered: bool,
}

/// The call's context, and the copies that the running attempts have.
pub(super) struct Contexts {
    pub(super) own: Context,
    lent: Vec<Arc<Context>>,
}

impl Contexts {
    pub(super) fn lend(&mut self, attempt: &Attempt<'_>) -> Arc<Context> {
        let fork = Arc::new(self.own.fork(attempt));
        self.lent.push(Arc::clone(&fork));
        fork
    }
}

/// The parts, in the order of the attribute's. They are macros so that the other fields stay free.
macro_rules! parts {
    (admitting $session:ident) => {
        ($session.options.cooldown, $session.options.breaker.map(|breaker| $session.ticket.at(breaker)))
    };
    (shared $session:ident) => {
        (parts!(admitting $session), ($session.options.budget, &mut $session.hedge))
    };
    (waiting $session:ident) => {{
        let cancel = $session.options.cancel.as_mut().map(Pin::new);
        #[cfg(feature = "control")]
        let cancel = (cancel, $session.reporter.as_mut().map(Pin::as_mut));
        cancel
    }};
    ($session:ident) => {
        (parts!(shared $session), (parts!(waiting $session), &mut $session.contexts.own))
    };
}

/// An attempt that did not succeed: a value that is not ready, or an error.
pub(super) type Miss<V, E> = Result<V, E>;
/// The end of a call that did not succeed.
pub(super) type Stopped<V, E> = (Miss<V, E>, Stop);

/// An error, and whether it stands for a timeout.
pub(super) struct Fault<E>(pub(super) E, pub(super) bool);

impl<'a, E, S: Timer> Session<'a, E, S> {
    pub(super) fn start(options: Options<'a, E>, timer: S) -> Self {
        Self {
            scope: options.within.map_or(Scope::NONE, |time| Scope::within(time, false)),
            call: Call::timed(&options.site),
            contexts: Contexts { own: new_context(), lent: Vec::new() },
            ticket: Ticket::default(),
            hedge: Hedge::default(),
            #[cfg(feature = "control")]
            reporter: options.control.map(|control| Box::pin(Reporter::new(control))),
            is_recovered: false,
            options,
            timer,
        }
    }

    pub(super) async fn run<F, R, U, L>(
        &mut self,
        mut until: U,
        fallback: L,
        mut start: impl FnMut(&mut Contexts, &Attempt<'_>) -> F,
    ) -> R
    where
        F: Future<Output = R>,
        R: ResultOrWorkResult<Error = E>,
        U: Readiness<R::Value>,
        L: LastResort<E, R>,
    {
        self.options.rules.is_final = R::is_final;
        let stopped = loop {
            if let Err(stopped) = self.admit().await {
                break stopped;
            }
            let miss = match self
                .attempt(&mut start, |value| until.judge(value))
                .await
                .map(|value| until.check(value))
            {
                Ok(Break(value)) => {
                    self.succeed(false);
                    return R::from_value(value);
                }
                Ok(Continue(unready)) => Ok(unready),
                Err(fault) => Err(fault),
            };
            if let Err(stopped) = self.fail(miss).await {
                break stopped;
            }
        };
        match self.give_up(stopped).await {
            (Ok(value), _) => R::from_value(U::settle_for(value)),
            (Err(error), info) if L::IS_THERE && self.call.falls_back(&self.options.site, info) => {
                fallback.answer(error, info).await
            }
            (Err(error), info) => R::from_error(error, info),
        }
    }

    /// The steps before an attempt.
    pub(super) async fn admit<V>(&mut self) -> Result<(), Stopped<V, E>> {
        if std::mem::take(&mut self.is_recovered) {
            return Ok(());
        }
        if let Some(refuse) = self.options.refuse {
            // Boxed, so that it adds nothing to the size of other calls.
            Box::pin(self.hold()).await.map_err(|stop| (Err(refuse(self.call.refused(stop))), stop))?;
        }
        self.call.begin(&self.options.site, parts!(self));
        Ok(())
    }

    async fn hold(&mut self) -> Result<(), Stop> {
        loop {
            let (site, timer) = (&self.options.site, &self.timer);
            if let Some(condition) =
                self.options.wait_for.as_mut().and_then(|condition| condition.call(None, ()))
            {
                if !wait_for(
                    self.call.attempt(site),
                    parts!(waiting self),
                    true,
                    |wait| timer.after(wait),
                    condition,
                )
                .await?
                {
                    continue;
                }
            }
            let Some(pause) = self.call.admit(site, parts!(shared self))? else { return Ok(()) };
            self.wait(pause).await?;
        }
    }

    /// Runs one attempt, or two if it is hedged.
    pub(super) async fn attempt<F, R>(
        &mut self,
        start: &mut impl FnMut(&mut Contexts, &Attempt<'_>) -> F,
        mut unready: impl FnMut(&R::Value) -> Option<Failure>,
    ) -> Result<R::Value, Fault<E>>
    where
        F: Future<Output = R>,
        R: ResultOrWorkResult<Error = E>,
    {
        let (site, timer, contexts) = (&self.options.site, &self.timer, &mut self.contexts);
        let (scope, attempt_timeout) =
            (Scope { is_inner: !self.options.inner_retries, ..Scope::NONE }, self.options.attempt_timeout);
        let pass = self.ticket.pass();
        let mut start = |attempt: Attempt<'_>| {
            // The closure's own statements are a part of the attempt.
            let future = pass.around(scope.around(scope.enter(|| start(contexts, &attempt))));
            limited(future, limit(attempt_timeout, timer, &attempt))
        };
        let Some(delay) = self.options.hedge else { return start(self.call.attempt(site)).await };
        let judge = |outcome: &Result<R::Value, Fault<E>>| match outcome {
            Ok(value) => unready(value),
            Err(Fault(error, timed_out)) => Some(self.options.rules.judge(site, error, *timed_out)),
        };
        let (delay, condition) = (timer.after(delay), self.options.wait_for.as_mut());
        let delay = async move {
            delay.await;
            if let Some(condition) = condition.and_then(|condition| condition.call(None, ())) {
                condition.await;
            }
        };
        let parts = (parts!(shared self), self.options.cancel.as_mut().map(Pin::new));
        Box::pin(hedged(&mut self.call, site, parts, delay, start, judge)).await
    }

    /// Awaits more of an attempt that has begun, under the same limits.
    #[cfg(feature = "stream")]
    pub(super) fn go_on<F: Future<Output: ResultOrWorkResult<Error = E>>>(
        &self,
        future: F,
    ) -> impl Future<Output = Result<<F::Output as ResultOrWorkResult>::Value, Fault<E>>> + use<F, E, S> {
        let limit = limit(self.options.attempt_timeout, &self.timer, &self.call.attempt(&self.options.site));
        let future = Scope { is_inner: !self.options.inner_retries, ..Scope::NONE }.around(future);
        limited(future, limit)
    }

    /// Tells what callers share that the other side has answered, though the attempt goes on.
    #[cfg(feature = "stream")]
    pub(super) fn answered(&mut self) {
        crate::protocol::Part::end(&mut parts!(shared self), &self.options.site, Ok(()));
    }

    /// What callers share is not told again if the attempt `has_answered`.
    pub(super) fn succeed(&mut self, has_answered: bool) {
        let shared = (!has_answered).then_some(parts!(shared self));
        self.call.succeed(&self.options.site, (shared, parts!(waiting self)));
    }

    /// The steps from a failure to the next attempt.
    pub(super) async fn fail<V>(
        &mut self,
        miss: Result<(V, Failure), Fault<E>>,
    ) -> Result<(), Stopped<V, E>> {
        let (site, text) = (&self.options.site, self.options.text);
        self.contexts.lent.drain(..).for_each(|fork| self.contexts.own.join(&fork));
        let (miss, failure) = match miss {
            Ok((value, failure)) => (Ok(value), failure),
            Err(Fault(error, timed_out)) => {
                let may_recover = !(self.options.rules.is_final)(&error);
                for recovery in self.options.recoveries.iter_mut().filter(move |_| may_recover) {
                    if (recovery.test)(&error)
                        && self.call.recovers(
                            site,
                            self.options.cancel.as_mut().map(Pin::new),
                            &mut recovery.left,
                            text(&error),
                        )
                    {
                        if self.options.refuse.is_some() {
                            let failure = self.options.rules.judge(site, &error, timed_out);
                            self.call.share(site, parts!(admitting self), failure);
                        }
                        drop(error);
                        let limit =
                            limit(self.options.attempt_timeout, &self.timer, &self.call.attempt(site));
                        let with = recovery.with.call(None, ());
                        let with = async {
                            if let Some(with) = with { with.await.map_or(Ok(()), Err) } else { Ok(()) }
                        };
                        let failed = limited(with, limit).await.err().map(|Fault(error, _)| error);
                        self.is_recovered = true;
                        return failed.map_or(Ok(()), |error| Err((Err(error), self.call.recovery_failed())));
                    }
                }
                let failure = self.options.rules.judge(site, &error, timed_out);
                (Err(error), failure)
            }
        };
        let wait = match self.call.decide(site, parts!(self), failure, text_of(text, &miss)) {
            Ok(wait) => wait,
            Err(stop) => return Err((miss, stop)),
        };
        if let Some(hook) = &mut self.options.on_retry {
            if let Some(hook) = { hook.call(miss.as_ref().err(), self.call.retry_info(site, wait)) } {
                hook.await;
            }
            if let Err(stop) = self.call.commit(site, wait) {
                return Err((miss, stop));
            }
        }
        // An error may hold a connection, and only `cancel` would return it.
        let kept = self.options.cancel.is_some().then_some(miss);
        self.wait(Pause::retry(wait)).await.or_else(|stop| kept.map_or(Ok(()), |miss| Err((miss, stop))))
    }

    async fn wait(&mut self, pause: Pause) -> Result<(), Stop> {
        let sleep = sleep_by(pause.wait, |wait| self.timer.after(wait));
        self.call.wait(parts!(waiting self), pause, sleep).await
    }

    pub(super) async fn give_up<V>(&mut self, (miss, stop): Stopped<V, E>) -> (Miss<V, E>, GiveUpInfo) {
        let info =
            self.call.give_up(&self.options.site, parts!(self), stop, text_of(self.options.text, &miss));
        if let Some(hook) =
            self.options.on_give_up.as_mut().and_then(|hook| hook.call(miss.as_ref().err(), info))
        {
            hook.await;
        }
        (miss, info)
    }
}

/// Starts the timer of `attempt_timeout`, if there is one.
fn limit<E, S: Timer>(
    timeout: Option<(Duration, MakeError<Duration, E>)>,
    timer: &S,
    attempt: &Attempt<'_>,
) -> Option<(S::Sleep, impl FnOnce() -> E + use<E, S>)> {
    let (limit, timed_out) = timeout?;
    let limit = attempt.time_limit(limit);
    Some((timer.after(limit), move || timed_out(limit)))
}

/// Awaits `attempt`, but no longer than a timer, which comes with the way to make its error.
async fn limited<R: ResultOrWorkResult>(
    attempt: impl Future<Output = R>,
    limit: Option<(impl Future, impl FnOnce() -> R::Error)>,
) -> Result<R::Value, Fault<R::Error>> {
    let outcome = match limit {
        Some((timer, timed_out)) => {
            timeout_by(timer, attempt).await.map_err(|()| Fault(timed_out(), true))?
        }
        None => attempt.await,
    };
    outcome.split().map_err(|error| Fault(error, false))
}

fn text_of<V, E>(text: fn(&E) -> ErrorText<'_>, miss: &Miss<V, E>) -> ErrorText<'_> {
    miss.as_ref().map_or_else(text, |_| ErrorText::NOT_READY)
}
