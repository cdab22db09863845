//! The options that both middlewares have.

use std::borrow::Borrow;
use std::fmt;
use std::sync::Arc;

use retry_runtime_policy::Plan;

use super::Repeat;
use crate::classify::Classification;
#[cfg(feature = "tower")]
use crate::classify::ErrorText;
use crate::engine::{CallSite, Safety};
use crate::http::HttpError;
use crate::http::head::Head;
use crate::{Breaker, Budget, Cooldown, Policy};

/// A `&'static T`, an `Arc<T>` or a `T`.
pub(crate) type SharedOption<T> = Arc<dyn Borrow<T> + Send + Sync>;
type ReplyTest = Arc<dyn Fn(&HttpError) -> bool + Send + Sync>;

#[derive(Clone)]
pub(crate) struct Settings {
    pub(crate) site: CallSite,
    pub(crate) has_error_text: bool,
    pub(crate) when_reply: Option<ReplyTest>,
    pub(crate) budget: Option<SharedOption<Budget>>,
    pub(crate) breaker: Option<SharedOption<Breaker>>,
    pub(crate) cooldown: Option<SharedOption<Cooldown>>,
}

impl Settings {
    #[cfg_attr(feature = "testing", track_caller)]
    pub(crate) fn new(name: &'static str, policy: Policy) -> Self {
        let site = CallSite::new(name, policy.plan);
        Self { site, has_error_text: true, when_reply: None, budget: None, breaker: None, cooldown: None }
    }

    /// Returns these settings for a middleware that reads each request's method and headers. It goes by
    /// those, and not by the requests that the layers inside it send.
    pub(crate) fn for_http(mut self) -> Self {
        self.site.repeats_requests = true;
        self
    }

    #[inline]
    pub(crate) fn budget(&self) -> Option<&Budget> {
        self.budget.as_deref().map(Borrow::borrow)
    }

    #[inline]
    pub(crate) fn breaker(&self) -> Option<&Breaker> {
        self.breaker.as_deref().map(Borrow::borrow)
    }

    #[inline]
    pub(crate) fn cooldown(&self) -> Option<&Cooldown> {
        self.cooldown.as_deref().map(Borrow::borrow)
    }

    /// Whether any option needs to see a first attempt. If none does, the call's state is made only after a
    /// failure.
    #[cfg(feature = "tower")]
    pub(crate) fn watches_first_try(&self) -> bool {
        self.site.looks_at_time()
            || self.site.safety != Safety::Unstated
            || self.budget.is_some()
            || self.breaker.is_some()
            || self.cooldown.is_some()
    }

    /// Whether an attempt might be held or refused now.
    #[cfg(feature = "tower")]
    pub(crate) fn may_hold(&self) -> bool {
        self.breaker().is_some_and(|breaker| breaker.state() != crate::BreakerState::Closed)
            || self.cooldown().is_some_and(|cooldown| cooldown.remaining().is_some())
    }

    /// Returns how safe it is to repeat a request, given what its method and headers allow. What the user has
    /// said overrides those.
    #[inline]
    pub(crate) fn safety_of(&self, repeat: Repeat) -> Safety {
        match self.site.safety {
            Safety::Unstated if repeat == Repeat::IfNoEffectWithKey => Safety::KeyedRequest,
            Safety::Unstated if !repeat.is_safe() => Safety::Request,
            stated => stated,
        }
    }

    /// Whether the middleware itself may repeat such a request after a failure of unknown effect.
    #[inline]
    pub(crate) fn is_idempotent(&self, repeat: Repeat) -> bool {
        matches!(self.safety_of(repeat), Safety::Unstated | Safety::Promised)
    }

    /// Returns the call site for one request, from its policy and from whether it may be repeated. One that
    /// could not be cloned is sent once.
    pub(crate) fn site_for(&self, plan: Plan, repeat: Repeat, has_copy: bool) -> CallSite {
        CallSite {
            plan: if has_copy { plan } else { Plan { max_attempts: 1, ..plan } },
            // A request with no copy ends because it has no attempt left, whatever its method.
            idempotent: !has_copy || self.is_idempotent(repeat),
            safety: self.safety_of(repeat),
            has_key: repeat == Repeat::UnderKey,
            ..self.site
        }
    }

    /// Whether the main rule retries a failed reply that has this classification.
    pub(crate) fn takes(&self, head: Head<'_>, classification: &Classification) -> bool {
        let passes = |test: &ReplyTest| test(&HttpError::new(head.status, head.headers));
        self.when_reply.as_ref().map_or_else(|| classification.finds_transient(&head), passes)
    }

    /// Returns `text`, unless the user has turned error text off.
    #[cfg(feature = "tower")]
    pub(crate) fn text<'a>(&self, text: ErrorText<'a>) -> ErrorText<'a> {
        if self.has_error_text { text } else { ErrorText::Absent }
    }

    pub(crate) fn describe(&self, name: &str, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let policy = Policy { plan: self.site.plan };
        f.debug_struct(name).field("name", &self.site.name).field("policy", &policy).finish_non_exhaustive()
    }
}

/// Writes the methods that both builders have. Each builder keeps its `Settings` in a field `settings`.
macro_rules! setters {
    () => {
        /// Names the calls in events and metrics.
        pub fn name(mut self, name: &'static str) -> Self {
            self.settings.site.name = name;
            self
        }

        /// Sets the level of the events that would be `WARN`.
        pub fn level(mut self, level: $crate::Level) -> Self {
            self.settings.site.level = level;
            self
        }

        /// Leaves the text of errors and replies out of events, as `log_error = false` does.
        pub fn without_error_text(mut self) -> Self {
            self.settings.has_error_text = false;
            self
        }

        /// Says whether every request is safe to repeat, whatever its method and headers. With `false`, only
        /// failures that [had no effect](crate::Transient::had_no_effect) are retried.
        pub fn idempotent(mut self, idempotent: bool) -> Self {
            self.settings.site = self.settings.site.with_idempotent(idempotent);
            self
        }

        /// Pays for retries from `budget`: a `&'static Budget`, an `Arc<Budget>` or a
        /// [`Budget`](crate::Budget).
        pub fn budget(
            mut self,
            budget: impl std::borrow::Borrow<$crate::Budget> + Send + Sync + 'static,
        ) -> Self {
            self.settings.budget = Some(std::sync::Arc::new(budget));
            self
        }
    };
}

pub(crate) use setters;
