//! The Wrap, Retry and End slots.

use proc_macro2::TokenStream;

use super::attempt::Attempt;
use super::{Loop, or_stop, site};
use crate::parse::{Callback, Hook, Step};
use crate::types::nameable;

impl Loop<'_> {
    /// One run of the user's body, inside whatever options wrap it.
    pub(super) fn run(&self) -> TokenStream {
        let Self { options, attempt: Attempt { before, body, .. }, .. } = self;
        let run = if options.blocking {
            let call =
                if options.no_inner_retries { code!(without_inner_retries_blocking) } else { code!(once) };
            let inside = options.has("breaker").then(|| code!(let __retry_inside = __retry_pass.enter();));
            let run = code!(__retry::#call(#body));
            if inside.is_some() { code!({ #inside #run }) } else { run }
        } else {
            let mut future = body.clone();
            if options.has("breaker") {
                future = code!(__retry_pass.around(#future));
            }
            if options.no_inner_retries {
                future = code!(__retry::without_inner_retries(#future));
            }
            self.store_guard(self.timeout(future))
        };
        if before.is_empty() { run } else { code!({ #before #run }) }
    }

    /// Runs the body, and leaves a `Result` in `__retry_outcome`.
    pub(super) fn attempt(&self) -> TokenStream {
        let site = &self.site;
        let pass = self.options.has("breaker").then(|| code!(let __retry_pass = __retry_ticket.pass();));
        let Some(delay) = &self.options.hedge else {
            let run = self.limited(&code!(__retry_call.attempt(#site)));
            return code!(#pass #run);
        };
        let (parts, mut timer, judge) =
            (self.parts(&[Step::Hedge]), self.timer_for(&site::amount(delay)), self.judge_outcome());
        if let Some(condition) = self.options.get("wait_for") {
            timer = code!(async { #timer.await; let _ = (#condition).await; });
        }
        let context = self.options.context.as_ref().map(|name| {
            code!(let __retry_fork = __retry::Fork::new(&__retry_context, &__retry_turn); let #name = &*__retry_fork;)
        });
        let run = self.limited(&code!(__retry_turn));
        let timed_out =
            if self.options.attempt_timeout.is_some() { code!(__retry_timed_out) } else { code!(false) };
        let start = code!(|__retry_turn| async {
            let __retry_turn = __retry_turn;
            #context
            #run
            (__retry_outcome, #timed_out)
        });
        code!(#pass let (__retry_outcome, __retry_timed_out) = __retry::hedged(&mut __retry_call, #site, #parts, #timer, #start, #judge).await;)
    }

    /// The same for one run, which the runtime's `attempt` describes.
    fn limited(&self, attempt: &TokenStream) -> TokenStream {
        let (run, split) = (self.run(), self.outcome("split", code!(__retry_outcome)));
        let Some(limit) = self.limit(attempt) else {
            return code!(let __retry_outcome = #run; let __retry_outcome = #split;);
        };
        let timed_out = self.timed_out();
        code! {
            #limit
            let (__retry_outcome, __retry_timed_out) = match #run {
                __retry::Ok(__retry_outcome) => (#split, false),
                __retry::Err(_) => (__retry::Err(#timed_out), true),
            };
        }
    }

    /// Leaves the time that `attempt` gets in `__retry_limit`, if there is an `attempt_timeout`.
    pub(super) fn limit(&self, attempt: &TokenStream) -> Option<TokenStream> {
        let limit = site::amount(self.options.attempt_timeout.as_ref()?);
        Some(code!(let __retry_limit = #attempt.time_limit(#limit);))
    }

    /// Puts `future` under that limit.
    pub(super) fn timeout(&self, future: TokenStream) -> TokenStream {
        let timer = self.timer_for(&code!(__retry_limit));
        match (&self.options.attempt_timeout, self.options.has("sleep")) {
            (None, _) => future,
            (Some(_), true) => code!(__retry::timeout_by(#timer, #future)),
            (Some(_), false) => code!(__retry::timeout(__retry_limit, #future)),
        }
    }

    /// The error for running past it.
    pub(super) fn timed_out(&self) -> TokenStream {
        code!(@self.options.span("attempt_timeout") => __retry::FromTimedOut::timed_out(__retry_limit))
    }

    pub(super) fn on_retry(&self) -> Option<TokenStream> {
        let site = &self.site;
        let hook = self.hook(
            self.options.on_retry.as_ref()?,
            &code!(__retry_call.retry_info(#site, __retry_wait)),
            true,
        );
        let (left, commit) = (self.store_left(), or_stop(code!(__retry_call.commit(#site, __retry_wait))));
        Some(code!(#hook #left #commit;))
    }

    pub(super) fn on_give_up(&self) -> Option<TokenStream> {
        Some(self.hook(self.options.on_give_up.as_ref()?, &code!(__retry_info), false))
    }

    /// What a call that gave up returns.
    pub(super) fn result(&self) -> TokenStream {
        let (site, mut error) =
            (&self.site, self.outcome("from_error", code!(__retry_failure, __retry_info)));
        if let Some(fallback) = self.fallback() {
            error = code!(if __retry_call.falls_back(#site, __retry_info) { #fallback } else { #error });
        }
        if self.options.until.is_none() {
            return error;
        }
        let value = self.outcome("from_value", code!(__retry_value));
        code!(match __retry_failure {
            __retry::Ok(__retry_value) => #value,
            __retry::Err(__retry_failure) => #error,
        })
    }

    fn fallback(&self) -> Option<TokenStream> {
        let output = nameable(&self.work.output);
        Some(match self.options.fallback.as_ref()? {
            Hook::Plain(Callback { code, span, .. }) => {
                code!(@*span => __retry::tell::<_, _, #output>(__retry_failure, __retry_info, #code))
            }
            Hook::Async { error, info, body, span } => {
                let statements = syn::parse2::<proc_macro2::Group>(body.clone())
                    .map_or(body.clone(), |body| body.stream());
                let block = self.typed(&statements);
                code!(@*span => {
                    let #error = __retry_failure;
                    let #info = __retry_info;
                    async #block.await
                })
            }
        })
    }

    /// The whole call, with its hooks, under its `within`.
    pub(super) fn within(&self, call: TokenStream) -> TokenStream {
        let Some(time) = self.options.within.as_ref().map(site::amount) else { return call };
        let call = self.typed(&call);
        if self.options.blocking {
            code!(__retry::within_blocking(#time, || #call))
        } else {
            code!(__retry::within(#time, async #call).await)
        }
    }

    /// A block with a return that is never taken, which gives it the function's type, for `?`.
    fn typed(&self, statements: &TokenStream) -> TokenStream {
        let output = nameable(&self.work.output);
        code!({
            if let __retry::Some(__retry_value) = __retry::None::<#output> {
                return __retry_value;
            }
            #statements
        })
    }

    fn hook(&self, hook: &Hook, info: &TokenStream, work_goes_on: bool) -> TokenStream {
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
            Hook::Async { error: first, info: second, body, span } => {
                let future = code!(@*span => async #body);
                let future = if work_goes_on { self.store_keep(future) } else { future };
                code!(@*span => {
                    let #first = #error;
                    let #second = #info;
                    __retry::NothingToAwait::check(#future.await);
                })
            }
        }
    }
}
