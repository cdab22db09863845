//! When the calls that a breaker holds may leave.

use std::time::Duration;

use crate::Hold;
use crate::options::crowd::Crowd;
use crate::platform::Moment;
use crate::protocol::{Attempt, Pause, Stop};

/// The crowd of one outage. Times are from when the breaker may close.
#[derive(Debug)]
pub(super) struct Queue {
    crowd: Crowd,
    /// When the first leaves, and when the last of a large crowd does.
    from: Duration,
    to: Duration,
    /// When the last call that it or an earlier one has held will look again.
    left_by: Option<Moment>,
}

impl Queue {
    /// The queue of an outage of `span`. It begins where the `last` one ends, or their paces would add up.
    ///
    /// A crowd that was still leaving may be what opened the breaker, and at the same pace would do so for ever.
    /// So this one may take `longest`, which is given if the breaker has been closed in between.
    pub(super) fn behind(last: Option<&Self>, span: Duration, longest: Option<Duration>) -> Self {
        let left_by = last.and_then(|last| last.left_by);
        let left = left_by.map_or(Duration::ZERO, |moment| moment.left());
        let from = left.saturating_sub(span);
        let to = last.filter(|_| !left.is_zero()).map_or(span, |last| longest.unwrap_or(last.to));
        Self { crowd: Crowd::NONE, from, to: to.max(from + span), left_by }
    }

    /// Holds `attempt` for `least`, and then until its turn.
    pub(super) fn hold(&mut self, attempt: &Attempt<'_>, least: Duration) -> Result<Pause, Stop> {
        let pause = attempt.hold(Hold::Breaker, least, self.from + self.crowd.place(self.to - self.from))?;
        self.left_by = self.left_by.max(Some(Moment::after(pause.wait, attempt.site.blocking)));
        Ok(pause)
    }
}
