//! The Judge slot: from an attempt's outcome to the facts that the engine asks for.

use proc_macro2::TokenStream;

use super::Loop;
use super::rule::Rule;
use crate::parse::Callback;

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
        let Self { options, signature, work, .. } = self;
        let not_idempotent = options.not_idempotent.then(|| options.span("idempotent"));
        let (on, has_when) = (options.on.as_ref(), options.when.is_some());
        Rule { on, has_when, not_idempotent, signature, output: &work.output }.code(probe)
    }

    /// The match arm that turns a value that `until` refuses into a failure.
    pub(super) fn not_ready(&self) -> Option<TokenStream> {
        let is_ready = ask(self.options.until.as_ref()?, &code!(&__retry_value));
        Some(code!(__retry::Ok(__retry_value) if !__retry::holds(#is_ready) => __retry::Ok(__retry_value),))
    }

    /// The runtime's `Failure` for `__retry_failure`.
    pub(super) fn judge(&self) -> TokenStream {
        let Self { options, site, .. } = self;
        let (error, rule) = (code!(__retry_error), self.rule(&code!(__retry::probe(__retry_error))));
        let when = options.when.as_ref().map(|when| ask(when, &error)).map(
            |holds| code!(let __retry_verdict = __retry_verdict.retry_if(__retry_verdict.is_retryable() && #holds);),
        );
        let hint = options.retry_after.as_ref().map(|hint| ask(hint, &error)).map(|hint| code!(.hint(#hint)));
        let mut failure = code!({
            let __retry_verdict = (#rule).verdict(#error, (#site).name);
            #when
            __retry::Failure::new(__retry_verdict #hint)
        });
        if options.attempt_timeout.is_some() {
            failure = code!(if __retry_timed_out { __retry::Failure::TIMED_OUT } else #failure);
        }
        self.with_error(&failure, &code!(__retry::Failure::NOT_READY))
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
                __retry::Ok(_) => #not_ready,
                __retry::Err(__retry_error) => #code,
            }),
        }
    }
}
