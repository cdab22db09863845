//! The Judge slot: from an attempt's outcome to the facts that the engine asks for.

use proc_macro2::TokenStream;
use syn::spanned::Spanned;

use super::Loop;
use super::rule::Rule;
use crate::parse::{Callback, Options, Recovery, Step};

/// Calls a user's closure or function on a reference.
fn ask(callback: &Callback, subject: &TokenStream) -> TokenStream {
    let code = &callback.code;
    if callback.is_closure {
        code!(@callback.span => __retry::ask(#subject, #code))
    } else {
        code!(@callback.span => (#code)(#subject))
    }
}

impl Loop<'_> {
    /// The function's `on`, for the type that `probe` stands for.
    pub(super) fn rule(&self, probe: &TokenStream) -> TokenStream {
        self.rule_of(self.options, self.options.not_idempotent, probe)
    }

    fn rule_of(&self, owner: &Options, needs_no_effect: bool, probe: &TokenStream) -> TokenStream {
        let not_idempotent = needs_no_effect.then(|| self.options.span("idempotent"));
        let (on, has_when, signature) = (owner.on.as_ref(), owner.when.is_some(), self.signature);
        Rule { on, has_when, not_idempotent, signature, output: &self.work.output }.code(probe)
    }

    /// The `Verdict` of an `on` and `when`, on the `&E` in `__retry_error`.
    fn verdict(&self, owner: &Options, needs_no_effect: bool) -> TokenStream {
        let (site, error) = (&self.site, code!(__retry_error));
        let rule = self.rule_of(owner, needs_no_effect, &code!(__retry::probe(__retry_error)));
        let when = owner.when.as_ref().map(|when| ask(when, &error)).map(
            |holds| code!(let __retry_verdict = __retry_verdict.retry_if(__retry_verdict.is_retryable() && #holds);),
        );
        code!({
            let __retry_verdict = (#rule).verdict(#error, (#site).name);
            #when
            __retry_verdict
        })
    }

    /// The match arm that turns a value that `until` refuses into a failure.
    pub(super) fn not_ready(&self) -> Option<TokenStream> {
        let is_ready = ask(self.options.until.as_ref()?, &code!(&__retry_value));
        Some(code!(__retry::Ok(__retry_value) if !__retry::holds(#is_ready) => __retry::Ok(__retry_value),))
    }

    /// Runs `attempt` until no `recover` takes its failure, and leaves that and `__retry_verdict`.
    pub(super) fn judged(&self, attempt: TokenStream) -> TokenStream {
        let judge = self.with_error(&self.judge_error(), &self.judge_value());
        if self.options.recoveries.is_empty() {
            return code!(#attempt let __retry_verdict = #judge;);
        }
        let (site, text, recoveries) = (&self.site, self.text(), self.options.recoveries.iter().enumerate());
        let (sharing, cancel, note) =
            (self.parts(&[Step::Admit]), self.parts(&[Step::Interrupt]), self.store_note());
        let share = self.has_parts(Step::Admit).then(|| {
            code!({
                let __retry_verdict = #judge;
                __retry_call.share(#site, #sharing, __retry_verdict);
            })
        });
        let tests = recoveries.clone().map(|(index, Recovery { case, .. })| {
            let verdict = self.verdict(&case.options, false);
            let matches = self.with_error(&code!((#verdict).is_retryable()), &code!(false));
            code!(if (#matches) && __retry_call.recovers(#site, #cancel, &mut __retry_recoveries[#index], #text) { #share #index })
        });
        let cures = recoveries.map(|(index, Recovery { with, .. })| {
            let result = match self.options.blocking {
                true => code!(#with),
                false => self.store_guard(self.timeout(code!(@with.span() => async { (#with).await }))),
            };
            let mut error =
                code!(@with.span() => __retry::RecoveryResult::error(__retry_recovery, __retry_probe));
            let limit = self.limit(&code!(__retry_call.attempt(#site)));
            if limit.is_some() {
                let timed_out = self.timed_out();
                error = code!((match __retry_recovery {
                    __retry::Ok(__retry_recovery) => #error,
                    __retry::Err(_) => __retry::Some(#timed_out),
                }));
            }
            let failure = self.failure(code!(__retry_error));
            code!(if __retry_cure == #index {
                #limit
                let __retry_recovery = #result;
                if let __retry::Some(__retry_error) = #error {
                    let __retry_failure = #failure;
                    #note
                    break 'call (__retry_failure, __retry_call.recovery_failed());
                }
            })
        });
        let probe = if self.options.until.is_some() { code!(probe_error) } else { code!(probe) };
        // The failure is dropped before the recovery, as it is before a wait.
        code!(let (__retry_failure, __retry_verdict) = loop {
            let (__retry_probe, __retry_cure) = {
                #attempt
                (__retry::#probe(&__retry_failure), #(#tests else)* {
                    let __retry_verdict = #judge;
                    break (__retry_failure, __retry_verdict);
                })
            };
            #(#cures)*
        };)
    }

    /// A closure that gives the `Failure` in a hedged attempt's outcome, if there is one.
    pub(super) fn judge_outcome(&self) -> TokenStream {
        let (error, value) = (self.judge_error(), self.judge_value());
        let not_ready = self.options.until.as_ref().map(|until| ask(until, &code!(__retry_value)));
        let not_ready = not_ready.map(|is_ready| code!(__retry::Ok(__retry_value) if !__retry::holds(#is_ready) => __retry::Some(#value),));
        code!(|&(ref __retry_outcome, __retry_timed_out)| match __retry_outcome {
            #not_ready
            __retry::Ok(_) => __retry::None,
            __retry::Err(__retry_error) => __retry::Some(#error),
        })
    }

    /// The runtime's `Failure` for the `&E` in `__retry_error`: the first case's that matches, or the main rule's.
    fn judge_error(&self) -> TokenStream {
        let Self { options, site, .. } = self;
        let timed_out =
            if options.attempt_timeout.is_some() { code!(__retry_timed_out) } else { code!(false) };
        let verdict = self.verdict(options, options.not_idempotent);
        let mut failure = code!(__retry::Failure::new(#verdict));
        if options.attempt_timeout.is_some() {
            failure = code!(if __retry_timed_out { __retry::Failure::TIMED_OUT } else { #failure });
        }
        for (index, (case, plan)) in options.cases.iter().zip(&self.cases).enumerate().rev() {
            let verdict = self.verdict(&case.options, options.not_idempotent);
            failure = code!({
                let __retry_verdict = #verdict;
                if __retry_verdict.is_retryable() {
                    __retry::Failure::in_case(#site, #index, #plan, __retry_verdict, #timed_out)
                } else {
                    #failure
                }
            });
        }
        let Some(hint) = options.retry_after.as_ref().map(|hint| ask(hint, &code!(__retry_error))) else {
            return failure;
        };
        code!(__retry::Failure::hint(#failure, if #timed_out { __retry::None } else { #hint }))
    }

    /// The same for the `&T` in `__retry_value`, which is not ready.
    fn judge_value(&self) -> TokenStream {
        let hint = self
            .options
            .poll_after
            .as_ref()
            .map(|hint| ask(hint, &code!(__retry_value)))
            .map(|hint| code!(.hint(#hint)));
        code!(__retry::Failure::NOT_READY #hint)
    }

    /// The `ErrorText` of `__retry_failure`.
    pub(super) fn text(&self) -> TokenStream {
        if self.options.no_error_text {
            return code!(__retry::ErrorText::Absent);
        }
        self.with_error(
            &code!(__retry::probe(__retry_error).text()(__retry_error)),
            &code!(__retry::ErrorText::NOT_READY),
        )
    }

    /// An error as a failure. With `until`, a failure is a `Result` whose `Ok` is a value that is not ready.
    pub(super) fn failure(&self, error: TokenStream) -> TokenStream {
        if self.options.until.is_some() { code!(__retry::Err(#error)) } else { error }
    }

    /// Evaluates `code` with `__retry_error` bound to a reference to the failure's error.
    fn with_error(&self, code: &TokenStream, not_ready: &TokenStream) -> TokenStream {
        match self.options.until {
            None => code!({ let __retry_error = &__retry_failure; #code }),
            Some(_) => code!(match &__retry_failure {
                __retry::Ok(__retry_value) => #not_ready,
                __retry::Err(__retry_error) => #code,
            }),
        }
    }
}
