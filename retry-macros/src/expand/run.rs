//! Runs the user's body inside its scope and its time limit, alone or hedged.

use proc_macro2::TokenStream;

use super::{Loop, site};
use crate::parse::Key;

/// The two things that run under `attempt_timeout`.
#[derive(Clone, Copy)]
pub(super) enum Timed<'a> {
    /// An attempt. The tokens are the runtime's `Attempt`, and a reference to its `Context` if it has one.
    Attempt(&'a TokenStream, &'a TokenStream),
    Recovery,
}

impl Loop<'_> {
    /// Whether the calls inside an attempt may inherit something from it.
    pub(super) fn has_scope(&self) -> bool {
        self.options.breaker.is_some() || self.options.no_inner_retries
    }

    /// Whether any of the user's code can learn of the effects of the calls inside an attempt, or depends on
    /// them.
    fn watches_effects(&self) -> bool {
        let options = self.options;
        options.not_idempotent
            || options.context.is_some()
            || [&options.on_give_up, &options.fallback].into_iter().flatten().any(|hook| hook.reads_info())
            || options.map_err.as_ref().is_some_and(|map| !map.ignores_last)
            || options.recoveries.iter().any(|recovery| recovery.no_effect)
    }

    /// One attempt, as its `Result` and its `AttemptNotes`.
    pub(super) fn attempt(&self) -> TokenStream {
        let site = &self.site;
        let Some(delay) = &self.options.hedge else {
            return self.limited_body(&code!(__retry_call.attempt(#site)), &code!(&__retry_context));
        };
        let (option_refs, cancel, judge) = (self.option_refs(), self.cancel_alone(), self.judge_outcome());
        let (delay, mut timer) = (site::time_code(delay), self.timer_for(&code!(__retry_wait)));
        if let Some(condition) = &self.options.wait_for {
            timer = code!({ let __retry_timer = #timer; async { __retry_timer.await; let _ = (#condition).await; } });
        }
        let (second, context, bind_context) = match &self.options.context {
            Some(name) => (
                code!(let __retry_second = __retry::hedge_context(&__retry_context, __retry_call.attempt(#site));),
                code!(__retry::Some(&__retry_second)),
                code! {
                    let __retry_own = if __retry_this_attempt.is_hedge { &__retry_second } else { &__retry_context };
                    let #name = __retry_own;
                },
            ),
            None => (code!(), code!(__retry::None), code!()),
        };
        let run = self.limited_body(&code!(__retry_this_attempt), &code!(__retry_own));
        let both = code!(__retry_call.hedged(#site, #option_refs, (#delay, |__retry_wait| #timer), __retry::Hedge::new(
            #cancel,
            #context,
            |__retry_this_attempt| async {
                let __retry_this_attempt = __retry_this_attempt;
                #bind_context
                #run
            },
            #judge,
        )));
        with_writes(&self.observed(&second, self.tracked(&both)), &code!(__retry_ended))
    }

    /// Writes the statement that runs the body once, for a function with no `attempt_timeout`. It binds
    /// `__retry_outcome` to what the body returns, and `__retry_writes`. The second result is the
    /// `AttemptNotes`.
    pub(super) fn run_body(&self) -> (TokenStream, TokenStream) {
        let run = self.observed(&self.attempt.before, self.tracked(&self.scoped_body()));
        let (ended, notes) = match self.is_scoped() {
            true => (code!((__retry_outcome, __retry_notes)), code!(__retry_notes)),
            false => (code!(__retry_outcome), code!(__retry::AttemptNotes::NOTHING)),
        };
        (code!(let (#ended, __retry_writes) = #run;), notes)
    }

    /// One run of the body under any time limit, as a `Result` and its `AttemptNotes`.
    fn limited_body(&self, attempt: &TokenStream, context: &TokenStream) -> TokenStream {
        let (split, notes) =
            (self.outcome("split", self.as_output(code!(__retry_outcome))), self.notes(code!(__retry_ended)));
        let ended = code!({ let (__retry_outcome, __retry_notes) = #notes; (#split, __retry_notes) });
        self.limited(Timed::Attempt(attempt, context), self.scoped_body(), &ended)
    }

    /// Awaits `work` under any time limit. `ended` makes a `Result` and an `AttemptNotes` of its output,
    /// `__retry_ended`.
    pub(super) fn limited(&self, timed: Timed<'_>, work: TokenStream, ended: &TokenStream) -> TokenStream {
        let run = |work: TokenStream, then: &TokenStream| match timed {
            // The two attempts of a hedge are tracked and observed as one.
            Timed::Attempt(..) if self.options.hedge.is_some() => {
                let output = after_statements(&self.attempt.before, self.awaited(work));
                code!({ let __retry_ended = #output; #then })
            }
            Timed::Attempt(..) => {
                with_writes(&self.observed(&self.attempt.before, self.tracked(&work)), then)
            }
            Timed::Recovery => with_writes(&self.awaited(self.track(&code!(()), &work)), then),
        };
        let Some(attempt_timeout) = self.options.attempt_timeout.as_ref().map(site::time_code) else {
            return run(work, ended);
        };
        let within = if self.options.within.is_some() { code!(Some(__retry_within)) } else { code!(None) };
        let limits =
            code!(__retry::TimeLimits { attempt_timeout: #attempt_timeout, within: __retry::#within });
        let timer = self.timer_for(&code!(__retry_limit.after()));
        let never = code!(|| __retry::None);
        let (limit, restart) = match timed {
            Timed::Recovery => (code!(let __retry_limit = #limits.for_recovery();), never),
            Timed::Attempt(attempt, _) if self.options.context.is_none() => {
                (code!(let __retry_limit = #limits.for_attempt(&#attempt);), never)
            }
            Timed::Attempt(attempt, context) => (
                code!(let __retry_limits = #limits; let __retry_limit = __retry_limits.for_attempt(&#attempt);),
                code!(|| __retry_limits.after_progress(#context).map(|__retry_limit| (__retry_limit, #timer))),
            ),
        };
        let timer = self.timer();
        let place = self.options.span(Key::AttemptTimeout);
        let timed_out = self.to_error(code!(__retry_limit), code!(convertible), place);
        let error = code!(@place => __retry::FromTimedOut::__retry_convert(#timed_out));
        let ended = code!(match __retry_ended {
            __retry::Ok(__retry_ended) => #ended,
            __retry::Err(__retry_limit) => (__retry::Err(#error), __retry::AttemptNotes::timed_out(__retry_limit)),
        });
        let run = run(code!(__retry::timeout(__retry_limit, #timer, #restart, #work)), &ended);
        let run = code!({ #limit #run });
        match timed {
            Timed::Attempt(attempt, _) if self.options.not_idempotent => {
                code!(match (#limits).no_time_left(&#attempt) {
                    __retry::None => #run,
                    __retry::Some(__retry_limit) => (__retry::Err(#error), __retry::AttemptNotes::not_begun(__retry_limit)),
                })
            }
            _ => run,
        }
    }

    fn is_scoped(&self) -> bool {
        self.has_scope() || self.watches_effects()
    }

    /// The body as a future, or as a call if it is blocking, inside the wrapper if an option needs that.
    fn scoped_body(&self) -> TokenStream {
        let body = &self.attempt.body;
        let scope = match (self.has_scope(), self.options.no_inner_retries || self.watches_effects()) {
            (true, true) => code!(__retry_scope),
            (true, false) => code!(__retry::ProbeScope::of(__retry_scope)),
            (false, _) => code!(__retry::Unscoped),
        };
        match (self.is_scoped(), self.options.blocking) {
            (true, _) => self.in_scope(&scope, body),
            (false, true) => code!(__retry::once(#body)),
            (false, false) => body.clone(),
        }
    }

    /// Wraps a future in its scope, or a closure if the function is blocking.
    pub(super) fn in_scope(&self, scope: &TokenStream, work: &TokenStream) -> TokenStream {
        let wrapper = if self.options.blocking { code!(run) } else { code!(around) };
        code!(__retry::AttemptNotes::#wrapper(#scope, #work))
    }

    /// Pairs the body's `output` with an empty `AttemptNotes`, unless the scope's wrapper has already done
    /// so.
    fn notes(&self, output: TokenStream) -> TokenStream {
        if self.is_scoped() { output } else { code!((#output, __retry::AttemptNotes::NOTHING)) }
    }

    /// Wraps an attempt so that its output is paired with its writes.
    fn tracked(&self, work: &TokenStream) -> TokenStream {
        let is_idempotent = !self.options.not_idempotent;
        let stated = self.options.written(Key::Idempotent).map(|_| code!(Idempotent::<#is_idempotent>));
        let report = match (stated, &self.options.context) {
            (None, None) => code!(()),
            (Some(safety), None) => code!(__retry::Reporter::new(__retry::#safety, __retry::None)),
            (stated, Some(_)) => {
                let safety = stated.unwrap_or(code!(Unstated));
                code!(__retry::Reporter::new(__retry::#safety, __retry::Some(&__retry_context)))
            }
        };
        self.track(&report, work)
    }

    fn track(&self, report: &TokenStream, work: &TokenStream) -> TokenStream {
        match self.options.blocking {
            true => code!(__retry::Tracker::enter(#report).leave(#work)),
            false => code!(__retry::Tracker::around(#report, #work)),
        }
    }

    pub(super) fn awaited(&self, work: TokenStream) -> TokenStream {
        if self.options.blocking { work } else { self.store_guard(work) }
    }
}

/// Binds `__retry_ended` to the `output` of tracked work, and adds its writes to the notes that `then` gives.
fn with_writes(output: &TokenStream, then: &TokenStream) -> TokenStream {
    code!({
        let (__retry_ended, __retry_writes) = #output;
        __retry_writes.add_to(#then)
    })
}

/// Puts `run` in a block with the statements that come `before` it, if there are any.
pub(super) fn after_statements(before: &TokenStream, run: TokenStream) -> TokenStream {
    if before.is_empty() { run } else { code!({ #before #run }) }
}
