//! Runs a rehearsal's scenario, with a cut or without.

use std::any::Any;
use std::fmt;
use std::future::poll_fn;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use futures_timer::Delay;

use super::SkipGuard;
use super::clock::Clock;
use super::cuts::{Cut, Run};
use super::report::Report;
use super::test::Test;
use super::wakes::Wakes;

/// What a scenario returns: `()`, or a `Result` whose error is a failure.
#[diagnostic::on_unimplemented(
    message = "a scenario returns `()` or a `Result`, and not `{Self}`; assert on that value, and end the line with `;`"
)]
pub trait Verdict {
    #[doc(hidden)]
    fn into_failure(self) -> Option<String>;
}

impl Verdict for () {
    fn into_failure(self) -> Option<String> {
        None
    }
}

impl<E: fmt::Debug> Verdict for Result<(), E> {
    fn into_failure(self) -> Option<String> {
        self.err().map(|error| format!("{error:?}"))
    }
}

/// A scenario, and what its runs share.
pub(super) struct Scenario<S> {
    body: S,
    /// All runs share one clock. A breaker in a `static` outlives a run, so the clock must not go back.
    clock: Clock,
    /// The longest that a run may take.
    pub(super) time_limit: Duration,
    /// Another thread has had a part in some run.
    pub(super) has_other_threads: bool,
}

/// How one run has gone.
pub(super) struct RunOutcome {
    /// Every point that the run reached. If the run had a target, it is only that point.
    pub(super) reached: Vec<Cut>,
    pub(super) failure: Option<String>,
    test: Arc<Test>,
}

impl RunOutcome {
    pub(super) fn report(&self) -> Report {
        Report::of(&self.test)
    }
}

impl<S: AsyncFnMut() -> V, V: Verdict> Scenario<S> {
    pub(super) fn new(body: S, time_limit: Duration) -> Self {
        Self { body, clock: Clock::default(), time_limit, has_other_threads: false }
    }

    pub(super) async fn run(&mut self, target: Option<&Cut>) -> RunOutcome {
        let (run, wakes) = (Arc::new(Run::new(target.cloned())), Arc::<Wakes>::default());
        let guard = SkipGuard::new(Test::new(self.clock.clone(), Some(Arc::clone(&run))));
        // This is not tokio's timer, because a paused clock would fire that at once.
        let mut timer = pin!(Delay::new(self.time_limit));
        let mut body = pin!(async { (self.body)().await.into_failure() });
        let failure = poll_fn(|cx| {
            let waker = wakes.waker(cx);
            match catch_unwind(AssertUnwindSafe(|| body.as_mut().poll(&mut Context::from_waker(&waker)))) {
                Err(panic) => Poll::Ready(Some(text_of(&*panic))),
                Ok(Poll::Ready(failure)) => Poll::Ready(failure),
                Ok(Poll::Pending) => timer
                    .as_mut()
                    .poll(cx)
                    .map(|()| Some(format!("it has not ended after {:.0?}", self.time_limit))),
            }
        });
        let failure = failure.await;
        self.has_other_threads |= wakes.is_from_other_thread() || run.has_other_threads();
        RunOutcome { reached: run.end(), failure, test: Arc::clone(&guard.test) }
    }
}

fn text_of(panic: &(dyn Any + Send)) -> String {
    let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
    text.unwrap_or("it has panicked").to_owned()
}
