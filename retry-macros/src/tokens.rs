//! Reading and rewriting tokens without parsing them.

use std::collections::BTreeSet;

use proc_macro2::{Delimiter, Group, Ident, Spacing, Span, TokenStream, TokenTree};
use syn::Expr;

/// `quote!` for generated code. Its locals cannot clash with the user's, and lints know that the user did not
/// write it. With a span in front, the compiler reports the code's errors there.
macro_rules! code {
    (@$span:expr => $($tokens:tt)*) => {
        quote::quote_spanned!(proc_macro2::Span::mixed_site().located_at($span) => $($tokens)*)
    };
    ($($tokens:tt)*) => {
        quote::quote_spanned!(proc_macro2::Span::mixed_site() => $($tokens)*)
    };
}

pub(crate) fn is_punct(token: &TokenTree, wanted: char) -> bool {
    matches!(token, TokenTree::Punct(punct) if punct.as_char() == wanted)
}

pub(crate) fn is_ident(token: &TokenTree, wanted: &str) -> bool {
    matches!(token, TokenTree::Ident(ident) if ident == wanted)
}

pub(crate) fn is_group(token: &TokenTree, wanted: Delimiter) -> bool {
    matches!(token, TokenTree::Group(group) if group.delimiter() == wanted)
}

pub(crate) fn group(delimiter: Delimiter, tokens: TokenStream, span: Span) -> Group {
    let mut group = Group::new(delimiter, tokens);
    group.set_span(span);
    group
}

/// Generated code, made to report its errors at `place`.
pub(crate) fn located(code: TokenStream, place: Span) -> TokenStream {
    let span = Span::mixed_site().located_at(place);
    let relocate = |mut token| {
        if let TokenTree::Group(inner) = &token {
            token = Group::new(inner.delimiter(), located(inner.stream(), place)).into();
        }
        token.set_span(span);
        token
    };
    code.into_iter().map(relocate).collect()
}

/// The top-level tokens, with the invisible groups of `macro_rules!` fragments opened.
pub(crate) fn flatten(tokens: TokenStream) -> Vec<TokenTree> {
    let open = |token| match token {
        TokenTree::Group(group) if group.delimiter() == Delimiter::None => flatten(group.stream()),
        other => vec![other],
    };
    tokens.into_iter().flat_map(open).collect()
}

/// The identifiers that could name a variable, those that a format string captures included.
pub(crate) fn words(tokens: TokenStream) -> BTreeSet<String> {
    let mut found = BTreeSet::new();
    let mut dots = 0;
    for token in tokens {
        match &token {
            TokenTree::Group(group) => found.append(&mut words(group.stream())),
            TokenTree::Ident(ident) if dots != 1 => drop(found.insert(ident.to_string())),
            TokenTree::Literal(literal) => {
                let text = literal.to_string();
                let captures = text.split('{').skip(1).filter_map(|rest| rest.split([':', '}']).next());
                found.extend(captures.map(str::to_owned));
            }
            _ => {}
        }
        dots = if is_punct(&token, '.') { dots + 1 } else { 0 };
    }
    found
}

/// Rebuilds `tokens`, putting what `replace` gives in place of a variable. Nested items are left alone,
/// and so is what `stringify!` prints.
///
/// The compiler ignores invisible groups that a macro has rebuilt, which would turn `$sum * 2` into
/// `a + b * 2`. They become parentheses.
pub(crate) fn substitute(
    tokens: TokenStream,
    replace: &dyn Fn(&Ident) -> Option<TokenStream>,
) -> TokenStream {
    let tokens: Vec<_> = tokens.into_iter().collect();
    let mut output = TokenStream::new();
    let mut item: Option<&Ident> = None;
    for (index, token) in tokens.iter().enumerate() {
        let rest = &tokens[index + 1..];
        match token {
            TokenTree::Group(inner) => {
                let is_text = matches!(&tokens[..index], [.., name, bang] if is_ident(name, "stringify") && is_punct(bang, '!'));
                let stream =
                    substitute(inner.stream(), if item.is_some() || is_text { &|_| None } else { replace });
                output.extend([TokenTree::from(
                    if inner.delimiter() == Delimiter::None && is_operation(&stream) {
                        group(Delimiter::Parenthesis, stream, Span::mixed_site().located_at(inner.span()))
                    } else {
                        group(inner.delimiter(), stream, inner.span())
                    },
                )]);
            }
            TokenTree::Ident(ident) if item.is_none() && !starts_with_colons(rest) => {
                if (ident == "fn" || ident == "use") && matches!(rest.first(), Some(TokenTree::Ident(_))) {
                    item = Some(ident);
                }
                output.extend(replace(ident).unwrap_or_else(|| token.clone().into()));
            }
            _ => output.extend([token.clone()]),
        }
        item = item.filter(|&keyword| {
            !(is_punct(token, ';') || keyword == "fn" && is_group(token, Delimiter::Brace))
        });
    }
    output
}

/// Makes tokens that were parsed and printed again mean what they did. See [`substitute`].
pub(crate) fn reprinted(tokens: &impl quote::ToTokens) -> TokenStream {
    substitute(tokens.to_token_stream(), &|_| None)
}

pub(crate) fn starts_with_colons(tokens: &[TokenTree]) -> bool {
    matches!(tokens, [first, second, ..] if is_punct(first, ':') && is_punct(second, ':'))
}

fn is_operation(tokens: &TokenStream) -> bool {
    use Expr::{Binary, Cast, Closure, Range, Reference, Unary};
    matches!(
        syn::parse2(tokens.clone()),
        Ok(Binary(_) | Cast(_) | Closure(_) | Range(_) | Reference(_) | Unary(_))
    )
}

/// Tokens as people write them. The compiler's own printing has lost the spacing.
pub(crate) fn display(tokens: TokenStream) -> String {
    let mut text = String::new();
    let (mut glued, mut after_value, mut in_bars, mut angles) = (true, false, false, 0);
    for token in flatten(tokens) {
        let (piece, tight_before, tight_after) = match &token {
            TokenTree::Group(group) => match (group.delimiter(), display(group.stream())) {
                (Delimiter::Brace, inside) => (format!("{{ {inside} }}"), false, false),
                (Delimiter::Bracket, inside) => (format!("[{inside}]"), after_value, false),
                (_, inside) => (format!("({inside})"), after_value, false),
            },
            TokenTree::Punct(punct) => {
                let (c, joint) = (punct.as_char(), punct.spacing() == Spacing::Joint);
                let after_type = text
                    .rsplit([' ', ':', '<'])
                    .next()
                    .is_some_and(|word| word.starts_with(char::is_uppercase));
                let (before, after) = match c {
                    '|' if in_bars => (true, false),
                    '|' if !after_value && !glued || text.is_empty() => (false, true),
                    '.' => (true, true),
                    ':' => (true, joint || text.ends_with(':')),
                    ',' | ';' | '?' => (true, false),
                    '!' if !joint => (after_value, true),
                    '<' if text.ends_with(':') || after_type && !joint => {
                        angles += 1;
                        (true, true)
                    }
                    '>' if angles > 0 && !text.ends_with('-') => {
                        angles -= 1;
                        (true, false)
                    }
                    '&' | '*' | '-' => (false, joint || !after_value && !text.ends_with(c)),
                    _ => (false, joint),
                };
                in_bars = if c == '|' { after && !joint } else { in_bars };
                (c.to_string(), before, after)
            }
            other => (other.to_string(), false, false),
        };
        if !glued && !tight_before {
            text.push(' ');
        }
        text.push_str(&piece);
        glued = tight_after;
        after_value = match token {
            TokenTree::Punct(_) => {
                piece == "?" || piece == ">" && !text[..text.len() - 1].ends_with([' ', '=', '-'])
            }
            _ => !matches!(&*piece, "if" | "match" | "move" | "async" | "mut" | "return"),
        };
    }
    text
}
