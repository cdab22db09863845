//! How stored work pays a budget.

use std::sync::PoisonError;
use std::time::Duration;

use crate::Budget;
use crate::platform::Moment;

impl Budget {
    /// Takes a token for the retry of stored work, or else lets one such retry through every 10 seconds.
    ///
    /// Without that, a backlog with no first attempts beside it would never earn another token.
    pub(crate) fn spend_on_stored_retry(&self) -> bool {
        const INTERVAL: Duration = Duration::from_secs(10);
        if self.spend() {
            return true;
        }
        let mut next_free = self.next_free.lock().unwrap_or_else(PoisonError::into_inner);
        let is_free = next_free.is_none_or(|next| next.left().is_zero());
        if is_free {
            *next_free = Some(Moment::after(INTERVAL, false));
        }
        is_free
    }

    /// Returns the token of a stored retry that has succeeded.
    pub(crate) fn reward_stored_retry(&self) {
        self.refund();
    }
}
