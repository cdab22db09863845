//! The attribute on an `impl` block. It adds its options to those of each method that has the attribute too.
//!
//! The methods stay tokens and are expanded later, so it does not matter what other macros have made of them.

use proc_macro2::{Delimiter, Group, TokenStream, TokenTree};
use quote::quote;
use retry_runtime_policy::{Field, POLICY_OPTIONS};

use crate::errors::Errors;
use crate::parse::{self, split};
use crate::tokens::{flatten, group, is_group, is_ident, is_punct, words};
use crate::{on_error, validate};

/// A marker at the start of a method's options. It says that the block has already reported their errors.
const REPORTED: &str = "__retry_reported";

/// One option as it is written.
type OptionTokens = Vec<TokenTree>;

/// Returns the expansion, if `item` is an `impl` block with functions.
pub(crate) fn block(options: &TokenStream, item: &TokenStream) -> Option<TokenStream> {
    let mut tokens = flatten(item.clone());
    let keyword = tokens.iter().find(|it| matches!(it, TokenTree::Ident(word) if word != "unsafe"))?.clone();
    let TokenTree::Group(items) = tokens.pop().filter(|_| is_ident(&keyword, "impl"))? else { return None };
    if !words(items.stream()).contains("fn") {
        return None;
    }
    let defaults = split(options.clone().into_iter().collect());
    let mut block = Block { defaults, errors: Errors::default(), methods: 0, durable_under_default_name: 0 };
    // The defaults are parsed by themselves too, so that a mistake is reported even in one that every method
    // replaces.
    parse::options(options.clone(), &mut block.errors);
    let items = group(items.delimiter(), block.items(items.stream()), items.span());
    if block.methods == 0 {
        block.errors.on(keyword, "these are defaults, but no method takes them; put `#[retry]` on each method that should be retried");
    }
    Some(on_error::item(&block.errors, quote!(#(#tokens)* #items)))
}

/// Returns a method's options, if its block has already reported an error in them.
pub(crate) fn already_reported(options: &TokenStream) -> Option<TokenStream> {
    let mut tokens = options.clone().into_iter();
    tokens.next().is_some_and(|first| is_ident(&first, REPORTED)).then(|| tokens.collect())
}

struct Block {
    defaults: Vec<OptionTokens>,
    errors: Errors,
    /// How many methods have the attribute.
    methods: usize,
    /// How many methods are durable under a name that the block gave them.
    durable_under_default_name: usize,
}

impl Block {
    fn items(&mut self, items: TokenStream) -> TokenStream {
        let tokens: Vec<_> = items.into_iter().collect();
        let edit = |(index, token): (usize, &TokenTree)| {
            let is_attribute = tokens[..index].last().is_some_and(|last| is_punct(last, '#'));
            let TokenTree::Group(inner) = token else { return token.clone() };
            let inside = match inner.delimiter() {
                Delimiter::Bracket if is_attribute => {
                    let method = tokens[index..].split_inclusive(|it| is_group(it, Delimiter::Brace)).next();
                    self.attribute(inner.stream(), method.unwrap_or_default())
                }
                // A whole method may be a `macro_rules!` fragment.
                Delimiter::None if inner.stream().into_iter().next().is_some_and(|it| is_punct(&it, '#')) => {
                    Some(self.items(inner.stream()))
                }
                _ => None,
            };
            inside.map_or(token.clone(), |inside| group(inner.delimiter(), inside, inner.span()).into())
        };
        tokens.iter().enumerate().map(edit).collect()
    }

    /// Returns the new contents of an attribute's brackets, if they must change.
    fn attribute(&mut self, meta: TokenStream, method: &[TokenTree]) -> Option<TokenStream> {
        let mut path = flatten(meta);
        let list = take_list(&mut path);
        let (inside, span) =
            list.map_or((TokenStream::new(), path.last()?.span()), |it| (it.stream(), it.span()));
        let inside = match &path[..] {
            [name] if is_ident(name, "cfg_attr") => {
                let parts = split(inside.into_iter().collect()).into_iter().map(TokenStream::from_iter);
                let parts = parts.enumerate().map(|(index, part)| {
                    (index > 0).then(|| self.attribute(part.clone(), method)).flatten().unwrap_or(part)
                });
                quote!(#(#parts),*)
            }
            [.., name] if is_ident(name, "retry") => {
                self.method(&split(inside.into_iter().collect()), method)
            }
            _ => return None,
        };
        let list = group(Delimiter::Parenthesis, inside, span);
        Some(quote!(#(#path)* #list))
    }

    /// Whether `option` is a `NAME = none` that has a default to switch off. Any other `none` is left for the
    /// parser.
    fn switches_off(&self, option: &OptionTokens) -> bool {
        let (name, tokens) = (key(option), flatten(option.iter().cloned().collect()));
        let is_none = matches!(&tokens[..], [_, sign, word] if is_punct(sign, '=') && is_ident(word, "none"));
        let has_name = |default: &OptionTokens| {
            key(default) == name
                || name == "factor" && words(default.iter().cloned().collect()).contains("factor")
        };
        // `jitter = none` is an ordinary value, which also overrides a preset. `max_attempts = none` is
        // refused, since it could mean `unlimited`.
        is_none && name != "jitter" && name != "max_attempts" && self.defaults.iter().any(has_name)
    }

    /// Returns the defaults that a method does not replace, followed by its own options.
    fn method(&mut self, own: &[OptionTokens], method: &[TokenTree]) -> TokenStream {
        let stands = |default: &&OptionTokens| !own.iter().any(|option| replaces(option, default));
        let mut inherited: Vec<_> = self.defaults.iter().filter(stands).cloned().collect();
        // A default `context` is dropped for a method that does not use it. That method would pay for it, and
        // get a warning.
        let others = inherited.iter().filter(|default| key(default) != "context").flatten();
        let named = words(others.chain(method).cloned().collect());
        inherited.retain(|it| {
            key(it) != "context" || !named.is_disjoint(&words(it.iter().skip(1).cloned().collect()))
        });
        if own.iter().any(|option| key(option) == "factor") {
            inherited.iter_mut().filter(|default| field(default) == Some(Field::First)).for_each(drop_factor);
        }
        let own: Vec<_> = own.iter().filter(|option| !self.switches_off(option)).cloned().collect();
        let all = || inherited.iter().chain(&own);
        let merged = all().map(|option| quote!(#(#option)*));
        let merged = quote!(#(#merged),*);

        let mut errors = Errors::default();
        validate::options(&parse::options(merged.clone(), &mut errors), &mut errors);
        let name = inherited.iter().find(|default| gives_name(default));
        if let Some(name) = name.filter(|_| all().any(|option| key(option) == "durable")) {
            self.durable_under_default_name += 1;
            if self.durable_under_default_name > 1 {
                errors.on(
                    quote!(#(#name)*),
                    "durable methods with one name would take each other's records; give each its own",
                );
            }
        }
        self.methods += 1;
        let mark = (!errors.is_empty()).then(|| quote::format_ident!("{REPORTED}"));
        self.errors.merge(errors);
        quote!(#mark #merged)
    }
}

/// Takes the parentheses that end `tokens`.
fn take_list(tokens: &mut Vec<TokenTree>) -> Option<Group> {
    tokens.last().filter(|last| is_group(last, Delimiter::Parenthesis))?;
    if let Some(TokenTree::Group(list)) = tokens.pop() { Some(list) } else { None }
}

fn key(option: &[TokenTree]) -> String {
    flatten(option.iter().take(1).cloned().collect()).first().map(ToString::to_string).unwrap_or_default()
}

/// The part of a policy that an option sets. `policy` counts as a curve.
fn field(option: &OptionTokens) -> Option<Field> {
    let key = key(option);
    let known = POLICY_OPTIONS.iter().find(|(name, ..)| *name == key).map(|(_, field, _)| *field);
    known.or((key == "policy").then_some(Field::First))
}

fn gives_name(option: &OptionTokens) -> bool {
    let parts = || take_list(&mut option.clone()).map(|list| split(list.stream().into_iter().collect()));
    key(option) == "name"
        || key(option) == "durable"
            && parts().is_some_and(|parts| parts.iter().any(|part| key(part) == "job"))
}

fn replaces(option: &OptionTokens, default: &OptionTokens) -> bool {
    key(option) == key(default)
        || field(option) == Some(Field::First) && field(default).is_some()
        || gives_name(option) && key(default) == "name"
}

/// Turns `exponential(1s, factor = 3)` into `exponential(1s)`.
fn drop_factor(curve: &mut OptionTokens) {
    if let Some(list) = take_list(curve) {
        let parts =
            split(list.stream().into_iter().collect()).into_iter().filter(|part| key(part) != "factor");
        let parts = parts.map(TokenStream::from_iter);
        curve.push(group(Delimiter::Parenthesis, quote!(#(#parts),*), list.span()).into());
    }
}

#[cfg(test)]
mod tests {
    use quote::{ToTokens, quote};

    use super::*;

    /// The options that each method of an expanded block is left with, and the method without them.
    fn methods(defaults: TokenStream, own: &[TokenStream]) -> Vec<(TokenStream, TokenStream)> {
        let item = quote!(impl Client { #(#[retry(#own)] async fn f() -> R { g() })* });
        let expanded: syn::ItemImpl = syn::parse2(block(&defaults, &item).unwrap()).unwrap();
        let take = |item| {
            let syn::ImplItem::Fn(mut method) = item else { unreachable!() };
            (method.attrs.remove(0).parse_args().unwrap(), method.into_token_stream())
        };
        expanded.items.into_iter().map(take).collect()
    }

    #[test]
    fn each_method_documents_its_own_policy() {
        let methods = methods(quote!(network), &[quote!(), quote!(max_attempts = 3), quote!(batch)]);
        for ((options, method), attempts) in methods.into_iter().zip([8, 3, 5]) {
            assert!(
                crate::attribute(options, method, crate::Build::Shipped)
                    .to_string()
                    .contains(&format!("at most {attempts} attempts"))
            );
        }
    }

    #[test]
    fn an_option_replaces_every_default_of_its_name_and_a_job_the_name() {
        let option = |tokens: TokenStream| tokens.into_iter().collect::<OptionTokens>();
        assert!(replaces(&option(quote!(case(a))), &option(quote!(case(b)))));
        assert!(!replaces(&option(quote!(case(network))), &option(quote!(jitter))));
        assert!(replaces(&option(quote!(durable(job = J))), &option(quote!(name = "a"))));
        assert!(!replaces(&option(quote!(durable(key = k))), &option(quote!(name = "a"))));
    }
}
