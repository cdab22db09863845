//! Lets each attempt see what the caller passed.

mod into;
mod names;
mod parameter;
mod patterns;
mod readers;
mod uses;

use proc_macro2::{Delimiter, Ident, Span, TokenStream, TokenTree};
use quote::{ToTokens, quote_spanned};
use syn::visit_mut::VisitMut;
use syn::{Attribute, Block, Local, Meta, PatIdent, Receiver, Signature, Token};

use parameter::ParameterKind;
pub(crate) use parameter::{Parameter, parameters};
pub(crate) use readers::check_block;
use uses::Use;

use crate::errors::Errors;
use crate::locate::UserCode;
use crate::parse::RetryOptions;
use crate::tokens::{group, reprinted, substitute, words};
use crate::types::may_borrow;

/// The generated statements that hand the parameters to each attempt.
#[derive(Default)]
pub(crate) struct ArgumentSetup {
    pub(crate) before_loop: TokenStream,
    /// These run outside the attempt's future, so that the future holds no reference to an original.
    pub(crate) before_attempt: TokenStream,
    pub(crate) in_attempt: TokenStream,
    /// The parameters that the body would have consumed, as a list.
    pub(crate) consumed: TokenStream,
    /// What `self` is called here, if async-trait has renamed it.
    pub(crate) receiver: Option<Ident>,
    /// These never run. They make the attempt capture its clones by value, so that it is `Send` if they are.
    pub(crate) owning: TokenStream,
    /// The attempts share a value that the body may move where the macro cannot see it. The borrow checker
    /// would refuse that.
    pub(crate) may_move: bool,
    /// The result may hold a mutable borrow of a parameter. The borrow checker would refuse that too.
    pub(crate) may_return_unique: bool,
}

/// What is done for one parameter.
#[derive(Clone, Copy, PartialEq)]
enum Treatment {
    Nothing,
    Clone,
    /// It is converted once, and each attempt gets a clone of the result.
    Convert,
    /// Each attempt gets a fresh `&mut`, which the body may give away.
    Reborrow,
    /// It is captured by `&mut`. Captured by `&`, it would need `Sync` where the plain function needs only
    /// `Send`.
    CaptureUniquely,
    /// It is captured by `&mut`, under a shared borrow that stops the body from changing it.
    CaptureReadOnly,
    /// It is a `self` that the body gives away, and so must be `Copy`.
    MustSurvive,
}

fn is_listed(list: &[Ident], parameter: &Parameter) -> bool {
    list.iter().any(|name| *name == parameter.written_name())
}

fn treatment(parameter: &Parameter, used: &Use, options: &RetryOptions, work: &UserCode) -> Treatment {
    // A parameter that an option names is not converted, because the option needs the original.
    let converts = parameter.conversion.is_some() && !options.mention(&parameter.written_name());
    match treatment_as_it_is(parameter, used, options, work) {
        Treatment::Clone if converts => Treatment::Convert,
        // `Option::map` and similar methods take the `Option` by value, and the body can do nothing else with
        // it.
        _ if converts && used.named && !is_listed(&options.keep, parameter) && parameter.head == "Option" => {
            Treatment::Convert
        }
        treatment => treatment,
    }
}

fn treatment_as_it_is(
    parameter: &Parameter,
    used: &Use,
    options: &RetryOptions,
    work: &UserCode,
) -> Treatment {
    let (is_kept, is_mut) = (is_listed(&options.keep, parameter), parameter.mutability.is_some());
    let is_receiver = parameter.is_receiver();
    // If an option borrows the parameter through the attempts, the macro must not add a unique borrow of its
    // own.
    let is_held = options.holds(&parameter.written_name());
    match parameter.kind {
        _ if is_listed(&options.clone, parameter) => Treatment::Clone,
        ParameterKind::Interior if !is_kept => Treatment::Clone,
        ParameterKind::Interior if is_held => Treatment::Nothing,
        ParameterKind::Interior => Treatment::Reborrow,
        ParameterKind::Copied if is_kept || is_receiver => Treatment::Nothing,
        ParameterKind::Unique | ParameterKind::Pinned | ParameterKind::Optional if is_kept && is_mut => {
            Treatment::CaptureUniquely
        }
        ParameterKind::Unique
            if parameter.name == "self" && !used.captured && !may_borrow(&work.output) && !is_held =>
        {
            Treatment::CaptureUniquely
        }
        ParameterKind::Unique if used.given_away || is_mut && !is_receiver => Treatment::Reborrow,
        ParameterKind::Unique if is_held || may_borrow(&work.output) => Treatment::Nothing,
        ParameterKind::Unique | ParameterKind::Pinned | ParameterKind::Optional => Treatment::Reborrow,
        _ if is_receiver && used.given_away && !is_kept => Treatment::MustSurvive,
        _ if !is_receiver && !is_kept && (used.given_away || is_mut) => Treatment::Clone,
        ParameterKind::Owned if is_held || options.blocking => Treatment::Nothing,
        ParameterKind::Owned if is_kept || is_receiver || parameter.looks_not_sync() => {
            Treatment::CaptureUniquely
        }
        ParameterKind::Owned if parameter.is_opaque => Treatment::CaptureReadOnly,
        _ => Treatment::Nothing,
    }
}

/// Refuses a `drop` that would drop only a clone. The body may count on it, as to close a channel.
pub(crate) fn check_drops(
    parameters: &[Parameter],
    options: &RetryOptions,
    work: &UserCode,
    errors: &mut Errors,
) {
    let block =
        words(work.body.stream()).contains("drop").then(|| syn::parse2::<Block>(work.body.to_token_stream()));
    let Some(Ok(mut block)) = block else { return };
    for (parameter, used) in parameters.iter().zip(uses::find_and_rewrite(&mut block, parameters)) {
        let is_named = is_listed(&options.clone, parameter) || is_listed(&options.keep, parameter);
        let is_owned = matches!(parameter.kind, ParameterKind::Owned | ParameterKind::Counted);
        let is_cloned =
            used.field_given_away || treatment(parameter, &used, options, work) == Treatment::Clone;
        let Some(call) = used.dropped.filter(|_| is_owned && is_cloned && !is_named) else { continue };
        let advice = match parameter.is_receiver() {
            true => {
                "drop it outside this function, or take `&mut self` and `take` it from an `Option`".into()
            }
            false => format!(
                "make the value inside the body, take it from a `&mut Option`, or write `clone({})` if it is `Clone` and that does no harm",
                parameter.name
            ),
        };
        errors.on(call, format_args!("this drops only one attempt's clone, while the original lives until the call ends, so a channel would stay open; {advice}"));
    }
}

pub(crate) fn bind(
    mut parameters: Vec<Parameter>,
    options: &RetryOptions,
    signature: &mut Signature,
    work: &mut UserCode,
) -> ArgumentSetup {
    let receiver =
        parameters.iter().find(|it| it.is_receiver() && it.local.is_some()).map(|it| it.name.clone());
    let mut argument_setup = ArgumentSetup { receiver, ..ArgumentSetup::default() };
    parameters.retain(|it| it.kind != ParameterKind::Copied || it.mutability.is_some());
    if parameters.is_empty() {
        return argument_setup;
    }
    let mentioned = words(work.body.stream());
    parameters.retain(|it| mentioned.contains(&it.name.to_string()) || is_listed(&options.clone, it));
    let block = syn::parse2::<Block>(work.body.to_token_stream()).ok();
    let uses = match &block {
        Some(block) => uses::find_and_rewrite(&mut block.clone(), &parameters),
        None => vec![Use { named: true, ..Use::default() }; parameters.len()],
    };

    let returns_borrow = may_borrow(&work.output) || words(work.output.to_token_stream()).contains("Self");
    let (mut rewritten, mut renames_self) = (Vec::new(), false);
    for (parameter, used) in parameters.iter().zip(uses) {
        let (treatment, name) = (treatment(parameter, &used, options, work), &parameter.name);
        // Naming a parameter that the body does not would hide the warning that it is unused.
        if !used.named && treatment != Treatment::Clone {
            continue;
        }
        if treatment == Treatment::Convert {
            redeclare(parameter, false, signature, work);
            argument_setup.convert(parameter);
            continue;
        }
        let takes_parts =
            used.field_given_away && !is_listed(&options.keep, parameter) && treatment != Treatment::Clone;
        let passes_self = name == "self"
            && used.given_away
            && parameter.kind == ParameterKind::Unique
            && treatment == Treatment::CaptureUniquely;
        if takes_parts || passes_self {
            rewritten.push(parameter.clone());
        }
        if (takes_parts || treatment == Treatment::Clone) && !parameter.is_conditional() {
            argument_setup.consumed.extend(code!(#name,));
        }
        if treatment != Treatment::Nothing {
            let is_borrowed_mutably = !matches!(treatment, Treatment::Clone | Treatment::MustSurvive);
            let adds_mut = is_borrowed_mutably
                && !matches!(parameter.kind, ParameterKind::Unique | ParameterKind::Interior);
            redeclare(parameter, adds_mut, signature, work);
        }
        renames_self |= treatment == Treatment::Reborrow && name == "self";
        argument_setup.may_return_unique |= returns_borrow && parameter.is_never_cloned();
        argument_setup.add(parameter, &used, treatment, options);
    }

    if let Some(mut block) = block.filter(|_| !rewritten.is_empty()) {
        uses::find_and_rewrite(&mut block, &rewritten);
        let statements = &block.stmts;
        work.body = group(Delimiter::Brace, reprinted(&quote::quote!(#(#statements)*)), work.body.span());
    }
    if renames_self {
        let renamed = substitute(work.body.stream(), &|ident| {
            (ident == "self").then(|| code!(@ident.span() => __retry_self))
        });
        work.body = group(Delimiter::Brace, renamed, work.body.span());
    }
    argument_setup
}

impl ArgumentSetup {
    /// Returns the statements for a block, whose variables the macro cannot see. The attempts share all but
    /// those in `clone(…)`.
    pub(crate) fn of_block(options: &RetryOptions) -> Self {
        let mut argument_setup = Self { may_move: true, ..Self::default() };
        for name in &options.clone {
            let fresh = code!(@name.span() => __retry::CloneForEachAttempt::fresh(&#name));
            argument_setup.hand_over(&code!(), name, &fresh, &code!(#[allow(unused_mut)] let mut #name =));
        }
        argument_setup
    }

    /// Evaluates `fresh` before each attempt, and moves the value into the attempt. `binding` is the start of
    /// the `let` that receives it.
    fn hand_over(
        &mut self,
        attributes: &TokenStream,
        name: &Ident,
        fresh: &TokenStream,
        binding: &TokenStream,
    ) {
        let carrier = quote::format_ident!("__retry_own_{}", name, span = Span::mixed_site());
        self.before_attempt.extend(code!(#attributes let #carrier = __retry::OwnedClone(#fresh);));
        self.in_attempt.extend(code!(#[allow(clippy::shadow_unrelated)] #binding #carrier.unpack();));
    }

    fn convert(&mut self, Parameter { name, mutability, attributes, conversion, .. }: &Parameter) {
        let Some(conversion) = conversion else { return };
        let converted =
            quote::format_ident!("__retry_into_{}", name, span = Span::mixed_site().located_at(name.span()));
        let (attributes, convert) = (repeated(attributes), conversion.convert(&name.to_token_stream()));
        let uses_mut = mutability.map(|_| code!(#attributes let _ = &mut #name;));
        self.before_loop.extend(code!(#uses_mut #attributes let #converted = #convert;));
        let fresh =
            conversion.hide_type(&code!(@name.span() => __retry::CloneForEachAttempt::fresh(&#converted)));
        self.hand_over(&attributes, name, &fresh, &code!(#attributes let #mutability #name =));
    }

    fn add(&mut self, parameter: &Parameter, used: &Use, treatment: Treatment, options: &RetryOptions) {
        let Parameter { name, mutability, kind, .. } = parameter;
        let span = name.span();
        let allow_name =
            name.to_string().starts_with('_').then(|| code!(#[allow(clippy::used_underscore_binding)]));
        let attributes = repeated(&parameter.attributes);
        let attributes = code!(#attributes #allow_name);
        let may_not_need_mut =
            mutability.is_some() && (parameter.is_receiver() || options.mention(&parameter.written_name()));
        let allow_mut = may_not_need_mut.then(|| code!(#[allow(unused_mut)]));
        let rebind =
            code!(#attributes #allow_mut #[allow(clippy::shadow_reuse, clippy::shadow_same)] let #mutability);

        if let Some(check) = readers::check(parameter).filter(|_| !is_listed(&options.keep, parameter)) {
            self.before_loop.extend(code!(#attributes let () = #check;));
        }
        self.may_move |=
            treatment != Treatment::Clone && matches!(kind, ParameterKind::Owned | ParameterKind::Counted);
        if mutability.is_some() && matches!(treatment, Treatment::Clone | Treatment::Reborrow) {
            // This uses the parameter's `mut`, so that the lint `unused_mut` looks only at the attempt's own
            // binding.
            self.before_loop.extend(code!(#attributes let _ = &mut #name;));
        }
        // Some clones must be locals inside the attempt. Only a local moves with its attempt even if it is
        // `Copy`, which a hedge needs. And only writes to a local are linted as writes to a parameter are.
        let needs_a_local = *kind == ParameterKind::Interior
            || options.holds(&parameter.written_name())
            || mutability.is_some() && parameter.is_opaque;
        match treatment {
            Treatment::Nothing | Treatment::Convert => {}
            Treatment::Clone if needs_a_local => {
                let (through, borrow) = if *kind == ParameterKind::Interior {
                    (code!(*), code!(&mut))
                } else {
                    Default::default()
                };
                let fresh = code!(@span => __retry::CloneForEachAttempt::fresh(& #through #name));
                self.hand_over(&attributes, name, &fresh, &code!(#rebind #name = #borrow));
            }
            Treatment::Clone => {
                let (fresh, later) =
                    (code!(@span => __retry::CloneForEachAttempt::fresh(&#name)), &self.owning);
                self.before_attempt.extend(code!(#rebind #name = #fresh;));
                if used.named && mutability.is_none() {
                    // A future drops its captures in the order of first mention, and a function drops its
                    // parameters in reverse. So the last parameter is mentioned first.
                    self.owning = code!(#attributes let _ = (#name,); #later);
                }
            }
            Treatment::Reborrow => {
                let fresh = match kind {
                    ParameterKind::Pinned => code!(__retry::Pin::as_mut(&mut #name)),
                    ParameterKind::Optional => code!(__retry::Option::as_deref_mut(&mut #name)),
                    _ => code!(&mut *#name),
                };
                let binding = if name == "self" { code!(__retry_self) } else { name.to_token_stream() };
                self.in_attempt.extend(code!(#rebind #binding = #fresh;));
            }
            Treatment::CaptureUniquely => {
                let through = (*kind == ParameterKind::Unique && mutability.is_none()).then(|| code!(*));
                self.in_attempt.extend(code!(#attributes let _ = &mut #through #name;));
            }
            Treatment::CaptureReadOnly => {
                let borrow = quote_spanned!(span => &#name);
                self.in_attempt.extend(code! {
                    #attributes let _ = &mut #name;
                    #attributes let _read_only = __retry::read_only(__retry::advise!(read_only #borrow));
                });
            }
            Treatment::MustSurvive => {
                self.before_loop.extend(code!(@span => __retry::SurvivesAnAttempt::check(&#name);))
            }
        }
    }
}

/// Returns a declaration's attributes, for a generated statement about the same variables.
fn repeated(attributes: &[Attribute]) -> TokenStream {
    attributes.iter().map(|attribute| expect_to_allow(attribute.to_token_stream())).collect()
}

/// Stops `attributes` from expecting that a variable is unused, since generated code now uses it.
fn relax(attributes: &mut [Attribute]) {
    for attribute in attributes {
        let meta = attribute.meta.to_token_stream();
        if words(meta.clone()).iter().any(|word| word.starts_with("unused")) {
            attribute.meta = syn::parse2::<Meta>(expect_to_allow(meta)).unwrap_or(attribute.meta.clone());
        }
    }
}

fn expect_to_allow(tokens: TokenStream) -> TokenStream {
    let allow = |ident: &Ident| TokenTree::from(Ident::new("allow", ident.span())).into();
    substitute(tokens, &|ident| (ident == "expect").then(|| allow(ident)))
}

/// Edits the declaration of a parameter to suit the generated code, as by adding `mut`, which callers cannot
/// see. A new `let` would change the order of drops.
fn redeclare(parameter: &Parameter, adds_mut: bool, signature: &mut Signature, work: &mut UserCode) {
    struct Editor<'a> {
        parameter: &'a Parameter,
        adds_mut: bool,
        /// The visitor is inside the declaration that binds the parameter.
        is_there: bool,
    }

    impl Editor<'_> {
        fn add(&self, name: &Ident, mutability: &mut Option<Token![mut]>) {
            if self.is_there && self.adds_mut && *name == self.parameter.name {
                mutability.get_or_insert(Token![mut](name.span()));
            }
        }
    }

    impl VisitMut for Editor<'_> {
        fn visit_attribute_mut(&mut self, attribute: &mut Attribute) {
            let text = |attribute: &Attribute| attribute.to_token_stream().to_string();
            if self.parameter.attributes.iter().any(|own| text(own) == text(attribute)) {
                relax(std::slice::from_mut(attribute));
            }
        }

        fn visit_pat_ident_mut(&mut self, binding: &mut PatIdent) {
            self.add(&binding.ident, &mut binding.mutability);
            syn::visit_mut::visit_pat_ident_mut(self, binding);
        }

        fn visit_receiver_mut(&mut self, receiver: &mut Receiver) {
            self.add(&Ident::new("self", receiver.self_token.span), &mut receiver.mutability);
            syn::visit_mut::visit_receiver_mut(self, receiver);
        }

        fn visit_local_mut(&mut self, local: &mut Local) {
            if self.parameter.local == Some(parameter::identity(local)) {
                local.attrs.iter_mut().for_each(|attribute| self.visit_attribute_mut(attribute));
                Editor { is_there: true, ..*self }.visit_pat_mut(&mut local.pat);
            } else {
                syn::visit_mut::visit_local_mut(self, local);
            }
        }
    }

    match (&parameter.local, &mut work.frame) {
        (Some(_), Some(frame)) => Editor { parameter, adds_mut, is_there: false }.visit_block_mut(frame),
        _ => Editor { parameter, adds_mut, is_there: true }.visit_signature_mut(signature),
    }
}
