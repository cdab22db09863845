//! Writes `recover`. A recovery takes one turn of the loop in place of the body, so its failure is handled
//! like any other.

use proc_macro2::TokenStream;
use syn::spanned::Spanned;

use super::run::Timed;
use super::{Loop, site};
use crate::parse::RecoverOption;

impl Loop<'_> {
    pub(super) fn has_renewals(&self) -> bool {
        self.options.recoveries.iter().any(|recovery| recovery.shared.is_some())
    }

    pub(super) fn recoveries_setup(&self) -> Option<TokenStream> {
        let recoveries = Some(&self.options.recoveries).filter(|recoveries| !recoveries.is_empty())?;
        let states = recoveries
            .iter()
            .map(|RecoverOption { times, no_effect, .. }| code!(__retry::Recovery::new(#times, #no_effect)));
        let renewers = recoveries.iter().enumerate().filter_map(|(index, recovery)| {
            let (_, renewal) = recovery.shared.as_ref()?;
            Some(code!(@renewal.span() => __retry::Renewer::new(#index, &(#renewal))))
        });
        let renewers = self.has_renewals().then(|| code!(let mut __retry_renewers = [#(#renewers),*];));
        Some(code!(let mut __retry_recoveries = [#(#states),*]; #renewers))
    }

    /// Runs the recovery that is due, or else the attempt. It gives a `Result` and the `AttemptNotes`.
    pub(super) fn attempt_or_recovery(&self) -> TokenStream {
        let attempt = self.attempt();
        let Some(last) = self.options.recoveries.len().checked_sub(1) else { return attempt };
        let arms = self.options.recoveries.iter().enumerate().map(|(index, recovery)| {
            let (index, recovery) =
                (if index == last { code!(_) } else { code!(#index) }, self.recovery(recovery));
            code!(__retry::Some(#index) => #recovery,)
        });
        code!(match __retry_due {
            __retry::None => #attempt,
            #(#arms)*
        })
    }

    /// Runs `with`. Its success starts the loop again, so the expression has a value only after a failure.
    fn recovery(&self, RecoverOption { with, .. }: &RecoverOption) -> TokenStream {
        let work = match self.options.blocking {
            true => code!(@with.span() => || #with),
            false => code!(@with.span() => async { (#with).await }),
        };
        let (error, option_refs) =
            (code!(@with.span() => __retry::RecoveryResult::error(__retry_ended.0)), self.option_refs());
        let ended = code!(match #error {
            __retry::Some(__retry_error) => (__retry::Err(__retry_error), __retry::AttemptNotes::NOTHING),
            __retry::None => {
                __retry::OptionRefs::end_recovery(#option_refs, __retry_writes);
                continue 'call;
            }
        });
        self.limited(Timed::Recovery, self.in_scope(&code!(__retry_scope), &work), &ended)
    }

    /// Waits while another call runs the recovery that has become due, and shares its failure.
    pub(super) fn wait_for_renewal(&self) -> Option<TokenStream> {
        let (site, option_refs) = (&self.site, self.has_renewals().then(|| self.option_refs())?);
        let waited = if self.options.blocking {
            code!(__retry_call.block_for_renewal(#site, #option_refs))
        } else {
            let (cancel, timer) = (self.cancel_alone(), self.timer());
            let limit = self.options.attempt_timeout.as_ref().map(site::time_code);
            let limit = limit.map_or(code!(None), |time| code!(Some(#time)));
            self.store_guard(
                code!(__retry_call.wait_for_renewal(#site, #option_refs, #cancel, (__retry::#limit, #timer))),
            )
        };
        let (option_refs, text) = (self.option_refs_for_failure(), self.text(&code!(&__retry_last)));
        Some(code! {
            let mut __retry_next = __retry_next;
            if let __retry::Next::Recover = __retry_next {
                let __retry_failure = #waited;
                if let __retry::Some(__retry_failure) = __retry_failure {
                    __retry_next = __retry_call.on_failure(#site, #option_refs, &__retry_failure, &#text);
                }
            }
        })
    }
}
