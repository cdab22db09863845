//! Writes the state that options keep outside the call, and the `OptionRefs` through which each step borrows
//! it.

use proc_macro2::TokenStream;
use syn::spanned::Spanned;

use super::Loop;
use crate::parse::{CancelOption, SharedValue};
use crate::tokens::located;

/// Evaluates the expression of `value` once, into the variable `name`. A place such as `&self.budget` needs
/// no variable.
fn bind_once(value: Option<&SharedValue>, name: TokenStream) -> Option<TokenStream> {
    let SharedValue { code, .. } = value.filter(|value| !value.is_place)?;
    Some(code!(@code.span() => let #name = &(#code);))
}

/// Writes a reference to `value`. `coerce` names the runtime's `budget`, `breaker` or
/// `cooldown`, which looks through any smart pointer.
fn reference_to(value: &SharedValue, name: TokenStream, coerce: TokenStream) -> TokenStream {
    let code = &value.code;
    let reference = if value.is_place { code!(@code.span() => &(#code)) } else { name };
    let coerce = located(coerce, code.span());
    code!(@code.span() => __retry::#coerce(#reference))
}

fn struct_of(fields: impl IntoIterator<Item = TokenStream>) -> TokenStream {
    let fields: Vec<_> = fields.into_iter().collect();
    if fields.is_empty() {
        return code!(__retry::OptionRefs::none());
    }
    code!(__retry::OptionRefs { #(#fields,)* ..__retry::OptionRefs::none() })
}

impl Loop<'_> {
    /// Writes the statements that run once, before the loop.
    pub(super) fn option_state_setup(&self) -> TokenStream {
        let options = self.options;
        let statements = [
            bind_once(options.cooldown.as_ref(), code!(__retry_cooldown)),
            options.cooldown.as_ref().map(|_| code!(let mut __retry_held = <__retry::HeldTime as __retry::Default>::default();)),
            bind_once(options.breaker.as_ref(), code!(__retry_breaker)),
            options.breaker.as_ref().map(|_| code!(let mut __retry_permit = <__retry::BreakerPermit as __retry::Default>::default();)),
            bind_once(options.budget.as_ref(), code!(__retry_budget)),
            options.cancel.as_ref().filter(|cancel| !cancel.is_repeatable).map(|CancelOption { code, .. }| {
                code!(@code.span() =>
                    let __retry_cancel = #code;
                    let mut __retry_cancel = __retry::pin!(__retry::Cancel::new(async move { let _ = __retry_cancel.await; }));
                )
            }),
            options.control.as_ref().map(|control| {
                code!(@control.span() => let mut __retry_control = __retry::pin!(__retry::ControlHandle::new(&(#control)));)
            }),
            options.context.as_ref().map(|_| code!(let mut __retry_context = __retry::new_context();)),
            self.recoveries_setup(),
        ];
        statements.into_iter().flatten().collect()
    }

    /// The `OptionRefs` for a step.
    pub(super) fn option_refs(&self) -> TokenStream {
        struct_of(self.fields().into_iter().map(|(field, _)| field))
    }

    /// Writes the `OptionRefs` for `on_failure`, with its `Uses`. The user's `seed` and `cancel` are
    /// evaluated only here.
    pub(super) fn option_refs_for_failure(&self) -> TokenStream {
        let seed = self.options.seed.as_ref().map(|seed| code!(@seed.span() => seed: __retry::Some(#seed)));
        let is_cancelled = self.cancel().map(|cancel| code!(is_cancelled: #cancel.has_finished()));
        let more = seed.into_iter().chain(is_cancelled).map(|field| (field, Some(code!(SEED_OR_CANCEL))));
        let (fields, bits): (Vec<_>, Vec<_>) = self.fields().into_iter().chain(more).unzip();
        let (option_refs, bits) =
            (struct_of(fields), bits.into_iter().flatten().map(|bit| code!(__retry::uses::#bit)));
        let uses =
            bits.reduce(|first, second| code!(#first | #second)).map_or(code!(0), |bits| code!({ #bits }));
        code!((#option_refs, __retry::Uses::<#uses>))
    }

    /// Each field that is present, and its bit in `Uses` if it has one.
    fn fields(&self) -> Vec<(TokenStream, Option<TokenStream>)> {
        let options = self.options;
        let cooldown =
            options.cooldown.as_ref().map(|it| reference_to(it, code!(__retry_cooldown), code!(cooldown)));
        let breaker =
            options.breaker.as_ref().map(|it| reference_to(it, code!(__retry_breaker), code!(breaker)));
        let budget = options.budget.as_ref().map(|it| reference_to(it, code!(__retry_budget), code!(budget)));
        let has_recoveries = !options.recoveries.is_empty();
        let fields = [
            (code!(cooldown), cooldown.map(|it| code!((#it, &mut __retry_held))), Some(code!(COOLDOWN))),
            (code!(breaker), breaker.map(|it| code!((#it, &mut __retry_permit))), Some(code!(BREAKER))),
            (code!(budget), budget, Some(code!(BUDGET))),
            (code!(control), options.control.as_ref().map(|_| code!(__retry_control.as_mut())), None),
            (code!(context), options.context.as_ref().map(|_| code!(&__retry_context)), Some(code!(CONTEXT))),
            (code!(cases), self.cases.clone(), Some(code!(CASES))),
            (
                code!(recoveries),
                has_recoveries.then(|| code!(&mut __retry_recoveries)),
                Some(code!(RECOVERIES)),
            ),
            (
                code!(renewers),
                self.has_renewals().then(|| code!(&mut __retry_renewers)),
                Some(code!(RENEWERS)),
            ),
        ];
        let present = |(name, value, bit): (_, Option<_>, _)| {
            value.map(|value| (code!(#name: __retry::Some(#value)), bit))
        };
        fields.into_iter().filter_map(present).collect()
    }

    /// The call's `Option<&Budget>`.
    pub(super) fn budget(&self) -> TokenStream {
        let budget =
            self.options.budget.as_ref().map(|it| reference_to(it, code!(__retry_budget), code!(budget)));
        budget.map_or(code!(__retry::None), |budget| code!(__retry::Some(#budget)))
    }

    /// A pinned reference to the call's `Cancel`, which is the runtime's state for that option.
    pub(super) fn cancel(&self) -> Option<TokenStream> {
        Some(match self.options.cancel.as_ref()? {
            CancelOption { code, is_repeatable: true } => {
                code!(@code.span() => __retry::pin!(__retry::Cancel::new(#code)))
            }
            CancelOption { .. } => code!(__retry_cancel.as_mut()),
        })
    }

    /// Gives the body its name for the context.
    pub(super) fn bind_context(&self) -> Option<TokenStream> {
        // With a hedge, each of the two attempts binds its own context.
        let name = self.options.context.as_ref().filter(|_| self.options.hedge.is_none())?;
        Some(code!(let #name = &__retry_context;))
    }
}
