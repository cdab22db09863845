//! The value of `on`. A macro cannot resolve names, so Rust's naming conventions tell a type from a variant.

use proc_macro2::{Delimiter, Span, TokenStream, TokenTree};
use quote::ToTokens;
use syn::parse::Parser;
use syn::{Expr, Lit, Pat, Path, Type};

use super::value::Value;
use crate::errors::refuse;
use crate::tokens::{flatten, is_group, is_ident, is_punct, reprinted};
use crate::types::is_primitive;

pub(crate) struct Matcher {
    pub(crate) alternatives: Vec<(Alternative, Span)>,
    /// `if …`, which applies to every alternative.
    pub(crate) guard: Option<TokenStream>,
}

pub(crate) enum Alternative {
    /// The wildcard `_`.
    Any,
    Type(TokenStream),
    /// The form `transient(Type)`.
    Transient(TokenStream),
    /// A bare `transient`, which stands for the default rule.
    Default,
    /// `status(409 | 500..=599 | GONE)`: numbers, ranges and paths.
    Status(Vec<Pat>),
    /// `cause(…)`: alternatives that are looked for by `source()` alone.
    Cause(Matcher),
    /// `Enum::Variant`, whatever its fields. Only the signature can tell that it is an associated type.
    Variant(Path),
    /// `BUSY`, which unlike other patterns does not match through a reference.
    Constant(Path),
    /// A pattern. `of_type` is a plainer pattern that gives its type, and is `None` for one such as `503`
    /// that names no type.
    Pattern {
        pattern: TokenStream,
        of_type: Option<TokenStream>,
    },
}

impl Matcher {
    /// Whether any alternative, also inside `cause(…)`, passes `test`.
    pub(crate) fn has(&self, test: fn(&Alternative) -> bool) -> bool {
        self.alternatives.iter().any(|(alternative, _)| match alternative {
            Alternative::Cause(inner) => inner.has(test),
            other => test(other),
        })
    }
}

const CAUSE: &str = "`cause` takes a type, a pattern that names one, `transient` or `status(…)`; write `cause(std::io::Error)`";

const WANTED: &str = "a type, a pattern or `_`, or several joined by `|`";

const STATUS: &str =
    "`status` takes numbers, ranges and constants, joined by `|`; write `status(409 | 500..=599)`";

pub(super) fn matcher(value: &Value<'_>) -> syn::Result<Matcher> {
    list_of_alternatives(flatten(value.tokens(WANTED)?), value)
}

fn list_of_alternatives(mut tokens: Vec<TokenTree>, value: &Value<'_>) -> syn::Result<Matcher> {
    if let [TokenTree::Group(list)] = &tokens[..] {
        let inside = flatten(list.stream());
        if list.delimiter() == Delimiter::Parenthesis && inside.iter().any(|token| is_punct(token, '|')) {
            tokens = inside;
        }
    }
    if matches!(&tokens[..], [first, ..] if is_punct(first, '|') || is_ident(first, "move")) {
        return refuse(
            value.argument.blame(),
            "`on` takes types and patterns; for a closure, write `when = |error| …`",
        );
    }
    let (list, guard) =
        tokens.split_at(tokens.iter().position(|token| is_ident(token, "if")).unwrap_or(tokens.len()));
    let mut alternatives = Vec::new();
    for tokens in list.split(|token| is_punct(token, '|')) {
        let Some(first) = tokens.first() else { return value.wrong(WANTED) };
        let last_name = tokens
            .iter()
            .take_while(|token| !is_punct(token, '<'))
            .filter(|token| matches!(token, TokenTree::Ident(_)))
            .last();
        alternatives.push((alternative(tokens, value)?, last_name.unwrap_or(first).span()));
    }
    let Some((keyword, condition)) = guard.split_first() else {
        return Ok(Matcher { alternatives, guard: None });
    };
    if alternatives.iter().any(|(it, _)| matches!(it, Alternative::Cause(_))) {
        return refuse(
            keyword,
            "a guard goes inside the parentheses, as in `cause(Error::Status(code) if *code > 499)`",
        );
    }
    if alternatives.iter().any(|(it, _)| {
        !matches!(it, Alternative::Pattern { .. } | Alternative::Variant(_) | Alternative::Constant(_))
    }) {
        return refuse(
            keyword,
            "only a pattern takes a guard; write `when = |error| …` for a condition on every alternative, or `cause(PATTERN if …)` for one",
        );
    }
    let condition: Expr =
        syn::parse2(condition.iter().cloned().collect()).or_else(|_| value.wrong(WANTED))?;
    Ok(Matcher { alternatives, guard: Some(reprinted(&condition)) })
}

fn alternative(tokens: &[TokenTree], value: &Value<'_>) -> syn::Result<Alternative> {
    let stream: TokenStream = tokens.iter().cloned().collect();
    match tokens {
        [only] if is_ident(only, "_") => return Ok(Alternative::Any),
        [only] if is_group(only, Delimiter::Bracket) => return value.wrong(WANTED),
        [only] if is_ident(only, "transient") => return Ok(Alternative::Default),
        [only] if is_ident(only, "status") => return refuse(only, STATUS),
        [only] if is_ident(only, "cause") => return refuse(only, CAUSE),
        [keyword, TokenTree::Group(inside)] if is_ident(keyword, "cause") => {
            if inside.stream().is_empty() {
                return refuse(stream, CAUSE);
            }
            let inner = list_of_alternatives(flatten(inside.stream()), value)?;
            let is_no_cause = |(it, _): &(Alternative, _)| {
                matches!(
                    it,
                    Alternative::Any | Alternative::Cause(_) | Alternative::Pattern { of_type: None, .. }
                )
            };
            return match inner.alternatives.iter().any(is_no_cause) {
                true => refuse(stream, CAUSE),
                false => Ok(Alternative::Cause(inner)),
            };
        }
        [keyword, TokenTree::Group(inside)] if is_ident(keyword, "status") => {
            return statuses(inside.stream())
                .map(Alternative::Status)
                .or_else(|message| refuse(stream, message));
        }
        [keyword, TokenTree::Group(inside)] if is_ident(keyword, "transient") => {
            let ty = syn::parse2::<Type>(inside.stream()).or_else(|_| {
                refuse(stream, "`transient` takes one type; write `transient(std::io::Error)`")
            })?;
            return Ok(Alternative::Transient(ty.into_token_stream()));
        }
        [.., io, _, _, kind] if is_ident(io, "io") && is_ident(kind, "ErrorKind") => {
            return refuse(
                kind,
                "this would match every kind of `io::Error`; name one, as in `io::ErrorKind::TimedOut`",
            );
        }
        _ => {}
    }
    match Pat::parse_single.parse2(stream.clone()) {
        Ok(Pat::Ident(name))
            if name.subpat.is_none() && name.by_ref.is_none() && name.mutability.is_none() =>
        {
            by_name(name.ident.into())
        }
        Ok(Pat::Path(path)) if path.qself.is_some() => Ok(Alternative::Type(stream)),
        Ok(Pat::Path(path)) => by_name(path.path),
        Ok(Pat::Paren(paren)) if matches!(*paren.pat, Pat::Path(_)) => {
            syn::parse2(paren.pat.into_token_stream()).map(Alternative::Constant)
        }
        Ok(Pat::Tuple(list)) if list.elems.len() > 1 && list.elems.iter().all(names_a_type) => {
            value.wrong(WANTED)
        }
        Ok(pattern) => Ok(Alternative::Pattern { of_type: outline(&pattern), pattern: stream }),
        Err(_) if syn::parse2::<Type>(stream.clone()).is_ok() => Ok(Alternative::Type(stream)),
        Err(_) => value.wrong(WANTED),
    }
}

fn statuses(list: TokenStream) -> Result<Vec<Pat>, &'static str> {
    let cases = match Pat::parse_multi.parse2(list).map_err(|_| STATUS)? {
        Pat::Or(or) => or.cases.into_iter().collect(),
        only => vec![only],
    };
    // A range may end just past the last status, as `500..1000` does.
    let number = |literal: &Lit, last: u16| match literal {
        Lit::Int(number) if number.base10_parse().is_ok_and(|code| (100..=last).contains(&code)) => Ok(()),
        Lit::Int(_) => Err("an HTTP status has three digits; write one such as `status(409)`"),
        _ => Err(STATUS),
    };
    for case in &cases {
        match case {
            Pat::Lit(code) => number(&code.lit, 999)?,
            Pat::Range(range) => {
                for end in range.start.iter().chain(&range.end) {
                    if let Expr::Lit(end) = &**end {
                        number(&end.lit, 1000)?;
                    }
                }
            }
            Pat::Ident(name)
                if name.subpat.is_none() && name.by_ref.is_none() && name.mutability.is_none() => {}
            Pat::Path(_) => {}
            _ => return Err(STATUS),
        }
    }
    Ok(cases)
}

fn by_name(path: Path) -> syn::Result<Alternative> {
    let mut names = path.segments.iter().rev().map(|segment| segment.ident.to_string());
    let (last, owner) = (names.next().unwrap_or_default(), names.next().unwrap_or_default());
    if last.starts_with(char::is_lowercase) && !is_primitive(&last) {
        return refuse(
            &path,
            format_args!("`on` takes types and patterns; for a function, write `when = {last}`"),
        );
    }
    Ok(if is_constant(&last, &owner) {
        Alternative::Constant(path)
    } else if owner.starts_with(char::is_uppercase) {
        Alternative::Variant(path)
    } else {
        Alternative::Type(path.into_token_stream())
    })
}

fn names_a_type(pattern: &Pat) -> bool {
    matches!(pattern, Pat::Path(_))
        || matches!(pattern, Pat::Ident(name) if name.ident.to_string().starts_with(char::is_uppercase))
}

/// Whether a name is a constant's. It must be in capitals, but a short name such as `E1` is more often a
/// type, and `Error::HTTP` is more often a variant.
fn is_constant(last: &str, owner: &str) -> bool {
    !last.contains(char::is_lowercase)
        && if owner.starts_with(char::is_uppercase) { last.contains('_') } else { last.len() > 2 }
}

/// A pattern of the same type that binds nothing, so that it raises no lint of its own.
fn outline(pattern: &Pat) -> Option<TokenStream> {
    match pattern {
        Pat::Struct(syn::PatStruct { path, .. }) => Some(code!(#path { .. })),
        Pat::TupleStruct(syn::PatTupleStruct { path, .. }) => Some(code!(#path(..))),
        Pat::Path(path) => Some(path.to_token_stream()),
        Pat::Ident(binding) => outline(&binding.subpat.as_ref()?.1),
        Pat::Paren(paren) => outline(&paren.pat),
        Pat::Or(or) => outline(or.cases.first()?),
        _ => None,
    }
}
