//! What may hold an attempt back: a condition, the parts, and then the store.

use proc_macro2::TokenStream;
use syn::spanned::Spanned;

use super::Loop;
use crate::parse::{Role, Step};
use crate::types::nameable;

impl Loop<'_> {
    /// After any pause it starts the loop again, since what held before may hold no longer.
    pub(super) fn admit(&self) -> TokenStream {
        let (condition, parts, claim) = (self.condition(), self.admit_parts(), self.store_claim());
        code!(#condition #parts #claim)
    }

    fn condition(&self) -> Option<TokenStream> {
        let (condition, place) = (self.options.get("wait_for")?, self.options.span("wait_for"));
        let (site, parts, timer) = (&self.site, self.parts(&[Step::Wait]), self.timer());
        let can_end = self.options.schedule.plan().deadline.is_some()
            || ["policy", "within", "cancel"].iter().any(|name| self.options.has(name));
        // Otherwise only an inherited deadline could end the call here, and does so if the error allows.
        let output = nameable(&self.work.output);
        let refusal = match can_end {
            true => code!(@place => __retry::Some::<fn(_) -> _>(__retry::FromRefused::refused)),
            false => {
                code!({ use __retry::CannotRefuse as _; __retry::Returns(__retry::PhantomData::<#output>).refusal() })
            }
        };
        let met = code!(@condition.span() => async {
            use __retry::NoAnswer as _;
            __retry::FinishesWhenMet::check(__retry::Met((#condition).await).answer());
        });
        let waited = self.store_hold_for(
            code!(__retry::wait_for(__retry_next, #parts, __retry_refusal.is_some(), #timer, #met)),
        );
        let refused = self.refused(&code!(__retry_refusal));
        Some(code! {
            let (__retry_next, __retry_refusal) = (__retry_call.attempt(#site), #refusal);
            match (#waited, __retry_refusal) {
                (__retry::Ok(true), _) => {}
                (__retry::Err(__retry_stop), __retry::Some(__retry_refusal)) => #refused,
                _ => continue,
            }
        })
    }

    fn admit_parts(&self) -> Option<TokenStream> {
        let mut admitting = self
            .options
            .in_effect()
            .filter(|(spec, ..)| matches!(spec.role, Role::Part(steps, _) if steps.contains(&Step::Admit)));
        let place = admitting.next()?.1.key.span();
        let refused = self.refused(&code!(@place => __retry::FromRefused::refused));
        let (site, parts, postpone) = (&self.site, self.parts(&[Step::Admit]), self.store_postpone());
        let waited = self.pause(&code!(__retry_pause));
        let waited = if self.has_parts(Step::Interrupt) {
            waited
        } else {
            code!({ let _ = #waited; __retry::Ok(()) })
        };
        Some(code! {
            let __retry_admission = __retry_call.admit(#site, #parts).transpose();
            if let __retry::Some(__retry_admission) = __retry_admission {
                let __retry_waited = match __retry_admission {
                    __retry::Ok(__retry_pause) => {
                        let __retry_wait = __retry_pause.wait();
                        #postpone
                        #waited
                    }
                    __retry::Err(__retry_stop) => __retry::Err(__retry_stop),
                };
                let __retry::Err(__retry_stop) = __retry_waited else { continue };
                #refused;
            }
        })
    }

    /// Ends the call for `__retry_stop`, with the error that `convert` makes.
    fn refused(&self, convert: &TokenStream) -> TokenStream {
        let failure = self.failure(code!(@convert.span() => #convert(__retry_call.refused(__retry_stop))));
        code!(break 'call (#failure, __retry_stop))
    }
}
