//! The option `cancel`: a future that ends the call's waits.

use core::pin::Pin;
use core::task::{Context, Poll, Waker, ready};

pin_project_lite::pin_project! {
    /// A future that stays ready once the user's has finished.
    pub struct Cancel<F> {
        // This becomes `None` once the user's future has finished, since a finished future must not be polled
        // again.
        #[pin]
        signal: Option<F>,
    }
}

impl<F: Future> Cancel<F> {
    /// Watches `signal`.
    pub fn new(signal: F) -> Self {
        Self { signal: Some(signal) }
    }

    /// Whether it has finished by now.
    pub fn has_finished(self: Pin<&mut Self>) -> bool {
        self.poll(&mut Context::from_waker(Waker::noop())).is_ready()
    }
}

impl<F: Future> Future for Cancel<F> {
    type Output = ();

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        let mut signal = self.project().signal;
        if let Some(signal) = signal.as_mut().as_pin_mut() {
            ready!(signal.poll(cx));
        }
        signal.set(None);
        Poll::Ready(())
    }
}
