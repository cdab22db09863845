//! The `#[retry]` attribute, `retrying!` and `#[derive(Transient)]`.
//!
//! Use them through `retry-runtime`, which documents them and holds the code that they generate calls to.
#![forbid(unsafe_code)]

#[macro_use]
mod tokens;

mod arguments;
mod block;
mod defaults;
mod derive;
mod document;
mod errors;
mod expand;
mod locate;
mod manual;
mod on_error;
mod parse;
mod requests;
#[cfg(test)]
mod tests;
mod types;
mod validate;

use proc_macro2::TokenStream;

use errors::Errors;
use expand::Build;

// The docs of these macros stand on their re-exports, where their examples can be compiled.
#[allow(missing_docs)]
#[proc_macro_attribute]
pub fn retry(options: proc_macro::TokenStream, item: proc_macro::TokenStream) -> proc_macro::TokenStream {
    attribute(options.into(), item.into(), Build::Shipped).into()
}

#[allow(missing_docs)]
#[proc_macro]
pub fn retrying(input: proc_macro::TokenStream) -> proc_macro::TokenStream {
    block::retrying(input.into(), Build::Shipped).into()
}

// The runtime exports these two in their place if it has the feature `testing`.
#[allow(missing_docs)]
#[proc_macro_attribute]
pub fn observed_retry(
    options: proc_macro::TokenStream,
    item: proc_macro::TokenStream,
) -> proc_macro::TokenStream {
    attribute(options.into(), item.into(), Build::Observed).into()
}

#[allow(missing_docs)]
#[proc_macro]
pub fn observed_retrying(input: proc_macro::TokenStream) -> proc_macro::TokenStream {
    block::retrying(input.into(), Build::Observed).into()
}

#[allow(missing_docs)]
#[proc_macro_derive(Transient, attributes(transient, retry_after))]
pub fn transient(item: proc_macro::TokenStream) -> proc_macro::TokenStream {
    derive::transient(item.into()).into()
}

/// Gives the tokens after a literal the span of that literal, so that the compiler quotes it in their errors.
#[doc(hidden)]
#[proc_macro]
pub fn quoting(input: proc_macro::TokenStream) -> proc_macro::TokenStream {
    let mut tokens = input.into_iter();
    let Some(advice) = tokens.next() else { return proc_macro::TokenStream::new() };
    let relocate = |mut token: proc_macro::TokenTree| {
        token.set_span(token.span().located_at(advice.span()));
        token
    };
    tokens.map(relocate).collect()
}

/// Expands to the text of a page of `retry-runtime`'s manual, with links that work in rustdoc.
#[doc(hidden)]
#[proc_macro]
pub fn manual_page(name: proc_macro::TokenStream) -> proc_macro::TokenStream {
    manual::page(&name.to_string()).into()
}

/// Runs every stage that the input allows, so that independent mistakes are reported together.
fn attribute(options: TokenStream, item: TokenStream, build: Build) -> TokenStream {
    if let Some(block) = defaults::block(&options, &item) {
        return block;
    }
    if let Some(options) = defaults::already_reported(&options) {
        return on_error::quietly(&parse::options(options, &mut Errors::default()), item);
    }
    let mut errors = Errors::default();
    let options = parse::options(options, &mut errors);
    validate::options(&options, &mut errors);
    let Some(mut function) = errors.ok(parse::function(item.clone())) else {
        return on_error::item(&errors, item);
    };
    let Some(mut work) = errors.ok(locate::work(&function, &options)) else {
        return on_error::function(&errors, &function, &options);
    };
    let parameters = arguments::parameters(&function, &work);
    validate::function(&options, &function, &work, &parameters, &mut errors);
    requests::check(&options, &work.body, &mut errors);
    arguments::check_drops(&parameters, &options, &work, &mut errors);
    if !errors.is_empty() {
        return on_error::function(&errors, &function, &options);
    }
    let argument_setup = arguments::bind(parameters, &options, &mut function.signature, &mut work);
    let body = expand::body(&options, &function.signature, &work, &argument_setup, build);
    let docs = document::attribute(&options, &function, &work);
    function.print(&docs, &work.in_frame(body))
}
