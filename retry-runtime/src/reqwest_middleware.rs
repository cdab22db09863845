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
use std::time::Duration;

use ::http::Extensions;
use ::reqwest_middleware::{Error, Middleware, Next, Result};
use reqwest::{Request, Response, Url};

use crate::classify::{ErrorText, Verdict};
use crate::http::HttpError;
use crate::http::head::Head;
use crate::http::middleware::{Course, Repeat, Settings, hint_in, setters};
use crate::{Breaker, Cooldown, Policy, platform};

type ErrorTest = Arc<dyn Fn(&Error) -> bool + Send + Sync>;

/// Retries the replies and `reqwest::Error`s that are [transient](crate::Transient), and obeys hints such as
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
    /// returns an `Error::Middleware` that holds a [`Refused`](crate::Refused).
    pub fn breaker(mut self, breaker: impl Borrow<Breaker> + Send + Sync + 'static) -> Self {
        self.settings.breaker = Some(Arc::new(breaker));
        self
    }

    /// Shares hints with the other calls on `cooldown`, which stops a call as a [`breaker`](Self::breaker) does.
    pub fn cooldown(mut self, cooldown: impl Borrow<Cooldown> + Send + Sync + 'static) -> Self {
        self.settings.cooldown = Some(Arc::new(cooldown));
        self
    }

    fn judge(&self, error: &Error) -> Verdict {
        let verdict = match error {
            Error::Reqwest(error) => Verdict::of(error),
            Error::Middleware(error) => Verdict::default().hint(hint_in(error.as_ref())),
        };
        self.when.as_ref().map_or(verdict, |test| verdict.retry_if(test(error)))
    }

    /// Answers with the wait before `copy` is sent, or ends the call.
    fn settle(
        &self,
        course: &mut Course,
        copy: Option<&Request>,
        result: &Result<Response>,
    ) -> Option<Duration> {
        let repeat = || copy.map_or(Repeat::Never, |copy| Repeat::of(copy.method(), copy.headers()));
        let reply = match result {
            Ok(reply) => reply,
            Err(error) => {
                return course.fail(&self.settings, repeat(), self.judge(error), ErrorText::Display(error));
            }
        };
        let head = Head { status: reply.status(), headers: reply.headers() };
        if !head.is_error() {
            course.succeed(&self.settings);
            return None;
        }
        let redirected = copy.is_some_and(|copy| as_sent(copy.url()) != as_sent(reply.url()));
        course.fail_with_reply(&self.settings, repeat(), head, redirected)
    }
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
        mut request: Request,
        extensions: &mut Extensions,
        next: Next<'_>,
    ) -> Result<Response> {
        let mut course = Course::start(&self.settings);
        loop {
            let wait = match course.admit(&self.settings) {
                Ok(Some(pause)) => pause.wait(),
                Ok(None) => {
                    let copy = request.try_clone();
                    let result = course.pass().around(next.clone().run(request, extensions)).await;
                    let wait = self.settle(&mut course, copy.as_ref(), &result);
                    let Some((wait, copy)) = wait.zip(copy) else { return result };
                    request = copy;
                    wait
                }
                Err(stop) => {
                    let refused = course.refused(stop);
                    course.give_up(&self.settings, stop, ErrorText::Display(&refused));
                    return Err(Error::middleware(refused));
                }
            };
            platform::sleep(wait).await;
        }
    }
}

impl fmt::Debug for RetryMiddleware {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.settings.describe("RetryMiddleware", f)
    }
}
