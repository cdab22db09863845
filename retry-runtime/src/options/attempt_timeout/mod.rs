//! The option `attempt_timeout`: how long an attempt may run, and the future that enforces that.

mod timed_out;

use core::pin::Pin;
use core::task::{Context as TaskContext, Poll};
use core::time::Duration;

pub use self::timed_out::TimedOut;
use crate::Context;
use crate::engine::{Attempt, Deadline};

/// The resolution of a timer. An attempt that is short of its full time by less than this counts as having
/// had all of it, because even a first attempt starts a little late.
const TIMER_STEP: Duration = Duration::from_millis(1);

/// A function's own options that limit an attempt, beside its policy's deadline.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs, reason = "each field is the option of its name")]
pub struct TimeLimits {
    pub attempt_timeout: Duration,
    pub within: Option<Duration>,
}

impl TimeLimits {
    /// Returns the limit for `attempt`. A limit is kept as the `TimedOut` that passing it will give.
    #[inline]
    pub fn for_attempt(self, attempt: &Attempt<'_>) -> TimedOut {
        self.until(&attempt.deadline)
    }

    /// Returns an error for a write that has no time left. Such a write is not begun, since dropping it at
    /// once would leave its effect unknown.
    #[inline]
    pub fn no_time_left(self, attempt: &Attempt<'_>) -> Option<TimedOut> {
        (!attempt.site.idempotent).then(|| self.for_attempt(attempt)).filter(|limit| limit.after().is_zero())
    }

    /// Returns the limit for a recovery, which gets the whole `attempt_timeout` whatever the deadline. If a
    /// recovery were dropped half-way, the server might have replaced a token that the client then never
    /// learns.
    #[inline]
    pub fn for_recovery(self) -> TimedOut {
        TimedOut::new(self.attempt_timeout, false)
    }

    /// Returns a new limit that runs from now, if the attempt has made progress since this was last asked.
    #[inline]
    pub fn after_progress(self, context: &Context) -> Option<TimedOut> {
        context.take_fresh_progress().then(|| self.until(context.deadline()))
    }

    #[inline]
    fn until(self, deadline: &Deadline) -> TimedOut {
        match deadline.remaining_for_attempt() {
            Some(left) if left < self.attempt_timeout => {
                let own = [deadline.length(), self.within].into_iter().flatten();
                let for_a_first_attempt = own.fold(self.attempt_timeout, Duration::min);
                TimedOut::new(left, left.saturating_add(TIMER_STEP) <= for_a_first_attempt)
            }
            _ => TimedOut::new(self.attempt_timeout, false),
        }
    }
}

/// Runs `attempt`, and gives `error` instead if `timer` finishes first. On a tie, `attempt` wins.
///
/// Whenever the attempt is pending, `restart` may replace the error and the timer.
#[inline(always)]
pub fn timeout<T: IntoFuture, R: FnMut() -> Option<(TimedOut, T)>, F: Future>(
    error: TimedOut,
    timer: impl FnOnce(Duration) -> T,
    restart: R,
    attempt: F,
) -> Timeout<T::IntoFuture, R, F> {
    Timeout { error, timer: timer(error.after()).into_future(), restart, attempt, has_started: false }
}

pin_project_lite::pin_project! {
    /// The future of [`timeout`]. It is written by hand because an `async fn` would store the attempt twice.
    pub struct Timeout<T, R, F> {
        error: TimedOut,
        #[pin]
        timer: T,
        restart: R,
        #[pin]
        attempt: F,
        has_started: bool,
    }
}

impl<T: IntoFuture, R: FnMut() -> Option<(TimedOut, T)>, F: Future> Future for Timeout<T::IntoFuture, R, F> {
    type Output = Result<F::Output, TimedOut>;

    #[inline]
    fn poll(self: Pin<&mut Self>, cx: &mut TaskContext<'_>) -> Poll<Self::Output> {
        let mut this = self.project();
        // The timer is polled first. A busy attempt may use up tokio's cooperative budget, and the timer
        // would then stay pending. The first poll is the exception, so that an attempt that is ready at once
        // registers no timer.
        let mut has_fired = (*this.has_started).then(|| this.timer.as_mut().poll(cx).is_ready());
        if let Poll::Ready(output) = this.attempt.poll(cx) {
            return Poll::Ready(Ok(output));
        }
        *this.has_started = true;
        if let Some((error, timer)) = (this.restart)() {
            this.timer.set(timer.into_future());
            (*this.error, has_fired) = (error, None);
        }
        match has_fired.unwrap_or_else(|| this.timer.poll(cx).is_ready()) {
            true => Poll::Ready(Err(*this.error)),
            false => Poll::Pending,
        }
    }
}
