//! The stages, run without the compiler.

mod docs;
mod expansion;
mod fuzz;

use proc_macro2::TokenStream;

fn tokens(text: &str) -> TokenStream {
    text.parse().unwrap()
}
