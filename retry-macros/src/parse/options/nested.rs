//! `case(…)` and `recover(…)`, whose insides are lists of options.

use proc_macro2::{Ident, TokenStream};
use retry_policy::{Field, repeated_option};

use super::{Options, read};
use crate::errors::Errors;
use crate::parse::argument::{Argument, arguments};
use crate::parse::value::Value;

/// Which errors get another answer than the main rule's.
pub(crate) struct Case {
    pub(crate) key: Ident,
    /// Its `on` and `when`, and for a `case` its policy.
    pub(crate) options: Options,
}

pub(crate) struct Recovery {
    pub(crate) case: Case,
    pub(crate) with: TokenStream,
    pub(crate) times: u8,
}

pub(super) fn case(argument: &Argument, call: &Options, errors: &mut Errors) -> Case {
    let (arguments, complete) = arguments(argument.blame(), errors);
    let mut case = nested(argument, arguments, complete, &["on", "when", "policy"], errors);
    let schedule = &mut case.options.schedule;
    for setting in &schedule.settings {
        // Beside `policy` there is no other place for `foreground`.
        if setting.field == Field::Deadline || setting.field == Field::Foreground && !call.has("policy") {
            errors.on(
                &setting.key,
                format_args!("`{}` belongs to the whole call; move it out of the `case`", setting.key),
            );
        }
    }
    schedule.inherit_foreground(&call.schedule);
    case
}

pub(super) fn recovery(argument: &Argument, errors: &mut Errors) -> Option<Recovery> {
    let (arguments, complete) = arguments(argument.blame(), errors);
    let (own, others): (Vec<_>, _) =
        arguments.into_iter().partition(|it| it.key == "with" || it.key == "times");
    let case = nested(argument, others, complete, &["on", "when"], errors);
    for setting in &case.options.schedule.settings {
        errors.on(
            &setting.key,
            "`recover` tries again at once, and has no policy; write `times = 2` to allow it twice",
        );
    }
    let mut value = |name, example| {
        let mut found = own.iter().filter(|it| it.key == name);
        let first = found.next();
        found.for_each(|again| errors.on(&again.key, repeated_option(name)));
        first.map(|argument| Value { argument, example })
    };
    let (with, times) = (value("with", "with = self.refresh()"), value("times", "times = 2"));
    if with.is_none() && !case.options.incomplete {
        errors.on(&argument.key, "`recover` needs something to do; add `with = self.refresh()`");
    }
    let times = times.map_or(Some(1), |times| errors.ok(times.count()));
    Some(Recovery { with: errors.ok(with?.future())?, times: times?, case })
}

fn nested(
    whole: &Argument,
    arguments: Vec<Argument>,
    complete: bool,
    allowed: &[&str],
    errors: &mut Errors,
) -> Case {
    let (key, mut options) = (whole.key.clone(), read(arguments, complete, errors));
    for written in options.written.iter().filter(|written| !allowed.contains(&written.spec.name)) {
        let name = written.spec.name;
        errors.on(
            &written.argument.key,
            format_args!("`{name}` belongs to the whole call; move it out of the `{key}`"),
        );
    }
    options.written.retain(|written| allowed.contains(&written.spec.name));
    if options.written("on").is_none() && options.written("when").is_none() && !options.incomplete {
        errors.on(
            &key,
            format_args!(
                "this `{key}` does not say which errors it is for; add `on = …` or `when = |error| …`"
            ),
        );
    }
    Case { key, options }
}
