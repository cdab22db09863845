//! Lets each attempt see what the caller passed.

mod parameter;
mod uses;

use proc_macro2::{Delimiter, Ident, Span, TokenStream};
use quote::ToTokens;
use syn::visit_mut::VisitMut;
use syn::{Block, Local, PatIdent, Receiver, Signature, Token};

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
#[derive(Clone, Copy, PartialEq)]
enum Treatment {
    Nothing,
    Clone,
    /// A fresh `&mut`, which the body may give away.
    Reborrow,
    /// Captured by `&mut`. Captured by `&`, it would need `Sync` where the plain function needs only `Send`.
    CaptureUniquely,
    /// The same, behind a wrapper that keeps the body from changing it.
    CaptureReadOnly,
    /// A `self` that is given away, and so must be `Copy`.
    MustSurvive,
}

fn is_listed(list: &[Ident], parameter: &Parameter) -> bool {
    list.iter().any(|name| *name == parameter.written_name())
}

fn treatment(parameter: &Parameter, options: &Options, work: &Work) -> Treatment {
    let (is_kept, is_mut) = (is_listed(&options.keep, parameter), parameter.mutability.is_some());
    let is_receiver = parameter.is_receiver();
    // A borrow that outlives the attempt rules out a unique one that the body did not ask for.
    let is_held = options.holds(&parameter.written_name());
    match parameter.kind {
        _ if is_listed(&options.clone, parameter) => Treatment::Clone,
        Kind::Copied if is_kept || is_receiver => Treatment::Nothing,
        Kind::Unique | Kind::Pinned | Kind::Optional if is_kept && is_mut => Treatment::CaptureUniquely,
        Kind::Unique
            if parameter.name == "self" && !parameter.captured && !may_borrow(&work.output) && !is_held =>
        {
            Treatment::CaptureUniquely
        }
        Kind::Unique if parameter.given_away || is_mut && !is_receiver => Treatment::Reborrow,
        Kind::Unique if is_held || may_borrow(&work.output) => Treatment::Nothing,
        Kind::Unique | Kind::Pinned | Kind::Optional => Treatment::Reborrow,
        _ if is_receiver && parameter.given_away && !is_kept => Treatment::MustSurvive,
        _ if !is_receiver && !is_kept && (parameter.given_away || is_mut) => Treatment::Clone,
        Kind::Owned if is_held || options.blocking => Treatment::Nothing,
        Kind::Owned if is_kept || is_receiver || parameter.looks_not_sync() => Treatment::CaptureUniquely,
        Kind::Owned
            if parameter.is_opaque && uses::only_through_dots(work.body.stream(), &parameter.name) =>
        {
            Treatment::CaptureReadOnly
        }
        _ => Treatment::Nothing,
    }
}

pub(crate) fn lend(
    mut parameters: Vec<Parameter>,
    options: &Options,
    signature: &mut Signature,
    work: &mut Work,
) -> Lending {
    let receiver =
        parameters.iter().find(|it| it.is_receiver() && it.local.is_some()).map(|it| it.name.clone());
    let mut lending = Lending { receiver, ..Lending::default() };
    parameters.retain(|it| it.kind != Kind::Copied || it.mutability.is_some());
    if parameters.is_empty() {
        return lending;
    }
    let mentioned = words(work.body.stream());
    parameters.retain(|it| mentioned.contains(&it.name.to_string()) || is_listed(&options.clone, it));
    let mut block = syn::parse2::<Block>(work.body.to_token_stream()).ok();
    block.iter_mut().for_each(|block| uses::mark(block, &mut parameters));

    let (mut mended, mut renames_self) = (Vec::new(), false);
    for parameter in &parameters {
        let (treatment, name) = (treatment(parameter, options, work), &parameter.name);
        let takes_fields = parameter.field_given_away
            && !is_listed(&options.keep, parameter)
            && treatment != Treatment::Clone;
        let passes_self = name == "self"
            && parameter.given_away
            && parameter.kind == Kind::Unique
            && treatment == Treatment::CaptureUniquely;
        if takes_fields || passes_self {
            mended.push(parameter.clone());
        }
        if (takes_fields || treatment == Treatment::Clone) && parameter.cfgs.is_empty() {
            lending.consumed.extend(code!(#name,));
        }
        let is_borrowed_mutably = matches!(
            treatment,
            Treatment::Reborrow | Treatment::CaptureUniquely | Treatment::CaptureReadOnly
        );
        if is_borrowed_mutably && parameter.kind != Kind::Unique && parameter.mutability.is_none() {
            make_mutable(parameter, signature, work);
        }
        renames_self |= treatment == Treatment::Reborrow && name == "self";
        lending.add(parameter, treatment, options);
    }

    if let Some(block) = block.as_mut().filter(|_| !mended.is_empty()) {
        uses::mend(block, &mut mended);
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
    fn add(&mut self, parameter: &Parameter, treatment: Treatment, options: &Options) {
        let Parameter { name, mutability, cfgs, allows, kind, .. } = parameter;
        let span = name.span();
        // `&mut` counts as a use of the parameter's `mut`. The lint then judges the attempt's own.
        let borrow = code!(@span => &#mutability #name);
        let may_not_need_mut =
            mutability.is_some() && (parameter.is_receiver() || options.mention(&parameter.written_name()));
        let allow_mut = may_not_need_mut.then(|| code!(#[allow(unused_mut)]));
        let allow_name =
            name.to_string().starts_with('_').then(|| code!(#[allow(clippy::used_underscore_binding)]));
        let attributes = code!(#(#cfgs)* #(#allows)* #allow_mut #allow_name);
        match treatment {
            Treatment::Nothing => {}
            Treatment::Clone => {
                let fresh = code!(@span => __retry::CloneForEachAttempt::fresh(#borrow));
                self.before_attempt.extend(code!(#attributes let #mutability #name = #fresh;));
            }
            Treatment::Reborrow => {
                let fresh = match kind {
                    Kind::Pinned => code!(__retry::Pin::as_mut(&mut #name)),
                    Kind::Optional => code!(__retry::Option::as_deref_mut(&mut #name)),
                    _ if mutability.is_some() => code!(&mut **#borrow),
                    _ => code!(&mut *#name),
                };
                let binding = if name == "self" { code!(__retry_self) } else { name.to_token_stream() };
                self.in_attempt.extend(code!(#attributes let #mutability #binding = #fresh;));
            }
            Treatment::CaptureUniquely => {
                let through = (*kind == Kind::Unique && mutability.is_none()).then(|| code!(*));
                self.in_attempt.extend(code!(#(#cfgs)* #allow_name let _ = &mut #through #name;));
            }
            Treatment::CaptureReadOnly => {
                self.in_attempt.extend(code!(#attributes let #name = __retry::read_only(&mut #name);))
            }
            Treatment::MustSurvive => {
                self.before_loop.extend(code!(@span => __retry::SurvivesAnAttempt::check(&#name);))
            }
        }
    }
}

/// Adds `mut` where the parameter is bound, which callers cannot see. A new `let` would reorder the drops.
fn make_mutable(parameter: &Parameter, signature: &mut Signature, work: &mut Work) {
    struct Adder<'a>(&'a Parameter, bool);

    impl Adder<'_> {
        fn add(&self, name: &Ident, mutability: &mut Option<Token![mut]>) {
            if self.1 && *name == self.0.name {
                *mutability = Some(Token![mut](Span::mixed_site().located_at(name.span())));
            }
        }
    }

    impl VisitMut for Adder<'_> {
        fn visit_pat_ident_mut(&mut self, binding: &mut PatIdent) {
            self.add(&binding.ident, &mut binding.mutability);
        }

        fn visit_receiver_mut(&mut self, receiver: &mut Receiver) {
            self.add(&Ident::new("self", receiver.self_token.span), &mut receiver.mutability);
        }

        fn visit_local_mut(&mut self, local: &mut Local) {
            if self.0.local == Some(local.to_token_stream().to_string()) {
                Adder(self.0, true).visit_pat_mut(&mut local.pat);
            } else {
                syn::visit_mut::visit_local_mut(self, local);
            }
        }
    }

    match (&parameter.local, &mut work.frame) {
        (Some(_), Some(frame)) => Adder(parameter, false).visit_block_mut(frame),
        _ => Adder(parameter, true).visit_signature_mut(signature),
    }
}
