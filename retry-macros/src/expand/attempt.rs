//! One run of the user's body, and what hands it the arguments.

use proc_macro2::{Delimiter, Span, TokenStream};

use crate::arguments::Lending;
use crate::locate::Work;
use crate::parse::Options;
use crate::tokens::{group, is_punct};
use crate::types::nameable;

pub(super) struct Attempt {
    /// Statements that come once, before the loop.
    pub(super) setup: TokenStream,
    /// Statements that come before each run, in a block with it.
    pub(super) before: TokenStream,
    /// The body as a future, or as a closure if the function is `blocking`.
    pub(super) body: TokenStream,
}

pub(super) fn attempt(options: &Options, work: &Work, lending: &Lending) -> Attempt {
    let (Lending { before_loop, before_attempt, in_attempt, consumed, .. }, output) =
        (lending, nameable(&work.output));
    let mut setup = before_loop.clone();
    if options.blocking && !consumed.is_empty() {
        // Never taken. It tells clippy that the plain function needs these by value.
        setup.extend(code!(if let __retry::Some(__retry_value) = __retry::None::<#output> {
            __retry::once(move || (#consumed));
            return __retry_value;
        }));
    }
    let mut body = work.body.clone();
    if !body.stream().into_iter().any(|token| is_punct(&token, ';')) {
        // The user's braces around a lone expression would now be reported as unnecessary.
        body = group(Delimiter::Brace, body.stream(), Span::mixed_site().located_at(body.span()));
    }
    // The return that is never taken gives the block its type, for `?` and for coercions.
    let block = code!({
        if let __retry::Some(__retry_value) = __retry::None::<#output> {
            return __retry_value;
        }
        #in_attempt
        #body
    });
    let body = if options.blocking { code!(|| #block) } else { code!(async #block) };
    Attempt { setup, before: before_attempt.clone(), body }
}
