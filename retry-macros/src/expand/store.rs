//! The store's steps, each of which is nothing without `durable`.

use proc_macro2::TokenStream;
use syn::spanned::Spanned;

use super::Loop;
use crate::parse::{Durable, Step};

impl Loop<'_> {
    pub(super) fn store_setup(&self) -> Option<TokenStream> {
        let (site, Durable { store, key, input, job }) = (&self.site, self.options.durable.as_ref()?);
        let input = match (job, input) {
            (None, None) => code!(__retry::Ok(__retry::None)),
            (None, Some(input)) => code!(@input.span() => __retry::encode(&(#input))),
            (Some(job), None) => code!(@job.span() => (#job).encode(&__retry::NoInput::unit())),
            (Some(job), Some(input)) => code!(@input.span() => (#job).encode(&(#input))),
        };
        Some(
            code!(@self.options.span("durable") => let mut __retry_store = __retry::Stored::new(&(#store), #site, &(#key), #input);),
        )
    }

    pub(super) fn store_claim(&self) -> Option<TokenStream> {
        let parts = self.parts(&[Step::Claim, Step::Wait]);
        let is_claimed = self.or_halt(code!(claim(&mut __retry_site, &mut __retry_call, #parts)))?;
        Some(code!(if !#is_claimed { continue; }))
    }

    pub(super) fn store_postpone(&self) -> Option<TokenStream> {
        self.or_halt(code!(postpone(&__retry_site, &mut __retry_call, __retry_wait)))
            .map(|step| code!(#step;))
    }

    /// Awaits a condition.
    pub(super) fn store_hold_for(&self, condition: TokenStream) -> TokenStream {
        self.or_halt(code!(hold_for(&__retry_site, &mut __retry_call, #condition)))
            .unwrap_or(code!(#condition.await))
    }

    /// Awaits an attempt, or a recovery.
    pub(super) fn store_guard(&self, attempt: TokenStream) -> TokenStream {
        match self.or_halt(code!(guard(&mut __retry_call, __retry_attempt))) {
            Some(output) => code!({ let __retry_attempt = __retry::pin!(#attempt); #output }),
            None => code!(#attempt.await),
        }
    }

    pub(super) fn store_succeed(&self) -> Option<TokenStream> {
        self.or_halt(code!(succeed(&mut __retry_call))).map(|step| code!(#step;))
    }

    pub(super) fn store_note(&self) -> Option<TokenStream> {
        let text = self.text();
        self.stored(code!(__retry_store.note(#text);))
    }

    pub(super) fn store_park(&self) -> Option<TokenStream> {
        self.or_halt(code!(park(&__retry_site, &__retry_call, __retry_wait))).map(|step| code!(#step;))
    }

    pub(super) fn store_keep(&self, hook: TokenStream) -> TokenStream {
        self.stored(code!(__retry_store.keep(#hook))).unwrap_or(hook)
    }

    pub(super) fn store_left(&self) -> Option<TokenStream> {
        self.stored(code!(let __retry_wait = __retry_store.left_of(__retry_wait);))
    }

    pub(super) fn store_wait(&self, wait: TokenStream) -> TokenStream {
        self.stored(code!(__retry_store.hand_back().await.keep(#wait))).unwrap_or(wait)
    }

    pub(super) fn store_stop(&self) -> Option<TokenStream> {
        self.stored(code!(__retry_store.stop(&__retry_site, &__retry_call, __retry_stop).await;))
    }

    fn stored(&self, code: TokenStream) -> Option<TokenStream> {
        self.options.durable.as_ref().map(|_| code)
    }

    /// The value of an awaited step. Its failure ends the call.
    fn or_halt(&self, step: TokenStream) -> Option<TokenStream> {
        let error =
            code!(@self.options.span("durable") => __retry::FromDurableError::from_durable(__retry_error));
        let failure = self.failure(error);
        self.stored(code!(match __retry_store.#step.await {
            __retry::Ok(__retry_done) => __retry_done,
            __retry::Err((__retry_error, __retry_stop)) => break 'call (#failure, __retry_stop),
        }))
    }
}
