//! Waits, and the timer that they run on.

use proc_macro2::TokenStream;
use syn::spanned::Spanned;

use super::{Loop, or_stop};

impl Loop<'_> {
    /// The wait after a failure.
    pub(super) fn wait(&self) -> TokenStream {
        let pause = code!(__retry::Pause::retry(__retry_wait));
        let (store, waited) = (self.store_pause(&pause), self.pause(&pause, None));
        let waited = if self.options.cancel.is_some() { or_stop(&waited) } else { code!(let _ = #waited;) };
        code!(#store #waited)
    }

    /// Waits for `__retry_wait`, unless a `release` ends that early. With `cancel` or `control`, this gives
    /// a `Result`.
    pub(super) fn pause(&self, pause: &TokenStream, release: Option<&TokenStream>) -> TokenStream {
        let options = self.options;
        if options.blocking {
            return release
                .map_or(code!(__retry::sleep_blocking(__retry_wait)), |it| code!(#it.block(__retry_wait)));
        }
        let (timer, interrupts) = (self.timer(), self.interrupts());
        let mut wait = match options.sleep {
            Some(_) => code!(__retry::sleep_by(__retry_wait, #timer)),
            None => code!(__retry::sleep(__retry_wait)),
        };
        if let Some(release) = release {
            wait = code!(#release.or(#wait));
        }
        if options.cancel.is_some() || options.control.is_some() {
            wait = code!(__retry_call.wait(#interrupts, #pause, #wait));
        }
        code!(#wait.await)
    }

    /// The `Interrupts` that can end a wait early.
    pub(super) fn interrupts(&self) -> TokenStream {
        let control =
            self.options.control.as_ref().map(|_| code!(.control(__retry::Some(__retry_control.as_mut()))));
        let cancel = self.cancel_alone();
        code!(#cancel #control)
    }

    /// Like `interrupts`, but without the control.
    pub(super) fn cancel_alone(&self) -> TokenStream {
        self.cancel()
            .map_or(code!(__retry::Interrupts::uncancellable()), |it| code!(__retry::Interrupts::new(#it)))
    }

    /// Writes a closure from a duration to a future that waits that long.
    pub(super) fn timer(&self) -> TokenStream {
        let timer = self.timer_for(&code!(__retry_wait));
        code!(@timer.span() => |__retry_wait| #timer)
    }

    /// Writes a future that waits for `time`.
    pub(super) fn timer_for(&self, time: &TokenStream) -> TokenStream {
        match &self.options.sleep {
            Some(sleep) => code!(@sleep.span() => (#sleep)(#time)),
            None => code!(__retry::timer(#time)),
        }
    }
}
