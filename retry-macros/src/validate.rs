//! Limits, and options that do not fit each other or the function.

use proc_macro2::Span;
use retry_policy::{Field, Plan, Reader};
use syn::Type;

use crate::arguments::Parameter;
use crate::errors::Errors;
use crate::locate::Work;
use crate::parse::{Amount, Function, Options};
use crate::tokens::words;
use crate::types::bare;

/// The longest name that a store holds.
const MAX_DURABLE_NAME_BYTES: usize = 256;

pub(crate) const ZERO_TIMEOUT: &str =
    "an `attempt_timeout` of zero would end every attempt at once; write how long one may take";

pub(crate) fn options(options: &Options, errors: &mut Errors) {
    policy(options, errors);
    conflicts(options, errors);
    if let (Some(Amount::Literal(limit)), Some(written)) =
        (&options.attempt_timeout, options.written("attempt_timeout"))
    {
        let reset_after =
            options.schedule.plan().reset_after.filter(|_| options.schedule.knows(Field::ResetAfter));
        if limit.is_zero() {
            errors.on(written.blame(), ZERO_TIMEOUT);
        } else if reset_after.is_some_and(|after| after > *limit) {
            errors.on(written.blame(), "no attempt would run long enough for `reset_after`; make `attempt_timeout` the longer of the two");
        }
    }
    match (&options.durable, &options.name) {
        (Some(_), None) if options.written("name").is_none() && !options.incomplete => errors.at(
            options.span("durable"),
            "`durable` needs a `name`, which records are stored under so that renaming the function loses nothing; add `name = \"…\"`",
        ),
        (Some(_), Some(name)) if name.value().len() > MAX_DURABLE_NAME_BYTES || name.value().contains('\0') => {
            errors.on(name, "a durable `name` is at most 256 bytes and has no NUL character; write a plainer one");
        }
        _ => {}
    }
}

fn policy(options: &Options, errors: &mut Errors) {
    let schedule = &options.schedule;
    if options.written("policy").is_some() {
        for key in schedule.settings.iter().map(|setting| &setting.key) {
            errors.on(key, format_args!("`{key}` cannot be combined with `policy`, which gives the whole policy; set it on the `Policy`"));
        }
        return;
    }
    let has_curve = schedule.setting(Field::First).is_some();
    if !has_curve && !options.incomplete {
        errors.at(Span::call_site(), Reader::NO_CURVE);
    }
    let knows = |field: &Field| schedule.knows(*field) && (has_curve || *field != Field::First);
    for violation in
        Plan::CHECKED.into_iter().filter(knows).filter_map(|field| schedule.plan().violation(field))
    {
        if let Some(setting) = schedule.setting(violation.field).filter(|_| violation.given.iter().all(knows))
        {
            errors.on(&setting.blame, violation.message);
        }
    }
}

fn conflicts(options: &Options, errors: &mut Errors) {
    for (spec, argument, _) in options.in_effect() {
        for conflict in spec.conflicts.iter().filter(|conflict| (conflict.applies)(options)) {
            let (name, other, why) = (spec.name, conflict.with, conflict.why);
            if options.has(other.split(' ').next().unwrap_or(other)) {
                errors.on(
                    &argument.key,
                    format_args!("`{name}` cannot be combined with `{other}`: {why}; remove one of them"),
                );
            }
        }
    }
}

pub(crate) fn function(
    options: &Options,
    function: &Function,
    work: &Work,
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
    for setting in &options.schedule.settings {
        let Some(constant) = &setting.constant else { continue };
        let words = words(constant.clone());
        if parameters.iter().any(|parameter| words.contains(&parameter.written_name())) {
            errors.on(constant, format_args!("`{}` is checked at compile time, so it takes a literal or a constant; for a run-time value, build a `Policy` and write `policy = …`", setting.key));
        }
    }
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
                errors.on(
                    name,
                    "`self` and `&mut` parameters are never cloned; clone the value in the body instead",
                );
            }
            Some(_) if is_cloned && options.keep.contains(name) => {
                errors.on(name, format_args!("`{name}` is in both `clone` and `keep`; remove one"))
            }
            Some(_) => {}
        }
    }
}
