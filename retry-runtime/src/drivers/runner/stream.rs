//! A stream that opens again where it broke off.

use std::ops::ControlFlow;
use std::pin::Pin;
use std::sync::{Mutex, PoisonError};
use std::task::{Context, Poll};
use std::time::Duration;

use futures_util::stream::{FusedStream, Stream, StreamExt, unfold};

use super::Runner;
use super::extras::{MakeTimer, Readiness};
use super::runner_call::RunnerCall;
use crate::engine::{AttemptNotes, FailedAttempt};
use crate::options::within::Within;

#[cfg(feature = "tokio")]
impl crate::Policy {
    /// Follows a stream through its transient errors, opening it again from a cursor.
    ///
    /// `open` gets a clone of the cursor, and `advance` moves the cursor for each item. An item is
    /// [progress](crate::Context::progress), so `max_attempts` limits the failures in a row. With
    /// `reset_after`, items restart the count only once the connection has lasted that long.
    ///
    /// The stream ends when the open stream ends, unless a runner says [`reopen`](Runner::reopen). If the
    /// policy gives up, it yields the last error once and then ends.
    ///
    /// ```
    /// use futures_util::{TryStreamExt, stream};
    /// use retry_runtime::Policy;
    /// use std::io;
    ///
    /// async fn events_after(last: u32) -> io::Result<impl stream::Stream<Item = io::Result<u32>>> {
    ///     let broken = Err(io::ErrorKind::ConnectionReset.into());
    ///     Ok(stream::iter(if last < 3 { vec![Ok(last + 1), broken] } else { vec![] }))
    /// }
    ///
    /// # #[tokio::main(flavor = "current_thread", start_paused = true)] async fn main() -> io::Result<()> {
    /// let events = Policy::network().build().stream(0, events_after, |last, event| *last = *event);
    /// assert_eq!(events.try_collect::<Vec<_>>().await?, [1, 2, 3]);
    /// # Ok(()) }
    /// ```
    #[cfg_attr(feature = "testing", track_caller)]
    pub fn stream<'a, C, T, E, Opened, F, O, A>(
        &self,
        cursor: C,
        open: O,
        advance: A,
    ) -> impl FusedStream<Item = Result<T, E>> + Unpin + use<'a, C, T, E, Opened, F, O, A>
    where
        C: Clone,
        E: crate::Transient + 'a,
        O: FnMut(C) -> F,
        F: Future<Output = Result<Opened, E>>,
        Opened: Stream<Item = Result<T, E>>,
        A: FnMut(&mut C, &T),
    {
        let runner: Runner<'a, E> = self.runner();
        runner.stream(cursor, open, advance)
    }
}

impl<'a, E, S: MakeTimer> Runner<'a, E, (), S> {
    /// Opens a [`stream`](Self::stream) again when it ends cleanly, after the policy's wait.
    ///
    /// Such an end counts as a failure, so a server that closes each connection at once is called ever more
    /// rarely. It spends no token, and a breaker takes it for a success. If the policy gives up at one, the
    /// stream just ends. A hook that takes an error is not called for it;
    /// [`on_retry_async`](Self::on_retry_async) and its twin are.
    pub fn reopen(self) -> Self {
        self.with(|options| options.reopens = true)
    }

    /// [`Policy::stream`](crate::Policy::stream) with this runner's options.
    ///
    /// `attempt_timeout` limits the opening, and then the time to each item. `hedge` is for the opening. The
    /// first item of each connection is a success to a budget and a breaker.
    ///
    /// # Panics
    ///
    /// As [`run`](Self::run) does.
    #[track_caller]
    pub fn stream<C, T, Opened, F, O, A>(
        self,
        cursor: C,
        open: O,
        advance: A,
    ) -> impl FusedStream<Item = Result<T, E>> + Unpin + use<'a, E, S, C, T, Opened, F, O, A>
    where
        C: Clone,
        O: FnMut(C) -> F,
        F: Future<Output = Result<Opened, E>>,
        Opened: Stream<Item = Result<T, E>>,
        A: FnMut(&mut C, &T),
    {
        // Opening the stream again is the purpose, whatever request that takes.
        let runner = self.checked().with(|options| options.site.repeats_requests = true);
        // The deadline runs from the first poll.
        let start = futures_util::stream::once(async move {
            let reopening = ReopeningStream {
                runner_call: RunnerCall::start(runner.options, runner.timer),
                cursor,
                open,
                advance,
                opened: None,
            };
            unfold(Some(Box::new(reopening)), |reopening| async move {
                let mut reopening = reopening?;
                let item = Within::new(reopening.runner_call.deadline, reopening.next()).await?;
                let goes_on = item.is_ok();
                Some((item, goes_on.then_some(reopening)))
            })
        });
        SyncStream(Mutex::new(Box::pin(start.flatten().fuse())))
    }
}

/// Makes a stream that is `Send` also `Sync`, which a library's public stream type often has to be.
struct SyncStream<S>(Mutex<S>);

impl<S: Stream + Unpin> Stream for SyncStream<S> {
    type Item = S::Item;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<S::Item>> {
        self.0.get_mut().unwrap_or_else(PoisonError::into_inner).poll_next_unpin(cx)
    }
}

impl<S: FusedStream + Unpin> FusedStream for SyncStream<S> {
    fn is_terminated(&self) -> bool {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).is_terminated()
    }
}

struct ReopeningStream<'a, E, S, C, Opened, O, A> {
    runner_call: RunnerCall<'a, E, S>,
    cursor: C,
    open: O,
    advance: A,
    /// The stream that is open, and what has been seen of its attempt so far.
    opened: Option<(Pin<Box<Opened>>, AttemptNotes)>,
}

impl<E, S: MakeTimer, C: Clone, Opened, O, A> ReopeningStream<'_, E, S, C, Opened, O, A> {
    async fn next<T, F>(&mut self) -> Option<Result<T, E>>
    where
        O: FnMut(C) -> F,
        F: Future<Output = Result<Opened, E>>,
        Opened: Stream<Item = Result<T, E>>,
        A: FnMut(&mut C, &T),
    {
        let Self { runner_call, cursor, open, advance, opened } = self;
        let stopped = loop {
            let mut failed = None;
            if let Some((stream, so_far)) = opened {
                let more = async { stream.next().await.transpose() };
                let (next, notes) = match runner_call.go_on(so_far, more).await {
                    Ok(ended) => ended,
                    Err(cut) => {
                        runner_call.on_cut(cut);
                        runner_call.options.option_state.refs().give_probe_back(&runner_call.options.site);
                        *opened = None;
                        continue;
                    }
                };
                *so_far = AttemptNotes {
                    inner: so_far.inner.plus(notes.inner),
                    has_items: so_far.has_items,
                    ..notes
                };
                match next {
                    Ok(Some(item)) => {
                        if !std::mem::replace(&mut so_far.has_items, true) {
                            runner_call.record_success();
                        }
                        advance(cursor, &item);
                        return Some(Ok(item));
                    }
                    Ok(None) if runner_call.options.reopens => {
                        (failed, *opened) = (Some((Ok(()), FailedAttempt::end_of_stream(*so_far))), None);
                    }
                    Ok(None) => {
                        runner_call.succeed(so_far.has_items);
                        return None;
                    }
                    Err(error) => {
                        let failure = runner_call.judge(&error, *so_far);
                        (failed, *opened) = (Some((Err(error), failure)), None);
                    }
                }
            }
            let (open, cursor) = (&mut *open, &mut *cursor);
            match runner_call.retry(failed, &mut AnyStream, &mut move |_| open(C::clone(cursor))).await {
                Ok((stream, notes)) => *opened = Some((Box::pin(stream), notes)),
                Err(stopped) => break stopped,
            }
        };
        let (unsuccessful, ending) = runner_call.give_up(stopped).await;
        Some(runner_call.map_err(Err(unsuccessful.err()?), ending.info))
    }
}

/// Treats every stream that has opened as ready. The only failure without an error is a stream's clean end.
struct AnyStream;

impl<T> Readiness<T> for AnyStream {
    const OPENS_STREAM: bool = true;

    type Unready = ();

    fn hint_if_unready(&mut self, _: &T) -> Option<Option<Duration>> {
        None
    }

    fn check(&mut self, value: T) -> ControlFlow<T, ((), Option<Duration>)> {
        ControlFlow::Break(value)
    }

    fn settle_for((): ()) -> T {
        unreachable!("a stream that gives up has no value to give")
    }
}
