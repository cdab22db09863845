//! Writes the loop that drives the runtime's steps. It holds no rule of retrying, and an absent option adds
//! nothing to it.
//!
//! [`Loop::in_steps`] is the template. Each of the other files fills in some of its lines.

mod admit;
mod attempt;
mod hooks;
mod judge;
mod observe;
mod option_refs;
mod recover;
mod rule;
mod run;
mod site;
mod store;
mod wait;

use proc_macro2::{Ident, Span, TokenStream};
use quote::ToTokens;
use retry_runtime_policy::{Field, Jitter};
use syn::Signature;
use syn::spanned::Spanned;

use crate::arguments::ArgumentSetup;
use crate::locate::UserCode;
use crate::parse::{Key, RetryOptions};
use crate::tokens::{located, substitute};
use crate::types::nameable;

/// Whether the runtime has the feature `testing`.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Build {
    Shipped,
    /// A test can see each attempt, and a rehearsal can cut it.
    Observed,
}

/// Returns the statements that replace the user's body.
pub(crate) fn body(
    options: &RetryOptions,
    signature: &Signature,
    work: &UserCode,
    argument_setup: &ArgumentSetup,
    build: Build,
) -> TokenStream {
    let site::SiteCode { definition, reference, cases } = site::site(options, signature, work);
    let template = Loop {
        options,
        signature,
        work,
        site: reference,
        cases,
        build,
        attempt: attempt::attempt(options, work, argument_setup),
    };
    let call = if template.is_plain() { template.plain() } else { template.in_steps() };
    let (import, call) = (options.import(), template.within(call));
    let output = template.declare_output();
    let mut body = code!(#definition #output #call);
    if let Some(receiver) = &argument_setup.receiver {
        body = substitute(body, &|ident| (ident == "self").then(|| receiver.to_token_stream()));
    }
    // Only the runtime knows its features. If a needed one is off, its macro replaces the whole body by one
    // error.
    for (spec, argument) in options.in_effect() {
        if let Some(gate) = spec.feature {
            let gate = Ident::new(gate, Span::mixed_site().located_at(argument.key.span()));
            body = code!(@argument.key.span() => __retry::#gate!({ #body }));
        }
    }
    let host = host_checks(options);
    code!(#import #(#host)* #body)
}

struct Loop<'a> {
    options: &'a RetryOptions,
    signature: &'a Signature,
    work: &'a UserCode,
    /// An expression of type `&CallSite`.
    site: TokenStream,
    /// An expression of type `&[Plan]`, if there are cases.
    cases: Option<TokenStream>,
    attempt: attempt::AttemptCode,
    build: Build,
}

impl Loop<'_> {
    /// Writes the loop. `__retry_last` is the latest error, or with `until` a `Result` that may hold a value.
    ///
    /// It is declared in the inner block, so that it is dropped before a wait or a recovery, as the attempt's
    /// locals are. Only `cancel` keeps it for longer.
    ///
    /// The values of options such as `budget` and `seed` stay outside the closures of `rarely`, since they
    /// may hold an `.await` or a `?`.
    fn in_steps(&self) -> TokenStream {
        let (site, option_refs, text) = (&self.site, self.option_refs(), self.text(&code!(__retry_last)));
        let (setup, before_attempt, bind_context) =
            (self.setup(), self.before_attempt(), self.bind_context());
        let (attempt_or_recovery, not_ready) = (self.attempt_or_recovery(), self.not_ready());
        let (value, error) =
            (self.outcome("from_value", code!(__retry_value)), self.as_last(code!(__retry_error)));
        let (failure, option_refs_for_failure) = (self.failure(), self.option_refs_for_failure());
        let (wait_for_renewal, on_retry, wait) = (self.wait_for_renewal(), self.on_retry(), self.wait());
        let (on_give_up, result) = (self.on_give_up(), self.result());
        let (store_success, store_failure, store_finish) =
            (self.store_success(), self.store_failure(), self.store_finish());
        let kept = if self.options.cancel.is_some() {
            code!((__retry_wait, __retry_last))
        } else {
            code!(__retry_wait)
        };
        code! {
            #setup
            let (__retry_last, __retry_stop) = 'call: loop {
                #before_attempt
                let #kept = {
                    #bind_context
                    let (__retry_outcome, __retry_notes) = #attempt_or_recovery;
                    let __retry_last = match __retry_outcome {
                        #not_ready
                        __retry::Ok(__retry_value) => {
                            #store_success
                            __retry_call.on_success(#site, #option_refs);
                            return #value;
                        }
                        __retry::Err(__retry_error) => #error,
                    };
                    let (__retry_last, __retry_next) = {
                        let (__retry_last, __retry_failure) = #failure;
                        let __retry_given = (#option_refs_for_failure, __retry_failure);
                        __retry::rarely(__retry_last, __retry_given, |__retry_last, (__retry_options, __retry_failure)| {
                            __retry_call.on_failure(#site, __retry_options, &__retry_failure, &#text)
                        })
                    };
                    #wait_for_renewal
                    #store_failure
                    let __retry_wait = match __retry_next {
                        __retry::Next::Wait(__retry_wait) => __retry_wait,
                        __retry::Next::Stop(__retry_stop) => break 'call (__retry_last, __retry_stop),
                        __retry::Next::Recover => continue 'call,
                    };
                    #on_retry
                    #kept
                };
                #wait
            };
            #store_finish
            let (__retry_last, __retry_ending) =
                __retry::rarely(__retry_last, (#option_refs, __retry_stop), |__retry_last, (__retry_options, __retry_stop)| {
                    __retry_call.finish(#site, __retry_options, __retry_stop, &#text)
                });
            #on_give_up
            #result
        }
    }

    /// Writes a shorter loop for a function that has no code of its own between the steps. One call of the
    /// runtime then runs them all.
    fn plain(&self) -> TokenStream {
        let (site, option_refs, wait) = (&self.site, self.option_refs_for_failure(), self.wait());
        let (setup, before_attempt, bind_context) =
            (self.setup(), self.before_attempt(), self.bind_context());
        let ((run, notes), type_tag) = (self.run_body(), code!(__retry_type_tag));
        let (examined, classifier, on) = (
            self.outcome("examine", self.as_output(code!(__retry_outcome))),
            self.classifier(&type_tag),
            self.main_on(&type_tag),
        );
        let text = if self.options.no_error_text { code!(no_text) } else { code!(text) };
        code! {
            #setup
            loop {
                #before_attempt
                let __retry_wait = {
                    #bind_context
                    #run
                    match __retry_call.after_attempt(#site, #option_refs, #examined, (#notes, __retry_writes), |__retry_type_tag| (#type_tag.#text(), #classifier, #on)) {
                        __retry::Continue(__retry_wait) => __retry_wait,
                        __retry::Break(__retry_result) => return __retry_result,
                    }
                };
                #wait
            }
        }
    }

    fn is_plain(&self) -> bool {
        use Key::*;
        self.options.in_effect().all(|(spec, _)| match spec.key {
            Policy | On | Within | Idempotent | Budget | InnerRetries | Context | Clone | Keep | Blocking
            | Sleep | Seed | Name | Level | LogError | Doc | Crate => true,
            When | Until | PollAfter | Case | Recover | Fallback | MapErr | RetryAfter | AttemptTimeout
            | WaitFor | Cooldown | Breaker | Hedge | Cancel | Control | OnRetry | OnGiveUp | Durable => false,
        })
    }

    /// Writes the statements that run once, before the loop.
    fn setup(&self) -> TokenStream {
        let Self { options, site, attempt, .. } = self;
        let plan = options.schedule.plan();
        let needs_history = options.policy.is_some()
            || options.durable.is_some()
            || !options.cases.is_empty()
            || plan.deadline.or(plan.reset_after).is_some()
            || plan.is_unlimited()
            || plan.jitter == Some(Jitter::Decorrelated);
        let call = match self.build {
            _ if needs_history => code!(timed(#site)),
            Build::Shipped => code!(COUNTED),
            Build::Observed => code!(observed(#site)),
        };
        let (arguments, option_state, store) =
            (&attempt.setup, self.option_state_setup(), self.store_setup());
        code!(#arguments let mut __retry_call = __retry::Call::#call; #option_state #store)
    }

    /// Puts the whole call, with its hooks, under its `within`.
    fn within(&self, call: TokenStream) -> TokenStream {
        let Some(time) = self.options.within.as_ref().map(site::time_code) else { return call };
        let call = self.typed(&call);
        // `attempt_timeout` needs the value too, so the expression is evaluated once for both.
        let (setup, time) = match self.options.attempt_timeout {
            Some(_) => (code!(let __retry_within: __retry::Duration = #time;), code!(__retry_within)),
            None => (code!(), time),
        };
        if self.options.blocking {
            code!(__retry::within_blocking(#time, || #call))
        } else {
            code!(#setup __retry::within(#time, async #call).await)
        }
    }

    /// Declares `__retry_output` for a block, whose type may be left to inference. That variable carries the
    /// type from the body to all that needs it.
    fn declare_output(&self) -> Option<TokenStream> {
        let output = nameable(&self.work.output);
        self.work.is_block.then(|| {
            let typed = self.return_nothing();
            code!(let __retry_output = __retry::BlockOutput::<#output>::NEW; #typed)
        })
    }

    /// Says that `value` has the type of the result, where the compiler does not know that already.
    fn as_output(&self, value: TokenStream) -> TokenStream {
        if self.work.is_block { code!(__retry_output.is(#value)) } else { value }
    }

    /// Writes a `return` that is never taken. It gives the code around it the type of the result, which `?`
    /// needs.
    fn return_nothing(&self) -> TokenStream {
        let output = nameable(&self.work.output);
        let nothing = if self.work.is_block {
            code!(__retry_output.nothing())
        } else {
            code!(__retry::None::<#output>)
        };
        code!(if let __retry::Some(__retry_value) = #nothing {
            return __retry_value;
        })
    }

    /// A block that has the type of the result.
    fn typed(&self, statements: &TokenStream) -> TokenStream {
        let typed = self.return_nothing();
        code!({ #typed #statements })
    }

    /// Calls `method` on `value`, which is to become the function's error for the option at `place`.
    fn to_error(&self, value: TokenStream, method: TokenStream, place: Span) -> TokenStream {
        let output = nameable(&self.work.output);
        let marker = match self.work.is_block {
            true => code!(__retry_output.marker()),
            false => code!(@place => __retry::PhantomData::<#output>),
        };
        code!(@place => {
            use __retry::conversion_rungs::*;
            __retry::ToError(#marker, #value).#method()
        })
    }

    /// Writes a call to `ResultOrWorkResult`. All such calls have one span, so that a wrong return type is
    /// reported once.
    fn outcome(&self, method: &str, arguments: TokenStream) -> TokenStream {
        let method = Ident::new(method, Span::mixed_site());
        located(code!(__retry::ResultOrWorkResult::#method(#arguments)), self.work.output.span())
    }
}

/// Writes a statement that runs `step`, and ends the call with the latest error if that fails.
fn or_stop(step: &TokenStream) -> TokenStream {
    code!(if let __retry::Err(__retry_stop) = #step {
        break 'call (__retry_last, __retry_stop);
    })
}

/// Writes a check for each option that needs an operating system. Only the runtime knows its target, so its
/// macro turns these into errors on bare metal.
fn host_checks(options: &RetryOptions) -> Vec<TokenStream> {
    let lacks = |key: &Ident, needed| {
        (key.span(), format!("`{key}` needs {needed}, which this target lacks; remove it"))
    };
    let mut checks: Vec<_> =
        options.in_effect().filter_map(|(spec, argument)| Some(lacks(&argument.key, spec.host?))).collect();
    let renewals = options.recoveries.iter().filter_map(|recovery| recovery.shared.as_ref());
    checks.extend(renewals.map(|(key, _)| lacks(key, "a lock")));
    for schedule in options.schedules() {
        let reset_after = schedule.plan().reset_after.and(schedule.origin(Field::ResetAfter));
        let clocked = [schedule.setting(Field::Deadline), reset_after];
        checks.extend(clocked.into_iter().flatten().map(|setting| lacks(&setting.key, "a clock")));
        if let Some(jitter) = schedule
            .setting(Field::Jitter)
            .filter(|_| schedule.plan().jitter.is_some() && options.seed.is_none())
        {
            let message = "this target has no random numbers; add `seed = …`, a `u64` that differs between devices, such as a serial number";
            checks.push((jitter.key.span(), message.into()));
        }
    }
    checks.into_iter().map(|(span, message)| code!(@span => __retry::needs_host!(#message);)).collect()
}
