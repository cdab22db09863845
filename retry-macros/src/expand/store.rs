//! The store's steps, each of which is nothing without `durable`.

use proc_macro2::TokenStream;
use syn::spanned::Spanned;

use super::Loop;
use crate::parse::{Durable, Key};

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
            code!(@self.options.span(Key::Durable) => let mut __retry_store = __retry::Stored::new(&(#store), #site, &(#key), #input);),
        )
    }

    pub(super) fn store_claim(&self) -> Option<TokenStream> {
        let interrupts = self.interrupts();
        let context =
            if self.options.context.is_some() { code!(Some(&mut __retry_context)) } else { code!(None) };
        let is_claimed =
            self.or_halt(code!(claim(&mut __retry_site, &mut __retry_call, #interrupts, __retry::#context)))?;
        Some(code!(if !#is_claimed { continue 'call; }))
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

    /// Awaits work that is done under the attempt's lease: its body, or a recovery.
    pub(super) fn store_guard(&self, work: TokenStream) -> TokenStream {
        if self.options.durable.is_none() {
            return code!(#work.await);
        }
        let halt = self.halt(&code!(__retry_store.lost(&mut __retry_call, __retry_error)));
        code!({
            let __retry_guarded = {
                let __retry_work = __retry::pin!(#work);
                __retry_store.guard(__retry_work).await
            };
            match __retry_guarded {
                __retry::Ok(__retry_done) => __retry_done,
                __retry::Err(__retry_error) => #halt,
            }
        })
    }

    pub(super) fn store_success(&self) -> Option<TokenStream> {
        self.or_halt(code!(succeed(&mut __retry_call))).map(|step| code!(#step;))
    }

    pub(super) fn store_error(&self) -> Option<TokenStream> {
        let text = self.text();
        self.stored(code!(__retry_store.note(#text);))
    }

    pub(super) fn store_wait(&self) -> Option<TokenStream> {
        self.or_halt(code!(park(&__retry_site, &__retry_call, __retry_wait))).map(|step| code!(#step;))
    }

    pub(super) fn store_keep(&self, hook: TokenStream) -> TokenStream {
        self.stored(code!(__retry_store.keep(#hook))).unwrap_or(hook)
    }

    pub(super) fn store_left(&self) -> Option<TokenStream> {
        self.stored(code!(let __retry_wait = __retry_store.left_of(__retry_wait);))
    }

    pub(super) fn store_hand_back(&self, wait: TokenStream) -> TokenStream {
        self.stored(code!(__retry_store.hand_back().await.keep(#wait))).unwrap_or(wait)
    }

    pub(super) fn store_stop(&self) -> Option<TokenStream> {
        self.stored(
            code!(let __retry_stop = __retry_store.stop(&__retry_site, &__retry_call, __retry_stop).await;),
        )
    }

    fn stored(&self, code: TokenStream) -> Option<TokenStream> {
        self.options.durable.as_ref().map(|_| code)
    }

    /// The value of an awaited step. Its failure ends the call.
    fn or_halt(&self, step: TokenStream) -> Option<TokenStream> {
        let halt = self.halt(&code!(__retry_halt));
        self.stored(code!(match __retry_store.#step.await {
            __retry::Ok(__retry_done) => __retry_done,
            __retry::Err(__retry_halt) => #halt,
        }))
    }

    /// Ends the call with a `DurableError` and a `Stop`.
    fn halt(&self, halt: &TokenStream) -> TokenStream {
        let error =
            code!(@self.options.span(Key::Durable) => __retry::FromDurableError::from_durable(__retry_error));
        let last = self.as_last(error);
        code!({
            let (__retry_error, __retry_stop) = #halt;
            break 'call (#last, __retry_stop);
        })
    }
}
