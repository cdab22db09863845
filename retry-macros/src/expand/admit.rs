//! Writes what comes before an attempt: the options that may hold it back, and then its beginning.

use proc_macro2::{Span, TokenStream};
use syn::spanned::Spanned;

use super::Loop;
use crate::parse::Key;

impl Loop<'_> {
    /// Writes the steps before an attempt. After any pause they start the loop again, since an earlier check
    /// may no longer hold.
    pub(super) fn before_attempt(&self) -> TokenStream {
        let (condition, admission) = (self.condition(), self.admission());
        let (site, option_refs) = (&self.site, self.option_refs());
        let mut admit = self.store_admission(code!(#condition #admission));
        let context = self
            .options
            .context
            .as_ref()
            .map(|_| code!(__retry::enter_attempt(&mut __retry_context, &__retry_call.attempt(#site));));
        if self.options.recoveries.is_empty() {
            let scope = self.has_scope().then(|| code!(let __retry_scope =));
            return code!(#admit #context #scope __retry_call.begin(#site, #option_refs););
        }
        if !admit.is_empty() {
            admit = code!(if !__retry::Recovery::has_succeeded(&__retry_recoveries) { #admit });
        }
        code! {
            let __retry_due = __retry::Recovery::due(&__retry_recoveries);
            let __retry_scope = if let __retry::Some(_) = __retry_due {
                __retry::OptionRefs::begin_recovery(#option_refs)
            } else {
                #admit
                #context
                __retry_call.begin(#site, #option_refs)
            };
        }
    }

    fn condition(&self) -> Option<TokenStream> {
        let options = self.options;
        let (condition, place) = (options.wait_for.as_ref()?, options.span(Key::WaitFor));
        let (site, interrupts, timer) = (&self.site, self.interrupts(), self.timer());
        let can_end = options.schedule.plan().deadline.is_some()
            || options.policy.is_some()
            || options.within.is_some()
            || options.cancel.is_some();
        // Without those options, only an inherited deadline can end the wait. It does so only if the error
        // type can hold a `Refused`.
        let refusal = match can_end {
            true => {
                let refused = self.error_of_refusal(code!(__retry_refused), place);
                code!(__retry::Some(|__retry_refused: __retry::Refused| #refused))
            }
            false => self.to_error(code!(()), code!(refusal), place),
        };
        let met = code!(@condition.span() => async {
            use __retry::NoAnswer as _;
            __retry::FinishesWhenMet::check(__retry::ConditionOutput((#condition).await).answer());
        });
        let waited = self.store_await_condition(
            code!(__retry::wait_for(__retry_next_attempt, #interrupts, __retry_refusal.is_some(), #timer, __retry_condition)),
        );
        let refused = self.refuse(code!(__retry_refusal(__retry_call.refused(__retry_stop))));
        Some(code! {
            {
                let mut __retry_condition = __retry::pin!(#met);
                if !__retry::is_met(__retry_condition.as_mut()).await {
                    let (__retry_next_attempt, __retry_refusal) = (__retry_call.attempt(#site), #refusal);
                    match (#waited, __retry_refusal) {
                        (__retry::Ok(true), _) => {}
                        (__retry::Err(__retry_stop), __retry::Some(__retry_refusal)) => #refused,
                        _ => continue 'call,
                    }
                }
            }
        })
    }

    /// Asks the cooldown and the breaker.
    fn admission(&self) -> Option<TokenStream> {
        let asked =
            self.options.in_effect().find(|(spec, _)| matches!(spec.key, Key::Cooldown | Key::Breaker));
        let refused = self
            .refuse(self.error_of_refusal(code!(__retry_call.refused(__retry_stop)), asked?.1.key.span()));
        let (site, option_refs, postpone) =
            (&self.site, self.option_refs(), self.store_pause(&code!(__retry_pause)));
        let waited = self.pause(&code!(__retry_pause), Some(&code!(__retry_release)));
        let waited = match self.options.cancel {
            Some(_) => code!(if let __retry::Err(__retry_stop) = #waited { #refused; }),
            None => code!(let _ = #waited;),
        };
        Some(code! {
            'admit: {
                let (__retry_pause, __retry_release) = match __retry_call.before_attempt(#site, #option_refs) {
                    __retry::Admission::Run => break 'admit,
                    __retry::Admission::Hold(__retry_pause, __retry_release) => (__retry_pause, __retry_release),
                    __retry::Admission::Stop(__retry_stop) => #refused,
                };
                let __retry_wait = __retry_pause.wait();
                #postpone
                #waited
                continue 'call;
            }
        })
    }

    /// Converts a `Refused` into the function's error. If that is impossible, the compile error points at
    /// `place`.
    fn error_of_refusal(&self, refused: TokenStream, place: Span) -> TokenStream {
        let refused = self.to_error(refused, code!(convertible), place);
        code!(@place => __retry::FromRefused::__retry_convert(#refused))
    }

    /// Ends the call with `error`, for the reason in `__retry_stop`.
    fn refuse(&self, error: TokenStream) -> TokenStream {
        let last = self.as_last(error);
        code!(break 'call (#last, __retry_stop))
    }
}
