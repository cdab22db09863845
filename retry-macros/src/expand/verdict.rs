//! From an error to the facts that the engine asks for. The code reads `__retry_error`, a `&E`.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, format_ident};
use syn::spanned::Spanned;
use syn::{Path, Signature, Type};

use crate::parse::{Alternative, Callback, Matcher, Options};
use crate::tokens::display;
use crate::types::{error_may_borrow, error_of, head};

pub(super) struct Classifier<'a> {
    pub(super) options: &'a Options,
    pub(super) signature: &'a Signature,
    pub(super) output: &'a Type,
    pub(super) site: &'a TokenStream,
}

/// Calls a user's closure or function on a reference.
pub(super) fn ask(callback: &Callback, subject: &TokenStream) -> TokenStream {
    let code = &callback.code;
    if callback.is_closure {
        code!(@callback.span => __retry::ask(#subject, #code))
    } else {
        code!(@callback.span => (#code)(#subject))
    }
}

/// One way in which `on` can match.
enum Test {
    /// A condition on the error itself.
    Direct(TokenStream),
    /// A type to look for among the causes, and what a value of it must pass.
    Search { wanted: TokenStream, test: TokenStream, span: Span },
}

impl Classifier<'_> {
    /// An expression of type `Verdict`.
    pub(super) fn verdict(&self) -> TokenStream {
        let options = self.options;
        let error = code!(__retry_error);
        let mut verdict = match (&options.on, &options.when) {
            (Some(matcher), _) => self.matching(matcher),
            (None, Some(_)) => self.knowing(&[], code!(__retry::probe(__retry_error).facts().retry_if(true))),
            (None, None) => {
                let verdict = code!(@error_of(self.output).unwrap_or(self.output).span() => __retry::SaysWhatIsTransient::verdict(__retry_error));
                // Any other error has `Transient` here, or has been refused already.
                if head(self.output) == "WorkResult" { self.knowing(&[], verdict) } else { verdict }
            }
        };
        if let Some(when) = &options.when {
            let holds = ask(when, &error);
            verdict = code!({
                let __retry_verdict = #verdict;
                __retry_verdict.retry_if(__retry_verdict.is_retryable() && #holds)
            });
        }
        if let Some(retry_after) = &options.retry_after {
            let hint = ask(retry_after, &error);
            verdict = code!(__retry::Verdict::hint(#verdict, #hint));
        }
        verdict
    }

    fn matching(&self, matcher: &Matcher) -> TokenStream {
        let chain = if error_may_borrow(self.output) { code!(borrowed_chain) } else { code!(chain) };
        let site = self.site;
        let (mut searches, mut branches, mut warnings, mut finds) = (code!(), code!(), code!(), Vec::new());
        for (index, (alternative, span)) in matcher.alternatives.iter().enumerate() {
            match self.test(alternative, matcher.guard.as_ref(), *span) {
                Test::Direct(condition) => {
                    branches.extend(code!(if #condition { __retry_facts.retry_if(true) } else))
                }
                Test::Search { wanted, test, span } => {
                    let search = format_ident!("__retry_search_{index}", span = Span::mixed_site());
                    searches.extend(
                        code!(let #search = __retry::search(#wanted, __retry_error, __retry_probe.#chain());),
                    );
                    branches.extend(
                        code!(@span => if let __retry::Some(__retry_found) = #search.find(#test) {
                        __retry_facts.matched(__retry::probe(__retry_found).facts())
                    } else),
                    );
                    warnings.extend(code!(#[cfg(debug_assertions)] #search.warn_if_hidden(#site);));
                    finds.push(code!(@span => #search.find(__retry::any)));
                }
            }
        }
        let verdict = self.knowing(&finds, code!(#branches { #warnings __retry_facts }));
        code!({
            let __retry_probe = __retry::probe(__retry_error);
            let __retry_facts = __retry_probe.facts();
            #searches
            #verdict
        })
    }

    fn test(&self, alternative: &Alternative, guard: Option<&TokenStream>, span: Span) -> Test {
        let of_type =
            |ty: &dyn ToTokens, test| Test::Search { wanted: code!(__retry::PhantomData::<#ty>), test, span };
        let guard = guard.map(|guard| code!(if #guard));
        let matches = |subject, pattern: &TokenStream| code!(match #subject { #pattern #guard => true, #[allow(unreachable_patterns)] _ => false });
        let of_pattern = |pattern, outline: &TokenStream| {
            let test = matches(code!(__retry_found), pattern);
            let wanted = code!(__retry::type_of(|__retry_found| { #[allow(irrefutable_let_patterns)] if let #outline = __retry_found {} }));
            Test::Search { wanted, test: code!(|__retry_found| #test), span }
        };
        match alternative {
            Alternative::Any => Test::Direct(code!(true)),
            Alternative::Type(ty) => of_type(ty, code!(__retry::any)),
            Alternative::Transient(ty) => {
                of_type(ty, code!(@ty.span() => <#ty as __retry::Transient>::is_transient))
            }
            Alternative::Variant(path) if self.is_associated_type(path) => of_type(path, code!(__retry::any)),
            Alternative::Variant(path) => {
                let pattern = code!(#path { .. });
                of_pattern(&pattern, &pattern)
            }
            Alternative::Pattern { pattern, of_type: Some(outline) } => of_pattern(pattern, outline),
            Alternative::Pattern { pattern, of_type: None } => {
                Test::Direct(matches(code!(*__retry_error), pattern))
            }
        }
    }

    /// `Self::Error` and `S::Error` look like variants.
    fn is_associated_type(&self, path: &Path) -> bool {
        let owner = &path.segments[0].ident;
        let is_return_type = error_of(self.output)
            .is_some_and(|error| display(error.to_token_stream()) == display(path.to_token_stream()));
        is_return_type || self.signature.generics.type_params().any(|generic| generic.ident == *owner)
    }

    /// With `idempotent = false`, requires that the error or one of `finds` can say that it had no effect.
    fn knowing(&self, finds: &[TokenStream], verdict: TokenStream) -> TokenStream {
        if !self.options.not_idempotent {
            return verdict;
        }
        let found = finds.iter().fold(code!(()), |rest, find| code!((__retry::knowledge_of(#find, |__retry_found| __retry::probe(__retry_found).knowledge()), #rest)));
        code!(@self.options.span("idempotent") => {
            if false {
                __retry::SaysWhatHadNoEffect::check(&(__retry::probe(__retry_error).knowledge(), #found));
            }
            #verdict
        })
    }
}
