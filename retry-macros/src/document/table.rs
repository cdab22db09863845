//! Describes a rule's waits. The figures come from the same arithmetic that the engine uses.

use std::fmt::Write;

use retry_runtime_policy::{Curve, Field, Jitter, Plan};

use super::Documented;
use super::words::{setting, time};
use crate::parse::RetryOptions;

impl Documented<'_> {
    /// Returns a table if the macro knows the values, and otherwise a sentence that names the constants.
    pub(super) fn waits(&self, rule: &RetryOptions) -> String {
        match self.plan(rule) {
            Some(plan) => table(plan),
            None if rule.policy.is_some() => String::new(),
            None => curve(rule),
        }
    }
}

fn table(plan: Plan) -> String {
    let mut rows: Vec<_> = plan.waits().collect();
    let goes_on = plan.is_unlimited() && rows.len() + 1 == Plan::MAX_ATTEMPTS as usize;
    let has_settled = goes_on && rows.iter().any(|(wait, _)| *wait == plan.last_band());
    if has_settled {
        rows.truncate(rows.iter().take_while(|(wait, _)| *wait != plan.last_band()).count());
    }
    let mut text =
        String::from("| Attempt | Wait before it | Time waited so far |\n|--:|--:|--:|\n| 1 | none | 0s |\n");
    let mut attempt = 2;
    for run in rows.chunk_by(|a, b| a.0 == b.0) {
        let (wait, total) = run[run.len() - 1];
        let last = attempt + run.len() - 1;
        let _ = match run.len() {
            1 => writeln!(text, "| {attempt} | {wait} | {total} |"),
            _ => writeln!(text, "| {attempt}–{last} | {wait} each | {total} |"),
        };
        attempt = last + 1;
    }
    if goes_on {
        let wait = if has_settled {
            format!("{} each", plan.last_band())
        } else {
            format!("up to {}", time(plan.cap()))
        };
        return text + &format!("| {attempt} and later | {wait} | … |\n\n");
    }
    text + "\n"
}

fn curve(rule: &RetryOptions) -> String {
    let plan = rule.schedule.plan();
    let first = setting(rule, Field::First, time(plan.first));
    let cap = setting(rule, Field::MaxDelay, time(plan.cap()));
    let growth = match plan.curve {
        _ if plan.jitter == Some(Jitter::Decorrelated) => {
            return format!(
                "Each wait is random, from {first} to three times the one before, up to {cap}.\n\n"
            );
        }
        Curve::Exponential => {
            let factor =
                setting(rule, Field::Factor, plan.factor.unwrap_or(Plan::DEFAULT_FACTOR).to_string());
            format!("The first wait is {first}, and each is {factor} times the one before, up to {cap}")
        }
        Curve::Linear => format!("The first wait is {first}, and each is {first} longer, up to {cap}"),
        Curve::Fixed => format!("Each wait is {first}"),
    };
    format!("{growth}{}.\n\n", if plan.jitter.is_some() { ", before jitter" } else { "" })
}
