//! When the calls that a breaker holds may leave.

use std::time::Duration;

use crate::Hold;
use crate::engine::{Attempt, Pause, Stop};
use crate::options::hold::stagger::Stagger;
use crate::platform::Moment;

/// Spreads out the calls that one outage holds. Its times are measured from when the breaker may close.
#[derive(Debug)]
pub(super) struct BreakerQueue {
    stagger: Stagger,
    /// The first call leaves at `from`. If there are many calls, the last leaves at `to`.
    from: Duration,
    to: Duration,
    /// When the last call that this queue or an earlier one has held will ask the breaker again.
    left_by: Option<Moment>,
}

impl BreakerQueue {
    /// Returns the queue for an outage that lasts `span`. It begins where the `last` queue ends, so that the
    /// two do not release calls at the same time.
    ///
    /// The calls that were leaving the last queue may be what opened the breaker again. At the same pace they
    /// would do so for ever. So if the breaker has closed in between, `longest` is given, and this queue may
    /// take that long.
    pub(super) fn behind(last: Option<&Self>, span: Duration, longest: Option<Duration>) -> Self {
        let left_by = last.and_then(|last| last.left_by);
        let left = left_by.map_or(Duration::ZERO, |moment| moment.left());
        let from = left.saturating_sub(span);
        let to = last.filter(|_| !left.is_zero()).map_or(span, |last| longest.unwrap_or(last.to));
        Self { stagger: Stagger::NONE, from, to: to.max(from + span), left_by }
    }

    /// Holds `attempt` for `least`, and then until its turn.
    pub(super) fn hold(&mut self, attempt: &Attempt<'_>, least: Duration) -> Result<Pause, Stop> {
        let pause =
            attempt.hold(Hold::Breaker, least, self.from + self.stagger.place(self.to - self.from))?;
        self.left_by = self.left_by.max(Some(Moment::after(pause.wait, attempt.site.blocking)));
        Ok(pause)
    }
}
