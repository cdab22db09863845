//! Lets each attempt see what the caller passed.

mod parameter;
mod uses;

use proc_macro2::{Delimiter, Ident, Span, TokenStream};
use quote::ToTokens;
use syn::visit_mut::VisitMut;
use syn::{Block, PatIdent, Receiver, Signature, Token};

use parameter::Kind;
pub(crate) use parameter::{Parameter, parameters};

use crate::locate::Work;
use crate::parse::Options;
use crate::tokens::{group, reprinted, substitute, words};
use crate::types::may_borrow;

/// The statements that hand the parameters over.
#[derive(Default)]
pub(crate) struct Lending {
    pub(crate) before_loop: TokenStream,
    /// Outside the attempt's future, so that it holds no reference to an original.
    pub(crate) before_attempt: TokenStream,
    pub(crate) in_attempt: TokenStream,
    /// The parameters that the body would have consumed, as a list.
    pub(crate) consumed: TokenStream,
    /// What `self` is called here, if async-trait has renamed it.
    pub(crate) receiver: Option<Ident>,
}

/// What is done for one parameter.
#[derive(PartialEq)]
enum Treatment {
    Nothing,
    Clone,
    /// A fresh `&mut`, which the body may give away.
    Reborrow,
    /// Captured by `&mut`. Captured by `&`, it would need `Sync` where the plain function needs only `Send`.
    CaptureUniquely,
    /// A `self` that is given away, and so must be `Copy`.
    MustSurvive,
}

pub(crate) fn lend(
    mut parameters: Vec<Parameter>,
    options: &Options,
    signature: &mut Signature,
    work: &mut Work,
) -> Lending {
    let receiver = parameters.iter().find(|it| it.is_receiver() && it.is_local).map(|it| it.name.clone());
    let mut lending = Lending { receiver, ..Lending::default() };
    let listed =
        |list: &[Ident], parameter: &Parameter| list.iter().any(|name| *name == parameter.written_name());
    parameters.retain(|it| it.kind != Kind::Copied || it.mutability.is_some());
    if parameters.is_empty() {
        return lending;
    }
    let mentioned = words(work.body.stream());
    parameters.retain(|it| mentioned.contains(&it.name.to_string()) || listed(&options.clone, it));
    let mut block = syn::parse2::<Block>(work.body.to_token_stream()).ok();
    block.iter_mut().for_each(|block| uses::mark(block, &mut parameters));

    // A borrow that outlives the attempt rules out a unique one that the body did not ask for.
    let held = options
        .cancel
        .clone()
        .filter(|cancel| !crate::expand::is_repeatable(cancel))
        .map(words)
        .unwrap_or_default();
    let returns_borrow = may_borrow(&work.output);
    let (mut parts, mut renames_self) = (Vec::new(), false);
    for parameter in &parameters {
        let is_held = held.contains(&parameter.written_name());
        let is_kept = listed(&options.keep, parameter);
        let treatment = match parameter.kind {
            _ if listed(&options.clone, parameter) => Treatment::Clone,
            Kind::Copied if is_kept || parameter.is_receiver() => Treatment::Nothing,
            Kind::Unique | Kind::Pinned | Kind::Optional if is_kept && parameter.mutability.is_some() => {
                Treatment::CaptureUniquely
            }
            Kind::Unique
                if parameter.given_away || parameter.mutability.is_some() && !parameter.is_receiver() =>
            {
                Treatment::Reborrow
            }
            Kind::Unique if returns_borrow || is_held => Treatment::Nothing,
            Kind::Unique if parameter.name == "self" => Treatment::CaptureUniquely,
            Kind::Unique | Kind::Pinned | Kind::Optional => Treatment::Reborrow,
            _ if parameter.is_receiver() && parameter.given_away && !is_kept => Treatment::MustSurvive,
            _ if !parameter.is_receiver()
                && !is_kept
                && (parameter.given_away || parameter.mutability.is_some()) =>
            {
                Treatment::Clone
            }
            Kind::Owned
                if !is_held
                    && !options.blocking
                    && (is_kept || parameter.is_receiver() || parameter.may_not_be_sync()) =>
            {
                Treatment::CaptureUniquely
            }
            _ => Treatment::Nothing,
        };
        let takes_parts = parameter.field_given_away && !is_kept && treatment != Treatment::Clone;
        if takes_parts {
            parts.push(parameter.clone());
        }
        if (takes_parts || treatment == Treatment::Clone) && parameter.cfgs.is_empty() {
            let name = &parameter.name;
            lending.consumed.extend(code!(#name,));
        }
        renames_self |= treatment == Treatment::Reborrow && parameter.name == "self";
        lending.add(parameter, &treatment, signature);
    }

    if let Some(block) = block.as_mut().filter(|_| !parts.is_empty()) {
        uses::clone_fields(block, &mut parts);
        let statements = &block.stmts;
        work.body = group(Delimiter::Brace, reprinted(&quote::quote!(#(#statements)*)), work.body.span());
    }
    if renames_self {
        let renamed = substitute(work.body.stream(), &|ident| {
            (ident == "self").then(|| code!(@ident.span() => __retry_self))
        });
        work.body = group(Delimiter::Brace, renamed, work.body.span());
    }
    lending
}

impl Lending {
    fn add(&mut self, parameter: &Parameter, treatment: &Treatment, signature: &mut Signature) {
        let Parameter { name, mutability, cfgs, kind, .. } = parameter;
        let span = name.span();
        // `&mut` counts as a use of the parameter's `mut`. The lint then judges the attempt's own.
        let borrow = code!(@span => &#mutability #name);
        if matches!(treatment, Treatment::Reborrow | Treatment::CaptureUniquely)
            && *kind != Kind::Unique
            && mutability.is_none()
        {
            if parameter.is_local {
                self.before_loop.extend(code!(#(#cfgs)* let mut #name = #name;));
            } else {
                MakeMutable(name).visit_signature_mut(signature);
            }
        }
        match treatment {
            Treatment::Nothing => {}
            Treatment::Clone => {
                let allow = mutability.is_none().then(|| code!(#[allow(unused_variables)]));
                self.before_attempt.extend(code!(@span => #(#cfgs)* #allow let #mutability #name = __retry::CloneForEachAttempt::fresh(#borrow);));
            }
            Treatment::Reborrow => {
                let fresh = match kind {
                    Kind::Pinned => code!(__retry::Pin::as_mut(&mut #name)),
                    Kind::Optional => code!(__retry::Option::as_deref_mut(&mut #name)),
                    _ if mutability.is_some() => code!(&mut **#borrow),
                    _ => code!(&mut *#name),
                };
                let binding = if name == "self" { code!(__retry_self) } else { name.to_token_stream() };
                let allow = parameter.is_receiver().then(|| code!(#[allow(unused_mut)]));
                self.in_attempt.extend(code!(#(#cfgs)* #allow let #mutability #binding = #fresh;));
            }
            Treatment::CaptureUniquely => {
                let through = (*kind == Kind::Unique && mutability.is_none()).then(|| code!(*));
                self.in_attempt.extend(code!(#(#cfgs)* let _ = &mut #through #name;));
            }
            Treatment::MustSurvive => {
                self.before_loop.extend(code!(@span => __retry::SurvivesAnAttempt::check(&#name);))
            }
        }
    }
}

/// Adds `mut` to a parameter, which callers cannot see. A `let mut` would change the order of drops.
struct MakeMutable<'a>(&'a Ident);

impl MakeMutable<'_> {
    fn keyword(&self) -> Option<Token![mut]> {
        Some(Token![mut](Span::mixed_site().located_at(self.0.span())))
    }
}

impl VisitMut for MakeMutable<'_> {
    fn visit_pat_ident_mut(&mut self, binding: &mut PatIdent) {
        if binding.ident == *self.0 {
            binding.mutability = self.keyword();
        }
    }

    fn visit_receiver_mut(&mut self, receiver: &mut Receiver) {
        if self.0 == "self" {
            receiver.mutability = self.keyword();
        }
    }
}
