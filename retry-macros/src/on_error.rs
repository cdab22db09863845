//! Emits the item itself beside any errors, so that its callers compile and editors keep working.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};

use crate::errors::Errors;
use crate::parse::{self, Function, RetryOptions};
use crate::tokens::words;

pub(crate) fn item(errors: &Errors, item: TokenStream) -> TokenStream {
    quote!(#errors #item)
}

pub(crate) fn function(errors: &Errors, function: &Function, options: &RetryOptions) -> TokenStream {
    let hides_parameter =
        |name: &syn::Ident| words(function.signature.inputs.to_token_stream()).contains(&name.to_string());
    let context = context(options).filter(|_| !options.context.as_ref().is_some_and(hides_parameter));
    let body = function.body.stream();
    item(errors, function.print(&TokenStream::new(), &quote!(#context #body)))
}

/// Emits a method whose errors its `impl` block has already reported.
pub(crate) fn quietly(options: &RetryOptions, item: TokenStream) -> TokenStream {
    parse::function(item.clone()).map_or(item, |method| function(&Errors::default(), &method, options))
}

/// Binds the name of the context, so that its uses cause no further errors.
pub(crate) fn context(options: &RetryOptions) -> Option<TokenStream> {
    let (name, import) = (options.context.as_ref()?, options.import());
    Some(code!(#[allow(unused_variables)] let #name = { #import __retry::placeholder_context() };))
}
