//! A stream that opens again where it broke off.

use std::pin::Pin;

use futures_util::stream::{FusedStream, Stream, StreamExt, unfold};

use super::Runner;
use super::extras::Timer;
use super::session::Session;

#[cfg(feature = "tokio")]
impl crate::Policy {
    /// Follows a stream through its transient errors, opening it again from a cursor.
    ///
    /// `open` gets a clone of the cursor, and `advance` moves it for each item. An item is
    /// [progress](crate::Context::progress), so the limit is on failures in a row. The stream ends when the one
    /// that is open does. If the policy gives up, it yields the last error once and then ends.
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

impl<'a, E, S: Timer> Runner<'a, E, (), S> {
    /// [`Policy::stream`](crate::Policy::stream) with this runner's options.
    ///
    /// `attempt_timeout` limits the opening, and then the time to each item. `hedge` is for the opening. The first
    /// item of each connection is a success to a budget and a breaker.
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
        // The deadline runs from the first poll.
        let start = futures_util::stream::once(async move {
            let follower = Follower {
                session: Session::start(self.options, self.timer),
                cursor,
                open,
                advance,
                opened: None,
                has_answered: false,
            };
            unfold(Some(Box::new(follower)), |follower| async move {
                let mut follower = follower?;
                let item = follower.session.scope.around(follower.next()).await?;
                let goes_on = item.is_ok();
                Some((item, goes_on.then_some(follower)))
            })
        });
        Box::pin(start.flatten().fuse())
    }
}

struct Follower<'a, E, S, C, Opened, O, A> {
    session: Session<'a, E, S>,
    cursor: C,
    open: O,
    advance: A,
    opened: Option<Pin<Box<Opened>>>,
    /// The stream that is open has given an item.
    has_answered: bool,
}

impl<E, S: Timer, C: Clone, Opened, O, A> Follower<'_, E, S, C, Opened, O, A> {
    async fn next<T, F>(&mut self) -> Option<Result<T, E>>
    where
        O: FnMut(C) -> F,
        F: Future<Output = Result<Opened, E>>,
        Opened: Stream<Item = Result<T, E>>,
        A: FnMut(&mut C, &T),
    {
        let Self { session, cursor, open, advance, opened, has_answered } = self;
        let stopped = loop {
            let fault = if let Some(stream) = opened {
                match session.go_on(async { stream.next().await.transpose() }).await {
                    Ok(Some(item)) => {
                        if !std::mem::replace(has_answered, true) {
                            session.contexts.own.progress();
                            session.answered();
                        }
                        advance(cursor, &item);
                        return Some(Ok(item));
                    }
                    Ok(None) => {
                        session.succeed(*has_answered);
                        return None;
                    }
                    Err(fault) => fault,
                }
            } else {
                if let Err(stopped) = session.admit().await {
                    break stopped;
                }
                let (open, cursor) = (&mut *open, &mut *cursor);
                match session.attempt(&mut move |_, _| open(C::clone(cursor)), |_| None).await {
                    Ok(stream) => {
                        *opened = Some(Box::pin(stream));
                        continue;
                    }
                    Err(fault) => fault,
                }
            };
            (*opened, *has_answered) = (None, false);
            if let Err(stopped) = session.fail::<std::convert::Infallible>(Err(fault)).await {
                break stopped;
            }
        };
        let (Err(error), _) = session.give_up(stopped).await;
        Some(Err(error))
    }
}
