//! A wait between attempts, and what can end one early.

use core::future::{Pending, pending};
use core::marker::PhantomData;
use core::pin::Pin;
use core::task::{Context, Poll};
use core::time::Duration;

use super::Stop;
#[cfg(feature = "control")]
use crate::options::control::ControlHandle;
use crate::{GiveUp, Hold};

/// A wait that is about to begin.
#[derive(Clone, Copy, Debug)]
pub struct Pause {
    pub(crate) wait: Duration,
    /// What holds the call back, if this is not the policy's own wait.
    pub(crate) held: Option<Hold>,
}

impl Pause {
    /// Returns the pause for the policy's own wait.
    #[inline(always)]
    pub fn retry(wait: Duration) -> Self {
        Self { wait, held: None }
    }

    /// Returns the length of the pause.
    #[inline(always)]
    pub fn wait(self) -> Duration {
        self.wait
    }
}

/// A call's `cancel` and `control`, borrowed for one wait.
pub struct Interrupts<'a, C> {
    cancel: C,
    #[cfg(feature = "control")]
    control: Option<Pin<&'a mut ControlHandle>>,
    lifetime: PhantomData<&'a ()>,
}

impl Interrupts<'_, Pending<()>> {
    /// Returns the interrupts of a call that has no `cancel`.
    #[inline(always)]
    pub fn uncancellable() -> Self {
        Self::new(pending())
    }
}

impl<'a, C: Future<Output = ()> + Unpin> Interrupts<'a, C> {
    /// Wraps `cancel`, which must stay ready once it has finished.
    #[inline(always)]
    pub fn new(cancel: C) -> Self {
        Self {
            cancel,
            #[cfg(feature = "control")]
            control: None,
            lifetime: PhantomData,
        }
    }

    /// Adds the call's control.
    #[cfg(feature = "control")]
    #[inline(always)]
    pub fn control(self, control: Option<Pin<&'a mut ControlHandle>>) -> Self {
        Self { control, ..self }
    }

    /// Shows that a wait begins, after this many attempts.
    #[cfg_attr(not(feature = "control"), allow(unused_variables))]
    #[inline(always)]
    pub(crate) fn show(&mut self, attempts: u32, pause: Pause) {
        #[cfg(feature = "control")]
        if let Some(control) = &mut self.control {
            control.as_mut().show_waiting(attempts, pause);
        }
    }

    /// Runs `sleep`, unless one of these ends it first.
    #[inline(always)]
    pub(crate) fn around<S: IntoFuture>(self, sleep: S) -> Wait<'a, C, S::IntoFuture> {
        Wait { interrupts: self, sleep: sleep.into_future() }
    }

    /// Is ready with `Ok` if a control has ended the wait early, and with `Err` if the call is cancelled.
    #[inline(always)]
    pub(crate) fn poll(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), Stop>> {
        if Pin::new(&mut self.cancel).poll(cx).is_ready() {
            return Poll::Ready(Err(Stop::for_now(GiveUp::Cancelled, Duration::ZERO)));
        }
        #[cfg(feature = "control")]
        if let Some(control) = &mut self.control {
            return control.as_mut().poll_retry_now(cx).map(Ok);
        }
        Poll::Pending
    }
}

pin_project_lite::pin_project! {
    /// A wait that can be interrupted. It is written by hand because an `async fn` would store the timer
    /// twice.
    pub struct Wait<'a, C, S> {
        interrupts: Interrupts<'a, C>,
        #[pin]
        sleep: S,
    }
}

impl<C: Future<Output = ()> + Unpin, S: Future> Future for Wait<'_, C, S> {
    type Output = Result<(), Stop>;

    #[inline]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let this = self.project();
        match this.interrupts.poll(cx) {
            Poll::Pending => this.sleep.poll(cx).map(|_| Ok(())),
            ended => ended,
        }
    }
}
