//! Every option that is not part of a policy, each declared once: how it is read, and what the docs say.

use proc_macro2::{Ident, Span, TokenStream};
use retry_policy::{Field, POLICY_OPTIONS, repeated_option, unknown_option};
use syn::LitStr;

use super::argument::{Argument, arguments};
use super::matcher::{Matcher, matcher};
use super::schedule::Schedule;
use super::value::{Amount, Callback, Hook, Value};
use crate::errors::{Errors, refuse};
use crate::tokens::words;

#[derive(Default)]
pub(crate) struct Options {
    pub(crate) schedule: Schedule,
    pub(crate) policy: Option<TokenStream>,
    pub(crate) on: Option<Matcher>,
    pub(crate) when: Option<Callback>,
    pub(crate) until: Option<Callback>,
    pub(crate) retry_after: Option<Callback>,
    pub(crate) attempt_timeout: Option<Amount>,
    pub(crate) not_idempotent: bool,
    pub(crate) budget: Option<TokenStream>,
    pub(crate) no_inner_retries: bool,
    pub(crate) cancel: Option<TokenStream>,
    pub(crate) control: Option<TokenStream>,
    pub(crate) on_retry: Option<Hook>,
    pub(crate) on_give_up: Option<Hook>,
    pub(crate) durable: Option<Durable>,
    pub(crate) context: Option<Ident>,
    pub(crate) clone: Vec<Ident>,
    pub(crate) keep: Vec<Ident>,
    pub(crate) blocking: bool,
    pub(crate) sleep: Option<TokenStream>,
    pub(crate) name: Option<LitStr>,
    pub(crate) level: Option<&'static str>,
    pub(crate) no_error_text: bool,
    pub(crate) no_doc: bool,
    pub(crate) runtime: Option<TokenStream>,
    /// The options above as they are written, readable or not.
    written: Vec<(&'static str, Argument)>,
    /// Something could not be made out, so an option that seems to be missing may not be.
    pub(crate) incomplete: bool,
}

/// `durable(store = …, key = …, input = …)`
pub(crate) struct Durable {
    pub(crate) store: TokenStream,
    pub(crate) key: TokenStream,
    pub(crate) input: Option<TokenStream>,
}

pub(crate) struct Spec {
    pub(crate) name: &'static str,
    example: &'static str,
    read: fn(&mut Options, &Value<'_>) -> syn::Result<()>,
    /// The option's line in the generated docs, where `{}` stands for its value.
    pub(crate) note: fn(&Options) -> Option<&'static str>,
}

/// One row for each option: its name, a correct use, how it is read, and its line in the generated docs.
macro_rules! table {
    (|$options:ident, $value:ident| $($name:literal, $example:literal, $read:expr, $note:expr;)*) => {
        #[allow(unused_variables, reason = "most notes are the same whatever the other options")]
        pub(crate) const OPTIONS: &[Spec] = &[$(Spec {
            name: $name,
            example: $example,
            read: |$options, $value| {
                $read;
                Ok(())
            },
            note: |$options| $note,
        },)*];
    };
}

table! { |options, value|
    "policy", "policy = self.policy", options.policy = Some(value.expression()?), None;
    "on", "on = MyError::Timeout | std::io::Error", options.on = Some(matcher(value)?), None;
    "when", "when = |error| …", options.when = Some(value.callback()?), None;
    "until", "until = |value| …", options.until = Some(value.callback()?),
        Some("A value that fails {} is retried too. Out of attempts, the last one is returned.");
    "retry_after", "retry_after = |error| …", options.retry_after = Some(value.callback()?),
        Some("Hints also come from {}.");
    "attempt_timeout", "attempt_timeout = 10s", options.attempt_timeout = Some(value.amount()?),
        Some("An attempt times out after {}, or at the deadline if that comes first.");
    "idempotent", "idempotent = false", options.not_idempotent = !value.flag()?,
        options.not_idempotent.then_some("Not idempotent: only an error that certainly had no effect is retried.");
    "budget", "budget = &BUDGET", options.budget = Some(value.expression()?),
        Some("Each retry spends a token of the budget {}. With none left, the call stops.");
    "inner_retries", "inner_retries = false", options.no_inner_retries = !value.flag()?,
        options.no_inner_retries.then_some("Inner retries are off: annotated functions inside this one make one attempt each.");
    "cancel", "cancel = token.cancelled()", options.cancel = Some(value.expression()?),
        Some("The call is cancelled, with its last error, when {} finishes.");
    "control", "control = &CONTROL", options.control = Some(value.expression()?),
        Some("The control {} shows the call's status and can end a wait.");
    "on_retry", "on_retry = |error, info| …", options.on_retry = Some(value.hook()?),
        Some("An `on_retry` hook runs before each wait.");
    "on_give_up", "on_give_up = |error, info| …", options.on_give_up = Some(value.hook()?),
        Some("An `on_give_up` hook runs when the call stops without succeeding.");
    "durable", "durable(store = store, key = id, input = &order)", options.durable = Some(durable(value)?),
        Some("The attempt count is durable ({}): it survives a restart, and delivery is at least once.");
    "context", "context = cx", options.context = Some(value.ident()?), None;
    "clone", "clone(request)", options.clone = value.names()?, None;
    "keep", "keep(buffer)", options.keep = value.names()?,
        Some("Changes to {} carry over from one attempt to the next.");
    "blocking", "blocking", options.blocking = value.flag()?,
        options.blocking.then_some("Waits are blocking: they put the thread to sleep.");
    "sleep", "sleep = async_io::Timer::after", options.sleep = Some(value.expression()?), None;
    "name", "name = \"upload\"", options.name = Some(value.string()?), None;
    "level", "level = debug", options.level = Some(value.choice(&["Trace", "Debug", "Info", "Warn", "Error"])?), None;
    "log_error", "log_error = false", options.no_error_text = !value.flag()?, None;
    "doc", "doc = false", options.no_doc = !value.flag()?, None;
    "crate", "crate = my_crate::retry_runtime", options.runtime = Some(value.path()?), None;
}

/// The name of every option.
pub(crate) fn names() -> Vec<&'static str> {
    POLICY_OPTIONS.iter().map(|(name, ..)| *name).chain(OPTIONS.iter().map(|spec| spec.name)).collect()
}

impl Options {
    pub(crate) fn written(&self, name: &str) -> Option<&Argument> {
        self.written.iter().find(|(written, _)| *written == name).map(|(_, argument)| argument)
    }

    /// Whether any option's value names `variable`.
    pub(crate) fn mention(&self, variable: &str) -> bool {
        self.written
            .iter()
            .filter(|(name, _)| !matches!(*name, "clone" | "keep"))
            .any(|(_, argument)| words(argument.blame()).contains(variable))
    }

    /// Whether an option borrows `variable` through the attempts, which then cannot borrow it uniquely.
    pub(crate) fn holds(&self, variable: &str) -> bool {
        let cancel = self.cancel.clone().filter(|cancel| !is_repeatable(cancel));
        cancel.is_some_and(|cancel| words(cancel).contains(variable))
    }

    /// Where an option stands.
    pub(crate) fn span(&self, name: &str) -> Span {
        self.written(name).map_or_else(Span::call_site, |argument| argument.key.span())
    }

    /// The import through which generated code reaches the runtime.
    pub(crate) fn import(&self) -> TokenStream {
        let runtime = self.runtime.clone().unwrap_or_else(|| code!(::retry_runtime));
        code!(use #runtime::__private::{self as __retry, rungs::*};)
    }

    fn read(&mut self, spec: &Spec, argument: Argument) -> syn::Result<()> {
        if self.written(spec.name).is_some() {
            return refuse(&argument.key, repeated_option(spec.name));
        }
        let read = (spec.read)(self, &Value { argument: &argument, example: spec.example });
        self.written.push((spec.name, argument));
        read
    }
}

/// Whether `cancel` can be evaluated for each wait, and so need not borrow its token through the attempts.
pub(crate) fn is_repeatable(cancel: &TokenStream) -> bool {
    matches!(syn::parse2(cancel.clone()), Ok(syn::Expr::MethodCall(call)) if call.method == "cancelled")
}

fn policy_field(name: &str) -> Option<Field> {
    POLICY_OPTIONS.iter().find(|(known, ..)| *known == name).map(|(_, field, _)| *field)
}

fn spec(name: &str) -> Option<&'static Spec> {
    OPTIONS.iter().find(|spec| spec.name == name)
}

pub(crate) fn options(tokens: TokenStream, errors: &mut Errors) -> Options {
    let (arguments, complete) = arguments(tokens, errors);
    let mut options = Options { incomplete: !complete, ..Options::default() };
    for argument in arguments {
        let key = argument.key.to_string();
        if let Some(field) = policy_field(&key) {
            options.schedule.read(field, argument, errors);
        } else if let Some(spec) = spec(&key) {
            errors.ok(options.read(spec, argument));
        } else {
            let unknown = unknown_option(&key, &names());
            errors.on(&argument.key, unknown.message);
            // Going on as the author meant keeps one slip from causing a second error.
            options.incomplete = true;
            options.schedule.doubtful.extend(unknown.meant.and_then(policy_field));
            if let Some(spec) = unknown.meant.and_then(spec) {
                let _ = (spec.read)(&mut options, &Value { argument: &argument, example: spec.example });
            }
        }
    }
    options
}

fn durable(value: &Value<'_>) -> syn::Result<Durable> {
    const PARTS: [&str; 3] = ["store", "key", "input"];
    const WANTED: &str = "a `store`, a `key` and, if the work has one, an `input`";
    let mut errors = Errors::default();
    let (arguments, _) = arguments(value.tokens(WANTED)?, &mut errors);
    let mut parts = [None, None, None];
    for argument in &arguments {
        let Some(index) = PARTS.iter().position(|part| argument.key == part) else {
            return refuse(&argument.key, unknown_option(&argument.key.to_string(), &PARTS).message);
        };
        // `store` alone stands for `store = store`, as in a struct.
        let shorthand = argument.value.is_none().then(|| argument.blame());
        let expression = shorthand.map_or_else(|| Value { argument, ..*value }.expression(), Ok)?;
        if parts[index].replace(expression).is_some() {
            return refuse(&argument.key, repeated_option(PARTS[index]));
        }
    }
    match parts {
        [Some(store), Some(key), input] if errors.is_empty() => Ok(Durable { store, key, input }),
        _ => value.wrong(WANTED),
    }
}
