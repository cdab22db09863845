//! The stages, run without the compiler.

mod docs;
mod expansion;
mod fuzz;

use proc_macro2::TokenStream;

fn tokens(text: &str) -> TokenStream {
    text.parse().unwrap()
}

fn attribute(options: proc_macro2::TokenStream, item: proc_macro2::TokenStream) -> proc_macro2::TokenStream {
    crate::attribute(options, item, crate::expand::Build::Shipped)
}
