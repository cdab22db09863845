//! The lines below the table: what a caller could notice of each option, in this function.

use proc_macro2::{Ident, TokenStream, TokenTree};
use retry_runtime_policy::Field;

use super::words::{known_time, setting, time, time_value};
use super::{Documented, matched};
use crate::parse::{Key, RecoverOption};
use crate::tokens::{flatten, is_ident, is_punct};

impl Documented<'_> {
    pub(super) fn notes(&self) -> Vec<String> {
        let options = self.options;
        let of_policy = [self.deadline(), self.reset_after(), self.hints()];
        let of_options = options.in_effect().map(|(spec, _)| self.note(spec.key));
        let recoveries = options.recoveries.iter().map(recovery);
        of_policy.into_iter().chain(of_options).flatten().chain(recoveries).collect()
    }

    fn deadline(&self) -> Option<String> {
        let options = self.options;
        let Some(deadline) = options.schedule.plan().deadline else {
            let is_endless = options.schedule.is_endless() && options.within.is_none();
            return is_endless.then(|| self.what_ends_an_endless_call());
        };
        Some(no_wait_ends_after(&setting(options, Field::Deadline, time(deadline))))
    }

    fn what_ends_an_endless_call(&self) -> String {
        let options = self.options;
        let has_limited_case = options.cases.iter().any(|case| !case.options.schedule.plan().is_unlimited());
        let causes = [
            options.budget.as_ref().map(|_| "its budget is spent, "),
            options.cancel.as_ref().map(|_| "it is cancelled, "),
            has_limited_case.then_some("a rule has used up its attempts, "),
        ];
        let causes: String = causes.into_iter().flatten().collect();
        format!(
            "It has no deadline of its own. It goes on until it succeeds, an error is not retried, {causes}a deadline \
             from `within` passes, or it is dropped."
        )
    }

    fn reset_after(&self) -> Option<String> {
        let options = self.options;
        let after = if options.cases.iter().any(|case| case.options.schedule.plan().reset_after.is_some()) {
            "long enough".into()
        } else {
            setting(options, Field::ResetAfter, time(options.schedule.plan().reset_after?))
        };
        Some(format!("The count starts again after an attempt that was healthy for {after}."))
    }

    fn hints(&self) -> Option<String> {
        let options = self.options;
        let has_no_hints = self.returns_work_result && options.retry_after.is_none();
        if has_no_hints || self.never_retries() {
            return None;
        }
        // The limit is given only if it is the same for every rule, and no constant or `within` has a part
        // in it.
        let limit_of = |rule| {
            let plan = self.plan(rule).filter(|_| options.within.is_none())?;
            Some(plan.deadline.map_or(plan.hint_limit(), |deadline| deadline.min(plan.hint_limit())))
        };
        let limit = limit_of(options).filter(|limit| self.rules().all(|rule| limit_of(rule) == Some(*limit)));
        let limit = limit.map_or("the policy allows".into(), time);
        Some(format!("An error may ask for a longer wait. If it asks for more than {limit}, the call ends."))
    }

    fn note(&self, key: Key) -> Option<String> {
        let options = self.options;
        Some(match key {
            Key::Until if self.never_retries() => return None,
            Key::Until => {
                "It also retries a value that is not ready, and returns the last one if none is.".into()
            }
            Key::Fallback => self.fallback(),
            Key::Within => known_time(options.within.as_ref()?)
                .map_or("It may give up sooner, at a deadline that is set at run time.".into(), |time| {
                    no_wait_ends_after(&time)
                }),
            Key::AttemptTimeout => self.attempt_timeout()?,
            Key::WaitFor => "Each attempt waits until a condition is met.".into(),
            Key::Cooldown => "It is also held back by a rate limit that another call has met.".into(),
            Key::Breaker => self.breaker(),
            Key::Hedge => {
                let delay = time_value(options.hedge.as_ref()?);
                format!(
                    "If an attempt has no result after {delay}, one more starts beside it, without the wait above."
                )
            }
            Key::Budget => {
                "It stops sooner if a retry budget that it shares with other calls is spent.".into()
            }
            Key::InnerRetries => "The retrying calls inside it make one attempt each.".into(),
            Key::Cancel => "It can be cancelled while it waits.".into(),
            Key::Durable => {
                "Its attempts are counted in a store, so the work goes on after a restart.".into()
            }
            Key::Context if self.may_report_progress() => {
                "The count starts again after an attempt that reports progress.".into()
            }
            Key::Blocking => "The waits block the thread.".into(),
            // The first sentence and the other notes cover these.
            Key::Policy | Key::On | Key::When | Key::Case | Key::Idempotent | Key::Recover => return None,
            Key::RetryAfter | Key::PollAfter => return None,
            // These concern only how the function is built, or what it reports.
            Key::MapErr | Key::OnRetry | Key::OnGiveUp | Key::Control | Key::Context | Key::Clone => {
                return None;
            }
            Key::Keep
            | Key::Sleep
            | Key::Seed
            | Key::Name
            | Key::Level
            | Key::LogError
            | Key::Doc
            | Key::Crate => {
                return None;
            }
        })
    }

    fn attempt_timeout(&self) -> Option<String> {
        let limit = time_value(self.options.attempt_timeout.as_ref()?);
        let without_progress = if self.may_report_progress() { " without progress" } else { "" };
        let then = if self.options.not_idempotent || self.never_retries() {
            ", and that ends the call"
        } else if self.rules().all(|rule| self.may_retry(rule) == Some(true)) {
            ", and that is retried"
        } else {
            ""
        };
        Some(format!("An attempt times out after {limit}{without_progress}{then}."))
    }

    fn fallback(&self) -> String {
        let options = self.options;
        let at_an_error =
            if options.until.is_some() { ", and the last attempt has failed with an error" } else { "" };
        let unless = if options.not_idempotent { ", unless an attempt may have had an effect" } else { "" };
        format!("If it runs out of attempts or time{at_an_error}, a fallback gives the result{unless}.")
    }

    fn breaker(&self) -> String {
        let (options, plan) = (self.options, self.options.schedule.plan());
        let does = match plan.has_waiting_caller() {
            _ if options.policy.is_some() => "makes no attempt",
            true if options.fallback.is_some() => "goes to its fallback at once",
            true => "fails at once",
            false if plan.deadline.is_some() || options.within.is_some() => "waits, if its deadline allows",
            false => "waits",
        };
        format!("While its circuit breaker is open, it {does}.")
    }

    /// Whether the body calls `progress` on its context, or hands the context to code that might.
    pub(super) fn may_report_progress(&self) -> bool {
        fn may_call(context: &Ident, tokens: TokenStream) -> bool {
            let (tokens, name) = (flatten(tokens), context.to_string());
            (0..tokens.len()).any(|index| match &tokens[index..] {
                [TokenTree::Group(group), ..] => may_call(context, group.stream()),
                [word, dot, method, ..] if is_ident(word, &name) && is_punct(dot, '.') => {
                    is_ident(method, "progress")
                }
                rest => is_ident(&rest[0], &name),
            })
        }

        self.options.context.as_ref().is_some_and(|context| may_call(context, self.body.stream()))
    }
}

fn no_wait_ends_after(time: &str) -> String {
    format!("It gives up if a wait would end later than {time} after the start.")
}

fn recovery(RecoverOption { case, times, .. }: &RecoverOption) -> String {
    let errors = matched(&case.options).map_or("any error".into(), |which| format!("errors that {which}"));
    let times = if *times == 1 { "twice".into() } else { format!("more than {times} times") };
    format!(
        "It recovers from {errors}, and then tries again at once. That counts as no attempt, and does not happen \
         {times} in a row."
    )
}
