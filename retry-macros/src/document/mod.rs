//! Writes the "Retry policy" section of a function's docs.
//!
//! The section is for the function's callers. It has one sentence, the table of waits, and a line for each
//! option that a caller could notice. It says nothing of how the function is built.

mod notes;
mod table;
mod words;

use proc_macro2::{Group, TokenStream};
use retry_runtime_policy::{Field, Plan};
use syn::Meta;

use self::words::{quote, setting};
use crate::locate::UserCode;
use crate::parse::{Alternative, Function, Key, RetryOptions};
use crate::types::head;

/// What the docs are written from.
struct Documented<'a> {
    options: &'a RetryOptions,
    body: &'a Group,
    returns_work_result: bool,
}

/// Returns the inside of the attribute that adds the section.
pub(crate) fn attribute(options: &RetryOptions, function: &Function, code: &UserCode) -> TokenStream {
    if options.no_doc {
        return TokenStream::new();
    }
    let section = section(options, &code.body, head(&code.output) == "WorkResult");
    let mut attributes = function.attributes.iter().chain(&function.inner_attributes);
    if attributes
        .any(|attribute| matches!(&attribute.meta, Meta::NameValue(pair) if pair.path.is_ident("doc")))
    {
        code!(doc = #section)
    } else {
        // The text is only for rustdoc, so that `missing_docs` still reports the function.
        let section = format!("Runs under a retry policy.{section}");
        code!(cfg_attr(doc, doc = #section))
    }
}

pub(crate) fn section(options: &RetryOptions, body: &Group, returns_work_result: bool) -> String {
    let function = Documented { options, body, returns_work_result };
    let rules = if options.cases.is_empty() { function.only_rule() } else { function.several_rules() };
    let notes: String = function.notes().iter().map(|note| format!("- {note}\n")).collect();
    format!("\n\n# Retry policy\n\n{rules}{notes}")
}

impl Documented<'_> {
    fn only_rule(&self) -> String {
        let options = self.options;
        if self.never_retries() {
            let apart = if options.recoveries.is_empty() { "" } else { ", apart from the repeats below" };
            return format!("Makes one attempt{apart}.\n\n");
        }
        format!("Retries {}, {}.\n\n{}", self.failures(options), self.limit(options), self.waits(options))
    }

    /// Describes the cases and then the main rule, in the order in which they are asked.
    fn several_rules(&self) -> String {
        let mut text =
            format!("Retries by the first of these rules that fits the error, {}.\n\n", self.total_limit());
        for (number, rule) in (1..).zip(self.rules()) {
            let (failures, limit, waits) = (self.failures(rule), self.limit(rule), self.waits(rule));
            text += &if self.may_retry(rule) == Some(false) {
                format!("**Rule {number}** makes no retry of {failures}.\n\n")
            } else {
                format!("**Rule {number}** retries {failures}, {limit}.\n\n{waits}")
            };
        }
        text
    }

    /// Returns the cases, and then the main rule.
    fn rules(&self) -> impl Iterator<Item = &RetryOptions> {
        self.options.cases.iter().map(|case| &case.options).chain([self.options])
    }

    /// Returns the plan of `rule` as it runs in this call, if the macro knows all its values.
    fn plan(&self, rule: &RetryOptions) -> Option<Plan> {
        let (call, own) = (self.options.schedule.plan(), rule.schedule.plan());
        let is_known = rule.policy.is_none() && !rule.schedule.has_constants();
        is_known.then(|| Plan {
            deadline: call.deadline.filter(|_| self.options.schedule.knows(Field::Deadline)),
            max_retry_after: own.max_retry_after.or(call.max_retry_after),
            ..own
        })
    }

    /// Whether `rule` allows more than one attempt, if the macro can know that.
    fn may_retry(&self, rule: &RetryOptions) -> Option<bool> {
        let is_known = rule.policy.is_none() && rule.schedule.knows(Field::MaxAttempts);
        is_known.then(|| rule.schedule.plan().max_attempts > 1)
    }

    fn never_retries(&self) -> bool {
        self.rules().all(|rule| self.may_retry(rule) == Some(false))
    }

    /// Returns the most retries that `plan` allows. A deadline may leave room for fewer than are written. But
    /// a hedge needs no wait, so it can use up the rest.
    fn retries(&self, plan: &Plan) -> usize {
        if self.options.hedge.is_some() { plan.max_attempts as usize - 1 } else { plan.waits().count() }
    }

    /// Names the failures that `rule` matches.
    fn failures(&self, rule: &RetryOptions) -> String {
        let failures = match (matched(rule), rule.on.is_some()) {
            (Some(which), _) => format!("errors that {which}"),
            (None, _) if self.returns_work_result => "`WorkResult::Retry`".into(),
            (None, true) => "every error".into(),
            (None, false) => "transient errors".into(),
        };
        if self.options.not_idempotent {
            failures + ", but only if the attempt certainly had no effect"
        } else {
            failures
        }
    }

    /// Says how many attempts `rule` allows.
    fn limit(&self, rule: &RetryOptions) -> String {
        if let Some(policy) = &rule.policy {
            return format!("with the waits and limits of {}", words::policy(policy));
        }
        let written = rule.schedule.plan();
        if written.is_unlimited() {
            return "with no limit on the attempts".into();
        }
        let most = self.plan(rule).map_or(written.max_attempts as usize, |plan| self.retries(&plan) + 1);
        let most = setting(rule, Field::MaxAttempts, most.to_string());
        format!("for at most {most} attempt{}{}", if most == "1" { "" } else { "s" }, self.in_a_row())
    }

    /// Says how many attempts all rules allow together.
    fn total_limit(&self) -> String {
        let plans: Option<Vec<_>> = self.rules().map(|rule| self.plan(rule)).collect();
        match plans.filter(|plans| !plans.iter().any(Plan::is_unlimited)) {
            Some(plans) => {
                let retries: usize = plans.iter().map(|plan| self.retries(plan)).sum();
                let most = (retries + 1).min(Plan::MAX_ATTEMPTS as usize);
                format!("for a total of at most {most} attempts{}", self.in_a_row())
            }
            None => "until one rule has used up its attempts".into(),
        }
    }

    /// Qualifies a limit that `reset_after` or progress can start again.
    fn in_a_row(&self) -> &'static str {
        let resets = self.rules().any(|rule| rule.schedule.plan().reset_after.is_some());
        if resets || self.may_report_progress() { " in a row" } else { "" }
    }
}

/// Describes the errors that `on` and `when` pick, unless they pick all.
///
/// A pattern is quoted, since it names the errors that a caller gets. A `when` or a guard is the function's
/// private code, so it is not quoted.
fn matched(rule: &RetryOptions) -> Option<String> {
    let on = rule.on.as_ref();
    let pattern = match on.map(|on| &on.alternatives[..]) {
        None => None,
        Some([(Alternative::Default, _)]) => Some("are transient".into()),
        Some(any) if any.iter().any(|(alternative, _)| matches!(alternative, Alternative::Any)) => None,
        Some(_) => {
            rule.written(Key::On).map(|on| format!("match {}", quote(&words::without_guards(on.blame()))))
        }
    };
    let has_guard = rule.written(Key::On).is_some_and(|on| words::has_guard(on.blame()));
    let has_several = on.is_some_and(|on| on.alternatives.len() > 1);
    match (pattern, rule.when.is_some() || has_guard) {
        (pattern, false) => pattern,
        (None, true) => Some("pass the function's own test".into()),
        // A guard may be inside one alternative, and then says nothing of the others.
        (Some(pattern), true) if has_several && rule.when.is_none() => {
            Some(format!("{pattern} (the function's own test may exclude some)"))
        }
        (Some(pattern), true) => Some(format!("{pattern} and pass the function's own test")),
    }
}
