//! The option `wait_for`: holds an attempt back until the user's condition is met.

use core::borrow::Borrow;
use core::future::poll_fn;
use core::pin::{Pin, pin};
use core::task::{Context, Poll};
use core::time::Duration;

use crate::engine::{Attempt, Interrupts, Pause, Stop};
use crate::events;
use crate::platform::{Stopwatch, random, sleep_by};
use crate::{GiveUp, Hold};

/// Calls that waited for the same condition are spread over a tenth of the time that they waited, but over no
/// more than this.
const SPREAD: Duration = Duration::from_secs(1);
/// How soon stored work is looked at again, when its call ends before the condition is met.
pub(crate) const LOOK_AGAIN: Duration = Duration::from_secs(1);

/// Polls `condition` once. Only one that is not met then needs [`wait_for`].
#[inline(always)]
pub fn is_met<F: Future<Output = ()> + ?Sized>(condition: Pin<&mut F>) -> impl Future<Output = bool> {
    FirstLook(condition)
}

/// The future of [`is_met`]. The compiler inlines this more reliably than the closure of a `poll_fn`.
struct FirstLook<'a, F: ?Sized>(Pin<&'a mut F>);

impl<F: Future + ?Sized> Future for FirstLook<'_, F> {
    type Output = bool;

    #[inline(always)]
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<bool> {
        Poll::Ready(self.0.as_mut().poll(cx).is_ready())
    }
}

/// Holds `attempt` back until `condition` finishes, and then returns `true`. It returns `false` if a
/// `Control` ends the wait, and the caller must then evaluate the condition again.
///
/// A deadline ends the wait only if the call `can_refuse`, which means that its error type can hold a
/// `Refused`.
pub async fn wait_for<T: IntoFuture>(
    attempt: Attempt<'_>,
    mut interrupts: Interrupts<'_, impl Future<Output = ()> + Unpin>,
    can_refuse: bool,
    timer: impl Fn(Duration) -> T,
    condition: impl Future<Output = ()>,
) -> Result<bool, Stop> {
    let (held, pause) = (
        Stopwatch::start(false, Duration::ZERO),
        Pause { wait: Duration::ZERO, held: Some(Hold::Condition) },
    );
    events::held(attempt.site, &events::Names::default(), attempt.number - 1, pause);
    interrupts.show(attempt.number - 1, pause);
    let mut deadline =
        pin!(attempt.deadline.remaining().filter(|_| can_refuse).map(|left| timer(left).into_future()));
    let mut met = pin!(async {
        condition.await;
        // Most of the time before the deadline must be left for the attempt.
        let room = attempt.deadline.remaining().map_or(SPREAD, |left| SPREAD.min(left / 10));
        random::draw(Duration::ZERO, room.min(held.elapsed() / 10))
    });
    let spread = poll_fn(|cx| {
        if let Poll::Ready(end) = interrupts.poll(cx) {
            return Poll::Ready(end.map(|()| None));
        }
        if let Poll::Ready(spread) = met.as_mut().poll(cx) {
            return Poll::Ready(Ok(Some(spread)));
        }
        let passed = deadline.as_mut().as_pin_mut().map_or(Poll::Pending, |deadline| deadline.poll(cx));
        passed.map(|_| Err(Stop::for_now(GiveUp::DeadlineExceeded, LOOK_AGAIN)))
    });
    let Some(spread) = spread.await? else { return Ok(false) };
    if spread >= Duration::from_millis(1) {
        interrupts.around(sleep_by(spread, timer)).await?;
    }
    Ok(true)
}

/// The output of a `wait_for` future. It is dropped, unless it is a `bool`, which is a compile error.
pub struct ConditionOutput<T>(pub T);

// An impl for `ConditionOutput<bool>` would make the compiler infer `bool` for a condition whose type is
// unknown because of another mistake.
impl<T: Borrow<bool>> ConditionOutput<T> {
    /// Returns the `bool`, which `FinishesWhenMet` then refuses.
    pub fn answer(self) -> T {
        self.0
    }
}

/// Answers for an output that is not a `bool`.
pub trait NoAnswer: Sized {
    /// Drops the output.
    fn answer(self) {}
}

impl<T> NoAnswer for ConditionOutput<T> {}
