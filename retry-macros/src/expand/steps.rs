//! The loop with its steps written out, for options that put code between them.
//!
//! ```text
//! let (failure, stop) = loop {
//!     let wait = {
//!         attempt, and return on success
//!         ask the engine, and break if it says stop
//!     };  // the failure and the attempt's locals are dropped here
//!     sleep(wait).await;
//! };
//! ```

use proc_macro2::TokenStream;
use syn::spanned::Spanned;

use super::{Loop, site, verdict};
use crate::parse::{Amount, Hook, is_repeatable};

impl Loop<'_> {
    pub(super) fn in_steps(&self, verdict: TokenStream) -> TokenStream {
        let (begin, attempt, decision, wait, ending) =
            (self.begin(), self.attempt(), self.decision(verdict), self.wait(), self.ending());
        // `cancel` returns the last error, so there it is held through the wait.
        let kept = if self.options.cancel.is_some() {
            code!((__retry_wait, __retry_failure))
        } else {
            code!(__retry_wait)
        };
        code! {
            let (__retry_failure, __retry_stop) = loop {
                let #kept = { #begin #attempt #decision #kept };
                #wait
            };
            #ending
        }
    }

    /// Runs the body, returns its success, and leaves `__retry_failure`.
    fn attempt(&self) -> TokenStream {
        let Self { options, site, .. } = self;
        let (mut code, run) = (TokenStream::new(), self.run());
        let split = self.outcome("split", code!(__retry_outcome));
        code.extend(match &options.attempt_timeout {
            None => code!(let __retry_outcome = #run; let __retry_outcome = #split;),
            Some(limit) => {
                let limit = match limit {
                    Amount::Literal(limit) => site::duration(*limit),
                    Amount::Expression(limit) => limit.clone(),
                };
                let timed_out = code!(@options.span("attempt_timeout") => __retry::FromTimedOut::timed_out(__retry_limit));
                code! {
                    let __retry_limit = __retry_call.time_limit(#site, #limit);
                    let (__retry_outcome, __retry_timed_out) = match #run {
                        __retry::Ok(__retry_outcome) => (#split, false),
                        __retry::Err(_) => (__retry::Err(#timed_out), true),
                    };
                }
            }
        });
        let not_ready = options.until.as_ref().map(|until| {
            let is_ready = verdict::ask(until, &code!(&__retry_value));
            code!(__retry::Ok(__retry_value) if !__retry::holds(#is_ready) => __retry::Ok(__retry_value),)
        });
        let (success, failure) = (self.success(), self.failure(code!(__retry_error)));
        code.extend(code!(let __retry_failure = match __retry_outcome {
            #not_ready
            __retry::Ok(__retry_value) => { #success }
            __retry::Err(__retry_error) => #failure,
        };));
        code
    }

    fn success(&self) -> TokenStream {
        let Self { options, site, .. } = self;
        let stored = options
            .durable
            .as_ref()
            .map(|_| self.or_halt(&code!(__retry_job.succeeded(#site, &__retry_call).await), &code!(;)));
        let earned =
            options.budget.as_ref().map(|budget| code!(@budget.span() => __retry::earn(&(#budget));));
        let shown = options.control.as_ref().map(|_| code!(__retry_reporter.succeeded();));
        let result = self.outcome("from_value", code!(__retry_value));
        code! {
            #stored
            __retry_call.succeeded(#site);
            #earned
            #shown
            return #result;
        }
    }

    /// Asks the engine, and leaves `__retry_wait`.
    fn decision(&self, mut verdict: TokenStream) -> TokenStream {
        let Self { options, site, .. } = self;
        if options.attempt_timeout.is_some() {
            verdict = code!(if __retry_timed_out { __retry::Verdict::RETRY } else { #verdict });
        }
        verdict = self.with_error(&verdict, &code!(__retry::Verdict::RETRY));
        if let Some(cancel) = self.cancel() {
            verdict = code!(__retry::Verdict::cancelled(#verdict, __retry::has_fired(#cancel)));
        }
        let text = self.text();
        let budget = self.budget();
        let mut code = options.durable.as_ref().map(|_| code!(__retry_job.note(#text);)).unwrap_or_default();
        code.extend(code! {
            let __retry_verdict = #verdict;
            let __retry_wait = match __retry::Fail::fail(&mut __retry_call, #site, &__retry_verdict, &#text, #budget) {
                __retry::Ok(__retry_wait) => __retry_wait,
                __retry::Err(__retry_stop) => break (__retry_failure, __retry_stop),
            };
        });
        code.extend(options.durable.as_ref().map(|_| {
            self.or_halt(&code!(__retry_job.park(#site, &mut __retry_call, __retry_wait).await), &code!(;))
        }));
        if let Some(hook) = &options.on_retry {
            code.extend(self.hook(hook, &code!(__retry_call.retry_info(#site, __retry_wait))));
            code.extend(
                options
                    .durable
                    .as_ref()
                    .map(|_| code!(let __retry_wait = __retry_job.left_of(__retry_wait);)),
            );
            code.extend(self.is_timed.then(|| {
                code!(if let __retry::Err(__retry_stop) = __retry_call.confirm(#site, __retry_wait, #text) {
                    break (__retry_failure, __retry_stop);
                })
            }));
        }
        code
    }

    /// What follows the loop when the call has not succeeded.
    fn ending(&self) -> TokenStream {
        let options = self.options;
        let info = code!(__retry_call.give_up_info(__retry_stop));
        let stored =
            options.durable.as_ref().map(|_| code!(__retry_job.stopped(&__retry_call, __retry_stop).await;));
        let hook = options.on_give_up.as_ref().map(|hook| self.hook(hook, &info));
        let shown = options.control.as_ref().map(|_| code!(__retry_reporter.stopped(__retry_stop.reason);));
        let error = self.outcome("from_error", code!(__retry_failure, #info));
        let result = match options.until {
            None => error,
            Some(_) => {
                let value = self.outcome("from_value", code!(__retry_value));
                code!(match __retry_failure {
                    __retry::Ok(__retry_value) => #value,
                    __retry::Err(__retry_failure) => #error,
                })
            }
        };
        code!(#stored #hook #shown #result)
    }

    fn hook(&self, hook: &Hook, info: &TokenStream) -> TokenStream {
        let error = if self.options.until.is_some() {
            code!(__retry_failure.as_ref().err())
        } else {
            code!(&__retry_failure)
        };
        match hook {
            Hook::Plain(callback) => {
                let hook = &callback.code;
                let call = if callback.is_closure {
                    code!(@callback.span => __retry::tell(#error, #info, #hook))
                } else {
                    code!(@callback.span => (#hook)(#error, #info))
                };
                code!(@callback.span => __retry::NothingToAwait::check(#call);)
            }
            Hook::Async { error: first, info: second, body, span } => code!(@*span => {
                let #first = #error;
                let #second = #info;
                __retry::NothingToAwait::check(async #body.await);
            }),
        }
    }

    /// A pinned reference to the `cancel` future.
    pub(super) fn cancel(&self) -> Option<TokenStream> {
        let cancel = self.options.cancel.as_ref()?;
        Some(if is_repeatable(cancel) {
            code!(@cancel.span() => __retry::pin!(#cancel))
        } else {
            code!(__retry_cancel.as_mut())
        })
    }

    pub(super) fn text(&self) -> TokenStream {
        if self.options.no_error_text {
            return code!(__retry::ErrorText::Absent);
        }
        match self.options.until {
            None => code!(__retry::probe(&__retry_failure).text()(&__retry_failure)),
            Some(_) => self.with_error(
                &code!(__retry::probe(__retry_error).text()(__retry_error)),
                &code!(__retry::ErrorText::NOT_READY),
            ),
        }
    }

    /// An error as a failure. With `until`, a failure is a `Result` whose `Ok` is a value that is not ready.
    fn failure(&self, error: TokenStream) -> TokenStream {
        if self.options.until.is_some() { code!(__retry::Err(#error)) } else { error }
    }

    /// Evaluates `code` with `__retry_error` bound to a reference to the failure's error.
    fn with_error(&self, code: &TokenStream, not_ready: &TokenStream) -> TokenStream {
        match self.options.until {
            None => code!({ let __retry_error = &__retry_failure; #code }),
            Some(_) => code!(match &__retry_failure {
                __retry::Ok(_) => #not_ready,
                __retry::Err(__retry_error) => #code,
            }),
        }
    }

    /// The value of a step of the store's. Its failure ends the call.
    pub(super) fn or_halt(&self, step: &TokenStream, end: &TokenStream) -> TokenStream {
        let failure = self.failure(
            code!(@self.options.span("durable") => __retry::FromDurableError::from_durable(__retry_error)),
        );
        code!(match #step {
            __retry::Ok(__retry_done) => __retry_done,
            __retry::Err((__retry_error, __retry_stop)) => break (#failure, __retry_stop),
        } #end)
    }
}
