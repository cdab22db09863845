//! Turns the user's `on`, `when`, `until` and hints into the runtime's `FailedAttempt`.

use proc_macro2::TokenStream;

use super::Loop;
use super::rule::RuleCode;
use crate::parse::{Callback, Key, RetryOptions};
use crate::types::{error_may_borrow, error_of, may_borrow};

/// Calls a user's closure or function on a reference.
fn ask(callback: &Callback, subject: &TokenStream) -> TokenStream {
    let code = &callback.code;
    if callback.is_closure {
        code!(@callback.span => __retry::ask(#subject, #code))
    } else {
        code!(@callback.span => (#code)(#subject))
    }
}

/// The `FailedAttempt` of a value that is not ready.
fn failure_of_value(hint: &TokenStream) -> TokenStream {
    code!(__retry::FailedAttempt::not_ready(#hint, __retry_notes))
}

impl Loop<'_> {
    /// Writes an expression that gives back `__retry_last`, together with the `FailedAttempt` that it and
    /// `__retry_notes` amount to.
    pub(super) fn failure(&self) -> TokenStream {
        let (site, no_hint) = (&self.site, code!(__retry::None));
        let hint = self.with_error(&code!(&__retry_last), &no_hint, &self.hint_of_value());
        let (ask_for_hint, hint) = match self.options.poll_after {
            Some(_) => (code!(let __retry_hint = #hint;), code!(__retry_hint)),
            None => (code!(), no_hint),
        };
        let failure =
            self.with_error(&code!(__retry_last), &self.failure_of_error(), &failure_of_value(&hint));
        let context =
            if self.options.context.is_some() { code!(Some(&__retry_context)) } else { code!(None) };
        code!({
            #ask_for_hint
            let __retry_notes = __retry_call.add_earlier_attempts(#site, __retry::#context, __retry_notes);
            __retry::rarely(__retry_last, __retry_notes, |__retry_last, __retry_notes| #failure)
        })
    }

    /// Writes a closure that gives the `FailedAttempt` in a hedged attempt's outcome, if there is one.
    pub(super) fn judge_outcome(&self) -> TokenStream {
        let (error, value) = (self.failure_of_error(), failure_of_value(&self.hint_of_value()));
        let not_ready = self.options.until.as_ref().map(|until| ask(until, &code!(__retry_value)));
        let not_ready = not_ready.map(|is_ready| code!(__retry::Ok(__retry_value) if !__retry::holds(#is_ready) => __retry::Some(#value),));
        code!(|__retry_outcome, __retry_notes| match __retry_outcome {
            #not_ready
            __retry::Ok(_) => __retry::None,
            __retry::Err(__retry_error) => __retry::Some(#error),
        })
    }

    /// Reads the `&E` in `__retry_error`, and offers it to each rule in turn.
    fn failure_of_error(&self) -> TokenStream {
        let options = self.options;
        let classifier = self.classifier(&code!(__retry::type_tag(__retry_error)));
        let recoveries = options.recoveries.iter().enumerate().map(|(index, recovery)| {
            let matches = self.matches(&recovery.case.options, false);
            code!(__retry_failure.offer_to_recovery(#index, #matches);)
        });
        let cases = options.cases.iter().enumerate().map(|(index, case)| {
            let matches = self.matches(&case.options, options.not_idempotent);
            code!(__retry_failure.offer_to_case(#index, #matches);)
        });
        let main = self.matches(options, options.not_idempotent);
        let hint = options.retry_after.as_ref().map(|hint| ask(hint, &code!(__retry_error)));
        let hint = hint.map(|hint| code!(__retry_failure.ask_for_hint(|| #hint);));
        code!({
            let mut __retry_failure = __retry::FailedAttempt::error(#classifier.classify(__retry_error), __retry_notes);
            #(#recoveries)*
            #(#cases)*
            __retry_failure.offer_to_main_rule(#main);
            #hint
            __retry_failure
        })
    }

    /// What `poll_after` says of the `&T` in `__retry_value`, which is not ready.
    fn hint_of_value(&self) -> TokenStream {
        self.options.poll_after.as_ref().map_or(code!(__retry::None), |hint| ask(hint, &code!(__retry_value)))
    }

    /// Writes the classifier for the error type that `type_tag` stands for.
    pub(super) fn classifier(&self, type_tag: &TokenStream) -> TokenStream {
        let output = &self.work.output;
        let may_borrow = error_of(output).map_or_else(|| error_may_borrow(output), may_borrow);
        let causes = if may_borrow { code!(borrowed_causes) } else { code!(causes) };
        code!(#type_tag.classifier(({ #type_tag }).#causes()))
    }

    /// The main rule's `on`, for the type that `type_tag` stands for.
    pub(super) fn main_on(&self, type_tag: &TokenStream) -> TokenStream {
        self.on(self.options, self.options.not_idempotent, type_tag)
    }

    fn on(&self, owner: &RetryOptions, needs_no_effect: bool, type_tag: &TokenStream) -> TokenStream {
        let not_idempotent = needs_no_effect.then(|| self.options.span(Key::Idempotent));
        let (on, has_when, signature) = (owner.on.as_ref(), owner.when.is_some(), self.signature);
        RuleCode { on, has_when, not_idempotent, signature, output: &self.work.output }.code(type_tag)
    }

    /// A closure that asks an `on` and a `when` about the `&E` in `__retry_error`.
    fn matches(&self, owner: &RetryOptions, needs_no_effect: bool) -> TokenStream {
        let on = self.on(owner, needs_no_effect, &code!(__retry::type_tag(__retry_error)));
        let when =
            owner.when.as_ref().map(|when| ask(when, &code!(__retry_error))).map(|holds| code!(&& #holds));
        code!(|__retry_classification| __retry::is_match(__retry_error, #on, __retry_classification) #when)
    }

    /// The match arm that turns a value that `until` refuses into a failure.
    pub(super) fn not_ready(&self) -> Option<TokenStream> {
        let is_ready = ask(self.options.until.as_ref()?, &code!(&__retry_value));
        Some(code!(__retry::Ok(__retry_value) if !__retry::holds(#is_ready) => __retry::Ok(__retry_value),))
    }

    /// The `ErrorText` of what the expression `last` refers to.
    pub(super) fn text(&self, last: &TokenStream) -> TokenStream {
        if self.options.no_error_text {
            return code!(__retry::ErrorText::Absent);
        }
        self.with_error(
            last,
            &code!(__retry::type_tag(__retry_error).text()(__retry_error)),
            &code!(__retry::ErrorText::NOT_READY),
        )
    }

    /// Wraps an error in the form that `__retry_last` has, which with `until` is a `Result`.
    pub(super) fn as_last(&self, error: TokenStream) -> TokenStream {
        if self.options.until.is_some() { code!(__retry::Err(#error)) } else { error }
    }

    /// Evaluates `code` with `__retry_error` bound to the error in `last`. If `last` is a value that `until`
    /// refused, it evaluates `not_ready`.
    pub(super) fn with_error(
        &self,
        last: &TokenStream,
        code: &TokenStream,
        not_ready: &TokenStream,
    ) -> TokenStream {
        match self.options.until {
            None => code!({ let __retry_error = #last; #code }),
            Some(_) => code!(match #last {
                __retry::Ok(__retry_value) => #not_ready,
                __retry::Err(__retry_error) => #code,
            }),
        }
    }
}
