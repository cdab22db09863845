//! `retrying!`: the attribute for a block. It makes the block a function with no parameters, for the same
//! stages.

use proc_macro2::{Delimiter, Group, Ident, Span, TokenStream, TokenTree};
use syn::Type;

use crate::arguments::ArgumentSetup;
use crate::errors::{Errors, refuse};
use crate::locate::UserCode;
use crate::parse::{self, Key, RetryOptions};
use crate::tokens::{flatten, group, is_group, is_ident, is_punct, words};
use crate::types::nameable;
use crate::{arguments, expand, on_error, requests, validate};

/// The closure that ends the macro's input.
struct BlockClosure {
    /// `async` or the first bar.
    start: Span,
    is_async: bool,
    capture: Option<TokenTree>,
    output: Option<Type>,
    body: Group,
}

pub(crate) fn retrying(input: TokenStream, build: expand::Build) -> TokenStream {
    let mut errors = Errors::default();
    let Some((options, closure)) = errors.ok(split(input)) else { return code!({ #errors }) };
    let options = parse::options(options, &mut errors);
    validate::options(&options, &mut errors);
    check(&options, &closure, &mut errors);
    requests::check(&options, &closure.body, &mut errors);
    let output = closure.output.clone().unwrap_or_else(|| Type::Verbatim(code!(@closure.body.span() => _)));
    let work =
        UserCode { body: closure.body.clone(), output, locals: Vec::new(), frame: None, is_block: true };
    if !errors.is_empty() {
        let (context, output, body) =
            (on_error::context(&options), nameable(&work.output), work.body.stream());
        // The mistake may be a missing `async`. The block is then made async, so that its `await` does not
        // cause a second error.
        let is_async = closure.is_async || body.to_string().contains("await");
        let wrapped = BlockClosure { is_async, ..closure }.wrap(&code!({
            if let ::core::option::Option::Some(value) = ::core::option::Option::None::<#output> {
                return value;
            }
            #context #body
        }));
        return code!({ #errors #wrapped });
    }
    let body = expand::body(&options, &signature(&options), &work, &ArgumentSetup::of_block(&options), build);
    let Some(checks) = arguments::check_block(&options, &closure.body) else {
        return closure.wrap(&code!({ #body }));
    };
    let import = options.import();
    // The checks never run. They have a branch of their own, so that they are not unreachable code.
    closure.wrap(&code!({ if true { #body } else { #import #checks ::core::unreachable!() } }))
}

impl BlockClosure {
    /// The expression that runs `block`, from which `return` gives the result.
    fn wrap(&self, block: &TokenStream) -> TokenStream {
        let capture = &self.capture;
        match self.is_async {
            true => code!(async #capture #block),
            false => code!({
                fn once<T>(call: impl ::core::ops::FnOnce() -> T) -> T {
                    call()
                }
                once(#capture || #block)
            }),
        }
    }
}

/// Makes up a signature for the block. The macro cannot see the generics of the function around it, so it
/// assumes that each one-letter name is one.
fn signature(options: &RetryOptions) -> syn::Signature {
    let constants = options
        .schedules()
        .flat_map(|schedule| &schedule.settings)
        .filter_map(|setting| setting.constant.clone());
    let letters = words(constants.collect()).into_iter().filter(|word| word.len() == 1 && word != "_");
    let generics = letters.map(|letter| Ident::new(&letter, Span::call_site()));
    syn::parse_quote!(fn retrying<#(#generics),*>())
}

/// Refuses what only a function can have, and a closure that does not fit `blocking`.
fn check(options: &RetryOptions, closure: &BlockClosure, errors: &mut Errors) {
    match (closure.is_async, options.blocking) {
        (true, true) => errors.at(
            options.span(Key::Blocking),
            "`blocking` would put the executor's thread to sleep in an async block; remove it",
        ),
        (false, false) if !options.incomplete => errors.at(
            closure.start,
            "`retrying!` needs an async closure; write `async || …`, or add `blocking` to sleep the thread between attempts",
        ),
        _ => {}
    }
    if let Some(doc) = options.written(Key::Doc) {
        errors.on(&doc.key, "a block has no docs; remove `doc`");
    }
    if let Some(name) = options.clone.iter().find(|name| *name == "self") {
        errors.on(name, validate::NEVER_CLONED);
    }
    // A constant has capitals, so a name without any is a variable.
    let is_variable = |constant: &TokenStream| match &flatten(constant.clone())[..] {
        [TokenTree::Ident(name)] => !name.to_string().contains(char::is_uppercase),
        [TokenTree::Ident(name), dot, ..] => {
            is_punct(dot, '.') && !name.to_string().contains(char::is_uppercase)
        }
        _ => false,
    };
    validate::constants(options, is_variable, errors);
}

/// The options, and the closure after them.
fn split(input: TokenStream) -> syn::Result<(TokenStream, BlockClosure)> {
    let mut tokens: Vec<_> = input.into_iter().collect();
    if tokens.last().is_some_and(|last| is_punct(last, ',')) {
        tokens.pop();
    }
    // No option starts with `async`, `move` or `||`, so the first part that does is the closure.
    let starts = (0..tokens.len()).filter(|&index| index == 0 || is_punct(&tokens[index - 1], ','));
    for index in starts {
        if let Some(closure) = closure(&tokens[index..])? {
            return Ok((tokens[..index].iter().cloned().collect(), closure));
        }
    }
    let message = "`retrying!` takes options, and then a closure with no parameters; write `retrying!(network, async || fetch().await)`";
    Err(syn::Error::new(Span::call_site(), message))
}

fn closure(tokens: &[TokenTree]) -> syn::Result<Option<BlockClosure>> {
    // The whole closure may be a `macro_rules!` fragment.
    if let [TokenTree::Group(fragment)] = tokens {
        let inside: Vec<_> = fragment.stream().into_iter().collect();
        return if fragment.delimiter() == Delimiter::None { closure(&inside) } else { Ok(None) };
    }
    let keyword = |tokens: &[TokenTree], word| tokens.first().filter(|first| is_ident(first, word)).cloned();
    let is_async = keyword(tokens, "async").is_some();
    let capture = keyword(&tokens[usize::from(is_async)..], "move");
    let [left, right, rest @ ..] = &tokens[usize::from(is_async) + usize::from(capture.is_some())..] else {
        return Ok(None);
    };
    if !is_punct(left, '|') || !is_punct(right, '|') {
        return Ok(None);
    }
    let (output, rest) = match rest {
        [dash, arrow, ty @ .., body] if is_punct(dash, '-') && is_punct(arrow, '>') => {
            (Some(syn::parse2(ty.iter().cloned().collect())?), std::slice::from_ref(body))
        }
        _ => (None, rest),
    };
    let body = match rest {
        [] => return refuse(right, "the closure has no body; write the work to repeat after its bars"),
        [TokenTree::Group(block)] if is_group(&rest[0], Delimiter::Brace) => block.clone(),
        [TokenTree::Ident(word), .., last] if word == "async" && is_group(last, Delimiter::Brace) => {
            return refuse(word, "put `async` before the bars, as in `async || { … }`");
        }
        [first, ..] => group(Delimiter::Brace, rest.iter().cloned().collect(), first.span()),
    };
    Ok(Some(BlockClosure { start: tokens[0].span(), is_async, capture, output, body }))
}
