//! The wrapper through which a test sees an attempt, and the step that follows a rehearsal's cut.
//!
//! It lies outside a timeout and a hedge, so that a cut drops those too, and the driver then starts all of it
//! again.
#![cfg_attr(not(feature = "testing"), allow(dead_code, reason = "only a test asks whether it may cut"))]

use core::pin::Pin;
use core::task::{Context as TaskContext, Poll};

use super::{Call, CallSite, HistorySlot, OptionRefs, WasCut, Watch};
use crate::Context;
use crate::platform::scope;

/// Whether the call would make its attempt again, if that were lost.
#[derive(Clone, Copy)]
pub(crate) enum MayRepeat {
    Never,
    /// This is the last attempt, so it is repeated only if progress restarts the count.
    AfterProgress,
    Yes,
}

impl MayRepeat {
    /// Whether the attempt would be repeated, given what the body has told its contexts so far.
    pub(crate) fn now(self, contexts: [Option<&Context>; 2]) -> bool {
        let any = |test: fn(&Context) -> bool| contexts.into_iter().flatten().any(test);
        match self {
            Self::Never => false,
            Self::AfterProgress => any(Context::has_progressed) && !any(Context::is_stopped),
            Self::Yes => !any(Context::is_stopped),
        }
    }
}

impl<M: HistorySlot> Call<M> {
    /// Watches the attempt that has just begun. Its `contexts` are its own, and that of a hedge.
    #[inline(always)]
    pub fn watch<'a>(&self, site: &CallSite, contexts: [Option<&'a Context>; 2]) -> Watch<'a> {
        self.observer.watch(self.may_cut(site, false), contexts)
    }

    /// Like `watch`, but for the part of a stream's attempt after it has opened.
    #[cfg(feature = "stream")]
    pub(crate) fn watch_stream(&self, site: &CallSite, has_items: bool) -> Watch<'static> {
        self.observer.watch(self.may_cut(site, has_items), [None; 2])
    }

    #[inline(always)]
    fn may_cut(&self, site: &CallSite, has_progressed: bool) -> MayRepeat {
        if !site.idempotent || site.max_attempts() == 1 || scope::has(scope::NO_RETRIES) {
            MayRepeat::Never
        } else if has_progressed || self.failed() + 1 < site.max_attempts() {
            MayRepeat::Yes
        } else {
            MayRepeat::AfterProgress
        }
    }

    /// Prepares to make the attempt again after a rehearsal has dropped it. A cut is not a failure, so
    /// nothing is counted or spent.
    pub fn on_cut(&mut self, _: WasCut, options: OptionRefs<'_>) {
        self.observer.cut();
        self.note_effect();
        if let Some(context) = options.context {
            context.note_cut();
        }
    }
}

impl OptionRefs<'_> {
    /// Ends the probe of an attempt that was cut. A driver that asks the breaker again would otherwise be
    /// blocked by its own probe.
    #[cfg(any(feature = "stream", feature = "tower"))]
    pub(crate) fn give_probe_back(mut self, site: &CallSite) {
        self.record_failure(site, crate::classify::Kind::Ours);
    }
}

impl<'a> Watch<'a> {
    /// Wraps `attempt`, so that the test sees each poll of it.
    #[inline(always)]
    pub fn around<F: Future>(self, attempt: F) -> Watched<'a, F> {
        Watched { watch: self, attempt }
    }
}

pin_project_lite::pin_project! {
    /// An attempt that a test watches. It is written by hand because an `async fn` would store the attempt
    /// twice.
    pub struct Watched<'a, F> {
        watch: Watch<'a>,
        #[pin]
        attempt: F,
    }
}

impl<F: Future> Future for Watched<'_, F> {
    type Output = Result<F::Output, WasCut>;

    #[inline(always)]
    fn poll(self: Pin<&mut Self>, cx: &mut TaskContext<'_>) -> Poll<Self::Output> {
        let this = self.project();
        this.watch.poll(cx, |cx| this.attempt.poll(cx))
    }
}
