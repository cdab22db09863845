//! The options that do not show in a runner's type.

use std::future::pending;
use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use retry_runtime_policy::{MAX_CASES, MAX_RECOVERIES, Plan};

use super::extras::{Boxed, Inspect};
use super::hook;
use crate::classify::{Classification, ErrorDetails, TextOf};
use crate::engine::{AttemptNotes, CallSite, FailedAttempt, Interrupts, OptionRefs};
use crate::options::breaker::BreakerPermit;
use crate::options::cancel::Cancel;
#[cfg(feature = "control")]
use crate::options::control::ControlHandle;
use crate::options::cooldown::HeldTime;
use crate::options::recover::{Recovery, Renewer};
use crate::{Breaker, Budget, Context, Cooldown, GiveUpInfo, Refused, RetryInfo, TimedOut};

pub(super) type BoxedHook<'a, E, Info, Output = ()> = Box<dyn hook::Hook<E, Info, Output> + 'a>;
pub(super) type MakeError<From, E> = fn(From) -> E;
pub(super) type MapErr<'a, E> = Box<dyn FnOnce(E, GiveUpInfo) -> E + Send + 'a>;
pub(super) type BoxedCancel<'a> = Cancel<Boxed<'a, ()>>;

pub(super) struct RunnerOptions<'a, E> {
    pub(super) site: CallSite,
    pub(super) rules: Rules<'a, E>,
    pub(super) option_state: OptionState<'a>,
    /// The `with` of each `recover`.
    pub(super) recoveries: Vec<BoxedHook<'a, E, (), Option<E>>>,
    pub(super) text: TextOf<E>,
    pub(super) attempt_timeout: Option<(Duration, MakeError<TimedOut, E>)>,
    pub(super) hedge: Option<Duration>,
    pub(super) within: Option<Duration>,
    pub(super) wait_for: Option<BoxedHook<'a, E, ()>>,
    /// Converts a `Refused` into the error. It is present with `wait_for`, a breaker or a cooldown.
    pub(super) refuse: Option<MakeError<Refused, E>>,
    /// This future never finishes unless `has_cancel` is set.
    pub(super) cancel: BoxedCancel<'a>,
    pub(super) has_cancel: bool,
    #[cfg(feature = "control")]
    pub(super) control: Option<&'a crate::Control>,
    pub(super) on_retry: Option<BoxedHook<'a, E, RetryInfo>>,
    pub(super) on_give_up: Option<BoxedHook<'a, E, GiveUpInfo>>,
    pub(super) map_err: Option<MapErr<'a, E>>,
    /// A stream that ends is opened again.
    pub(super) reopens: bool,
    /// The message for a builder method that was called in the wrong place.
    pub(super) mistake: Option<&'static str>,
}

/// How to read an error, and the test of each rule.
pub(super) struct Rules<'a, E> {
    pub(super) classify: fn(&E) -> Classification,
    /// Gives the details that the return type knows of its error, which `classify` may miss.
    pub(super) details: fn(&E) -> ErrorDetails,
    /// Without `when`, the main rule takes the errors that pass this.
    pub(super) is_transient: fn(&E, &Classification) -> bool,
    pub(super) when: Option<Inspect<'a, E, bool>>,
    pub(super) retry_after: Option<Inspect<'a, E, Option<Duration>>>,
    pub(super) cases: Vec<Inspect<'a, E, bool>>,
    pub(super) recoveries: Vec<Inspect<'a, E, bool>>,
}

/// Owns the state that the engine's steps borrow through an `OptionRefs`.
#[derive(Default)]
pub(super) struct OptionState<'a> {
    pub(super) budget: Option<&'a Budget>,
    pub(super) breaker: Option<&'a Breaker>,
    pub(super) cooldown: Option<&'a Cooldown>,
    #[cfg(feature = "control")]
    pub(super) control_handle: Option<Pin<Box<ControlHandle>>>,
    /// The context of the latest attempt, if the closure takes one.
    pub(super) context: Option<Arc<Context>>,
    pub(super) cases: Vec<Plan>,
    pub(super) recoveries: Vec<Recovery>,
    pub(super) renewers: Vec<Renewer>,
    permit: BreakerPermit,
    held: HeldTime,
}

impl<E> RunnerOptions<'_, E> {
    pub(super) fn new(
        site: CallSite,
        classify: fn(&E) -> Classification,
        is_transient: fn(&E, &Classification) -> bool,
        text: TextOf<E>,
    ) -> Self {
        let (cases, recoveries) = (Vec::new(), Vec::new());
        Self {
            site,
            rules: Rules {
                classify,
                details: |_| ErrorDetails::NONE,
                is_transient,
                when: None,
                retry_after: None,
                cases,
                recoveries,
            },
            option_state: OptionState::default(),
            recoveries: Vec::new(),
            text,
            attempt_timeout: None,
            hedge: None,
            within: None,
            wait_for: None,
            refuse: None,
            cancel: Cancel::new(Box::pin(pending())),
            has_cancel: false,
            #[cfg(feature = "control")]
            control: None,
            on_retry: None,
            on_give_up: None,
            map_err: None,
            reopens: false,
            mistake: None,
        }
    }

    /// Refuses the values that no call can obey.
    pub(super) fn check_values(&self) -> Result<(), &'static str> {
        let limit = self.attempt_timeout.map(|(limit, _)| limit);
        limit.map_or(Ok(()), retry_runtime_policy::check_attempt_timeout)?;
        self.hedge.map_or(Ok(()), |delay| retry_runtime_policy::check_hedge(delay, limit))?;
        match self.mistake {
            Some(message) => Err(message),
            None if self.rules.cases.len() > MAX_CASES => Err(retry_runtime_policy::TOO_MANY_CASES),
            None if self.recoveries.len() > MAX_RECOVERIES => Err(retry_runtime_policy::TOO_MANY_RECOVERIES),
            None if self.site.name.is_empty() => Err("`name` takes a string that is not empty"),
            None => Ok(()),
        }
    }

    /// Refuses an option that another option, or the policy, would leave with nothing to do.
    pub(super) fn check_together(&self) -> Result<(), &'static str> {
        let CallSite { plan, idempotent, .. } = self.site;
        if let Some(delay) = self.hedge {
            retry_runtime_policy::check_hedge(delay, plan.deadline.into_iter().chain(self.within).min())?;
        }
        if let Some(time) = self.within {
            let is_first_wait_known = plan.max_attempts > 1 && self.rules.cases.is_empty();
            retry_runtime_policy::check_within(time, is_first_wait_known.then_some(plan.first))?;
        }
        match self.hedge {
            Some(_) if plan.max_attempts == 1 => Err(retry_runtime_policy::HEDGE_HAS_NO_ATTEMPT),
            Some(_) if !idempotent => Err(
                "`hedge` cannot be combined with `idempotent(false)`: both attempts may have their effect; remove one of them",
            ),
            _ if !idempotent && self.option_state.recoveries.iter().any(|recovery| !recovery.no_effect) => {
                Err(
                    "with `idempotent(false)`, `recover` may repeat only what has had no effect; if that holds for all its errors, follow it with `no_effect()`",
                )
            }
            _ => Ok(()),
        }
    }
}

impl<E> Rules<'_, E> {
    /// Offers `error` to each rule in turn.
    pub(super) fn judge(&mut self, error: &E, notes: AttemptNotes) -> FailedAttempt {
        let classification = (self.classify)(error)
            .or(Classification { details: (self.details)(error), ..Classification::default() });
        let mut failure = FailedAttempt::error(classification, notes);
        for (index, test) in self.recoveries.iter_mut().enumerate() {
            failure.offer_to_recovery(index, |_| test(error));
        }
        for (index, test) in self.cases.iter_mut().enumerate() {
            failure.offer_to_case(index, |_| test(error));
        }
        let is_transient = self.is_transient;
        failure.offer_to_main_rule(|classification| {
            self.when.as_mut().map_or_else(|| is_transient(error, classification), |when| when(error))
        });
        failure.ask_for_hint(|| self.retry_after.as_mut()?(error));
        failure
    }
}

impl OptionState<'_> {
    pub(super) fn refs(&mut self) -> OptionRefs<'_> {
        OptionRefs {
            budget: self.budget,
            breaker: self.breaker.map(|breaker| (breaker, &mut self.permit)),
            cooldown: self.cooldown.map(|cooldown| (cooldown, &mut self.held)),
            #[cfg(feature = "control")]
            control: self.control_handle.as_mut().map(Pin::as_mut),
            context: self.context.as_deref(),
            cases: (!self.cases.is_empty()).then_some(&self.cases),
            recoveries: (!self.recoveries.is_empty()).then_some(&mut self.recoveries),
            renewers: Some(&mut self.renewers),
            ..OptionRefs::none()
        }
    }

    /// Returns the things that can end a wait.
    pub(super) fn interrupts<'s, 'a>(
        &'s mut self,
        cancel: &'s mut BoxedCancel<'a>,
    ) -> Interrupts<'s, Pin<&'s mut BoxedCancel<'a>>> {
        let interrupts = Interrupts::new(Pin::new(cancel));
        #[cfg(feature = "control")]
        let interrupts = interrupts.control(self.control_handle.as_mut().map(Pin::as_mut));
        interrupts
    }
}
