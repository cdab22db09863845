//! `hedge`.

use core::future::poll_fn;
use core::ops::Deref;
use core::pin::pin;
use core::task::Poll;
use core::time::Duration;

use crate::Context;
use crate::protocol::{Attempt, Call, Failure, Memory, Part, Site};

/// Runs an attempt, and a second beside it if `delay` finishes first. Gives the outcome that decides.
///
/// While both run, `judge` says whether an outcome is a failure. The loser is dropped unseen.
pub async fn hedged<'a, M: Memory, F: Future>(
    call: &mut Call<M>,
    site: &'a Site,
    mut parts: impl Part,
    delay: impl IntoFuture,
    mut start: impl FnMut(Attempt<'a>) -> F,
    mut judge: impl FnMut(&F::Output) -> Option<Failure>,
) -> F::Output {
    let mut delay = pin!(Some(delay.into_future()));
    let mut attempts = [pin!(Some(start(call.attempt(site)))), pin!(None)];
    poll_fn(|cx| {
        for index in [0, 1] {
            if index == 1 && delay.as_mut().as_pin_mut().is_some_and(|delay| delay.poll(cx).is_ready()) {
                delay.set(None);
                // A call that is cancelled starts nothing new.
                if parts.poll_wait(cx).is_pending() {
                    attempts[1].set(call.hedge(site, &mut parts).map(&mut start));
                }
            }
            let Some(Poll::Ready(outcome)) =
                attempts[index].as_mut().as_pin_mut().map(|attempt| attempt.poll(cx))
            else {
                continue;
            };
            attempts[index].set(None);
            match attempts[1 - index].is_some().then(|| judge(&outcome)).flatten() {
                Some(mut failure) if failure.verdict.is_retryable() => parts.review(site, &mut failure),
                _ => return Poll::Ready(outcome),
            }
        }
        Poll::Pending
    })
    .await
}

/// Keeps the hint of the attempt that failed first, for the wait after the other.
#[derive(Debug, Default)]
pub struct Hedge(Option<Duration>);

impl Part for Hedge {
    fn begin(&mut self, _: &Attempt<'_>) {
        self.0 = None;
    }

    fn review(&mut self, _: &Site, failure: &mut Failure) {
        *failure = failure.hint(self.0);
        self.0 = failure.verdict.hint;
    }
}

/// The context of one of two attempts that run side by side.
#[derive(Debug)]
pub struct Fork<'a> {
    own: Context,
    origin: &'a Context,
}

impl<'a> Fork<'a> {
    /// A copy of `origin` with the number of `attempt`.
    pub fn new(origin: &'a Context, attempt: &Attempt<'_>) -> Self {
        Self { own: origin.fork(attempt), origin }
    }
}

impl Deref for Fork<'_> {
    type Target = Context;

    fn deref(&self) -> &Context {
        &self.own
    }
}

impl Drop for Fork<'_> {
    fn drop(&mut self) {
        self.origin.join(&self.own);
    }
}
