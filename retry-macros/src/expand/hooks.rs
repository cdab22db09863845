//! Writes the calls of `on_retry`, `on_give_up`, `fallback` and `map_err`.

use proc_macro2::TokenStream;

use super::{Loop, or_stop};
use crate::parse::{Callback, HookOption};
use crate::types::nameable;

impl Loop<'_> {
    pub(super) fn on_retry(&self) -> Option<TokenStream> {
        let site = &self.site;
        let hook =
            self.hook(self.options.on_retry.as_ref()?, &code!(__retry_call.retry_info(#site, __retry_wait)));
        let (left, confirm) =
            (self.store_wait_left(), or_stop(&code!(__retry_call.confirm_wait(#site, __retry_wait))));
        Some(code!(#hook #left #confirm))
    }

    pub(super) fn on_give_up(&self) -> Option<TokenStream> {
        let hook = self.hook(self.options.on_give_up.as_ref()?, &code!(__retry_ending.info));
        // Only stored work can outlive its call.
        Some(if self.options.durable.is_some() { code!(if __retry_ending.is_final { #hook }) } else { hook })
    }

    /// Writes the value that a call returns after it has given up.
    pub(super) fn result(&self) -> TokenStream {
        let (site, mut error) =
            (&self.site, self.outcome("from_error", code!(__retry_last, __retry_ending.info)));
        if let Some(fallback) = self.fallback() {
            error = code!(if __retry_ending.falls_back(#site) { #fallback } else { #error });
        }
        if let Some(Callback { code, span, .. }) = &self.options.map_err {
            let (output, result) = (nameable(&self.work.output), self.as_output(error));
            error = code!(@*span => __retry::map_err::<#output>(#result, __retry_ending.info, #code));
        }
        if self.options.until.is_none() {
            return error;
        }
        let value = self.outcome("from_value", code!(__retry_value));
        code!(match __retry_last {
            __retry::Ok(__retry_value) => #value,
            __retry::Err(__retry_last) => #error,
        })
    }

    fn fallback(&self) -> Option<TokenStream> {
        let output = nameable(&self.work.output);
        Some(match self.options.fallback.as_ref()? {
            HookOption::Plain(Callback { code, span, .. }) => {
                code!(@*span => __retry::tell::<_, _, #output>(__retry_last, __retry_ending.info, #code))
            }
            HookOption::Async { error, info, body, span } => {
                let statements = syn::parse2::<proc_macro2::Group>(body.clone())
                    .map_or(body.clone(), |body| body.stream());
                let block = self.typed(&statements);
                code!(@*span => {
                    let #error = __retry_last;
                    let #info = __retry_ending.info;
                    async #block.await
                })
            }
        })
    }

    fn hook(&self, hook: &HookOption, info: &TokenStream) -> TokenStream {
        let error = if self.options.until.is_some() {
            code!(__retry_last.as_ref().err())
        } else {
            code!(&__retry_last)
        };
        match hook {
            HookOption::Plain(callback) => {
                let hook = &callback.code;
                let call = if callback.is_closure {
                    code!(@callback.span => __retry::tell(#error, #info, #hook))
                } else {
                    code!(@callback.span => (#hook)(#error, #info))
                };
                code!(@callback.span => __retry::NothingToAwait::check(#call);)
            }
            HookOption::Async { error: first, info: second, body, span } => {
                let future = code!(@*span => async #body);
                code!(@*span => {
                    let #first = #error;
                    let #second = #info;
                    __retry::NothingToAwait::check(#future.await);
                })
            }
        }
    }
}
