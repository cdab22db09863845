//! Writes the loop that drives the runtime's protocol. It holds no policy logic, and an absent option adds
//! nothing to it.

mod admit;
mod attempt;
mod judge;
mod rule;
mod site;
mod slots;
mod store;

use proc_macro2::{Ident, Span, TokenStream};
use quote::ToTokens;
use retry_policy::{Field, Jitter};
use syn::Signature;
use syn::spanned::Spanned;

use crate::arguments::Lending;
use crate::locate::Work;
use crate::parse::{Function, Lent, Options, Role, Step};
use crate::tokens::{located, substitute};

/// The statements that replace the user's.
pub(crate) fn body(options: &Options, function: &Function, work: &Work, lending: &Lending) -> TokenStream {
    let site::Site { definition, reference, cases } = site::site(options, &function.signature);
    let parts = options.in_effect().filter_map(|(spec, _, value)| match spec.role {
        Role::Part(steps, lend) => Some((steps, lend(value, options))),
        _ => None,
    });
    let template = Loop {
        options,
        signature: &function.signature,
        work,
        site: reference,
        cases,
        attempt: attempt::attempt(options, work, lending),
        parts: parts.collect(),
    };
    let (import, template) = (options.import(), template.within(template.code()));
    let mut body = code!(#definition #template);
    if let Some(receiver) = &lending.receiver {
        body = substitute(body, &|ident| (ident == "self").then(|| receiver.to_token_stream()));
    }
    // Only the runtime knows its features. Without the one that is needed, it gives one error for the lot.
    for (spec, argument, _) in options.in_effect() {
        if let Some(gate) = spec.feature {
            let gate = Ident::new(gate, Span::mixed_site().located_at(argument.key.span()));
            body = code!(@argument.key.span() => __retry::#gate!({ #body }));
        }
    }
    let host = host_checks(options);
    code!(#import #(#host)* #body)
}

/// Only the runtime knows its target. On bare metal each of these is an error, and elsewhere nothing.
fn host_checks(options: &Options) -> Vec<TokenStream> {
    let lacks = |key: &Ident, needed| {
        (key.span(), format!("`{key}` needs {needed}, which this target lacks; remove it"))
    };
    let mut checks: Vec<_> = options
        .in_effect()
        .filter_map(|(spec, argument, _)| Some(lacks(&argument.key, spec.host?)))
        .collect();
    for schedule in options.cases.iter().map(|case| &case.options.schedule).chain([&options.schedule]) {
        let clocked = [Field::Deadline, Field::ResetAfter].map(|field| schedule.setting(field));
        checks.extend(clocked.into_iter().flatten().map(|setting| lacks(&setting.key, "a clock")));
        if let Some(jitter) = schedule
            .setting(Field::Jitter)
            .filter(|_| schedule.plan().jitter.is_some() && !options.has("seed"))
        {
            let message = "this target has no random numbers; add `seed = …`, a `u64` that differs between devices, such as a serial number";
            checks.push((jitter.key.span(), message.into()));
        }
    }
    checks.into_iter().map(|(span, message)| code!(@span => __retry::needs_host!(#message);)).collect()
}

struct Loop<'a> {
    options: &'a Options,
    signature: &'a Signature,
    work: &'a Work,
    /// An expression of type `&Site`.
    site: TokenStream,
    /// For each case, an expression of type `&Plan`.
    cases: Vec<TokenStream>,
    attempt: attempt::Attempt,
    parts: Vec<(&'static [Step], Lent)>,
}

impl Loop<'_> {
    /// The one template. The failure and the attempt's locals are dropped before the wait.
    fn code(&self) -> TokenStream {
        let (setup, admit, begin, wait) = (self.setup(), self.admit(), self.begin(), self.wait());
        let kept = if self.has_parts(Step::Interrupt) {
            code!((__retry_wait, __retry_failure))
        } else {
            code!(__retry_wait)
        };
        let (end, between, ending) = if self.is_plain() {
            (code!(), self.settle(), code!())
        } else {
            (code!(let (__retry_failure, __retry_stop) = 'call:), self.steps(&kept), self.ending())
        };
        code! {
            #setup
            #end loop {
                #admit
                let #kept = { #begin #between };
                #wait
            }
            #ending
        }
    }

    /// Whether every slot is empty, so that the steps collapse to one call.
    fn is_plain(&self) -> bool {
        ![Step::Admit, Step::Wait].into_iter().any(|step| self.has_parts(step))
            && self.options.hedge.is_none()
            && !self.options.in_effect().any(|(spec, ..)| matches!(spec.role, Role::Slot))
    }

    fn settle(&self) -> TokenStream {
        let (site, parts, run) = (&self.site, self.parts(&[Step::Decide, Step::End]), self.run());
        let (outcome, rule) =
            (self.outcome("examine", code!(__retry_outcome)), self.rule(&code!(__retry_outcome.probe)));
        let text = if self.options.no_error_text { code!(no_text) } else { code!(text) };
        code! {
            let __retry_outcome = #run;
            let __retry_outcome = #outcome;
            match __retry_call.settle(#site, #parts, __retry_outcome.probe.#text(), #rule, __retry_outcome) {
                __retry::Continue(__retry_wait) => __retry_wait,
                __retry::Break(__retry_result) => return __retry_result,
            }
        }
    }

    fn steps(&self, kept: &TokenStream) -> TokenStream {
        let (site, text, attempt) = (&self.site, self.text(), self.attempt());
        let (deciding, ending) = (self.parts(&[Step::Decide]), self.parts(&[Step::End]));
        let (not_ready, failure) = (self.not_ready(), self.failure(code!(__retry_error)));
        let (delete, note, park) = (self.store_succeed(), self.store_note(), self.store_park());
        let decide = or_stop(code!(__retry_call.decide(#site, #deciding, __retry_verdict, #text)));
        let (value, on_retry) = (self.outcome("from_value", code!(__retry_value)), self.on_retry());
        let judged = self.judged(code! {
            #attempt
            let __retry_failure = match __retry_outcome {
                #not_ready
                __retry::Ok(__retry_value) => {
                    #delete
                    __retry_call.succeed(#site, #ending);
                    return #value;
                }
                __retry::Err(__retry_error) => #failure,
            };
        });
        code! {
            #judged
            #note
            let __retry_wait = #decide;
            #park
            #on_retry
            #kept
        }
    }

    /// What follows the loop when the call has not succeeded.
    fn ending(&self) -> TokenStream {
        let (site, parts, text) = (&self.site, self.parts(&[Step::End]), self.text());
        let (stored, on_give_up, result) = (self.store_stop(), self.on_give_up(), self.result());
        code! {;
            #stored
            let __retry_info = __retry_call.give_up(#site, #parts, __retry_stop, #text);
            #on_give_up
            #result
        }
    }

    fn setup(&self) -> TokenStream {
        let (site, lending, store) = (&self.site, &self.attempt.setup, self.store_setup());
        let call = if self.is_timed() { code!(timed(#site)) } else { code!(COUNTED) };
        let parts = self.parts.iter().map(|(_, lent)| &lent.setup);
        let times = self.options.recoveries.iter().map(|recovery| recovery.times);
        let recoveries =
            self.options.has("recover").then(|| code!(let mut __retry_recoveries = [#(#times),*];));
        code!(#lending let mut __retry_call = __retry::Call::#call; #(#parts)* #recoveries #store)
    }

    /// Whether the call needs a history.
    fn is_timed(&self) -> bool {
        let plan = self.options.schedule.plan();
        ["policy", "durable", "case"].iter().any(|name| self.options.has(name))
            || plan.deadline.or(plan.reset_after).is_some()
            || plan.jitter == Some(Jitter::Decorrelated)
    }

    fn begin(&self) -> Option<TokenStream> {
        let (site, parts) = (&self.site, self.parts(&[Step::Begin]));
        let context = self
            .options
            .context
            .as_ref()
            .filter(|_| self.options.hedge.is_none())
            .map(|name| code!(let #name = &__retry_context;));
        (self.is_timed() || self.has_parts(Step::Begin))
            .then(|| code!(__retry_call.begin(#site, #parts); #context))
    }

    /// The wait after a failure.
    fn wait(&self) -> TokenStream {
        let waited = self.pause(&code!(__retry::Pause::retry(__retry_wait)));
        let waited = if self.has_parts(Step::Interrupt) { or_stop(waited) } else { waited };
        if self.has_parts(Step::Wait) { code!(let _ = #waited;) } else { code!(#waited;) }
    }

    /// Sits out `__retry_wait`. With a part that can interrupt it, this gives a `Result`.
    fn pause(&self, pause: &TokenStream) -> TokenStream {
        if self.options.blocking {
            return code!(__retry::sleep_blocking(__retry_wait));
        }
        let (timer, parts) = (self.timer(), self.parts(&[Step::Wait]));
        let mut wait = if self.options.has("sleep") {
            code!(__retry::sleep_by(__retry_wait, #timer))
        } else {
            code!(__retry::sleep(__retry_wait))
        };
        if self.has_parts(Step::Wait) {
            wait = code!(__retry_call.wait(#parts, #pause, #wait));
        }
        let wait = self.store_wait(wait);
        code!(#wait.await)
    }

    /// A function from a duration to a future.
    fn timer(&self) -> TokenStream {
        let own = |sleep: &TokenStream| code!(@sleep.span() => |__retry_wait| (#sleep)(__retry_wait));
        self.options.get("sleep").map_or(code!(|__retry_wait| __retry::timer(__retry_wait)), own)
    }

    /// Calls that function.
    fn timer_for(&self, time: &TokenStream) -> TokenStream {
        self.options
            .get("sleep")
            .map_or(code!(__retry::timer(#time)), |sleep| code!(@sleep.span() => (#sleep)(#time)))
    }

    fn has_parts(&self, step: Step) -> bool {
        self.parts.iter().any(|(steps, _)| steps.contains(&step))
    }

    /// The parts that have a say in any of `wanted`, as one.
    fn parts(&self, wanted: &[Step]) -> TokenStream {
        let parts = self.parts.iter().filter(|(steps, _)| steps.iter().any(|step| wanted.contains(step)));
        parts
            .map(|(_, lent)| lent.part.clone())
            .reduce(|first, second| code!((#first, #second)))
            .unwrap_or(code!(()))
    }

    /// A call to `ResultOrWorkResult`. All have one span, so that a wrong return type is reported once.
    fn outcome(&self, method: &str, arguments: TokenStream) -> TokenStream {
        let method = Ident::new(method, Span::mixed_site());
        located(code!(__retry::ResultOrWorkResult::#method(#arguments)), self.work.output.span())
    }
}

/// The value of a step that may end the call with the failure at hand.
fn or_stop(step: TokenStream) -> TokenStream {
    code!(match #step {
        __retry::Ok(__retry_done) => __retry_done,
        __retry::Err(__retry_stop) => break 'call (__retry_failure, __retry_stop),
    })
}
