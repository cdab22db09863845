//! Writes the loop. It holds no policy logic, and an absent option adds nothing to it.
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

mod site;
mod verdict;

use proc_macro2::{Delimiter, Span, TokenStream};
use quote::ToTokens;
use retry_policy::Jitter;
use syn::spanned::Spanned;

use crate::arguments::Lending;
use crate::locate::Work;
use crate::parse::{Amount, Function, Hook, Options};
use crate::tokens::{group, is_punct, located, substitute};
use crate::types::nameable;

/// The statements that replace the user's.
pub(crate) fn body(options: &Options, function: &Function, work: &Work, lending: &Lending) -> TokenStream {
    let site::Site { definition, reference } = site::site(options, &function.signature);
    let classifier = verdict::Classifier {
        options,
        signature: &function.signature,
        output: &work.output,
        site: &reference,
    };
    let output = nameable(&work.output);
    let plan = options.schedule.plan();
    let code = Loop {
        options,
        work,
        lending,
        site: &reference,
        output,
        is_timed: options.policy.is_some()
            || options.durable.is_some()
            || plan.deadline.or(plan.reset_after).is_some()
            || plan.jitter == Some(Jitter::Decorrelated),
    };
    let (import, setup) = (options.import(), code.setup());
    let repeat = if runs_code_between_attempts(options) {
        code.in_steps(classifier.verdict())
    } else {
        code.settled(&classifier)
    };
    let mut body = code!(#definition #setup #repeat);
    if let Some(receiver) = &lending.receiver {
        body = substitute(body, &|ident| (ident == "self").then(|| receiver.to_token_stream()));
    }
    // Only the runtime knows its features. Without the one that is needed, it gives one error for the lot.
    if options.durable.is_some() {
        body = code!(@options.span("durable") => __retry::needs_store!({ #body }));
    } else if options.control.is_some() {
        body = code!(@options.span("control") => __retry::needs_control!({ #body }));
    }
    code!(#import #body)
}

fn runs_code_between_attempts(options: &Options) -> bool {
    let callbacks = [&options.when, &options.until, &options.retry_after];
    callbacks.into_iter().any(Option::is_some)
        || options.on_retry.is_some()
        || options.on_give_up.is_some()
        || options.attempt_timeout.is_some()
        || options.cancel.is_some()
        || options.control.is_some()
        || options.durable.is_some()
}

/// Whether `cancel` can be evaluated for each wait, and so need not borrow its token through the attempts.
pub(crate) fn is_repeatable(cancel: &TokenStream) -> bool {
    matches!(syn::parse2(cancel.clone()), Ok(syn::Expr::MethodCall(call)) if call.method == "cancelled")
}

struct Loop<'a> {
    options: &'a Options,
    work: &'a Work,
    lending: &'a Lending,
    site: &'a TokenStream,
    /// What an attempt returns.
    output: TokenStream,
    is_timed: bool,
}

impl Loop<'_> {
    /// The usual loop. One call to the runtime takes every step, which halves the time to compile it.
    fn settled(&self, classifier: &verdict::Classifier<'_>) -> TokenStream {
        let Self { options, site, .. } = self;
        let (begin, run, budget, wait) = (self.begin(), self.run(), self.budget(), self.wait());
        let outcome = self.outcome("examine", code!(__retry_outcome));
        let rule = classifier.rule(&code!(__retry_outcome.probe));
        let text = if options.no_error_text { code!(no_text) } else { code!(text) };
        code!(loop {
            let __retry_wait = {
                #begin
                let __retry_outcome = #run;
                let __retry_outcome = #outcome;
                match __retry_call.settle(#site, __retry_outcome.probe.#text(), #rule, #budget, __retry_outcome) {
                    __retry::Continue(__retry_wait) => __retry_wait,
                    __retry::Break(__retry_result) => return __retry_result,
                }
            };
            #wait
        })
    }

    /// The same loop with its steps written out, for options that put code between them.
    fn in_steps(&self, verdict: TokenStream) -> TokenStream {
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

    fn setup(&self) -> TokenStream {
        let Self { options, site, output, lending: Lending { before_loop, consumed, .. }, .. } = self;
        let mut setup = before_loop.clone();
        if options.blocking && !consumed.is_empty() {
            // Never taken. It tells clippy that the plain function needs these by value.
            setup.extend(code!(if let __retry::Some(__retry_value) = __retry::None::<#output> {
                __retry::once(move || (#consumed));
                return __retry_value;
            }));
        }
        let call = if self.is_timed { code!(timed(#site)) } else { code!(counted()) };
        setup.extend(code!(let mut __retry_call = __retry::Call::#call;));
        if options.context.is_some() {
            setup.extend(code!(let mut __retry_context = __retry::new_context();));
        }
        if let Some(control) = &options.control {
            setup.extend(
                code!(@control.span() => let __retry_reporter = __retry::Reporter::new(&(#control));),
            );
        }
        if let Some(durable) = &options.durable {
            let (store, key) = (&durable.store, &durable.key);
            let input = durable.input.as_ref().map_or(
                code!(__retry::Job::NO_INPUT),
                |input| code!(@input.span() => __retry::Job::encode(&(#input))),
            );
            setup.extend(code!(@options.span("durable") => let mut __retry_job = __retry::Job::new(&(#store), #site, &(#key), #input);));
        }
        if let Some(cancel) = options.cancel.as_ref().filter(|cancel| !is_repeatable(cancel)) {
            setup.extend(code!(@cancel.span() =>
                let __retry_cancel = #cancel;
                let mut __retry_cancel = __retry::pin!(async move { let _ = __retry_cancel.await; });
            ));
        }
        setup
    }

    /// What comes before each attempt.
    fn begin(&self) -> TokenStream {
        let Self { options, site, .. } = self;
        let mut code = TokenStream::new();
        if options.durable.is_some() {
            let reporter = if options.control.is_some() {
                code!(__retry::Some(&__retry_reporter))
            } else {
                code!(__retry::None)
            };
            let cancel = self.cancel().unwrap_or_else(|| code!(__retry::pin!(__retry::pending::<()>())));
            code.extend(self.or_halt(
                &code!(__retry_job.claim(&mut __retry_site, &mut __retry_call, #reporter, #cancel).await),
                &code!(;),
            ));
        }
        code.extend(self.is_timed.then(|| code!(__retry_call.begin(#site);)));
        code.extend(
            options.control.as_ref().map(|_| code!(__retry_reporter.running(__retry_call.attempt());)),
        );
        if let Some(context) = &options.context {
            code.extend(options.durable.as_ref().map(|_| code!(__retry_job.describe(&mut __retry_context);)));
            code.extend(code!(let #context = __retry_call.describe(#site, &mut __retry_context);));
        }
        code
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

    /// One run of the user's body, inside whatever options wrap it.
    fn run(&self) -> TokenStream {
        let Self { options, site, output, lending: Lending { before_attempt, in_attempt, .. }, .. } = self;
        let mut body = self.work.body.clone();
        if !body.stream().into_iter().any(|token| is_punct(&token, ';')) {
            // The user's braces around a lone expression would now be reported as unnecessary.
            body = group(Delimiter::Brace, body.stream(), Span::mixed_site().located_at(body.span()));
        }
        // The return that is never taken gives the block its type, for `?` and for coercions.
        let block = code!({
            if let __retry::Some(__retry_value) = __retry::None::<#output> {
                return __retry_value;
            }
            #in_attempt
            #body
        });
        let run = if options.blocking {
            let call =
                if options.no_inner_retries { code!(without_inner_retries_blocking) } else { code!(once) };
            code!(__retry::#call(|| #block))
        } else {
            let mut future = code!(async #block);
            if options.no_inner_retries {
                future = code!(__retry::without_inner_retries(#future));
            }
            if options.attempt_timeout.is_some() {
                future = code!(__retry::timeout(__retry_limit, #future));
            }
            match options.durable {
                Some(_) => {
                    let held = self.or_halt(
                        &code!(__retry_job.hold(#site, &__retry_call, __retry_attempt).await),
                        &code!(),
                    );
                    code!({ let __retry_attempt = __retry::pin!(#future); #held })
                }
                None => code!(#future.await),
            }
        };
        if before_attempt.is_empty() { run } else { code!({ #before_attempt #run }) }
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
            let __retry_wait = match __retry_call.failed(#site, &__retry_verdict, &#text, #budget) {
                __retry::Ok(__retry_wait) => __retry_wait,
                __retry::Err(__retry_stop) => break (__retry_failure, __retry_stop),
            };
        });
        code.extend(options.durable.as_ref().map(|_| {
            self.or_halt(&code!(__retry_job.park(#site, &mut __retry_call, __retry_wait).await), &code!(;))
        }));
        if let Some(hook) = &options.on_retry {
            code.extend(self.hook(hook, &code!(__retry_call.retry_info(#site, __retry_wait))));
            code.extend(self.is_timed.then(|| {
                code!(if let __retry::Err(__retry_stop) = __retry_call.confirm(#site, __retry_wait, #text) {
                    break (__retry_failure, __retry_stop);
                })
            }));
        }
        code
    }

    fn wait(&self) -> TokenStream {
        let Self { options, site, .. } = self;
        if options.blocking {
            return code!(__retry::sleep_blocking(__retry_wait););
        }
        let handed_back = options.durable.as_ref().map(|_| code!(__retry_job.hand_back().await;));
        let mut pause = match &options.sleep {
            Some(sleep) => code!(@sleep.span() => (#sleep)(__retry::real_wait(__retry_wait))),
            None => code!(__retry::sleep(__retry_wait)),
        };
        if options.control.is_some() {
            pause = code!(__retry_reporter.waiting(__retry_call.attempt(), __retry_wait, #pause));
        }
        let Some(cancel) = self.cancel() else { return code!(#handed_back #pause.await;) };
        let text = self.text();
        code! {
            #handed_back
            if __retry::unless(#cancel, #pause).await.is_none() {
                let __retry_stop = __retry_call.cancelled(#site, #text);
                break (__retry_failure, __retry_stop);
            }
        }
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

    /// A call to `ResultOrWorkResult`. All have one span, so that a wrong return type is reported once.
    fn outcome(&self, method: &str, arguments: TokenStream) -> TokenStream {
        let method = proc_macro2::Ident::new(method, Span::mixed_site());
        located(code!(__retry::ResultOrWorkResult::#method(#arguments)), self.work.output.span())
    }

    fn budget(&self) -> TokenStream {
        self.options
            .budget
            .as_ref()
            .map_or(code!(__retry::None), |budget| code!(@budget.span() => __retry::Some(&(#budget))))
    }

    /// A pinned reference to the `cancel` future.
    fn cancel(&self) -> Option<TokenStream> {
        let cancel = self.options.cancel.as_ref()?;
        Some(if is_repeatable(cancel) {
            code!(@cancel.span() => __retry::pin!(#cancel))
        } else {
            code!(__retry_cancel.as_mut())
        })
    }

    fn text(&self) -> TokenStream {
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
    fn or_halt(&self, step: &TokenStream, end: &TokenStream) -> TokenStream {
        let failure = self.failure(
            code!(@self.options.span("durable") => __retry::FromDurableError::from_durable(__retry_error)),
        );
        code!(match #step {
            __retry::Ok(__retry_done) => __retry_done,
            __retry::Err((__retry_error, __retry_stop)) => break (#failure, __retry_stop),
        } #end)
    }
}
