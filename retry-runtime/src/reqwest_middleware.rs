//! Retries for every request of a [reqwest-middleware](::reqwest_middleware) client.
//!
//! ```
//! use retry_runtime::reqwest_middleware::RetryMiddleware;
//! use retry_runtime::{Budget, Policy};
//! use std::time::Duration;
//!
//! const POLICY: Policy = Policy::exponential(Duration::from_millis(200)).foreground().max_attempts(4).build();
//! static BUDGET: Budget = Budget::new(50);
//!
//! fn with_retries(client: reqwest::Client) -> reqwest_middleware::ClientWithMiddleware {
//!     let retries = RetryMiddleware::new(POLICY).name("billing").budget(&BUDGET);
//!     reqwest_middleware::ClientBuilder::new(client).with(retries).build()
//! }
//! ```

use std::borrow::Borrow;
use std::fmt;
use std::sync::Arc;

use ::http::Extensions;
use ::reqwest_middleware::{Error, Middleware, Next, Result};
use reqwest::{Request, Response};

use crate::classify::{ErrorText, Link, Reading};
use crate::http::HttpError;
use crate::http::head::Head;
use crate::http::middleware::{Repeat, Settings, setters};
use crate::http::route::{self, Sent};
use crate::integrations::reqwest::last_part_had_no_effect;
use crate::{Breaker, Cooldown, Policy, Refused, Runner};

type ErrorTest = Arc<dyn Fn(&Error) -> bool + Send + Sync>;

/// Retries the replies and `reqwest::Error`s that are [transient](crate::Transient), and obeys hints such as
/// `Retry-After`. A call that gives up returns its last reply or error. Its name in events is `reqwest`.
///
/// A POST, a PATCH or any other method that is not idempotent is repeated only if it has an `Idempotency-Key`, or
/// after a failure that had no effect. A request with a streaming body is sent once. A reply's body is the
/// caller's to read, so a failure there is not retried.
///
/// A server that redirects has acted, so no failure after a redirect counts as having had no effect.
#[derive(Clone)]
#[must_use = "a middleware does nothing until a client is built with it"]
pub struct RetryMiddleware {
    settings: Settings,
    when: Option<ErrorTest>,
}

impl RetryMiddleware {
    /// A middleware that retries under `policy`.
    pub fn new(policy: Policy) -> Self {
        Self { settings: Settings::new("reqwest", policy), when: None }
    }

    setters!();

    /// Retries the errors that pass `test`, in place of the `reqwest::Error`s that are transient. Only this
    /// retries the error of another middleware.
    pub fn when(mut self, test: impl Fn(&Error) -> bool + Send + Sync + 'static) -> Self {
        self.when = Some(Arc::new(test));
        self
    }

    /// Retries the failed replies that pass `test`, in place of those that are transient.
    pub fn when_reply(mut self, test: impl Fn(&HttpError) -> bool + Send + Sync + 'static) -> Self {
        self.settings.when_reply = Some(Arc::new(test));
        self
    }

    /// Asks `breaker` before each attempt, and tells it each result. A call that it stops before an attempt
    /// returns an `Error::Middleware` that holds a [`Refused`].
    pub fn breaker(mut self, breaker: impl Borrow<Breaker> + Send + Sync + 'static) -> Self {
        self.settings.breaker = Some(Arc::new(breaker));
        self
    }

    /// Shares bans with the other calls on `cooldown`, which stops a call as a [`breaker`](Self::breaker) does.
    pub fn cooldown(mut self, cooldown: impl Borrow<Cooldown> + Send + Sync + 'static) -> Self {
        self.settings.cooldown = Some(Arc::new(cooldown));
        self
    }

    /// Sorts the result of a request into a success and a failure.
    fn judge(
        &self,
        (result, sent): (Result<Response>, Sent),
    ) -> std::result::Result<Response, Box<Failed<'_>>> {
        let last_part = match result {
            Ok(reply) if !head(&reply).is_failure() => return Ok(reply),
            Ok(ref reply) => Reading::of(&head(reply)),
            Err(Error::Reqwest(ref error)) => {
                Reading { no_effect: last_part_had_no_effect(error), ..Reading::of(error) }
            }
            Err(Error::Middleware(ref error)) => Reading::of_causes(Link::at(error.as_ref())),
        };
        let (signs, no_effect) = (last_part.signs.or(sent.signs()), sent.had_no_effect(last_part.no_effect));
        Err(Box::new(Failed {
            result,
            reading: Reading { signs, no_effect, ..last_part },
            middleware: Some(self),
        }))
    }

    fn runner(&self, repeat: Repeat) -> Runner<'_, Box<Failed<'_>>> {
        let settings = &self.settings;
        let mut runner = Runner::<Box<Failed<'_>>>::new(
            settings.site_for(repeat),
            |failed| failed.reading,
            |failed, reading| failed.is_retried(reading),
            |failed| ErrorText::Display(failed),
        );
        if !settings.has_error_text {
            runner = runner.without_error_text();
        }
        if let Some(budget) = settings.budget() {
            runner = runner.budget(budget);
        }
        if let Some(breaker) = settings.breaker() {
            runner = runner.breaker(breaker);
        }
        if let Some(cooldown) = settings.cooldown() {
            runner = runner.cooldown(cooldown);
        }
        runner
    }
}

/// A reply with an error status, or an error. The last one is the call's result.
struct Failed<'a> {
    result: Result<Response>,
    reading: Reading,
    /// Absent for a request that was not sent.
    middleware: Option<&'a RetryMiddleware>,
}

impl Failed<'_> {
    fn is_retried(&self, reading: &Reading) -> bool {
        self.middleware.is_some_and(|RetryMiddleware { settings, when }| match (&self.result, when) {
            (Ok(reply), _) => settings.takes(head(reply), reading),
            (Err(error), Some(test)) => test(error),
            (Err(Error::Reqwest(error)), None) => reading.finds_transient(error),
            (Err(Error::Middleware(_)), None) => false,
        })
    }
}

impl From<Refused> for Box<Failed<'_>> {
    fn from(refused: Refused) -> Self {
        Self::new(Failed { result: Err(refused.into()), reading: Reading::of(&refused), middleware: None })
    }
}

impl fmt::Display for Failed<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.result {
            Ok(reply) => head(reply).fmt(f),
            Err(error) => error.fmt(f),
        }
    }
}

fn head(reply: &Response) -> Head<'_> {
    Head { status: reply.status(), headers: reply.headers() }
}

#[cfg_attr(not(target_arch = "wasm32"), async_trait::async_trait)]
#[cfg_attr(target_arch = "wasm32", async_trait::async_trait(?Send))]
impl Middleware for RetryMiddleware {
    async fn handle(
        &self,
        request: Request,
        extensions: &mut Extensions,
        next: Next<'_>,
    ) -> Result<Response> {
        let copy = request.try_clone();
        let repeat = copy.as_ref().map_or(Repeat::Never, |copy| Repeat::of(copy.method(), copy.headers()));
        let mut first = Some(request);
        // One attempt runs at a time, but a closure cannot lend to its future.
        let extensions = tokio::sync::Mutex::new(extensions);
        let extensions = &extensions;
        let call = self.runner(repeat).call(move |_| {
            let request = first.take().or_else(|| copy.as_ref()?.try_clone());
            let (request, next) = (request.expect("a request with no copy has one attempt"), next.clone());
            async move {
                let mut extensions = extensions.lock().await;
                self.judge(route::send(request, |request| next.run(request, &mut extensions)).await)
            }
        });
        call.await.or_else(|failed| failed.result)
    }
}

impl fmt::Debug for RetryMiddleware {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.settings.describe("RetryMiddleware", f)
    }
}
