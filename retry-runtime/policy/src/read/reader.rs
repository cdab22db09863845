//! Builds a plan from `key = value` pairs. The attribute, policy text and serde tables all feed it.

use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;
use core::time::Duration;

use super::duration::parse_duration;
use super::wording::{Quoted, repeated_option, same_word, unknown_option};
use crate::{Curve, Field, Jitter, Plan, Violation};

type Apply = fn(&mut Plan, Option<&str>) -> Result<(), String>;

/// Every policy option, the field that it sets, and how. Those that set [`Field::First`] choose the curve.
pub const POLICY_OPTIONS: &[(&str, Field, Apply)] = &[
    ("exponential", Field::First, |plan, value| curve(plan, Curve::Exponential, value)),
    ("linear", Field::First, |plan, value| curve(plan, Curve::Linear, value)),
    ("fixed", Field::First, |plan, value| curve(plan, Curve::Fixed, value)),
    ("network", Field::First, |plan, value| preset(plan, Plan::NETWORK, value)),
    ("local_io", Field::First, |plan, value| preset(plan, Plan::LOCAL_IO, value)),
    ("batch", Field::First, |plan, value| preset(plan, Plan::BATCH, value)),
    ("reconnect", Field::First, |plan, value| preset(plan, Plan::RECONNECT, value)),
    ("factor", Field::Factor, |plan, value| factor(value).map(|it| plan.factor = Some(it))),
    ("max_attempts", Field::MaxAttempts, |plan, value| count(value).map(|it| plan.max_attempts = it)),
    ("max_delay", Field::MaxDelay, |plan, value| duration(value).map(|it| plan.max_delay = Some(it))),
    ("max_retry_after", Field::MaxRetryAfter, |plan, value| {
        duration(value).map(|it| plan.max_retry_after = Some(it))
    }),
    ("foreground", Field::Foreground, |plan, value| flag(value).map(|it| plan.foreground = it)),
    ("jitter", Field::Jitter, |plan, value| jitter(value).map(|it| plan.jitter = it)),
    ("deadline", Field::Deadline, |plan, value| duration(value).map(|it| plan.deadline = Some(it))),
    ("reset_after", Field::ResetAfter, |plan, value| duration(value).map(|it| plan.reset_after = Some(it))),
];

/// Options of the attribute that describe the code, and so cannot come from a file.
const NOT_POLICY: &str = "on when until retry_after poll_after case recover fallback map_err attempt_timeout within \
                          hedge idempotent budget breaker cooldown wait_for inner_retries cancel control \
                          on_retry on_give_up durable blocking name level log_error";

/// A plan being read, one option at a time and in any order.
#[derive(Debug)]
pub struct PlanReader {
    plan: Plan,
    seen: Vec<(&'static str, Field)>,
}

impl Default for PlanReader {
    fn default() -> Self {
        Self { plan: Plan::new(Curve::Exponential, Plan::MIN_WAIT, Plan::DEFAULT_ATTEMPTS), seen: Vec::new() }
    }
}

impl PlanReader {
    /// The message for a policy with no curve.
    pub const NO_CURVE: &str = "a policy needs a curve or a preset; add `exponential(30s)`, `linear(30s)`, \
                                `fixed(30s)`, `network`, `local_io`, `batch` or `reconnect`";

    /// Our spelling of the option `key`, or the message for one that does not exist.
    pub fn name_of(key: &str) -> Result<&'static str, String> {
        option(key).map(|(name, ..)| name)
    }

    /// Takes one option, whose `value` is `None` where the key stands alone.
    pub fn set(&mut self, key: &str, value: Option<&str>) -> Result<(), String> {
        let (name, field, apply) = option(key)?;
        match self.written(field) {
            Some(earlier) if earlier == name => return Err(repeated_option(name)),
            Some(earlier) => {
                return Err(format!(
                    "`{earlier}` and `{name}` both set the curve; a policy has exactly one, so remove one"
                ));
            }
            None => self.seen.push((name, field)),
        }
        let mut plan = self.plan;
        apply(&mut plan, value.map(|value| unquote(value.trim())))
            .map_err(|cause| format!("`{name}`: {cause}"))?;
        if field == Field::First {
            // An option overrides a preset, whether it is written before or after it.
            self.seen.iter().for_each(|(_, written)| copy(*written, &self.plan, &mut plan));
        }
        self.plan = plan;
        Ok(())
    }

    /// The option that set `field`, if one did.
    pub fn written(&self, field: Field) -> Option<&'static str> {
        self.seen.iter().find(|(_, seen)| *seen == field).map(|(name, _)| *name)
    }

    /// What has been read so far, unchecked.
    pub fn plan(&self) -> Plan {
        let is_reset_written = self.written(Field::ResetAfter).is_some();
        if is_reset_written { self.plan } else { self.plan.without_useless_reset() }.normalized()
    }

    /// The plan, if it has a curve and keeps every limit.
    pub fn finish(self) -> Result<Plan, String> {
        self.finish_with(Plan::first_violation)
    }

    pub(super) fn finish_with(self, check: fn(&Plan) -> Option<Violation>) -> Result<Plan, String> {
        self.written(Field::First).ok_or(Self::NO_CURVE)?;
        check(&self.plan()).map_or(Ok(self.plan()), |violation| Err(violation.message.into()))
    }
}

fn option(key: &str) -> Result<(&'static str, Field, Apply), String> {
    let key = unquote(key.trim());
    POLICY_OPTIONS.iter().copied().find(|(name, ..)| same_word(name, key)).ok_or_else(|| no_such_option(key))
}

fn no_such_option(key: &str) -> String {
    const ELSEWHERE: &str = "is not part of a policy; write it in the attribute, beside `policy = …`";
    if let Some(name) = NOT_POLICY.split(' ').find(|name| same_word(name, key)) {
        return format!("`{name}` {ELSEWHERE}");
    }
    let known: Vec<_> = POLICY_OPTIONS.iter().map(|(name, ..)| *name).chain(NOT_POLICY.split(' ')).collect();
    let unknown = unknown_option(key, &known);
    match NOT_POLICY.split(' ').find(|name| unknown.meant == Some(name)) {
        Some(name) => format!("{} (`{name}` {ELSEWHERE})", unknown.message),
        None => unknown.message,
    }
}

pub(super) fn unquote(text: &str) -> &str {
    let inside = |quote| text.strip_prefix(quote)?.strip_suffix(quote);
    inside('"').or_else(|| inside('\'')).map_or(text, str::trim)
}

fn curve(plan: &mut Plan, curve: Curve, value: Option<&str>) -> Result<(), String> {
    plan.curve = curve;
    plan.first = parse_duration(
        value.ok_or_else(|| format!("the first wait is missing; write `{}(30s)`", curve.name()))?,
    )?;
    Ok(())
}

fn preset(plan: &mut Plan, preset: Plan, value: Option<&str>) -> Result<(), String> {
    if flag(value) != Ok(true) {
        return Err(
            "a preset takes no value; write options beside it, as in `network, max_attempts = 3`".into()
        );
    }
    *plan = preset;
    Ok(())
}

/// Copies any field but the curve.
fn copy(field: Field, from: &Plan, to: &mut Plan) {
    match field {
        Field::First => {}
        Field::Factor => to.factor = from.factor,
        Field::MaxAttempts => to.max_attempts = from.max_attempts,
        Field::MaxDelay => to.max_delay = from.max_delay,
        Field::MaxRetryAfter => to.max_retry_after = from.max_retry_after,
        Field::Foreground => to.foreground = from.foreground,
        Field::Jitter => to.jitter = from.jitter,
        Field::Deadline => to.deadline = from.deadline,
        Field::ResetAfter => to.reset_after = from.reset_after,
    }
}

fn duration(value: Option<&str>) -> Result<Duration, String> {
    parse_duration(value.unwrap_or_default())
}

fn flag(value: Option<&str>) -> Result<bool, String> {
    let value = value.unwrap_or("true");
    value.to_lowercase().parse().map_err(|_| format!("{} is not `true` or `false`", Quoted(value)))
}

fn expected(what: &str, value: Option<&str>) -> String {
    match value {
        None | Some("") => format!("the value is missing; write {what}"),
        Some(value) => format!("cannot read {}; write {what}", Quoted(value)),
    }
}

/// A whole number, or `unlimited`. A number that is out of range is left to the range check.
fn count(value: Option<&str>) -> Result<u32, String> {
    let text = value.unwrap_or_default().replace('_', "");
    if text.eq_ignore_ascii_case("unlimited") {
        return Ok(Plan::UNLIMITED);
    }
    let digits = text.strip_prefix('-').unwrap_or(&text).trim_start();
    if digits.is_empty() || !digits.bytes().all(|byte| byte.is_ascii_digit()) {
        return Err(expected("a whole number from 1 to 30, or `unlimited`", value));
    }
    Ok(Plan::count(text.parse().unwrap_or(i128::MAX)))
}

fn decimal(text: &str) -> Option<f64> {
    text.trim().parse().ok()
}

fn factor(value: Option<&str>) -> Result<f64, String> {
    value.and_then(decimal).ok_or_else(|| expected("a number above 1 and at most 10, such as `1.5`", value))
}

fn jitter(value: Option<&str>) -> Result<Option<Jitter>, String> {
    Ok(Some(match &*value.unwrap_or("true").to_lowercase() {
        "false" | "none" | "off" => return Ok(None),
        "true" => Jitter::default(),
        "full" => Jitter::Full,
        "equal" => Jitter::Equal,
        "decorrelated" => Jitter::Decorrelated,
        other => match other.strip_suffix('%').and_then(decimal) {
            Some(percent) => Jitter::Percent(percent),
            None => {
                return Err(expected(
                    "a percentage such as `10%`, or `full`, `equal` or `decorrelated`",
                    value,
                ));
            }
        },
    }))
}
