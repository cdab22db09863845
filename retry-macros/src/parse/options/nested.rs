//! `case(…)` and `recover(…)`, whose insides are lists of options.

use proc_macro2::{Ident, TokenStream};
use retry_runtime_policy::{Field, repeated_option, unknown_option};

use super::spec::Key;
use super::{RetryOptions, read};
use crate::errors::Errors;
use crate::parse::argument::{Argument, arguments};
use crate::parse::value::Value;

/// The words that only `recover` takes.
const OWN: [&str; 4] = ["with", "times", "no_effect", "shared"];

/// A `case` or a `recover`, which treats some errors differently from the main rule.
pub(crate) struct Case {
    pub(crate) key: Ident,
    /// Its `on` and `when`, and for a `case` its policy.
    pub(crate) options: RetryOptions,
}

pub(crate) struct RecoverOption {
    pub(crate) case: Case,
    pub(crate) with: TokenStream,
    pub(crate) times: u8,
    /// The user promises that the errors which it matches had no effect.
    pub(crate) no_effect: bool,
    /// The word `shared`, and its `Renewal`.
    pub(crate) shared: Option<(Ident, TokenStream)>,
}

pub(super) fn case(argument: &Argument, call: &RetryOptions, errors: &mut Errors) -> Case {
    let (arguments, complete) = arguments(argument.blame(), errors);
    let mut case = nested(argument, arguments, complete, &[Key::On, Key::When, Key::Policy], errors);
    let schedule = &mut case.options.schedule;
    for setting in &schedule.settings {
        // Beside `policy` there is no other place for `foreground`.
        if setting.field == Field::Deadline || setting.field == Field::Foreground && call.policy.is_none() {
            errors.on(
                &setting.key,
                format_args!("`{}` belongs to the whole call; move it out of the `case`", setting.key),
            );
        }
    }
    schedule.inherit(&call.schedule);
    case
}

pub(super) fn recovery(argument: &Argument, errors: &mut Errors) -> Option<RecoverOption> {
    let (arguments, complete) = arguments(argument.blame(), errors);
    let (own, others): (Vec<_>, Vec<_>) =
        arguments.into_iter().partition(|it| OWN.iter().any(|name| it.key == name));
    // A typo in one of these words would otherwise be reported as an unknown option of the whole call.
    let (typos, others): (Vec<_>, _) = others.into_iter().partition(|it| typo(it).is_some());
    typos.iter().for_each(|it| errors.on(&it.key, typo(it).unwrap_or_default()));
    let case = nested(argument, others, complete && typos.is_empty(), &[Key::On, Key::When], errors);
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
    let (no_effect, shared) = (value("no_effect", "no_effect"), value("shared", "shared = &self.renewal"));
    if with.is_none() && !case.options.incomplete {
        errors.on(&argument.key, "`recover` needs something to do; add `with = self.refresh()`");
    }
    let times = times.map_or(Some(1), |times| errors.ok(times.count()));
    let no_effect = no_effect.map_or(Some(false), |no_effect| errors.ok(no_effect.flag()));
    let shared = shared.and_then(|shared| Some((shared.argument.key.clone(), errors.ok(shared.object())?)));
    Some(RecoverOption {
        with: errors.ok(with?.future())?,
        times: times?,
        no_effect: no_effect?,
        shared,
        case,
    })
}

/// Returns the message for a word that is not an option, but is close to one of `recover`'s own.
fn typo(argument: &Argument) -> Option<String> {
    let (key, mut known) = (argument.key.to_string(), super::names());
    if known.contains(&&*key) {
        return None;
    }
    known.extend(OWN);
    let unknown = unknown_option(&key, &known);
    unknown.meant.is_some_and(|meant| OWN.contains(&meant)).then_some(unknown.message)
}

fn nested(
    whole: &Argument,
    arguments: Vec<Argument>,
    complete: bool,
    allowed: &[Key],
    errors: &mut Errors,
) -> Case {
    let (key, mut options) = (whole.key.clone(), read(arguments, complete, errors));
    for written in options.written.iter().filter(|written| !allowed.contains(&written.spec.key)) {
        let name = written.spec.name;
        errors.on(
            &written.argument.key,
            format_args!("`{name}` belongs to the whole call; move it out of the `{key}`"),
        );
    }
    options.written.retain(|written| allowed.contains(&written.spec.key));
    if options.written(Key::On).is_none() && options.written(Key::When).is_none() && !options.incomplete {
        errors.on(
            &key,
            format_args!(
                "this `{key}` does not say which errors it is for; add `on = …` or `when = |error| …`"
            ),
        );
    }
    Case { key, options }
}
