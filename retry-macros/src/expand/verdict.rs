//! From an error to the facts that the engine asks for.

use proc_macro2::TokenStream;
use syn::{Signature, Type};

use super::rule::Rule;
use crate::parse::{Callback, Options};

pub(super) struct Classifier<'a> {
    pub(super) options: &'a Options,
    pub(super) signature: &'a Signature,
    pub(super) output: &'a Type,
    pub(super) site: &'a TokenStream,
}

/// Calls a user's closure or function on a reference.
pub(super) fn ask(callback: &Callback, subject: &TokenStream) -> TokenStream {
    let code = &callback.code;
    if callback.is_closure {
        code!(@callback.span => __retry::ask(#subject, #code))
    } else {
        code!(@callback.span => (#code)(#subject))
    }
}

impl Classifier<'_> {
    pub(super) fn rule(&self, probe: &TokenStream) -> TokenStream {
        let Self { options, signature, output, .. } = self;
        let not_idempotent = options.not_idempotent.then(|| options.span("idempotent"));
        Rule { on: options.on.as_ref(), has_when: options.when.is_some(), not_idempotent, signature, output }
            .code(probe)
    }

    /// An expression of type `Verdict`, about the `&E` in `__retry_error`.
    pub(super) fn verdict(&self) -> TokenStream {
        let Self { options, site, .. } = self;
        let (error, rule) = (code!(__retry_error), self.rule(&code!(__retry::probe(__retry_error))));
        let mut verdict = code!(let __retry_verdict = (#rule).verdict(#error, (#site).name););
        if let Some(when) = &options.when {
            let holds = ask(when, &error);
            verdict.extend(code!(let __retry_verdict = __retry_verdict.retry_if(__retry_verdict.is_retryable() && #holds);));
        }
        let hint = options.retry_after.as_ref().map(|hint| ask(hint, &error)).map(|hint| code!(.hint(#hint)));
        code!({ #verdict __retry_verdict #hint })
    }
}
