//! The Wrap, Retry and End slots.

use proc_macro2::TokenStream;
use syn::spanned::Spanned;

use super::attempt::Attempt;
use super::{Loop, or_stop, site};
use crate::parse::{Amount, Hook};

impl Loop<'_> {
    /// One run of the user's body, inside whatever options wrap it.
    pub(super) fn run(&self) -> TokenStream {
        let Self { options, attempt: Attempt { before, body, .. }, .. } = self;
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
                future = match options.get("sleep") {
                    Some(sleep) => {
                        code!(@sleep.span() => __retry::timeout_by((#sleep)(__retry_limit), #future))
                    }
                    None => code!(__retry::timeout(__retry_limit, #future)),
                };
            }
            self.store_guard(future)
        };
        if before.is_empty() { run } else { code!({ #before #run }) }
    }

    /// Runs the body, and leaves a `Result` in `__retry_outcome`.
    pub(super) fn attempt(&self) -> TokenStream {
        let (site, run, split) = (&self.site, self.run(), self.outcome("split", code!(__retry_outcome)));
        let limit = match &self.options.attempt_timeout {
            None => return code!(let __retry_outcome = #run; let __retry_outcome = #split;),
            Some(Amount::Literal(limit)) => site::duration(*limit),
            Some(Amount::Expression(limit)) => limit.clone(),
        };
        let timed_out =
            code!(@self.options.span("attempt_timeout") => __retry::FromTimedOut::timed_out(__retry_limit));
        code! {
            let __retry_limit = __retry_call.attempt(#site).time_limit(#limit);
            let (__retry_outcome, __retry_timed_out) = match #run {
                __retry::Ok(__retry_outcome) => (#split, false),
                __retry::Err(_) => (__retry::Err(#timed_out), true),
            };
        }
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
        let error = self.outcome("from_error", code!(__retry_failure, __retry_info));
        if self.options.until.is_none() {
            return error;
        }
        let value = self.outcome("from_value", code!(__retry_value));
        code!(match __retry_failure {
            __retry::Ok(__retry_value) => #value,
            __retry::Err(__retry_failure) => #error,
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
