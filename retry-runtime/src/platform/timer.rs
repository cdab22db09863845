//! The default timer, on tokio.

use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use tokio::time::{Instant, Sleep, sleep_until};

use super::clock::FURTHEST;

/// Returns a timer that finishes after `time` from now. No test skips it.
///
/// It registers with tokio only when it is first polled, so an attempt that is ready at once does not pay for
/// that.
#[inline(always)]
pub fn timer(time: Duration) -> Timer {
    Timer::Unset { start: Instant::now(), time }
}

pin_project_lite::pin_project! {
    /// The future of [`timer`].
    #[project = Projected]
    #[allow(missing_docs, reason = "the macro allows no docs on fields")]
    pub enum Timer {
        Unset { start: Instant, time: Duration },
        Set { #[pin] sleep: Sleep },
    }
}

impl Future for Timer {
    type Output = ();

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        loop {
            let sleep = match self.as_mut().project() {
                Projected::Unset { start, time } => sleep_until(*start + FURTHEST.min(*time)),
                Projected::Set { sleep } => return sleep.poll(cx),
            };
            self.set(Self::Set { sleep });
        }
    }
}
