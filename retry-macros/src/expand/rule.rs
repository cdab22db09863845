//! An `on`, as a value for the runtime.

use proc_macro2::{Span, TokenStream};
use quote::ToTokens;
use syn::spanned::Spanned;
use syn::{Pat, Path, Signature, Type};

use crate::parse::{Alternative, Matcher};
use crate::tokens::{display, located};
use crate::types::{error_may_borrow, error_of, head};

pub(super) struct Rule<'a> {
    pub(super) on: Option<&'a Matcher>,
    pub(super) has_when: bool,
    /// Where `idempotent = false` stands, if the rule must be able to tell what had no effect.
    pub(super) not_idempotent: Option<Span>,
    pub(super) signature: &'a Signature,
    pub(super) output: &'a Type,
}

impl Rule<'_> {
    /// An expression that implements `Matches`, for the type that `probe` stands for.
    pub(super) fn code(&self, probe: &TokenStream) -> TokenStream {
        let mut searches = Vec::new();
        let rule = match (self.on, self.has_when) {
            (Some(matcher), _) => {
                let each = |(alternative, span): &(_, _)| {
                    self.alternative(alternative, matcher, *span, probe, &mut searches)
                };
                let on =
                    matcher.alternatives.iter().map(each).reduce(|first, second| code!((#first, #second)));
                code!(#on)
            }
            (None, true) => code!(__retry::Every),
            (None, false) => {
                let rule = default_rule(probe, error_of(self.output).unwrap_or(self.output).span());
                // Any other error has `Transient` here, or has been refused already.
                if head(self.output) != "WorkResult" {
                    return rule;
                }
                rule
            }
        };
        let Some(span) = self.not_idempotent else { return rule };
        let own = code!(#probe.knowledge(#probe));
        let knowledge = searches
            .iter()
            .fold(own, |before, search| code!(#search.find(__retry::any).probe().knowledge(#before)));
        code!(@span => { __retry::SaysWhatHadNoEffect::check({ #knowledge }); #rule })
    }

    /// What matches one alternative. If it looks among the causes, `searches` gains the start of that.
    fn alternative(
        &self,
        alternative: &Alternative,
        matcher: &Matcher,
        span: Span,
        probe: &TokenStream,
        searches: &mut Vec<TokenStream>,
    ) -> TokenStream {
        let guard = matcher.guard.as_ref().map(|guard| code!(if #guard));
        let test = |subject, pattern: &TokenStream| code!(|__retry_found| match #subject { #pattern #guard => true, _ => false });
        let of_type = |ty: &dyn ToTokens, test| (code!(__retry::PhantomData::<#ty>), test);
        let of_pattern = |subject, pattern, outline: &TokenStream| {
            let wanted =
                code!(__retry::type_of(|__retry_found| match __retry_found { #outline => {} _ => {} }));
            (wanted, test(subject, pattern))
        };
        let (wanted, test) = match alternative {
            Alternative::Any => return code!(__retry::Every),
            Alternative::Default => return default_rule(probe, span),
            Alternative::Status(cases) => return self.status(cases, span, probe, searches),
            Alternative::Pattern { pattern, of_type: None } => {
                let test = test(code!(*__retry_found), pattern);
                return code!(#probe.test(#test));
            }
            Alternative::Type(ty) => of_type(ty, code!(__retry::any)),
            Alternative::Transient(ty) => {
                of_type(ty, code!(|__retry_found| <#ty as __retry::Transient>::is_transient(__retry_found)))
            }
            Alternative::Variant(path) if self.is_associated_type(path) => of_type(path, code!(__retry::any)),
            Alternative::Variant(path) => {
                of_pattern(code!(__retry_found), &code!(#path { .. }), &code!(#path { .. }))
            }
            Alternative::Constant(path) => of_pattern(code!(*__retry_found), &code!(#path), &code!(#path)),
            Alternative::Pattern { pattern, of_type: Some(outline) } => {
                of_pattern(code!(__retry_found), pattern, outline)
            }
        };
        let search = self.search(&wanted, span, probe);
        let finder = code!(@span => __retry::CanHold::check(#search.find(#test)).with_facts().with_warning());
        searches.push(search);
        finder
    }

    fn search(&self, wanted: &TokenStream, span: Span, probe: &TokenStream) -> TokenStream {
        let probe = located(probe.clone(), span);
        if error_may_borrow(self.output) {
            code!(@span => ({ #probe }).search_sources(#wanted))
        } else {
            code!(@span => #probe.search(#wanted))
        }
    }

    /// A search for each of the two errors that have a status.
    fn status(
        &self,
        cases: &[Pat],
        span: Span,
        probe: &TokenStream,
        searches: &mut Vec<TokenStream>,
    ) -> TokenStream {
        // A name is compared and not matched, so that it may be a `StatusCode` as well as a number.
        let tests = cases.iter().map(|case| match case {
            Pat::Ident(_) | Pat::Path(_) => code!(__retry_status == #case),
            _ => code!(match __retry_status { #case => true, _ => false }),
        });
        let holds = code!(|__retry_status| #((#tests))||*);
        let test = code!(@span => |__retry_found| __retry::has_status(__retry_found, #holds));
        let [ours, theirs] = [code!(HttpError), code!(ReqwestError)]
            .map(|ty| self.search(&code!(__retry::PhantomData::<__retry::#ty>), span, probe));
        // An error that can hold one can hold the other, so one check is enough.
        let both = code!(@span => #probe.by_status(#holds, (
            __retry::CanHold::check(#ours.find(#test)).with_facts().with_warning(),
            #theirs.find(#test).with_facts().with_warning(),
        )));
        searches.push(ours);
        both
    }

    /// `Self::Error` and `S::Error` look like variants.
    fn is_associated_type(&self, path: &Path) -> bool {
        let owner = &path.segments[0].ident;
        let is_return_type = error_of(self.output)
            .is_some_and(|error| display(error.to_token_stream()) == display(path.to_token_stream()));
        is_return_type || self.signature.generics.type_params().any(|generic| generic.ident == *owner)
    }
}

fn default_rule(probe: &TokenStream, span: Span) -> TokenStream {
    located(code!(__retry::SaysWhatIsTransient::rule(#probe)), span)
}
