//! The layer, and its options.

use std::borrow::Borrow;
use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;
use std::time::Duration;

use super::errors::{IntoOptions, Logged, Refusable, When};
use super::messages::{CloneBody, Http};
use crate::drivers::middleware::{Options, Settings, option_setters, setters};
use crate::http::HttpError;
use crate::{Breaker, Cooldown, Policy};

/// Wraps a service that is `Clone` in a [`Retry`](super::Retry). Its name in events is `tower`.
///
/// Each attempt waits for the service's `poll_ready`, and no readiness is held through a wait. An error from
/// `poll_ready` ends the call. The type's parameters record the options that ask more of the service.
///
/// With a hook, `attempt_timeout`, `case` or `recover`, each request's future is boxed. The service, its
/// messages and its future must then be `Send` and `'static`, and a retry's wait for `poll_ready` is a part
/// of its attempt.
#[derive(Clone)]
#[must_use = "a layer does nothing until it wraps a service"]
pub struct RetryLayer<M = (), W = (), R = (), T = (), O = ()> {
    pub(super) settings: Settings,
    pub(super) messages: M,
    pub(super) rule: W,
    pub(super) options: O,
    asks: PhantomData<(R, T)>,
}

impl RetryLayer {
    /// For a service whose request is `Clone`. It retries the errors that are
    /// [`Transient`](crate::Transient), and follows their hints. Every response is a success.
    #[cfg_attr(feature = "testing", track_caller)]
    pub fn new(policy: Policy) -> Self {
        Self {
            settings: Settings::new("tower", policy),
            messages: (),
            rule: (),
            options: (),
            asks: PhantomData,
        }
    }

    /// For a service from `http::Request` to `http::Response`. It also retries the replies that are
    /// transient, obeys hints such as `Retry-After`, and returns the last reply if it gives up.
    ///
    /// A POST, a PATCH or any other method that is not idempotent is repeated only if it has an
    /// `Idempotency-Key`, or after a failure that had no effect. A server that redirects has acted, so put a
    /// layer that follows redirects outside this one.
    ///
    /// A [`Policy`] among a request's extensions takes the place of the layer's own.
    #[cfg_attr(feature = "testing", track_caller)]
    pub fn http(policy: Policy) -> RetryLayer<Http> {
        let layer = Self::new(policy);
        Self { settings: layer.settings.for_http(), ..layer }.map(|(), rule| (Http(()), rule))
    }
}

impl<M, W, R, T, O> RetryLayer<M, W, R, T, O> {
    fn map<M2, W2, R2, T2>(self, change: impl FnOnce(M, W) -> (M2, W2)) -> RetryLayer<M2, W2, R2, T2, O> {
        let (messages, rule) = change(self.messages, self.rule);
        RetryLayer { settings: self.settings, messages, rule, options: self.options, asks: PhantomData }
    }

    fn with_options<E>(self) -> RetryLayer<M, W, R, T, Options<E>>
    where
        O: IntoOptions<E>,
    {
        let Self { settings, messages, rule, options, asks } = self;
        RetryLayer { settings, messages, rule, options: options.into_options(), asks }
    }

    setters!();
    option_setters!(E, RetryLayer<M, W, R, T, Options<E>>, [E] where O: IntoOptions<E>);

    /// Puts the error's text in events, for a type whose text the layer cannot find by itself.
    ///
    /// It finds that of a string, and of an error that derives [`Transient`](crate::Transient) or that this
    /// crate knows.
    pub fn log_error(self) -> RetryLayer<M, W, R, Logged, O> {
        self.map(|messages, rule| (messages, rule))
    }

    /// Asks `breaker` before each attempt, and tells it each result. The error type needs
    /// `From<`[`Refused`](crate::Refused)`>`, which tower's `BoxError` has.
    pub fn breaker(
        mut self,
        breaker: impl Borrow<Breaker> + Send + Sync + 'static,
    ) -> RetryLayer<M, W, Refusable, T, O> {
        self.settings.breaker = Some(Arc::new(breaker));
        self.map(|messages, rule| (messages, rule))
    }

    /// Shares bans with the other calls on `cooldown`. The error type needs
    /// `From<`[`Refused`](crate::Refused)`>`.
    pub fn cooldown(
        mut self,
        cooldown: impl Borrow<Cooldown> + Send + Sync + 'static,
    ) -> RetryLayer<M, W, Refusable, T, O> {
        self.settings.cooldown = Some(Arc::new(cooldown));
        self.map(|messages, rule| (messages, rule))
    }
}

impl<M, R, T, O> RetryLayer<M, (), R, T, O> {
    /// Retries the errors that pass `test`, which need not be [`Transient`](crate::Transient).
    ///
    /// It still follows the hints of a type that derives that trait, and of one that this crate knows, such
    /// as an [`HttpError`] inside a `BoxError`. It cannot find the trait on a generic type, or where it is
    /// written by hand, so add [`retry_after`](RetryLayer::retry_after) there.
    pub fn when<E>(
        mut self,
        test: impl Fn(&E) -> bool + Send + Sync + 'static,
    ) -> RetryLayer<M, When<E>, R, T, O> {
        self.settings.site.names_errors = true;
        self.map(|messages, ()| {
            (messages, When { test: Arc::new(test), retry_after: None, had_no_effect: None })
        })
    }
}

impl<M, E, R, T, O> RetryLayer<M, When<E>, R, T, O> {
    /// Reads the other side's hint from an error.
    pub fn retry_after(mut self, hint: impl Fn(&E) -> Option<Duration> + Send + Sync + 'static) -> Self {
        self.rule.retry_after = Some(Arc::new(hint));
        self
    }

    /// Says which errors prove that the request was not applied. Without it none does, so an error never
    /// repeats a request that is not idempotent.
    pub fn had_no_effect(mut self, test: impl Fn(&E) -> bool + Send + Sync + 'static) -> Self {
        self.rule.had_no_effect = Some(Arc::new(test));
        self
    }
}

impl<C, W, R, T, O> RetryLayer<Http<C>, W, R, T, O> {
    /// Retries the failed replies that pass `test`, in place of those that are transient.
    pub fn when_reply(mut self, test: impl Fn(&HttpError) -> bool + Send + Sync + 'static) -> Self {
        self.settings.when_reply = Some(Arc::new(test));
        self
    }

    /// For a body type that is not `Clone`: `copy` gives a copy of a body, or `None` to send its request
    /// once.
    pub fn clone_body<B>(
        self,
        copy: impl Fn(&B) -> Option<B> + Send + Sync + 'static,
    ) -> RetryLayer<Http<CloneBody<B>>, W, R, T, O> {
        self.map(|_, rule| (Http(CloneBody(Arc::new(copy))), rule))
    }
}

impl<M, W, R, T, O> fmt::Debug for RetryLayer<M, W, R, T, O> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.settings.describe("RetryLayer", f)
    }
}
