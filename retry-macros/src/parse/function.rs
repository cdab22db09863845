//! The annotated item. Its body stays as tokens, so one that is half typed passes through.

use proc_macro2::{Delimiter, Group, TokenStream, TokenTree};
use quote::quote;
use syn::parse::{ParseStream, Parser};
use syn::{Attribute, Signature, Token, Visibility};

use crate::errors::refuse;
use crate::tokens::{flatten, group, is_ident, is_punct};

pub(crate) struct Function {
    pub(crate) attributes: Vec<Attribute>,
    visibility: Visibility,
    defaultness: Option<Token![default]>,
    pub(crate) signature: Signature,
    /// `#![…]` at the top of the body. They stay there, where they cover the parameters.
    pub(crate) inner_attributes: Vec<Attribute>,
    pub(crate) body: Group,
}

impl Function {
    /// The function with another body, and `docs` after its own attributes.
    pub(crate) fn print(&self, docs: &TokenStream, body: &TokenStream) -> TokenStream {
        let Self { attributes, visibility, defaultness, signature, inner_attributes, .. } = self;
        // The generated docs must follow the author's own, whether those are outer or inner attributes.
        let (outer, inner) =
            if inner_attributes.is_empty() { (Some(docs), None) } else { (None, Some(docs)) };
        let outer = outer.filter(|docs| !docs.is_empty()).map(|docs| quote!(#[#docs]));
        let inner = inner.filter(|docs| !docs.is_empty()).map(|docs| quote!(#![#docs]));
        let body = group(Delimiter::Brace, quote!(#(#inner_attributes)* #inner #body), self.body.span());
        quote!(#(#attributes)* #outer #visibility #defaultness #signature #body)
    }
}

pub(crate) fn function(item: TokenStream) -> syn::Result<Function> {
    let parse = |input: ParseStream<'_>| {
        let attributes = input.call(Attribute::parse_outer)?;
        let visibility = input.parse()?;
        let defaultness = input.parse()?;
        let start = input.fork();
        let signature: Signature = input.parse().or_else(|cause| not_a_function(&start, cause))?;
        let (inner_attributes, body) = match flatten(input.parse()?).pop() {
            Some(TokenTree::Group(body)) if body.delimiter() == Delimiter::Brace => split_inner(body)?,
            _ => {
                return refuse(
                    &signature.ident,
                    "`#[retry]` needs a body to repeat; put it on each implementation of this method",
                );
            }
        };
        Ok(Function { attributes, visibility, defaultness, signature, inner_attributes, body })
    };
    parse.parse2(item)
}

fn not_a_function<T>(item: ParseStream<'_>, cause: syn::Error) -> syn::Result<T> {
    let tokens = flatten(item.parse()?);
    let mut keywords =
        tokens.iter().take_while(|token| matches!(token, TokenTree::Ident(_) | TokenTree::Literal(_)));
    match tokens.first() {
        Some(first) if !keywords.any(|token| is_ident(token, "fn")) => {
            let holds_functions = ["impl", "trait", "mod"].iter().any(|keyword| is_ident(first, keyword));
            let fix =
                if holds_functions { "put it on each function inside" } else { "move it to an `async fn`" };
            refuse(first, format_args!("`#[retry]` goes on a function; {fix}"))
        }
        _ => Err(cause),
    }
}

fn split_inner(body: Group) -> syn::Result<(Vec<Attribute>, Group)> {
    if !body.stream().into_iter().next().is_some_and(|first| is_punct(&first, '#')) {
        return Ok((Vec::new(), body));
    }
    let split =
        |input: ParseStream<'_>| Ok((input.call(Attribute::parse_inner)?, input.parse::<TokenStream>()?));
    let (attributes, rest) = split.parse2(body.stream())?;
    Ok((attributes, group(Delimiter::Brace, crate::tokens::reprinted(&rest), body.span())))
}
