//! The option `hedge`: runs a second attempt beside a slow one.

use core::pin::Pin;
use core::task::{Context as TaskContext, Poll};
use core::time::Duration;

use crate::Context;
use crate::protocol::{Attempt, Beside, Call, Failure, Interrupts, Memory, Seen, Shared, Site};

/// What a second attempt needs.
pub struct Hedge<'a, C, Start, Judge> {
    /// No hedge starts once the call is cancelled.
    cancel: Interrupts<'a, C>,
    /// The hedge's own context, if the function has `context`.
    context: Option<&'a Context>,
    /// Starts either attempt.
    start: Start,
    /// Says whether an outcome is a failure. It is asked only while both attempts run.
    judge: Judge,
}

impl<'a, C, Start, Judge> Hedge<'a, C, Start, Judge> {
    /// Collects the parts. The bounds are here so that the compiler can infer the closures' types.
    #[inline(always)]
    pub fn new<T, F>(
        cancel: Interrupts<'a, C>,
        context: Option<&'a Context>,
        start: Start,
        judge: Judge,
    ) -> Self
    where
        Start: FnMut(Attempt<'a>) -> F,
        F: Future<Output = (T, Seen)>,
        Judge: FnMut(&T, Seen) -> Option<Failure>,
    {
        Self { cancel, context, start, judge }
    }
}

impl<M: Memory> Call<M> {
    /// Runs an attempt, and a second beside it if the first has no result after `delay`. Gives the outcome
    /// that decides the call, and drops the other attempt.
    #[inline(always)]
    pub fn hedged<'a, C, D: IntoFuture, F, Start: FnMut(Attempt<'a>) -> F, Judge>(
        &'a mut self,
        site: &'a Site,
        shared: Shared<'a>,
        (delay, timer): (Duration, impl FnOnce(Duration) -> D),
        mut hedge: Hedge<'a, C, Start, Judge>,
    ) -> Hedged<'a, M, C, impl Future, F, Start, Judge> {
        Hedged {
            // The timer starts when the first attempt has to wait, so one that is ready at once needs none.
            delay: async move { timer(delay).await },
            // A run-time value of zero would double every call, and so starts no hedge.
            may_hedge: !delay.is_zero(),
            first: Some((hedge.start)(self.attempt(site))),
            second: None,
            beside: None,
            call: self,
            site,
            shared,
            hedge,
        }
    }
}

/// One of the two attempts.
enum Which {
    First,
    Hedge,
}

pin_project_lite::pin_project! {
    /// The future of a hedged attempt. It is written by hand because an `async fn` would store most of it
    /// twice.
    pub struct Hedged<'a, M: Memory, C, D, F, Start, Judge> {
        call: &'a mut Call<M>,
        site: &'a Site,
        shared: Shared<'a>,
        hedge: Hedge<'a, C, Start, Judge>,
        #[pin]
        delay: D,
        may_hedge: bool,
        #[pin]
        first: Option<F>,
        #[pin]
        second: Option<F>,
        beside: Option<Beside>,
    }
}

impl<'a, M, C, D, F, Start, Judge, T> Future for Hedged<'a, M, C, D, F, Start, Judge>
where
    M: Memory,
    C: Future<Output = ()> + Unpin,
    D: Future,
    F: Future<Output = (T, Seen)>,
    Start: FnMut(Attempt<'a>) -> F,
    Judge: FnMut(&T, Seen) -> Option<Failure>,
{
    type Output = (T, Seen);

    #[inline(always)]
    fn poll(mut self: Pin<&mut Self>, cx: &mut TaskContext<'_>) -> Poll<(T, Seen)> {
        let this = self.as_mut().project();
        // Until the hedge is due, the first attempt runs alone and needs none of the work below.
        match this.first.as_pin_mut().filter(|_| *this.may_hedge).map(|first| first.poll(cx)) {
            Some(Poll::Ready(ended)) => Poll::Ready(ended),
            Some(Poll::Pending) => self.poll_in_turn(&[Which::Hedge], cx),
            None => self.poll_in_turn(&[Which::First, Which::Hedge], cx),
        }
    }
}

impl<'a, M, C, D, F, Start, Judge, T> Hedged<'a, M, C, D, F, Start, Judge>
where
    M: Memory,
    C: Future<Output = ()> + Unpin,
    D: Future,
    F: Future<Output = (T, Seen)>,
    Start: FnMut(Attempt<'a>) -> F,
    Judge: FnMut(&T, Seen) -> Option<Failure>,
{
    /// Polls these attempts in order. Before it polls the hedge, it starts the hedge if that is due.
    #[inline(never)]
    fn poll_in_turn(self: Pin<&mut Self>, attempts: &[Which], cx: &mut TaskContext<'_>) -> Poll<(T, Seen)> {
        let mut this = self.project();
        for is_hedge in attempts.iter().map(|which| matches!(which, Which::Hedge)) {
            if is_hedge && *this.may_hedge && this.delay.as_mut().poll(cx).is_ready() {
                *this.may_hedge = false;
                if this.hedge.cancel.poll(cx).is_pending() {
                    this.second.set(this.call.begin_hedge(this.site, this.shared).map(&mut this.hedge.start));
                }
            }
            let (own, other, context) = match is_hedge {
                false => (&mut this.first, &mut this.second, this.shared.context),
                true => (&mut this.second, &mut this.first, this.hedge.context),
            };
            let Some(polled) = own.as_mut().as_pin_mut().map(|attempt| attempt.poll(cx)) else { continue };
            // Once an attempt has called `stop_retrying`, the other is dropped. Otherwise the user could see
            // the same output twice.
            if other.is_some() && context.is_some_and(Context::is_stopped) {
                other.set(None);
                this.call.note_effect();
            }
            let Poll::Ready((outcome, seen)) = polled else { continue };
            own.set(None);
            if let Some((first, second)) = this.shared.context.zip(this.hedge.context) {
                first.take_over(second);
            }
            if other.is_some() {
                let failure = (this.hedge.judge)(&outcome, seen);
                if let Some(beside) =
                    failure.and_then(|it| this.call.on_hedged_failure(this.site, this.shared, &it))
                {
                    *this.beside = Some(beside);
                    continue;
                }
                this.call.note_effect();
            }
            return Poll::Ready((outcome, Seen { beside: this.beside.unwrap_or(Beside::NOTHING), ..seen }));
        }
        Poll::Pending
    }
}
