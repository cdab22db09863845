//! Code that takes a part of an argument, and leaves the argument whole for the next attempt.
//!
//! Where syntax cannot tell what is taken, the code asks the compiler. `parts.rs` in the runtime has the answers.

use proc_macro2::{Ident, Spacing, TokenStream, TokenTree};
use quote::ToTokens;
use syn::spanned::Spanned;
use syn::{Expr, ExprMethodCall, Member};

use super::patterns::hidden;
use crate::tokens::{is_group, is_ident, is_punct, starts_with_colons, words};

/// A clone of a field, for a place where Rust would move it.
pub(super) fn cloned(field: &Expr) -> TokenStream {
    code!(@field.span() => __retry::Part(&#field).cloned())
}

/// A call such as `a.b.into_c()`, on a clone of the field.
pub(super) fn conversion(mut call: ExprMethodCall, is_mutable: bool) -> TokenStream {
    let (clone, span) = (cloned(&call.receiver), call.receiver.span());
    if !is_mutable {
        *call.receiver = Expr::Verbatim(clone);
        return call.into_token_stream();
    }
    // The variable is not `mut`, so a method that belies its name and takes `&mut self` is refused.
    let variable = Ident::new("__retry_clone", call.method.span());
    *call.receiver = Expr::Verbatim(code!(__retry::advise!(converted #variable)));
    code!(@span => ({ let #variable = #clone; #call }))
}

/// What a call such as `a.b.expect(…)` is made on: a clone if the method takes `self`, or else the field itself.
///
/// A decoy of the same name takes `self`. It loses to a method that does too, and wins over one that borrows.
pub(super) fn receiver(call: &ExprMethodCall, is_mutable: bool) -> TokenStream {
    let (field, method, span) = (&call.receiver, hidden(&call.method), call.receiver.span());
    let lent = if is_mutable { code!(@span => #field.__retry_lend()) } else { code!(@span => &#field) };
    let parameters = call.args.iter().map(|_| code!(_: ()));
    let arguments = call.args.iter().map(|_| code!(__retry::unknown(_never)));
    code!(@span => ({
        use __retry::fallbacks::*;
        #[allow(dead_code)]
        trait __RetryDecoy: ::core::marker::Sized {
            fn #method(self, #(#parameters),*) -> __retry::Borrows { __retry::Borrows }
        }
        impl<__RetryAny> __RetryDecoy for __RetryAny {}
        __retry::Part(#lent).probe(|value, _never| value.#method(#(#arguments),*)).receiver()
    }))
}

/// A `move` closure or block that gets copies of the `fields` of `name`. If one is not `Copy`, it gets a clone.
pub(super) fn capturing(code: &Expr, name: &Ident, fields: &[Member]) -> TokenStream {
    let span = name.span();
    let copy = |field: &Member| code!(@span => __retry::Part(&#name.#field).copied());
    let owner = code!(@span => __retry::Part(&#name).pointer());
    let position =
        |field: &Member| if let Member::Unnamed(it) = field { Some(it.index as usize) } else { None };
    let copies = if let Some(last) = fields.iter().filter_map(position).max() {
        let copies =
            (0..=last).map(Member::from).map(|it| if fields.contains(&it) { copy(&it) } else { code!(()) });
        code!((#(#copies,)* #owner))
    } else {
        let types: Vec<_> = (0..fields.len()).map(|index| quote::format_ident!("Field{index}")).collect();
        let copies = fields.iter().map(copy);
        code!({
            #[derive(::core::clone::Clone, ::core::marker::Copy)]
            struct __RetryFields<Owner, #(#types),*> { __retry_owner: Owner, #(#fields: #types),* }
            __RetryFields { __retry_owner: #owner, #(#fields: #copies),* }
        })
    };
    let copies = code!(@span => {
        use __retry::fallbacks::*;
        __retry::Captured(&#name, #copies).taken()
    });
    code!({
        #[allow(clippy::shadow_reuse)]
        let #name = #copies;
        #code
    })
}

/// Whether `name` stands in `code` only before fields, which are added to `fields`.
pub(super) fn only_fields(code: TokenStream, name: &Ident, fields: &mut Vec<Member>) -> bool {
    let tokens: Vec<_> = code.into_iter().collect();
    let is_member =
        |index| matches!(&tokens[..index], [.., owner, dot] if is_punct(dot, '.') && !is_punct(owner, '.'));
    // A call, or a macro's own `a.b = c`.
    let is_no_field = |after: &[TokenTree]| match after.first() {
        Some(TokenTree::Punct(sign)) if sign.as_char() == '=' => sign.spacing() == Spacing::Alone,
        Some(next) => is_group(next, proc_macro2::Delimiter::Parenthesis) || starts_with_colons(after),
        None => false,
    };
    tokens.iter().enumerate().all(|(index, token)| match (token, &tokens[index + 1..]) {
        (TokenTree::Group(group), _) => only_fields(group.stream(), name, fields),
        (TokenTree::Literal(_), _) => !words(token.to_token_stream()).contains(&name.to_string()),
        (TokenTree::Punct(_), _) => true,
        // A field may exist only under the same condition.
        _ if is_ident(token, "cfg") => false,
        (TokenTree::Ident(ident), _) if ident != name || is_member(index) => true,
        (_, [dot, field, after @ ..]) if is_punct(dot, '.') && !is_no_field(after) => {
            let field = member(field);
            fields.extend(field.clone().filter(|field| !fields.contains(field)));
            field.is_some()
        }
        _ => false,
    })
}

fn member(token: &TokenTree) -> Option<Member> {
    match token {
        TokenTree::Ident(name) if name != "await" => Some(hidden(name).into()),
        // In `pair.0.1`, the two numbers are one token.
        other => {
            other.to_string().split('.').next()?.parse::<u8>().ok().map(|index| usize::from(index).into())
        }
    }
}
