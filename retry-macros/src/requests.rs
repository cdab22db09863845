//! What a body's tokens show of its HTTP requests. A macro sees no types, so this is a guess.

use proc_macro2::{Delimiter, Group, TokenTree};

use crate::errors::Errors;
use crate::parse::{Alternative, Key, RetryOptions};
use crate::tokens::{is_group, is_ident, is_punct, words};

/// Refuses a body that sends a POST or a PATCH under a general rule, until the user has said whether a repeat
/// is safe.
pub(crate) fn check(options: &RetryOptions, body: &Group, errors: &mut Errors) {
    if options.incomplete || options.written(Key::Idempotent).is_some() || !has_general_rule(options) {
        return;
    }
    let Some(write) = find(body, &write_at).filter(|_| !sends_key(body)) else { return };
    let method = write.to_string().to_uppercase();
    let danger = match names_key(body) {
        true => "a key that is made in the body is new in each attempt",
        false => "the server may have acted before a timeout or a 5xx",
    };
    errors.on(
        write,
        format_args!(
            "a retry would send this {method} again, and {danger}; \
             add `idempotent = false` to retry only what had no effect, \
             or `idempotent = true` if a repeat does no harm, \
             or, with the `uuid` feature, add `context = cx` and send `cx.idempotency_key().to_string()` in an `Idempotency-Key` header"
        ),
    );
}

/// Whether any rule takes whatever is transient, and so says nothing about the safety of a request.
pub(crate) fn has_general_rule(options: &RetryOptions) -> bool {
    options.cases.iter().map(|case| &case.options).chain([options]).any(takes_what_is_transient)
}

fn takes_what_is_transient(rule: &RetryOptions) -> bool {
    match &rule.on {
        Some(on) => on.has(|it| matches!(it, Alternative::Default | Alternative::Transient(_))),
        None => rule.when.is_none(),
    }
}

/// Whether the body shows an idempotency key that is the same in each attempt.
pub(crate) fn sends_key(body: &Group) -> bool {
    let asks_context = |tokens: &[TokenTree]| match tokens {
        [dot, name, TokenTree::Group(arguments), ..]
            if is_punct(dot, '.') && arguments.stream().is_empty() =>
        {
            is_ident(name, "idempotency_key").then(|| name.clone())
        }
        _ => None,
    };
    let makes_uuid = || words(body.stream()).iter().any(|word| word == "new_v4" || word == "now_v7");
    names_key(body) && (!makes_uuid() || find(body, &asks_context).is_some())
}

fn names_key(body: &Group) -> bool {
    let key_at = |tokens: &[TokenTree]| match &tokens[0] {
        word @ (TokenTree::Ident(_) | TokenTree::Literal(_)) => {
            // A string with a space is a message, and not a header's name.
            let text = word.to_string().to_ascii_lowercase();
            (text.contains("idempotency") && !text.contains(' ')).then(|| word.clone())
        }
        _ => None,
    };
    find(body, &key_at).is_some()
}

/// The method's name, if `tokens` start with `.post(…)`, `Request::post(…)`, `Method::POST` or their like.
fn write_at(tokens: &[TokenTree]) -> Option<TokenTree> {
    let is_any = |token, names: &[&str]| names.iter().any(|name| is_ident(token, name));
    let is_call =
        |name, arguments| is_any(name, &["post", "patch"]) && is_group(arguments, Delimiter::Parenthesis);
    let name = match tokens {
        [dot, name, arguments, ..] if is_punct(dot, '.') && is_call(name, arguments) => name,
        [owner, _, _, name, ..] if is_ident(owner, "Method") && is_any(name, &["POST", "PATCH"]) => name,
        [owner, _, _, name, arguments, ..]
            if is_any(owner, &["Request", "ureq"]) && is_call(name, arguments) =>
        {
            name
        }
        _ => return None,
    };
    Some(name.clone())
}

/// Calls `at` with the tokens from each position on, in every group, and returns its first answer.
fn find(group: &Group, at: &dyn Fn(&[TokenTree]) -> Option<TokenTree>) -> Option<TokenTree> {
    let tokens: Vec<_> = group.stream().into_iter().collect();
    (0..tokens.len()).find_map(|start| match &tokens[start] {
        TokenTree::Group(inner) => find(inner, at),
        _ => at(&tokens[start..]),
    })
}
