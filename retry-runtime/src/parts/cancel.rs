//! `cancel`.

use core::pin::Pin;
use core::task::{Context, Poll, Waker, ready};
use core::time::Duration;

use crate::GiveUp;
use crate::protocol::{Failure, Part, Site, Stop};

pin_project_lite::pin_project! {
    /// Ends the call, between attempts, once a future has finished.
    pub struct Cancel<F> {
        // Empty from then on, since a future must not be polled again.
        #[pin]
        signal: Option<F>,
    }
}

impl<F: Future> Cancel<F> {
    /// Watches `signal`.
    pub fn new(signal: F) -> Self {
        Self { signal: Some(signal) }
    }
}

impl<F: Future> Part for Pin<&mut Cancel<F>> {
    fn review(&mut self, _: &Site, failure: &mut Failure) {
        if self.poll_wait(&mut Context::from_waker(Waker::noop())).is_ready() {
            failure.veto = Some(GiveUp::Cancelled);
        }
    }

    fn poll_wait(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), Stop>> {
        let mut signal = self.as_mut().project().signal;
        if let Some(signal) = signal.as_mut().as_pin_mut() {
            ready!(signal.poll(cx));
        }
        signal.set(None);
        Poll::Ready(Err(Stop::for_now(GiveUp::Cancelled, Duration::ZERO)))
    }
}
