//! `inner_retries = false`: a flag that is up only while the outer function's attempt is being polled.

use std::cell::Cell;
use std::pin::Pin;
use std::task::{Context, Poll};

thread_local! {
    static INNER: Cell<bool> = const { Cell::new(false) };
}

#[inline]
pub(super) fn is_inner() -> bool {
    INNER.get()
}

/// Runs `attempt` so that annotated functions inside it make one attempt each.
pub fn without_inner_retries_blocking<T>(attempt: impl FnOnce() -> T) -> T {
    /// A guard, so that a panic lowers the flag too.
    struct Restore(bool);

    impl Drop for Restore {
        #[inline]
        fn drop(&mut self) {
            INNER.set(self.0);
        }
    }

    let _restore = Restore(INNER.replace(true));
    attempt()
}

/// The same for a future.
pub fn without_inner_retries<F: Future>(attempt: F) -> WithoutInnerRetries<F> {
    WithoutInnerRetries { attempt }
}

pin_project_lite::pin_project! {
    pub struct WithoutInnerRetries<F> {
        #[pin]
        attempt: F,
    }
}

impl<F: Future> Future for WithoutInnerRetries<F> {
    type Output = F::Output;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<F::Output> {
        without_inner_retries_blocking(|| self.project().attempt.poll(cx))
    }
}
