//! Retries for every request of a [reqwest-middleware](https://docs.rs/reqwest-middleware) client.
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

use crate::classify::{Classification, ErrorText, Link};
use crate::drivers::middleware::{
    self, Client, Options, Repeat, RequestError, Settings, option_setters, setters,
};
use crate::http::head::Head;
use crate::http::route::{self, Sent};
use crate::http::{HttpError, key};
use crate::integrations::reqwest::last_part_had_no_effect;
use crate::{Breaker, Cooldown, Policy, Transient};

type ErrorTest = Arc<dyn Fn(&Error) -> bool + Send + Sync>;

/// Retries the replies and `reqwest::Error`s that are [transient](crate::Transient), and obeys hints such as
/// `Retry-After`. A call that gives up returns its last reply or error. Its name in events is `reqwest`.
///
/// A POST, a PATCH or any other method that is not idempotent is repeated only if it has an
/// `Idempotency-Key`, or after a failure that had no effect. A request with a streaming body is sent once. A
/// reply's body is the caller's to read, so a failure there is not retried.
///
/// A server that redirects has acted, so no failure after a redirect counts as having had no effect.
///
/// A [`Policy`] among a request's extensions, as from `with_extension(policy)`, takes the place of the
/// middleware's own.
#[derive(Clone)]
#[must_use = "a middleware does nothing until a client is built with it"]
pub struct RetryMiddleware {
    settings: Settings,
    when: Option<ErrorTest>,
    options: Options<Error>,
}

impl RetryMiddleware {
    /// A middleware that retries under `policy`.
    #[cfg_attr(feature = "testing", track_caller)]
    pub fn new(policy: Policy) -> Self {
        Self {
            settings: Settings::new("reqwest", policy).for_http(),
            when: None,
            options: Options::default(),
        }
    }

    setters!();
    option_setters!(Error, Self, [] where);

    fn with_options(self) -> Self {
        self
    }

    /// Retries the errors that pass `test`, in place of the `reqwest::Error`s that are transient. The error
    /// of another middleware is retried only in this way.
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
    /// returns an `Error::Middleware` that holds a [`Refused`](crate::Refused).
    pub fn breaker(mut self, breaker: impl Borrow<Breaker> + Send + Sync + 'static) -> Self {
        self.settings.breaker = Some(Arc::new(breaker));
        self
    }

    /// Shares bans with the other calls on `cooldown`, which stops a call as a [`breaker`](Self::breaker)
    /// does.
    pub fn cooldown(mut self, cooldown: impl Borrow<Cooldown> + Send + Sync + 'static) -> Self {
        self.settings.cooldown = Some(Arc::new(cooldown));
        self
    }

    /// Sorts the result of a request into a success or a failure. A failure also records whether the request
    /// was redirected.
    fn sort(
        &self,
        (result, sent): (Result<Response>, Sent),
    ) -> std::result::Result<Response, Box<RequestError<'_, Self>>> {
        RequestError::sort(self, result).map_err(|mut failure| {
            if let RequestError::Sent { result, classification, .. } = &mut *failure {
                let last_part = match result {
                    Err(Error::Reqwest(error)) => last_part_had_no_effect(error),
                    _ => classification.no_effect,
                };
                (classification.details, classification.no_effect) =
                    (classification.details.or(sent.details()), sent.had_no_effect(last_part));
            }
            failure
        })
    }
}

impl Client for RetryMiddleware {
    type Reply = Response;
    type Error = Error;

    fn failure(reply: &Response) -> Option<Head<'_>> {
        Some(Head { status: reply.status(), headers: reply.headers() }).filter(|head| head.is_failure())
    }

    fn classify(&self, error: &Error) -> Classification {
        match error {
            Error::Reqwest(error) => Classification::of(error),
            Error::Middleware(error) => Classification::of_causes(Link::at(error.as_ref())),
        }
    }

    fn takes(&self, error: &Error, classification: &Classification) -> bool {
        match (error, &self.when) {
            (_, Some(test)) => test(error),
            (Error::Reqwest(error), None) => classification.finds_transient(error),
            (Error::Middleware(_), None) => false,
        }
    }

    /// Another middleware's error is not retried, because it may hide a request that has worked. A recovery's
    /// error only has the same wrapper, so it is classified by its cause.
    fn classify_from_recovery(&self, error: &Error) -> (Classification, bool) {
        let classification =
            error.__retry_cause().outermost().map_or_else(Classification::default, Classification::of);
        (classification, self.when.as_ref().map_or_else(|| error.is_transient(), |test| test(error)))
    }

    fn text(error: &Error) -> ErrorText<'_> {
        ErrorText::Display(error)
    }

    fn settings(&self) -> &Settings {
        &self.settings
    }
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
        let repeat = Repeat::of(request.method(), request.headers(), || key::request_has_other_key(&request));
        let has_copy = copy.is_some();
        let site = &self.settings.site;
        let plan = middleware::plan_of_request(extensions, site).unwrap_or(site.plan);
        let mut first = Some(request);
        // Only one attempt runs at a time. The lock is needed because a closure cannot give its future a
        // `&mut` to what it has captured.
        let extensions = tokio::sync::Mutex::new(extensions);
        let extensions = &extensions;
        let request_options = middleware::RequestOptions {
            plan,
            repeat,
            has_copy,
            needs_context: false,
            refusal: Some(Error::from),
        };
        let call = self.options.call(self, request_options, move |_| {
            let request = first.take().or_else(|| copy.as_ref()?.try_clone());
            let (request, next) = (request.expect("a request with no copy has one attempt"), next.clone());
            async move {
                let mut extensions = extensions.lock().await;
                self.sort(route::send(request, |request| next.run(request, &mut extensions)).await)
            }
        });
        call.await
    }
}

impl fmt::Debug for RetryMiddleware {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.settings.describe("RetryMiddleware", f)
    }
}
