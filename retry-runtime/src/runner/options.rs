//! The options that do not show in a runner's type.

use std::time::Duration;

use retry_policy::Plan;

use super::extras::{Boxed, Question};
use super::hook;
use crate::classify::{ErrorText, Verdict};
use crate::parts::cancel::Cancel;
use crate::protocol::{Failure, Site};
use crate::{Breaker, Budget, Cooldown, GiveUpInfo, Refused, RetryInfo};

type Hook<'a, E, Info, Output = ()> = Box<dyn hook::Hook<E, Info, Output> + 'a>;
pub(super) type MakeError<From, E> = fn(From) -> E;

pub(super) struct Options<'a, E> {
    pub(super) site: Site,
    pub(super) rules: Rules<'a, E>,
    pub(super) recoveries: Vec<Recovery<'a, E>>,
    pub(super) text: fn(&E) -> ErrorText<'_>,
    pub(super) attempt_timeout: Option<(Duration, MakeError<Duration, E>)>,
    pub(super) hedge: Option<Duration>,
    pub(super) within: Option<Duration>,
    pub(super) inner_retries: bool,
    pub(super) budget: Option<&'a Budget>,
    pub(super) breaker: Option<&'a Breaker>,
    pub(super) cooldown: Option<&'a Cooldown>,
    pub(super) wait_for: Option<Hook<'a, E, ()>>,
    /// Present with any of those three.
    pub(super) refuse: Option<MakeError<Refused, E>>,
    pub(super) cancel: Option<Cancel<Boxed<'a, ()>>>,
    #[cfg(feature = "control")]
    pub(super) control: Option<&'a crate::Control>,
    pub(super) on_retry: Option<Hook<'a, E, RetryInfo>>,
    pub(super) on_give_up: Option<Hook<'a, E, GiveUpInfo>>,
}

/// Which errors are retried, and under which policy.
pub(super) struct Rules<'a, E> {
    pub(super) classify: fn(&E) -> Verdict,
    /// Whether the error itself forbids a retry.
    pub(super) is_final: fn(&E) -> bool,
    pub(super) when: Option<Question<'a, E, bool>>,
    pub(super) retry_after: Option<Question<'a, E, Option<Duration>>>,
    pub(super) cases: Vec<(Question<'a, E, bool>, Plan)>,
}

pub(super) struct Recovery<'a, E> {
    pub(super) test: Question<'a, E, bool>,
    pub(super) left: u8,
    pub(super) with: Hook<'a, E, (), Option<E>>,
}

impl<E> Options<'_, E> {
    pub(super) fn new(site: Site, classify: fn(&E) -> Verdict) -> Self {
        Self {
            site,
            rules: Rules { classify, is_final: |_| false, when: None, retry_after: None, cases: Vec::new() },
            recoveries: Vec::new(),
            text: |_| ErrorText::Absent,
            attempt_timeout: None,
            hedge: None,
            within: None,
            inner_retries: true,
            budget: None,
            breaker: None,
            cooldown: None,
            wait_for: None,
            refuse: None,
            cancel: None,
            #[cfg(feature = "control")]
            control: None,
            on_retry: None,
            on_give_up: None,
        }
    }
}

impl<E> Rules<'_, E> {
    pub(super) fn judge(&mut self, site: &Site, error: &E, timed_out: bool) -> Failure {
        let (facts, is_final) = ((self.classify)(error), (self.is_final)(error));
        let case = self.cases.iter_mut().position(|(test, _)| !is_final && test(error));
        let failure = match (case, &mut self.when) {
            (Some(case), _) => {
                Failure::in_case(site, case, &self.cases[case].1, facts.retry_if(true), timed_out)
            }
            _ if timed_out => Failure::TIMED_OUT,
            (None, Some(when)) => Failure::new(facts.retry_if(!is_final && when(error))),
            (None, None) => Failure::new(facts),
        };
        failure.hint(self.retry_after.as_mut().filter(|_| !timed_out).and_then(|hint| hint(error)))
    }
}
