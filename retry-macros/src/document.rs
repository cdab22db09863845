//! The "Retry policy" section of a function's docs. Its figures come from the core's own arithmetic.

use std::fmt::Write;
use std::time::Duration;

use proc_macro2::TokenStream;
use retry_policy::{Curve, DurationText, Field, Jitter, Plan};
use syn::{Meta, Type};

use crate::parse::{Alternative, Case, Function, Key, Options, Recovery};
use crate::tokens::display;
use crate::types::head;

/// The longest piece of the user's code that is quoted, in characters.
const MAX_QUOTE: usize = 120;

/// The inside of the attribute that adds the section.
pub(crate) fn attribute(options: &Options, function: &Function, output: &Type) -> TokenStream {
    if options.no_doc {
        return TokenStream::new();
    }
    let section = section(options, &function.signature.ident.to_string(), head(output) == "WorkResult");
    let mut attributes = function.attributes.iter().chain(&function.inner_attributes);
    if attributes
        .any(|attribute| matches!(&attribute.meta, Meta::NameValue(pair) if pair.path.is_ident("doc")))
    {
        code!(doc = #section)
    } else {
        // Only for rustdoc, so that `missing_docs` still reports the function.
        let section = format!("Retried when it fails.{section}");
        code!(cfg_attr(doc, doc = #section))
    }
}

pub(crate) fn section(options: &Options, function: &str, is_work: bool) -> String {
    let mut text = String::from("\n\n# Retry policy\n\n");
    for Recovery { case, with, times, .. } in &options.recoveries {
        let times = if *times == 1 { "once".into() } else { format!("up to {times} times") };
        let (which, with) = (matched(&case.options).unwrap_or("of any kind".into()), quote(with));
        let _ = write!(
            text,
            "Recovers from failures {which} with {with}, {times} in a row, and tries again at once. That counts as no attempt.\n\n"
        );
    }
    if !options.cases.is_empty() {
        text += &cases(options);
    }
    let _ = write!(text, "{}\n\n{}", what_is_retried(options, is_work), table(options, options));
    let mut notes = limits(options, false);
    if !options.cases.is_empty() {
        text =
            notes.drain(..).fold(text, |text, note| text + "- " + &note + "\n") + "\n## The whole call\n\n";
    }
    for (spec, argument) in options.in_effect() {
        notes.extend(spec.note.map(|note| note.replace("{}", &quote(&argument.blame()))));
    }
    let name =
        options.name.as_ref().map_or_else(|| function.trim_start_matches("r#").into(), syn::LitStr::value);
    let (level, errors) = (
        options.level.unwrap_or("Warn").to_uppercase(),
        if options.no_error_text { "without" } else { "with" },
    );
    let job = options.durable.as_ref().and_then(|durable| durable.job.as_ref());
    let name = job.map_or(code_span(&name), |job| format!("the job {}", quote(job)));
    notes.push(format!("Retries are logged as {name} at `{level}`, {errors} the error's text."));
    notes.iter().fold(text, |text, note| text + "- " + note + "\n")
}

/// The worst case in all, and each case. The main rule follows.
fn cases(options: &Options) -> String {
    let rules: Vec<_> = options.cases.iter().map(|case| &case.options).chain([options]).collect();
    let mut text = String::from(
        "The first case that matches takes a failure. Each has its own count, and the call stops when one runs out. ",
    );
    if rules.iter().any(|rule| rule.schedule.plan().is_unlimited()) {
        text += "There is no limit on the attempts in all.\n\n";
    } else if rules.iter().all(|rule| is_literal(rule)) {
        let deadline = deadline(options);
        let mut longest: Vec<_> = rules
            .iter()
            .flat_map(|rule| Plan { deadline, ..rule.schedule.plan() }.waits())
            .map(|(wait, _)| wait.high)
            .collect();
        longest.sort_by(|a, b| b.cmp(a));
        longest.truncate(Plan::MAX_ATTEMPTS as usize - 1);
        let total = time(longest.iter().sum::<Duration>().min(deadline.unwrap_or(Duration::MAX)));
        let _ = write!(
            text,
            "In all there are at most **{} attempts** and **{total}** of waits (not counting hints and resets).\n\n",
            longest.len() + 1
        );
    } else {
        text += "In all there are at most 30 attempts, unless a policy is `unlimited`.\n\n";
    }
    for (index, Case { options: case, .. }) in options.cases.iter().enumerate() {
        let (number, which) = (index + 1, matched(case).unwrap_or("of any kind".into()));
        let _ = write!(text, "## Case {number}\n\nRetries failures {which}.\n\n{}", table(case, options));
        // The rest of its limits are the call's.
        limits(case, true)
            .iter()
            .take(2)
            .filter(|note| *note != "No deadline.")
            .for_each(|note| text += &format!("- {note}\n"));
        for setting in [Field::Jitter, Field::MaxRetryAfter, Field::ResetAfter]
            .map(|field| case.schedule.setting(field))
            .into_iter()
            .flatten()
        {
            let value = Some(quote(&setting.blame)).filter(|value| *value != "`jitter`");
            let _ = writeln!(text, "- Its `{}` is {}.", setting.key, value.as_deref().unwrap_or("`25%`"));
        }
        text.push('\n');
    }
    text + "## Otherwise\n\n"
}

fn deadline(call: &Options) -> Option<Duration> {
    call.schedule.plan().deadline.filter(|_| call.schedule.knows(Field::Deadline))
}

fn is_literal(options: &Options) -> bool {
    options.policy.is_none() && !options.schedule.has_constants()
}

fn what_is_retried(options: &Options, is_work: bool) -> String {
    match matched(options) {
        Some(which) => format!("Retries failures {which}. Any other is returned at once."),
        None if is_work => "Retries `WorkResult::Retry`. A `Failure` is returned at once.".into(),
        None if options.on.is_some() => "Retries every error.".into(),
        None => "Retries failures that call themselves transient. Any other is returned at once.".into(),
    }
}

/// The failures that `on` and `when` pick, unless they pick all.
fn matched(options: &Options) -> Option<String> {
    let value = |key| options.written(key).map(|argument| quote(&argument.blame()));
    let is_any = options
        .on
        .as_ref()
        .is_some_and(|on| on.alternatives.iter().any(|(it, _)| matches!(it, Alternative::Any)));
    match (value(Key::On).filter(|_| !is_any), value(Key::When)) {
        (None, None) => None,
        (Some(on), None) => Some(format!("that match {on}")),
        (None, Some(when)) => Some(format!("that pass {when}")),
        (Some(on), Some(when)) => Some(format!("that match {on} and pass {when}")),
    }
}

/// The waits of one rule of `call`, where they are written out.
fn table(rule: &Options, call: &Options) -> String {
    if !is_literal(rule) {
        return String::new();
    }
    let plan = Plan { deadline: deadline(call), ..rule.schedule.plan() };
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
    let longest = rows.last().map_or(Duration::ZERO, |(_, total)| total.high);
    let proviso = if plan.reset_after.is_some() { "hints and resets" } else { "hints" };
    text + &format!("\nLongest total wait: **{}** (not counting {proviso}).\n\n", time(longest))
}

fn limits(options: &Options, is_case: bool) -> Vec<String> {
    if let Some(policy) = &options.policy {
        return vec![named_policy(policy)];
    }
    let (schedule, plan) = (&options.schedule, options.schedule.plan());
    let shown = |field, literal: String| schedule.constant(field).map_or(literal, quote);
    let first = shown(Field::First, time(plan.first));
    let growth = match plan.curve {
        _ if plan.jitter == Some(Jitter::Decorrelated) => format!("The first wait is at least {first}."),
        Curve::Exponential => {
            let factor = shown(Field::Factor, plan.factor.unwrap_or(Plan::DEFAULT_FACTOR).to_string());
            format!("Waits are exponential: {first}, multiplied by {factor} each time.")
        }
        Curve::Linear => format!("Waits are linear: {first}, then {first} longer each time."),
        Curve::Fixed => format!("Waits are fixed at {first}."),
    };
    let (attempts, cap) =
        (shown(Field::MaxAttempts, plan.max_attempts.to_string()), shown(Field::MaxDelay, time(plan.cap())));
    let place = if plan.foreground { "foreground" } else { "background" };
    let hint_limit = match (plan.max_retry_after, plan.max_delay) {
        (None, Some(_)) if !plan.is_endless() => cap.clone(),
        _ => shown(Field::MaxRetryAfter, time(plan.hint_limit())),
    };
    let jitter = match plan.jitter {
        None => "No jitter.".into(),
        Some(Jitter::Percent(percent)) => format!("Jitter moves each wait by up to {percent}% either way."),
        Some(Jitter::Full) => {
            "With full jitter, each wait is drawn from that lower limit up to its length.".into()
        }
        Some(Jitter::Equal) => {
            "With equal jitter, each wait is drawn from the upper half of its length.".into()
        }
        Some(other) => format!("With {other} jitter, each wait is drawn up to three times the one before."),
    };
    let deadline = plan.deadline.map_or("No deadline.".into(), |deadline| {
        format!(
            "The deadline is {} from the start: no wait ends past it.",
            shown(Field::Deadline, time(deadline))
        )
    });
    let or_deadline = if plan.deadline.is_some() { ", or past the deadline," } else { "" };
    let fewer = if !plan.is_unlimited()
        && !schedule.has_constants()
        && plan.waits().count() + 1 < plan.max_attempts as usize
    {
        " The deadline leaves room for fewer."
    } else {
        ""
    };
    if attempts == "1" {
        return vec!["At most 1 attempt, so nothing is retried.".into(), deadline];
    }
    let count = match (plan.is_unlimited(), schedule.is_endless()) {
        (false, _) => format!("At most {attempts} attempts, the first included.{fewer}"),
        (true, _) if is_case => "There is no limit on these attempts.".into(),
        (true, false) => "There is no limit on the attempts. The deadline ends the call.".into(),
        (true, true) => format!("There is no limit on the attempts or the time. {}", what_ends(options)),
    };
    let mut notes = vec![
        count,
        format!("{growth} The limits for {place} work are {} and {cap}.", time(plan.floor())),
        format!("{jitter} {deadline}"),
        format!(
            "A hint such as `Retry-After` can lengthen a wait. One above {hint_limit}{or_deadline} ends the call."
        ),
    ];
    notes.extend(plan.reset_after.map(|after| {
        format!("An attempt that runs for {} resets the count to 1.", shown(Field::ResetAfter, time(after)))
    }));
    notes
}

/// What ends an endless call.
fn what_ends(options: &Options) -> String {
    let more = [
        options.budget.as_ref().map(|_| "its budget is spent, "),
        options.cancel.as_ref().map(|_| "it is cancelled, "),
        options
            .cases
            .iter()
            .find(|case| !case.options.schedule.plan().is_unlimited())
            .map(|_| "a case runs out, "),
    ];
    let more: String = more.into_iter().flatten().collect();
    format!(
        "The call ends when it succeeds, an error is not retried, a hint is too long, {more}a deadline from `within` \
         passes, or it is dropped."
    )
}

/// A macro cannot see a policy's values, but rustdoc can link to a constant, and `retryctl` prints a table.
fn named_policy(policy: &TokenStream) -> String {
    let path = display(policy.clone());
    let path = path.trim_start_matches('&');
    let is_constant = syn::parse_str::<syn::Path>(path).is_ok()
        && path.rsplit("::").next().is_some_and(|name| !name.contains(char::is_lowercase));
    let name = if is_constant { format!("[`{path}`]") } else { quote(policy) };
    format!(
        "The waits and limits are those of the policy {name}. To see them as a table, print it, and give that text to `retryctl explain`."
    )
}

fn time(duration: Duration) -> String {
    DurationText::rounded(duration).to_string()
}

fn quote(code: &TokenStream) -> String {
    code_span(&display(code.clone()))
}

/// Text that Markdown shows as it is, whatever it holds.
fn code_span(text: &str) -> String {
    let mut line: String =
        text.chars().map(|c| if c.is_control() { ' ' } else { c }).take(MAX_QUOTE).collect();
    if text.chars().count() > MAX_QUOTE {
        line.push('…');
    }
    match line.split(|c| c != '`').map(str::len).max() {
        None | Some(0) => format!("`{line}`"),
        Some(longest) => format!("{0} {line} {0}", "`".repeat(longest + 1)),
    }
}
