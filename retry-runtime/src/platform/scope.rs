//! What a call inherits from its callers. Each value is set only while the caller is being polled.

use std::cell::Cell;
use std::pin::Pin;
use std::task::{Context, Poll};

thread_local! {
    static INNER: Cell<bool> = const { Cell::new(false) };
}

/// Whether a caller further out has `inner_retries = false`.
#[inline]
pub(crate) fn is_inner() -> bool {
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
    without_inner_retries_if(true, attempt)
}

pub(crate) fn without_inner_retries_if<F: Future>(is_on: bool, attempt: F) -> WithoutInnerRetries<F> {
    WithoutInnerRetries { is_on, attempt }
}

pin_project_lite::pin_project! {
    pub struct WithoutInnerRetries<F> {
        is_on: bool,
        #[pin]
        attempt: F,
    }
}

impl<F: Future> Future for WithoutInnerRetries<F> {
    type Output = F::Output;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<F::Output> {
        let this = self.project();
        if *this.is_on {
            without_inner_retries_blocking(|| this.attempt.poll(cx))
        } else {
            this.attempt.poll(cx)
        }
    }
}
