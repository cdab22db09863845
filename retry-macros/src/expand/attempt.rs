//! Writes one run of the user's body, with the statements that hand it the arguments.

use proc_macro2::{Delimiter, Span, TokenStream};

use crate::arguments::ArgumentSetup;
use crate::locate::UserCode;
use crate::parse::RetryOptions;
use crate::tokens::{group, is_punct};
use crate::types::nameable;

pub(super) struct AttemptCode {
    /// Statements that come once, before the loop.
    pub(super) setup: TokenStream,
    /// Statements that come before each run, in a block with it.
    pub(super) before: TokenStream,
    /// The body as a future, or as a closure if the function is `blocking`.
    pub(super) body: TokenStream,
}

pub(super) fn attempt(
    options: &RetryOptions,
    work: &UserCode,
    argument_setup: &ArgumentSetup,
) -> AttemptCode {
    let (ArgumentSetup { before_loop, before_attempt, in_attempt, consumed, owning, .. }, output) =
        (argument_setup, nameable(&work.output));
    let mut setup = before_loop.clone();
    if options.blocking && !consumed.is_empty() {
        // This branch is never taken. It tells clippy that the plain function needs these parameters by
        // value.
        setup.extend(code!(if let __retry::Some(__retry_value) = __retry::None::<#output> {
            let _ = __retry::once(move || (#consumed));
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
            #owning
            return __retry_value;
        }
        #in_attempt
        #body
    });
    // Coverage counts only the lines that lie inside the span of a closure's or a future's own block.
    let block = group(Delimiter::Brace, block, work.body.span());
    let mut body = if options.blocking { code!(|| #block) } else { code!(async #block) };
    if let Some(advice) = advice(argument_setup) {
        // The borrow checker blames the outermost closure, so that closure gets the span of the advice.
        let bars = quote::quote_spanned!(work.body.span() => ||);
        body = if options.blocking {
            code!(__retry::advise!(#advice #bars { __retry::once(#body) }))
        } else {
            code!(__retry::once(__retry::advise!(#advice #bars { #body })))
        };
    }
    if work.is_block && output.to_string() == "_" {
        let method = if options.blocking { code!(of_closure) } else { code!(of_future) };
        let ask = quote::quote_spanned!(work.body.span() => error.__retry_is_known());
        let error = quote::quote_spanned!(work.body.span() => error);
        body = code!({
            use __retry::KnownType as _;
            __retry_output.#method(#body, |#error| __retry::advise!(untyped #ask))
        });
    }
    AttemptCode { setup, before: before_attempt.clone(), body }
}

/// Chooses the rule of the runtime's `advise!` that explains what the borrow checker may say about the
/// attempt.
fn advice(argument_setup: &ArgumentSetup) -> Option<TokenStream> {
    match (argument_setup.may_move, argument_setup.may_return_unique) {
        (false, false) => None,
        (true, false) => Some(code!(moved)),
        (false, true) => Some(code!(returned)),
        (true, true) => Some(code!(moved_or_returned)),
    }
}
