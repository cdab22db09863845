//! What is fixed about a call.

use retry_runtime_policy::Plan;

use super::Safety;
use crate::Context;

/// The level of a function's events, quietest first. It exists with or without the `tracing` feature.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[allow(missing_docs, reason = "they are tracing's levels")]
pub enum Level {
    Trace,
    Debug,
    Info,
    Warn,
    Error,
}

/// The name, policy and flags that a call runs under. For a function with a literal policy it is a constant.
#[derive(Clone, Copy, Debug)]
pub struct CallSite {
    /// The name in events, metrics and stores.
    pub name: &'static str,
    /// The policy, already checked.
    pub plan: Plan,
    /// The level of retry and give-up events.
    pub level: Level,
    /// Whether an attempt that may have had an effect can be repeated.
    pub idempotent: bool,
    /// What has been said about making the whole call twice.
    pub safety: Safety,
    /// Whether its options show that it means to repeat even a request that looks like a write.
    pub repeats_requests: bool,
    /// Whether its rules name the errors that they retry, in place of taking whatever is transient.
    pub names_errors: bool,
    /// Whether its body shows an idempotency key, or its one request has the standard header.
    pub has_key: bool,
    /// Whether the annotated calls inside an attempt may retry.
    pub inner_retries: bool,
    /// Whether time passes by the thread's clock, which tokio cannot pause.
    pub blocking: bool,
    /// How many retries the function's cases add, if it has any. It is `u8::MAX` if one of them is unlimited.
    pub cases: Option<u8>,
    /// Whether a case has a `deadline` or a `reset_after` of its own.
    pub has_timed_case: bool,
    /// Where the user has written the attribute, for a test's report.
    #[cfg(feature = "testing")]
    pub place: &'static core::panic::Location<'static>,
}

impl CallSite {
    /// A site with every option at its default.
    #[cfg_attr(feature = "testing", track_caller)]
    #[inline(always)]
    pub const fn new(name: &'static str, plan: Plan) -> Self {
        Self {
            name,
            plan,
            level: Level::Warn,
            idempotent: true,
            safety: Safety::Unstated,
            repeats_requests: false,
            names_errors: false,
            has_key: false,
            inner_retries: true,
            blocking: false,
            cases: None,
            has_timed_case: false,
            #[cfg(feature = "testing")]
            place: core::panic::Location::caller(),
        }
    }

    /// Returns the site of a function that says whether it is `idempotent`.
    pub const fn with_idempotent(self, idempotent: bool) -> Self {
        Self { idempotent, safety: Safety::stated(idempotent), ..self }
    }

    /// Adds a case with this plan to the site.
    pub const fn with_case(self, plan: &Plan) -> Self {
        let earlier = if let Some(retries) = self.cases { retries } else { 0 };
        let retries = if plan.is_unlimited() { u8::MAX } else { plan.max_attempts.saturating_sub(1) as u8 };
        let has_timed_case = self.has_timed_case || looks_at_time(plan);
        Self { cases: Some(earlier.saturating_add(retries)), has_timed_case, ..self }
    }

    /// Whether a call has an idempotency key, in its code or from its context.
    #[inline(always)]
    pub(super) fn shows_key(&self, context: Option<&Context>) -> bool {
        self.has_key || context.is_some_and(Context::has_given_key)
    }

    /// Whether a call needs a stopwatch.
    #[inline(always)]
    pub(crate) fn looks_at_time(&self) -> bool {
        looks_at_time(&self.plan) || self.has_timed_case
    }

    pub(crate) fn has_unlimited_case(&self) -> bool {
        self.cases == Some(u8::MAX)
    }

    /// The cap of 30 on the attempts of all rules together, or none if a rule is unlimited.
    #[inline(always)]
    pub(crate) fn attempt_cap(&self) -> u32 {
        // Nothing could stop an endless call that blocks. It does not compile, unless its policy is a
        // run-time value.
        let may_be_unlimited = !self.blocking || self.plan.deadline.is_some();
        match (self.plan.is_unlimited() || self.has_unlimited_case()) && may_be_unlimited {
            true => Plan::UNLIMITED,
            false => Plan::MAX_ATTEMPTS,
        }
    }

    /// The most attempts that the rules add up to, within that cap.
    #[inline]
    pub(crate) fn max_attempts(&self) -> u32 {
        let retries =
            if self.has_unlimited_case() { Plan::UNLIMITED } else { self.cases.unwrap_or(0).into() };
        self.attempt_cap().min(self.plan.max_attempts.saturating_add(retries))
    }
}

#[inline]
const fn looks_at_time(plan: &Plan) -> bool {
    plan.deadline.is_some() || plan.reset_after.is_some()
}
