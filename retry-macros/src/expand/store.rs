//! Writes the calls of the store's steps, which are in the runtime's `durable/call`. Without `durable`, each
//! of these adds nothing to the loop.

use proc_macro2::TokenStream;
use syn::spanned::Spanned;

use super::Loop;
use crate::parse::{Durable, Key};

impl Loop<'_> {
    pub(super) fn store_setup(&self) -> Option<TokenStream> {
        let (site, Durable { store, key, input, job, replaces }) =
            (&self.site, self.options.durable.as_ref()?);
        let input = match (job, input) {
            (None, None) => code!(__retry::Ok(__retry::None)),
            (None, Some(input)) => code!(@input.span() => __retry::encode(&(#input))),
            (Some(job), None) => code!(@job.span() => (#job).encode(&__retry::NoInput::unit())),
            (Some(job), Some(input)) => code!(@input.span() => (#job).encode(&(#input))),
        };
        Some(code!(@self.options.span(Key::Durable) =>
            let mut __retry_store = __retry::StoredCall::new(&(#store), #site, &(#key), #input, #replaces);
        ))
    }

    /// Puts the store's steps around the engine's `admission` of an attempt.
    pub(super) fn store_admission(&self, admission: TokenStream) -> TokenStream {
        if self.options.durable.is_none() {
            return admission;
        }
        let (interrupts, budget) = (self.interrupts(), self.budget());
        let context =
            if self.options.context.is_some() { code!(Some(&mut __retry_context)) } else { code!(None) };
        let is_ready = self
            .or_store_stop(code!(before_attempt(&mut __retry_site, &mut __retry_call, #budget, #interrupts)));
        let is_claimed =
            self.or_store_stop(code!(claim(&mut __retry_site, &mut __retry_call, __retry::#context)));
        code! {
            if !#is_ready { continue 'call; }
            #admission
            if !#is_claimed { continue 'call; }
        }
    }

    /// Awaits a `wait_for`.
    pub(super) fn store_await_condition(&self, condition: TokenStream) -> TokenStream {
        self.or_store_stop(code!(await_condition(&__retry_site, &mut __retry_call, #condition)))
            .unwrap_or(code!(#condition.await))
    }

    /// Writes the store's step before a `Pause`.
    pub(super) fn store_pause(&self, pause: &TokenStream) -> Option<TokenStream> {
        self.or_store_stop(code!(before_pause(&__retry_site, &mut __retry_call, #pause)))
            .map(|step| code!(#step;))
    }

    /// Awaits work that is done under the attempt's lease: its body, or a recovery.
    pub(super) fn store_guard(&self, work: TokenStream) -> TokenStream {
        if self.options.durable.is_none() {
            return code!(#work.await);
        }
        let store_stop =
            self.store_stop(&code!(__retry_store.on_interruption(&mut __retry_call, __retry_error)));
        code!({
            let __retry_guarded = {
                let __retry_work = __retry::pin!(#work);
                __retry_store.guard(__retry_work).await
            };
            match __retry_guarded {
                __retry::Ok(__retry_done) => __retry_done,
                __retry::Err(__retry_error) => #store_stop,
            }
        })
    }

    pub(super) fn store_success(&self) -> Option<TokenStream> {
        let budget = self.budget();
        self.options.durable.as_ref().map(|_| code!(__retry_store.on_success(#budget).await;))
    }

    pub(super) fn store_failure(&self) -> Option<TokenStream> {
        let (text, has_hook) = (self.text(&code!(&__retry_last)), self.options.on_retry.is_some());
        let stored = self
            .or_store_stop(code!(on_failure(&__retry_site, &mut __retry_call, &__retry_next, #has_hook)))?;
        Some(code!(__retry_store.note(#text); #stored;))
    }

    /// What is left of `__retry_wait` after `on_retry`.
    pub(super) fn store_wait_left(&self) -> Option<TokenStream> {
        self.options.durable.as_ref().map(|_| code!(let __retry_wait = __retry_store.left_of(__retry_wait);))
    }

    pub(super) fn store_finish(&self) -> Option<TokenStream> {
        self.options.durable.as_ref()?;
        let classifier = self.classifier(&code!(__retry::type_tag(__retry_error)));
        let (says_no_effect, error) = (
            self.with_error(
                &code!(&__retry_last),
                &code!(#classifier.says_no_effect(__retry_error)),
                &code!(false),
            ),
            self.store_error(),
        );
        Some(code! {
            let __retry_says_no_effect = #says_no_effect;
            let (__retry_stop, __retry_error) =
                __retry_store.finish(&__retry_site, &mut __retry_call, __retry_stop, __retry_says_no_effect).await;
            let __retry_last = match __retry_error {
                __retry::Some(__retry_error) => #error,
                __retry::None => __retry_last,
            };
        })
    }

    /// Awaits a step of the store's, and gives its value. Its failure ends the call.
    fn or_store_stop(&self, step: TokenStream) -> Option<TokenStream> {
        self.options.durable.as_ref()?;
        let store_stop = self.store_stop(&code!(__retry_store_stop));
        Some(code!(match __retry_store.#step.await {
            __retry::Ok(__retry_done) => __retry_done,
            __retry::Err(__retry_store_stop) => #store_stop,
        }))
    }

    /// Ends the call with a `DurableError` and a `Stop`.
    fn store_stop(&self, store_stop: &TokenStream) -> TokenStream {
        let error = self.store_error();
        code!({
            let (__retry_error, __retry_stop) = #store_stop;
            break 'call (#error, __retry_stop);
        })
    }

    /// The `DurableError` in `__retry_error`, as the call's last error.
    fn store_error(&self) -> TokenStream {
        self.as_last(
            code!(@self.options.span(Key::Durable) => __retry::FromDurableError::from_durable(__retry_error)),
        )
    }
}
