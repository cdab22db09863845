//! Writes the loop. It holds no policy logic, and an absent option adds nothing to it.

mod attempt;
mod rule;
mod site;
mod steps;
mod verdict;

use proc_macro2::{Span, TokenStream};
use quote::ToTokens;
use retry_policy::Jitter;
use syn::spanned::Spanned;

use crate::arguments::Lending;
use crate::locate::Work;
use crate::parse::{Function, Options, is_repeatable};
use crate::tokens::{located, substitute};

/// The statements that replace the user's.
pub(crate) fn body(options: &Options, function: &Function, work: &Work, lending: &Lending) -> TokenStream {
    let site::Site { definition, reference } = site::site(options, &function.signature);
    let classifier = verdict::Classifier {
        options,
        signature: &function.signature,
        output: &work.output,
        site: &reference,
    };
    let plan = options.schedule.plan();
    let code = Loop {
        options,
        work,
        attempt: attempt::attempt(options, work, lending),
        site: &reference,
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

struct Loop<'a> {
    options: &'a Options,
    work: &'a Work,
    attempt: attempt::Attempt,
    site: &'a TokenStream,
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

    fn setup(&self) -> TokenStream {
        let Self { options, site, .. } = self;
        let mut setup = self.attempt.setup.clone();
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

    /// One run of the user's body, inside whatever options wrap it.
    fn run(&self) -> TokenStream {
        let Self { options, site, attempt: attempt::Attempt { before: before_attempt, body, .. }, .. } = self;
        let run = if options.blocking {
            let call =
                if options.no_inner_retries { code!(without_inner_retries_blocking) } else { code!(once) };
            code!(__retry::#call(#body))
        } else {
            let mut future = body.clone();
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
}
