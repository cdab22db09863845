//! Lets `on` see the error that each variant holds, which `#[error(transparent)]` leaves out of `source()`.

use proc_macro2::TokenStream;
use quote::{ToTokens, format_ident};
use syn::{Generics, Type};

use super::{DerivedVariant, is_generic};
use crate::tokens::words;
use crate::types::{head, may_borrow};

/// The arms of the two methods that look into the fields.
#[derive(Default)]
pub(super) struct Arms {
    pub(super) links: TokenStream,
    pub(super) contexts: TokenStream,
}

/// Returns the match arms, and adds the bounds that they need to `generics`.
pub(super) fn arms(variants: &[DerivedVariant<'_>], generics: &mut Generics) -> Arms {
    let mut arms = Arms::default();
    for variant in variants.iter().filter(|variant| !variant.fields.is_empty()) {
        // If no field is known to be the source, `source()` is tried first, and then the first field that is
        // an error.
        let fields = match &variant.source {
            Some(source) => vec![source.clone()],
            None => variant.fields.members().zip(variant.fields.iter().map(|field| &field.ty)).collect(),
        };
        let names: Vec<_> = (0..fields.len()).map(|index| format_ident!("__retry_field_{index}")).collect();
        let (path, members) = (&variant.path, fields.iter().map(|(member, _)| member));
        let pattern = code!(#path { #(#members: #names,)* .. });
        let (mut links, mut contexts) = (Vec::new(), Vec::new());
        for ((_, ty), name) in fields.iter().zip(&names) {
            let (type_tag, start) = (code!(({ __retry::type_tag(#name) })), start(ty, variant, generics));
            links.push(code!(#type_tag.classifier(#type_tag.#start()).link(#name)));
            if !borrows(ty, generics) {
                contexts
                    .push(code!(#type_tag.context(|__retry_wrapper| __retry_wrapper.downcast_ref())(#name)));
            }
        }
        // `source()` is tried too, because it may see more than the field shows, as for an `Option`.
        let source = code!(__retry::type_tag(self).borrowed_causes()(self));
        links.insert(if variant.source.is_some() { 1 } else { 0 }, source);
        arms.links.extend(code!(#pattern => __retry::Link::NONE #(.or(#links))*,));
        arms.contexts.extend(code!(#pattern => __retry::None #(.or(#contexts))*,));
    }
    arms
}

/// Returns the name of the runtime's method that begins a chain at a field of type `ty`. Only a `'static`
/// type can be downcast.
fn start(ty: &Type, variant: &DerivedVariant<'_>, generics: &mut Generics) -> TokenStream {
    if borrows(ty, generics) {
        return code!(borrowed_causes);
    }
    if is_generic(ty, generics) || mentions(ty, "Self") && generics.type_params().next().is_some() {
        // These types may hold an error without implementing `Error` themselves, so they get no bound.
        if !variant.source_is_error || head(ty) == "Option" || mentions(ty, "dyn") || mentions(ty, "Self") {
            return code!(causes);
        }
        generics.make_where_clause().predicates.push(syn::parse_quote!(#ty: __retry::Error + 'static));
    }
    code!(field)
}

fn borrows(ty: &Type, generics: &Generics) -> bool {
    may_borrow(ty) || mentions(ty, "Self") && generics.lifetimes().next().is_some()
}

fn mentions(ty: &Type, word: &str) -> bool {
    words(ty.to_token_stream()).iter().any(|found| found == word)
}
