//! `wait_for`.

use core::borrow::Borrow;
use core::future::poll_fn;
use core::pin::{Pin, pin};
use core::task::{Context, Poll};
use core::time::Duration;

use crate::platform::{Stopwatch, random, sleep_by};
use crate::protocol::{Attempt, Interrupts, Pause, Stop, report};
use crate::{GiveUp, Hold};

/// Calls that waited for the same thing leave over a tenth of the time that they waited, and at most this.
const SPREAD: Duration = Duration::from_secs(1);
/// When to look again, for a call that cannot stay to see the condition met.
pub(crate) const LOOK_AGAIN: Duration = Duration::from_secs(1);

/// Polls `condition` once. Only one that is not met then needs [`wait_for`].
#[inline(always)]
pub fn is_met<F: Future<Output = ()> + ?Sized>(condition: Pin<&mut F>) -> impl Future<Output = bool> {
    FirstLook(condition)
}

/// The compiler does not inline the closure of a `poll_fn` as reliably as this.
struct FirstLook<'a, F: ?Sized>(Pin<&'a mut F>);

impl<F: Future + ?Sized> Future for FirstLook<'_, F> {
    type Output = bool;

    #[inline(always)]
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<bool> {
        Poll::Ready(self.0.as_mut().poll(cx).is_ready())
    }
}

/// Holds `attempt` back until `condition` finishes. `false` means that a control has ended the wait, so ask again.
///
/// Only a call that `can_refuse` ends at a deadline.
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
    report::held(attempt.site, &report::Names::default(), attempt.number - 1, pause);
    interrupts.show(attempt.number - 1, pause);
    let mut deadline =
        pin!(attempt.deadline.remaining().filter(|_| can_refuse).map(|left| timer(left).into_future()));
    let mut met = pin!(async {
        condition.await;
        // The time that is left is for the attempt.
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

/// What a condition gave, which is dropped unless it looks like an answer.
pub struct Met<T>(pub T);

// Not `Met<bool>`, which would make a `bool` of the unknown type of a condition that has another mistake.
impl<T: Borrow<bool>> Met<T> {
    /// A `bool` comes back, to be refused.
    pub fn answer(self) -> T {
        self.0
    }
}

/// Where lookup comes for any other type.
pub trait NoAnswer: Sized {
    /// Drops it.
    fn answer(self) {}
}

impl<T> NoAnswer for Met<T> {}
