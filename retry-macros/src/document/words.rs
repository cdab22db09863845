//! Puts the user's values into the docs, without showing the function's private code.

use std::time::Duration;

use proc_macro2::{TokenStream, TokenTree};
use retry_runtime_policy::{DurationText, Field};

use crate::parse::{RetryOptions, TimeValue};
use crate::tokens::{display, flatten, group, is_ident};

/// The longest piece of the user's code that is quoted, in characters.
const MAX_QUOTE: usize = 120;

pub(super) fn time(duration: Duration) -> String {
    DurationText::rounded(duration).to_string()
}

/// Returns a field of the policy: the name of the constant that stands for it, or else its `literal` value.
pub(super) fn setting(rule: &RetryOptions, field: Field, literal: String) -> String {
    match (rule.schedule.constant(field), field) {
        (None, _) => literal,
        (Some(code), _) if plain_name(code).is_some() => quote(code),
        (Some(_), Field::MaxAttempts | Field::Factor) => "a fixed number of".into(),
        (Some(_), _) => "a fixed time".into(),
    }
}

/// Returns a time that may be a run-time value.
pub(super) fn time_value(value: &TimeValue) -> String {
    known_time(value).unwrap_or_else(|| "a time that is set at run time".into())
}

/// Returns a time if it is a literal or a plain name, which is a constant or a parameter.
pub(super) fn known_time(value: &TimeValue) -> Option<String> {
    match value {
        TimeValue::Literal(duration) => Some(time(*duration)),
        TimeValue::Expression(code) => plain_name(code).map(|_| quote(code)),
    }
}

/// Names the value of `policy = …`. A macro cannot see its values, but rustdoc can link to a constant.
pub(super) fn policy(policy: &TokenStream) -> String {
    let is_constant =
        |path: &str| path.rsplit("::").next().is_some_and(|name| !name.contains(char::is_lowercase));
    match plain_name(policy) {
        Some(path) if is_constant(&path) => format!("[`{path}`]"),
        Some(path) => code_span(&path),
        None => "a policy that is set at run time".into(),
    }
}

/// Returns the path that `code` is, or that it borrows.
fn plain_name(code: &TokenStream) -> Option<String> {
    let text = display(code.clone());
    let path = text.trim_start_matches('&');
    syn::parse_str::<syn::Path>(path).is_ok().then(|| path.to_owned())
}

/// Whether the value of an `on` has an `if`, also inside `cause(…)`.
pub(super) fn has_guard(on: TokenStream) -> bool {
    flatten(on).into_iter().any(|token| match token {
        TokenTree::Group(inner) => has_guard(inner.stream()),
        token => is_ident(&token, "if"),
    })
}

/// Returns the value of an `on` without its guards.
pub(super) fn without_guards(on: TokenStream) -> TokenStream {
    let strip = |token| match token {
        TokenTree::Group(inner) => {
            group(inner.delimiter(), without_guards(inner.stream()), inner.span()).into()
        }
        token => token,
    };
    flatten(on).into_iter().take_while(|token| !is_ident(token, "if")).map(strip).collect()
}

pub(super) fn quote(code: &TokenStream) -> String {
    code_span(&display(code.clone()))
}

/// Returns text that Markdown shows as it is, whatever it holds.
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
