//! Handles a parameter of type `impl Into<T>`. It cannot be cloned, but the `T` that it converts into may be.

use proc_macro2::{Ident, TokenStream, TokenTree};
use quote::ToTokens;
use syn::{FnArg, GenericArgument, PathArguments, Type, TypeParamBound, WherePredicate};

use crate::locate::UserCode;
use crate::parse::Function;
use crate::tokens::{flatten, is_ident, is_punct, words};
use crate::types::{bare, head, nameable, type_arguments};

/// Other bounds that the parameter may have. None of them implies `Clone`.
const MARKERS: [&str; 4] = ["Send", "Sync", "Sized", "Unpin"];
/// Bounds that are often there only for `#[instrument]`. If the body uses them, it needs the caller's own
/// value.
const FORMATS: [&str; 2] = ["Debug", "Display"];

/// How a parameter is converted.
#[derive(Clone)]
pub(super) struct Conversion {
    /// The `T` of `Into<T>`.
    target: TokenStream,
    /// The parameter is an `Option` of that.
    is_optional: bool,
}

impl Conversion {
    /// Returns the conversion for `impl Into<T>`, for a generic with only that bound, or for an `Option` of
    /// either.
    pub(super) fn of(name: &Ident, ty: &Type, function: &Function, work: &UserCode) -> Option<Self> {
        let inner = without_option(ty);
        let bounds = match bare(inner.unwrap_or(ty)) {
            Type::ImplTrait(opaque) => opaque.bounds.iter().collect(),
            generic => bounds_of_lone_generic(generic, function)?,
        };
        let traits = bounds.into_iter().filter_map(|bound| match bound {
            TypeParamBound::Trait(bound) => bound.path.segments.last(),
            _ => None,
        });
        let is_unused = |bound: &Ident| {
            MARKERS.iter().any(|marker| bound == marker)
                || FORMATS.iter().any(|format| bound == format)
                    && is_first_use_a_conversion(work.body.stream(), &name.to_string()) == Some(true)
        };
        let others: Vec<_> = traits.filter(|bound| !is_unused(&bound.ident)).collect();
        let [into] = others[..] else { return None };
        let PathArguments::AngleBracketed(arguments) = &into.arguments else { return None };
        match arguments.args.first() {
            Some(GenericArgument::Type(target)) if into.ident == "Into" => {
                Some(Self { target: nameable(target), is_optional: inner.is_some() })
            }
            _ => None,
        }
    }

    /// Converts the parameter, once.
    pub(super) fn convert(&self, value: &TokenStream) -> TokenStream {
        let target = &self.target;
        self.apply(&code!(__retry::Into::<#target>::into), value)
    }

    /// Hides a clone's type, so that the body's `.into()` infers the same type as it did before.
    pub(super) fn hide_type(&self, clone: &TokenStream) -> TokenStream {
        self.apply(&code!(__retry::as_into), clone)
    }

    fn apply(&self, function: &TokenStream, value: &TokenStream) -> TokenStream {
        if self.is_optional {
            code!(__retry::Option::map(#value, #function))
        } else {
            code!(#function(#value))
        }
    }
}

/// The `T` of an `Option<T>`.
fn without_option(ty: &Type) -> Option<&Type> {
    type_arguments(ty).first().copied().filter(|_| head(ty) == "Option")
}

/// Returns the bounds of `ty`, if it is a generic of the function that is used only as the type of
/// parameters.
fn bounds_of_lone_generic<'a>(ty: &Type, function: &'a Function) -> Option<Vec<&'a TypeParamBound>> {
    let (signature, name) = (&function.signature, ty.to_token_stream().to_string());
    let declared = signature.generics.type_params().find(|generic| generic.ident == name)?;
    let clauses = signature.generics.where_clause.iter().flat_map(|clause| &clause.predicates);
    let clauses: Vec<_> = clauses
        .filter_map(|predicate| match predicate {
            WherePredicate::Type(it) if it.bounded_ty.to_token_stream().to_string() == name => {
                Some(&it.bounds)
            }
            _ => None,
        })
        .collect();
    let is_of_it = |input: &&FnArg| match input {
        FnArg::Typed(typed) => {
            bare(without_option(&typed.ty).unwrap_or(&typed.ty)).to_token_stream().to_string() == name
        }
        FnArg::Receiver(_) => false,
    };
    // The generic must be named only where it is declared, in those parameters, and in each of those clauses.
    let is_lone = mentions(signature.to_token_stream(), &name)
        == 1 + signature.inputs.iter().filter(is_of_it).count() + clauses.len()
        && !words(function.body.stream()).contains(&name);
    is_lone.then(|| declared.bounds.iter().chain(clauses.into_iter().flatten()).collect())
}

fn mentions(tokens: TokenStream, name: &str) -> usize {
    let count = |token| match token {
        TokenTree::Group(group) => mentions(group.stream(), name),
        token => usize::from(token.to_string() == name),
    };
    flatten(tokens).into_iter().map(count).sum()
}

/// Whether `name` is first used as `name.into()`, if it is used at all.
fn is_first_use_a_conversion(tokens: TokenStream, name: &str) -> Option<bool> {
    let tokens = flatten(tokens);
    (0..tokens.len()).find_map(|index| match &tokens[index..] {
        [TokenTree::Group(group), ..] => is_first_use_a_conversion(group.stream(), name),
        [word, dot, method, ..] if is_ident(word, name) && is_punct(dot, '.') => {
            Some(is_ident(method, "into"))
        }
        // In `let name = name.into()`, the first `name` is a binding and not a use.
        [word, ..]
            if index > 0
                && ["let", "mut"].iter().any(|it| is_ident(&tokens[index - 1], it))
                && is_ident(word, name) =>
        {
            None
        }
        rest => words(rest[0].to_token_stream()).contains(name).then_some(false),
    })
}
