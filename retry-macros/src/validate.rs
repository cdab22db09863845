//! Limits, and options that do not fit each other or the function.

use proc_macro2::{Span, TokenStream};
use retry_runtime_policy::{Field, MAX_CASES, MAX_RECOVERIES, Plan, PlanReader};
use syn::Type;

use crate::arguments::Parameter;
use crate::errors::Errors;
use crate::locate::UserCode;
use crate::parse::{Case, Durable, Function, Key, RetryOptions, Schedule, TimeValue};
use crate::tokens::{display, flatten, is_punct, words};
use crate::types::bare;

/// The longest name that a store holds.
const MAX_DURABLE_NAME_BYTES: usize = 256;

pub(crate) const NEVER_CLONED: &str =
    "`self` and `&mut` parameters are never cloned; clone the value in the body instead";

pub(crate) fn options(options: &RetryOptions, errors: &mut Errors) {
    policy(options, Span::call_site(), errors);
    cases(options, errors);
    recoveries(options, errors);
    hedge(options, errors);
    endless(options, errors);
    conflicts(options, errors);
    if let (Some(TimeValue::Literal(limit)), Some(written)) =
        (&options.attempt_timeout, options.written(Key::AttemptTimeout))
    {
        let reset_after = options.schedule.plan().reset_after.filter(|_| {
            options.schedule.setting(Field::ResetAfter).is_some() && options.schedule.knows(Field::ResetAfter)
        });
        if let Err(message) = retry_runtime_policy::check_attempt_timeout(*limit) {
            errors.on(written.blame(), message);
        // With a context, progress can keep an attempt running past its timeout.
        } else if reset_after.is_some_and(|after| after > *limit) && options.written(Key::Context).is_none() {
            errors.on(written.blame(), "no attempt would run long enough for `reset_after`; make `attempt_timeout` the longer of the two");
        }
    }
    if let (Some(TimeValue::Literal(time)), Some(written)) = (&options.within, options.written(Key::Within)) {
        let (schedule, plan) = (&options.schedule, options.schedule.plan());
        let is_known = schedule.setting(Field::First).is_some()
            && schedule.knows(Field::First)
            && options.cases.is_empty();
        let first_wait = (is_known && plan.max_attempts > 1).then_some(plan.first);
        if let Err(message) = retry_runtime_policy::check_within(*time, first_wait) {
            errors.on(written.blame(), message);
        }
    }
    if options.poll_after.is_some() && options.written(Key::Until).is_none() && !options.incomplete {
        errors.at(
            options.span(Key::PollAfter),
            "`poll_after` reads a value that is not ready; add `until = |value| …` to say which those are",
        );
    }
    match (&options.durable, &options.name) {
        (Some(Durable { job: Some(_), .. }), None) => {}
        (Some(Durable { job: Some(_), .. }), Some(name)) => errors.on(name, "the `job` has the name; remove this one"),
        (Some(_), None) if options.written(Key::Name).is_none() && !options.incomplete => errors.at(
            options.span(Key::Durable),
            "`durable` needs a `name`, which records are stored under so that renaming the function loses nothing; add `name = \"…\"`",
        ),
        (Some(_), Some(name)) if name.value().len() > MAX_DURABLE_NAME_BYTES || name.value().contains('\0') => {
            errors.on(name, "a durable `name` is at most 256 bytes and has no NUL character; write a plainer one");
        }
        _ => {}
    }
}

fn policy(options: &RetryOptions, place: Span, errors: &mut Errors) {
    let schedule = &options.schedule;
    if options.written(Key::Policy).is_some() {
        for key in schedule.settings.iter().map(|setting| &setting.key) {
            errors.on(key, format_args!("`{key}` cannot be combined with `policy`, which gives the whole policy; set it on the `Policy`"));
        }
        return;
    }
    let has_curve = schedule.setting(Field::First).is_some();
    if !has_curve && !options.incomplete {
        errors.at(place, PlanReader::NO_CURVE);
    }
    let knows = |field: &Field| schedule.knows(*field) && (has_curve || *field != Field::First);
    for violation in Plan::CHECKED.into_iter().filter(knows).filter_map(|field| schedule.violation(field)) {
        // A preset keeps every limit by itself. So if a preset has set the field, the error belongs on an
        // option that the user wrote.
        let blamed = [violation.field].into_iter().chain(violation.given.iter().copied());
        let setting = blamed.filter_map(|field| schedule.setting(field)).next();
        if let Some(setting) = setting.filter(|_| violation.given.iter().all(knows)) {
            errors.on(&setting.blame, violation.message);
        }
    }
}

/// Refuses a call that only the process's end could stop, and a record that might never end.
fn endless(options: &RetryOptions, errors: &mut Errors) {
    let cases = || options.cases.iter().map(|case| &case.options.schedule);
    let is_sound = |schedule: &&Schedule| schedule.violation(Field::MaxAttempts).is_none();
    let is_stored = options.durable.is_some();
    let mut refuse = |schedule: Option<&Schedule>, message| {
        if let Some(setting) = schedule.filter(is_sound).and_then(|it| it.origin(Field::MaxAttempts)) {
            errors.on(&setting.blame, message);
        }
    };
    if options.blocking {
        // Beside `policy`, the call may have a deadline that the macro cannot see.
        let rules = cases().filter(|_| options.policy.is_none());
        refuse(
            [&options.schedule].into_iter().chain(rules).find(|it| it.is_endless()),
            retry_runtime_policy::ENDLESS_BLOCKS,
        );
    } else if is_stored && options.schedule.is_endless() {
        refuse(Some(&options.schedule), retry_runtime_policy::ENDLESS_IS_STORED);
    } else if is_stored {
        refuse(cases().find(|it| it.plan().is_unlimited()), retry_runtime_policy::UNLIMITED_CASE_IS_STORED);
    }
}

fn cases(options: &RetryOptions, errors: &mut Errors) {
    let deadline = options.schedule.plan().deadline.filter(|_| options.schedule.knows(Field::Deadline));
    for (index, case) in options.cases.iter().enumerate() {
        let schedule = &case.options.schedule;
        policy(&case.options, case.key.span(), errors);
        if let Some(first) = schedule.setting(Field::First).filter(|_| schedule.knows(Field::First)) {
            if let Some(violation) = (Plan { deadline, ..schedule.plan() }).violation(Field::Deadline) {
                errors.on(&first.blame, violation.message);
            }
        }
        if index == MAX_CASES {
            errors.on(&case.key, retry_runtime_policy::TOO_MANY_CASES);
        }
        if let Some(hidden) = hidden(case, &options.cases[..index]) {
            errors.on(hidden, "an earlier `case` takes all of these errors, so this is never reached; put the narrower case first, or remove one");
        }
    }
}

/// Returns the part of a case that can never match, because an earlier case plainly takes those errors.
fn hidden(case: &Case, earlier: &[Case]) -> Option<TokenStream> {
    let text = |case: &Case, key| case.options.written(key).map(|argument| display(argument.blame()));
    let alternatives = |case: &Case| -> Vec<TokenStream> {
        let tokens = case.options.written(Key::On).map(|on| flatten(on.blame())).unwrap_or_default();
        tokens.split(|token| is_punct(token, '|')).map(|tokens| tokens.iter().cloned().collect()).collect()
    };
    let whole = case.options.written(Key::On).or(case.options.written(Key::When))?.blame();
    if earlier
        .iter()
        .any(|other| [Key::On, Key::When].into_iter().all(|key| text(other, key) == text(case, key)))
    {
        return Some(whole);
    }
    let is_unconditional = |case: &&Case| {
        case.options.when.is_none() && case.options.on.as_ref().is_some_and(|on| on.guard.is_none())
    };
    let taken: Vec<_> = earlier.iter().filter(is_unconditional).flat_map(alternatives).map(display).collect();
    let covers = |wide: &str, narrow: &str| {
        let is_within = |rest: &str| {
            rest.is_empty() || ["(", " {", "::", " if "].iter().any(|next| rest.starts_with(next))
        };
        // The parentheses of `transient(T)` hold a type and not fields, so it is not a narrower form of
        // `transient`.
        wide != "transient" && narrow.strip_prefix(wide).is_some_and(is_within)
            || narrow == wide
            || narrow == format!("transient({wide})")
    };
    if taken.iter().any(|wide| wide == "_") {
        return Some(whole);
    }
    alternatives(case)
        .into_iter()
        .find(|narrow| taken.iter().any(|wide| covers(wide, &display(narrow.clone()))))
}

fn recoveries(options: &RetryOptions, errors: &mut Errors) {
    for (index, recovery) in options.recoveries.iter().enumerate() {
        if options.not_idempotent && !recovery.no_effect && !recovery.case.options.incomplete {
            errors.on(&recovery.case.key, "with `idempotent = false`, `recover` may repeat only what has had no effect; if that holds for all these errors, as it does for a 401, add `no_effect` inside the parentheses");
        }
        if index == MAX_RECOVERIES {
            errors.on(&recovery.case.key, retry_runtime_policy::TOO_MANY_RECOVERIES);
        }
    }
}

fn hedge(options: &RetryOptions, errors: &mut Errors) {
    let Some(written) = options.written(Key::Hedge).filter(|_| options.hedge.is_some()) else { return };
    let (schedule, plan) = (&options.schedule, options.schedule.plan());
    if plan.max_attempts == 1 && schedule.knows(Field::MaxAttempts) {
        errors.on(&written.key, retry_runtime_policy::HEDGE_HAS_NO_ATTEMPT);
    }
    let Some(TimeValue::Literal(delay)) = options.hedge else { return };
    let literal = |amount: &Option<TimeValue>| {
        if let Some(TimeValue::Literal(limit)) = amount { Some(*limit) } else { None }
    };
    let deadline = plan.deadline.filter(|_| schedule.knows(Field::Deadline));
    let limit =
        [literal(&options.attempt_timeout), literal(&options.within), deadline].into_iter().flatten().min();
    if let Err(message) = retry_runtime_policy::check_hedge(delay, limit) {
        errors.on(written.blame(), message);
    }
}

fn conflicts(options: &RetryOptions, errors: &mut Errors) {
    for (spec, argument) in options.in_effect() {
        for conflict in spec.conflicts.iter().filter(|conflict| (conflict.applies)(options)) {
            let Some((other, _)) = options.in_effect().find(|(other, _)| other.key == conflict.with) else {
                continue;
            };
            let other = if other.key == Key::Idempotent { "idempotent = false" } else { other.name };
            let (name, why) = (spec.name, conflict.why);
            let advice = match other {
                "blocking" => format!("remove `{name}`, or remove `blocking` and make the function `async`"),
                _ => "remove one of them".into(),
            };
            errors.on(
                &argument.key,
                format_args!("`{name}` cannot be combined with `{other}`: {why}; {advice}"),
            );
        }
    }
}

/// Refuses a run-time value where a policy needs a constant.
pub(crate) fn constants(
    options: &RetryOptions,
    is_variable: impl Fn(&TokenStream) -> bool,
    errors: &mut Errors,
) {
    for setting in options.schedules().flat_map(|schedule| &schedule.settings) {
        if let Some(constant) = setting.constant.as_ref().filter(|constant| is_variable(constant)) {
            errors.on(constant, format_args!("`{}` is checked at compile time, so it takes a literal or a constant; for a run-time value, build a `Policy` and write `policy = …`", setting.key));
        }
    }
}

pub(crate) fn function(
    options: &RetryOptions,
    function: &Function,
    work: &UserCode,
    parameters: &[Parameter],
    errors: &mut Errors,
) {
    if matches!(bare(&work.output), Type::Never(_))
        || matches!(bare(&work.output), Type::Tuple(unit) if unit.elems.is_empty())
    {
        errors.on(&function.signature.ident, "`#[retry]` needs a function that returns `Result` or `WorkResult`, to tell when an attempt failed; return `Result<(), E>`");
    }
    if let Some(second) = function
        .attributes
        .iter()
        .find(|it| it.path().segments.last().is_some_and(|name| name.ident == "retry"))
    {
        errors.on(second.path(), "a second `#[retry]` would multiply the attempts; keep one, and join the errors in its `on` with `|`");
    }
    for parameter in parameters.iter().filter(|parameter| options.hedge.is_some() && parameter.is_unique()) {
        errors.on(&parameter.name, "`hedge` runs two attempts side by side, which cannot both change this; take a shared reference, or remove `hedge`");
    }
    let names_parameter = |constant: &TokenStream| {
        let words = words(constant.clone());
        parameters.iter().any(|parameter| words.contains(&parameter.written_name()))
    };
    constants(options, names_parameter, errors);
    if let Some(context) =
        options.context.as_ref().filter(|context| parameters.iter().any(|it| it.name == **context))
    {
        errors.on(
            context,
            format_args!("this would hide the parameter `{context}`; give the context another name"),
        );
    }
    for (name, is_cloned) in
        options.clone.iter().map(|name| (name, true)).chain(options.keep.iter().map(|name| (name, false)))
    {
        match parameters.iter().find(|parameter| *name == parameter.written_name()) {
            None => errors.on(
                name,
                format_args!("`{name}` is not a parameter of this function; name one, or remove it"),
            ),
            Some(parameter) if is_cloned && parameter.is_never_cloned() => {
                errors.on(name, NEVER_CLONED);
            }
            Some(_) if is_cloned && options.keep.contains(name) => {
                errors.on(name, format_args!("`{name}` is in both `clone` and `keep`; remove one"))
            }
            Some(_) => {}
        }
    }
}
