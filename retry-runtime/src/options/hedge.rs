//! The option `hedge`: runs a second attempt beside a slow one.

use core::pin::Pin;
use core::task::{Context as TaskContext, Poll};
use core::time::Duration;

use crate::Context;
use crate::engine::{
    Attempt, AttemptNotes, Call, CallSite, FailedAttempt, HistorySlot, Interrupts, OptionRefs, OtherAttempt,
    Writes,
};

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
        F: Future<Output = (T, AttemptNotes)>,
        Judge: FnMut(&T, AttemptNotes) -> Option<FailedAttempt>,
    {
        Self { cancel, context, start, judge }
    }
}

impl<M: HistorySlot> Call<M> {
    /// Runs an attempt, and a second beside it if the first has no result after `delay`. Gives the outcome
    /// that decides the call, and drops the other attempt.
    #[inline(always)]
    pub fn hedged<'a, C, D: IntoFuture, F, Start: FnMut(Attempt<'a>) -> F, Judge>(
        &'a mut self,
        site: &'a CallSite,
        options: OptionRefs<'a>,
        (delay, timer): (Duration, impl FnOnce(Duration) -> D),
        mut hedge: Hedge<'a, C, Start, Judge>,
    ) -> Hedged<'a, M, C, impl Future, F, Start, Judge> {
        // A hedge adds to the count, so even a first attempt may end with a count to restart.
        self.note_start(site);
        let before = Writes::total();
        let first = (hedge.start)(self.attempt(site));
        Hedged {
            // The timer starts when the first attempt has to wait, so one that is ready at once needs none.
            delay: async move { timer(delay).await },
            // A run-time value of zero would double every call, and so starts no hedge.
            may_hedge: !delay.is_zero() && !has_written(before, site, options.context),
            first: Some(first),
            second: None,
            other_attempt: None,
            call: self,
            site,
            options,
            hedge,
        }
    }
}

/// Whether an attempt has begun a write that another must not repeat, since the total was `before`.
#[inline(always)]
fn has_written(before: Writes, site: &CallSite, context: Option<&Context>) -> bool {
    Writes::since(before).forbid_repeat(site, context, false)
}

/// One of the two attempts.
enum Which {
    First,
    Hedge,
}

pin_project_lite::pin_project! {
    /// The future of a hedged attempt. It is written by hand because an `async fn` would store most of it
    /// twice.
    pub struct Hedged<'a, M: HistorySlot, C, D, F, Start, Judge> {
        call: &'a mut Call<M>,
        site: &'a CallSite,
        options: OptionRefs<'a>,
        hedge: Hedge<'a, C, Start, Judge>,
        #[pin]
        delay: D,
        may_hedge: bool,
        #[pin]
        first: Option<F>,
        #[pin]
        second: Option<F>,
        other_attempt: Option<OtherAttempt>,
    }
}

impl<'a, M, C, D, F, Start, Judge, T> Future for Hedged<'a, M, C, D, F, Start, Judge>
where
    M: HistorySlot,
    C: Future<Output = ()> + Unpin,
    D: Future,
    F: Future<Output = (T, AttemptNotes)>,
    Start: FnMut(Attempt<'a>) -> F,
    Judge: FnMut(&T, AttemptNotes) -> Option<FailedAttempt>,
{
    type Output = (T, AttemptNotes);

    #[inline(always)]
    fn poll(mut self: Pin<&mut Self>, cx: &mut TaskContext<'_>) -> Poll<(T, AttemptNotes)> {
        let this = self.as_mut().project();
        // Until the hedge is due, the first attempt runs alone and needs none of the work below.
        let before = Writes::total();
        match this.first.as_pin_mut().filter(|_| *this.may_hedge).map(|first| first.poll(cx)) {
            Some(Poll::Ready(ended)) => Poll::Ready(ended),
            Some(Poll::Pending) => {
                *this.may_hedge = !has_written(before, this.site, this.options.context);
                self.poll_in_turn(&[Which::Hedge], cx)
            }
            None => self.poll_in_turn(&[Which::First, Which::Hedge], cx),
        }
    }
}

impl<'a, M, C, D, F, Start, Judge, T> Hedged<'a, M, C, D, F, Start, Judge>
where
    M: HistorySlot,
    C: Future<Output = ()> + Unpin,
    D: Future,
    F: Future<Output = (T, AttemptNotes)>,
    Start: FnMut(Attempt<'a>) -> F,
    Judge: FnMut(&T, AttemptNotes) -> Option<FailedAttempt>,
{
    /// Polls these attempts in order. Before it polls the hedge, it starts the hedge if that is due.
    #[inline(never)]
    fn poll_in_turn(
        self: Pin<&mut Self>,
        attempts: &[Which],
        cx: &mut TaskContext<'_>,
    ) -> Poll<(T, AttemptNotes)> {
        let mut this = self.project();
        for is_hedge in attempts.iter().map(|which| matches!(which, Which::Hedge)) {
            let is_due = is_hedge && *this.may_hedge && this.delay.as_mut().poll(cx).is_ready();
            let before = Writes::total();
            if is_due {
                *this.may_hedge = false;
                if this.hedge.cancel.poll(cx).is_pending() {
                    this.second
                        .set(this.call.begin_hedge(this.site, this.options).map(&mut this.hedge.start));
                }
            }
            let (own, other, context) = match is_hedge {
                false => (&mut this.first, &mut this.second, this.options.context),
                true => (&mut this.second, &mut this.first, this.hedge.context),
            };
            let Some(polled) = own.as_mut().as_pin_mut().map(|attempt| attempt.poll(cx)) else { continue };
            // Once an attempt has called `stop_retrying` or begun a write, the other is dropped. Otherwise it
            // could show the same output or make the same write.
            let must_be_alone =
                context.is_some_and(Context::is_stopped) || has_written(before, this.site, context);
            if must_be_alone && other.is_some() {
                other.set(None);
                this.call.note_effect();
            }
            let contexts = this.options.context.zip(this.hedge.context);
            if let Some((first, second)) = contexts {
                first.take_over_reliance(second);
            }
            let Poll::Ready((outcome, notes)) = polled else { continue };
            own.set(None);
            if let Some((first, second)) = contexts {
                first.take_over(second);
            }
            if other.is_some() {
                let failure = (this.hedge.judge)(&outcome, notes);
                if let Some(other_attempt) =
                    failure.and_then(|it| this.call.on_hedged_failure(this.site, this.options, &it))
                {
                    *this.other_attempt = Some(other_attempt);
                    continue;
                }
                this.call.note_effect();
            }
            return Poll::Ready((
                outcome,
                AttemptNotes { other_attempt: this.other_attempt.unwrap_or(OtherAttempt::NOTHING), ..notes },
            ));
        }
        Poll::Pending
    }
}
