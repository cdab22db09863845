//! Turns an `on` into a matcher of the runtime's.

use proc_macro2::{Span, TokenStream};
use quote::ToTokens;
use syn::spanned::Spanned;
use syn::{Pat, Path, Signature, Type};

use crate::parse::{Alternative, Matcher};
use crate::tokens::{display, located};
use crate::types::{bare, error_may_borrow, error_of, head};

pub(super) struct RuleCode<'a> {
    pub(super) on: Option<&'a Matcher>,
    pub(super) has_when: bool,
    /// The span of `idempotent = false`, if the rule must be able to tell which errors had no effect.
    pub(super) not_idempotent: Option<Span>,
    pub(super) signature: &'a Signature,
    pub(super) output: &'a Type,
}

/// How far an alternative looks into the error.
#[derive(Clone, Copy, PartialEq)]
enum SearchDepth {
    /// It looks into fields and contexts too. A type that may hide what is looked for is refused.
    Everywhere,
    /// It follows only `source()`, for `cause(…)`.
    Sources,
}

impl RuleCode<'_> {
    /// An expression that implements `Matches`, for the type that `type_tag` stands for.
    pub(super) fn code(&self, type_tag: &TokenStream) -> TokenStream {
        let mut searches = Vec::new();
        let (rule, asks_transient) = match (self.on, self.has_when) {
            (Some(matcher), _) => (
                self.matcher(matcher, SearchDepth::Everywhere, type_tag, &mut searches),
                matcher.has(|alternative| matches!(alternative, Alternative::Default)),
            ),
            (None, true) => (code!(__retry::Every), false),
            (None, false) => {
                let span = error_of(self.output).unwrap_or(self.output).span();
                (located(code!(__retry::SaysWhatIsTransient::rule(#type_tag)), span), true)
            }
        };
        // An error that can say whether it is transient can say that it had no effect, unless it is a
        // `WorkResult`.
        let knows = asks_transient && head(self.output) != "WorkResult";
        let Some(span) = self.not_idempotent.filter(|_| !knows) else { return rule };
        let own = code!(#type_tag.knowledge(#type_tag));
        let knowledge = searches
            .iter()
            .fold(own, |before, search| code!(#search.find(__retry::any).type_tag().knowledge(#before)));
        code!(@span => { __retry::SaysWhatHadNoEffect::check({ #knowledge }); #rule })
    }

    fn matcher(
        &self,
        matcher: &Matcher,
        depth: SearchDepth,
        type_tag: &TokenStream,
        searches: &mut Vec<TokenStream>,
    ) -> TokenStream {
        let each = |(alternative, span): &(_, _)| {
            self.alternative(alternative, matcher, (*span, depth), type_tag, searches)
        };
        let on = matcher.alternatives.iter().map(each).reduce(|first, second| code!((#first, #second)));
        code!(#on)
    }

    /// Writes the matcher for one alternative. If it looks among the causes, its search is also added to
    /// `searches`.
    fn alternative(
        &self,
        alternative: &Alternative,
        matcher: &Matcher,
        (span, depth): (Span, SearchDepth),
        type_tag: &TokenStream,
        searches: &mut Vec<TokenStream>,
    ) -> TokenStream {
        let guard = matcher.guard.as_ref().map(|guard| code!(if #guard));
        let test = |subject, pattern: &TokenStream| code!(|__retry_found, _| match #subject { #pattern #guard => true, _ => false });
        let of_type = |ty: &dyn ToTokens, test| (code!(__retry::PhantomData::<#ty>), test);
        let of_pattern = |subject, pattern, outline: &TokenStream| {
            let wanted =
                code!(__retry::type_of(|__retry_found| match __retry_found { #outline => {} _ => {} }));
            (wanted, test(subject, pattern))
        };
        let (wanted, test) = match alternative {
            Alternative::Any => return code!(__retry::Every),
            Alternative::Cause(inner) => {
                return self.matcher(inner, SearchDepth::Sources, type_tag, searches);
            }
            Alternative::Default if depth == SearchDepth::Sources => {
                let search = self.search(&code!(__retry::PhantomData::<()>), (span, depth), type_tag);
                return code!(@span => #search.outermost());
            }
            Alternative::Default => {
                return located(code!(__retry::SaysWhatIsTransient::rule(({ #type_tag }).to_ask())), span);
            }
            Alternative::Status(cases) => return self.status(cases, (span, depth), type_tag, searches),
            Alternative::Pattern { pattern, of_type: None } => {
                let test = test(code!(*__retry_found), pattern);
                return code!(#type_tag.test(#test));
            }
            Alternative::Type(ty) => of_type(ty, code!(__retry::any)),
            Alternative::Transient(ty) => {
                // These spans make a compile error underline the whole type.
                let end = ty.clone().into_iter().last().map_or(span, |token| token.span());
                let (found, star) = (code!(@end => __retry_found), code!(@ty.span() => &*));
                let found = code!(#star #found);
                of_type(
                    ty,
                    code!(|__retry_found, __retry_classification| __retry::is_transient(#found, __retry_classification)),
                )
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
        let search = self.search(&wanted, (span, depth), type_tag);
        let mut finder = code!(@span => __retry::CanHold::check(#search.find(#test)).with_facts());
        if self.must_see(depth) {
            finder = code!(@span => __retry::ShowsItsCause::check(#finder.in_sight()));
        }
        searches.push(search);
        finder
    }

    fn search(
        &self,
        wanted: &TokenStream,
        (span, depth): (Span, SearchDepth),
        type_tag: &TokenStream,
    ) -> TokenStream {
        let type_tag = located(type_tag.clone(), span);
        let inside = (depth == SearchDepth::Everywhere)
            .then(|| code!(@span => .inside(|__retry_wrapper| __retry_wrapper.downcast_ref())));
        if error_may_borrow(self.output) {
            code!(@span => ({ #type_tag }).search_sources(#wanted) #inside)
        } else {
            code!(@span => #type_tag.search(#wanted) #inside)
        }
    }

    /// Whether to refuse an error type that may hide what is looked for. A generic type cannot be checked.
    fn must_see(&self, depth: SearchDepth) -> bool {
        let is_generic = |error: &Type| match bare(error) {
            Type::Path(path) => {
                let owner = &path.path.segments[0].ident;
                self.signature.generics.type_params().any(|generic| generic.ident == *owner)
            }
            other => matches!(other, Type::ImplTrait(_)),
        };
        depth == SearchDepth::Everywhere && !error_of(self.output).is_some_and(is_generic)
    }

    /// A search for each of the two errors that have a status.
    fn status(
        &self,
        cases: &[Pat],
        (span, depth): (Span, SearchDepth),
        type_tag: &TokenStream,
        searches: &mut Vec<TokenStream>,
    ) -> TokenStream {
        // A name is compared and not matched, so that it may be a `StatusCode` as well as a number.
        let tests = cases.iter().map(|case| match case {
            Pat::Ident(_) | Pat::Path(_) => code!(__retry_status == #case),
            _ => code!(match __retry_status { #case => true, _ => false }),
        });
        let holds = code!(|__retry_status| #((#tests))||*);
        let test = code!(@span => |__retry_found, _| __retry::has_status(__retry_found, #holds));
        let [ours, theirs] = [code!(HttpError), code!(ReqwestError)]
            .map(|ty| self.search(&code!(__retry::PhantomData::<__retry::#ty>), (span, depth), type_tag));
        let theirs = code!(@span => #theirs.find(#test).with_facts());
        // An error that can hold one can hold the other, so one check is enough.
        let both = match self.must_see(depth) {
            true => {
                code!(@span => __retry::ShowsItsStatus::check(#ours.by_status(#holds, (#ours.find(#test).with_facts(), #theirs))))
            }
            false => code!(@span => (__retry::CanHold::check(#ours.find(#test)).with_facts(), #theirs)),
        };
        searches.push(ours);
        both
    }

    /// Whether `path` is an associated type. `Self::Error` and `S::Error` look like variants.
    fn is_associated_type(&self, path: &Path) -> bool {
        let owner = &path.segments[0].ident;
        let is_return_type = error_of(self.output)
            .is_some_and(|error| display(error.to_token_stream()) == display(path.to_token_stream()));
        is_return_type || self.signature.generics.type_params().any(|generic| generic.ident == *owner)
    }
}
