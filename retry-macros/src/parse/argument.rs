//! Splits an option list into `key`, `key = value` and `key(value)`.

use proc_macro2::{Delimiter, Ident, Spacing, TokenStream, TokenTree};
use quote::ToTokens;

use crate::errors::Errors;
use crate::tokens::{flatten, is_ident, is_punct, starts_with_colons};

/// One option as it is written.
pub(crate) struct Argument {
    pub(crate) key: Ident,
    /// What follows `=`, or stands in the parentheses.
    pub(crate) value: Option<TokenStream>,
}

impl Argument {
    /// What an error about the value points at.
    pub(crate) fn blame(&self) -> TokenStream {
        self.value.clone().filter(|value| !value.is_empty()).unwrap_or_else(|| self.key.to_token_stream())
    }
}

/// The options in `tokens`, and whether every one could be made out.
pub(super) fn arguments(tokens: TokenStream, errors: &mut Errors) -> (Vec<Argument>, bool) {
    let (mut found, mut complete) = (Vec::new(), true);
    for part in split(tokens.into_iter().collect()) {
        // A whole option, or its key, may be a `macro_rules!` fragment.
        let mut part = part.into_iter();
        let tokens: Vec<_> = flatten(part.next().into_iter().collect()).into_iter().chain(part).collect();
        let mut rest = &tokens[..];
        while let [first, after_key @ ..] = rest {
            let TokenTree::Ident(key) = first else {
                errors.on(first, "expected an option, such as `exponential(30s)` or `max_attempts = 8`");
                complete = false;
                break;
            };
            let is_name = starts_with_colons(after_key)
                || key.to_string().starts_with(char::is_uppercase) && !starts_option(rest);
            if is_name && found.last().is_some_and(|last: &Argument| last.key == "on") {
                errors.on(
                    TokenStream::from_iter(rest.to_vec()),
                    "join the alternatives of `on` with `|`, not with a comma",
                );
                break;
            }
            let (value, after) = match after_key {
                [sign, value @ ..] if is_punct(sign, '=') || is_punct(sign, ':') => {
                    if is_punct(sign, ':') {
                        errors.on(sign, format_args!("options take `=`; write `{key} = …`"));
                    }
                    let (value, after) = value.split_at(end_of_value(value));
                    (Some(value.iter().cloned().collect()), after)
                }
                [TokenTree::Group(value), after @ ..] if value.delimiter() == Delimiter::Parenthesis => {
                    (Some(value.stream()), after)
                }
                after => (None, after),
            };
            rest = after;
            match after.first() {
                None => {}
                Some(next @ TokenTree::Ident(_)) if value.is_some() || starts_option(after) => {
                    errors.on(next, "put a comma between options")
                }
                Some(next) => {
                    errors.on(next, format_args!("expected a comma, or a value as in `{key} = …`"));
                    complete = false;
                    break;
                }
            }
            found.push(Argument { key: key.clone(), value });
        }
    }
    (found, complete)
}

/// Cuts at the commas that are not inside a closure's bars or a type's angle brackets.
pub(crate) fn split(tokens: Vec<TokenTree>) -> Vec<Vec<TokenTree>> {
    let (mut parts, mut part) = (Vec::new(), Vec::<TokenTree>::new());
    let (mut angles, mut in_bars, mut in_type) = (0_usize, false, false);
    for token in tokens {
        let after = |wanted| part.last().is_some_and(|last| is_punct(last, wanted));
        match &token {
            TokenTree::Punct(punct) => match punct.as_char() {
                ',' if angles == 0 && !in_bars => {
                    parts.push(std::mem::take(&mut part));
                    in_type = false;
                    continue;
                }
                '|' => in_bars = !in_bars && part.len() >= 2 && part[2..].iter().all(is_closure_keyword),
                '<' if in_type || angles > 0 || after(':') || part.len() == 2 => angles += 1,
                '>' if after('-') => in_type = true,
                '>' => angles = angles.saturating_sub(1),
                _ => {}
            },
            TokenTree::Ident(ident) if ident == "on" && part.is_empty() => in_type = true,
            TokenTree::Ident(ident) if ident == "if" => in_type = false,
            _ => {}
        }
        part.push(token);
    }
    parts.push(part);
    parts.retain(|part| !part.is_empty());
    parts
}

fn is_closure_keyword(token: &TokenTree) -> bool {
    is_ident(token, "async") || is_ident(token, "move")
}

/// Returns where the next option starts, if a comma was forgotten. A closure may contain `=`, so it is taken
/// whole.
fn end_of_value(value: &[TokenTree]) -> usize {
    if value.first().is_some_and(|first| is_punct(first, '|') || is_closure_keyword(first)) {
        return value.len();
    }
    let follows_value =
        |&index: &usize| !matches!(value[index - 1], TokenTree::Punct(_)) || is_punct(&value[index - 1], '%');
    (1..value.len())
        .filter(follows_value)
        .find(|&index| starts_option(&value[index..]))
        .unwrap_or(value.len())
}

fn starts_option(tokens: &[TokenTree]) -> bool {
    matches!(tokens, [TokenTree::Ident(_), TokenTree::Punct(sign), ..] if sign.as_char() == '=' && sign.spacing() == Spacing::Alone)
}
