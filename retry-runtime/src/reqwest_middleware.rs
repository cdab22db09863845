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
use reqwest::{Request, Response, Url};

use crate::classify::{Reading, known};
use crate::http::HttpError;
use crate::http::head::Head;
use crate::http::middleware::{Repeat, Settings, setters};
use crate::{Breaker, Cooldown, Policy, Refused, Runner, Transient};

type ErrorTest = Arc<dyn Fn(&Error) -> bool + Send + Sync>;

/// Retries the replies and `reqwest::Error`s that are [transient](Transient), and obeys hints such as
/// `Retry-After`. A call that gives up returns its last reply or error. Its name in events is `reqwest`.
///
/// A POST, a PATCH or any other method that is not idempotent is repeated only if it has an `Idempotency-Key`, or
/// after a failure that had no effect. A request with a streaming body is sent once. A reply's body is the
/// caller's to read, so a failure there is not retried.
///
/// reqwest does not tell that it followed a redirect if the next connection is refused, or if it led to the same
/// URL. A POST that has had its effect could then be repeated, so build a client that sends such requests with
/// `.redirect(reqwest::redirect::Policy::none())`.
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

    /// Retries the 4xx and 5xx replies that pass `test`, in place of those that are transient.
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

    /// Sorts the result of a request to `url` into a success and a failure.
    fn judge(
        &self,
        result: Result<Response>,
        url: Option<&Url>,
    ) -> std::result::Result<Response, Box<Failed>> {
        let (reading, is_retried) = match result {
            Ok(reply) if !head(&reply).is_error() => return Ok(reply),
            Ok(ref reply) => {
                let (mut reading, is_retried) = self.settings.judge(head(reply));
                // A server that has redirected the request has acted on it, whatever the next one says.
                reading.no_effect &= url.is_none_or(|url| as_sent(url) == as_sent(reply.url()));
                (reading, is_retried)
            }
            Err(ref error) => {
                let (reading, is_transient) = match error {
                    Error::Reqwest(error) => (Reading::of(error), error.is_transient()),
                    Error::Middleware(error) => (known::read(error.as_ref()), false),
                };
                (reading, self.when.as_ref().map_or(is_transient, |test| test(error)))
            }
        };
        Err(Box::new(Failed { result, reading, is_retried }))
    }

    fn runner(&self, repeat: Repeat) -> Runner<'_, Box<Failed>> {
        let settings = &self.settings;
        let mut runner =
            Runner::<Box<Failed>>::new(settings.site_for(repeat), |it| it.reading, |it| it.is_retried);
        if let Some(budget) = settings.budget() {
            runner = runner.budget(budget);
        }
        if let Some(breaker) = settings.breaker() {
            runner = runner.breaker(breaker);
        }
        if let Some(cooldown) = settings.cooldown() {
            runner = runner.cooldown(cooldown);
        }
        runner.log_error()
    }
}

/// A reply with an error status, or an error. The last one is the call's result.
struct Failed {
    result: Result<Response>,
    reading: Reading,
    is_retried: bool,
}

impl From<Refused> for Box<Failed> {
    fn from(refused: Refused) -> Self {
        Self::new(Failed {
            result: Err(Error::middleware(refused)),
            reading: Reading::of(&refused),
            is_retried: false,
        })
    }
}

impl fmt::Display for Failed {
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

/// A fragment is not sent, and a reply's URL has none.
fn as_sent(url: &Url) -> Option<&str> {
    url.as_str().split('#').next()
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
        let (mut first, url) = (Some(request), copy.as_ref().map(|copy| copy.url().clone()));
        // One attempt runs at a time, but a closure cannot lend to its future.
        let extensions = tokio::sync::Mutex::new(extensions);
        let (extensions, url) = (&extensions, url.as_ref());
        let call = self.runner(repeat).call(move |_| {
            let request = first.take().or_else(|| copy.as_ref()?.try_clone());
            let (request, next) = (request.expect("a request with no copy has one attempt"), next.clone());
            async move { self.judge(next.run(request, *extensions.lock().await).await, url) }
        });
        call.await.or_else(|failed| failed.result)
    }
}

impl fmt::Debug for RetryMiddleware {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.settings.describe("RetryMiddleware", f)
    }
}
