//! Applies a transition, and tries it again if the database has trouble.

use std::sync::Arc;
use std::time::Duration;

use super::clock::Timestamp;
use super::database::CommitError;
use super::lease::Lease;
use super::row::Row;
use super::store::Applied;
use super::test_clock::ClockHold;
use super::transition::{Id, Removal, Transition};
use super::{DurableError, Store};

/// The pauses between tries of a transition.
pub(super) struct Backoff<'a> {
    store: &'a Store,
    patience: Duration,
    /// `patience` runs from the first failure, since time in the queue is not a sign of trouble.
    first_failure: Option<Timestamp>,
    pause: Duration,
    /// A try may have been applied with only its reply lost.
    is_in_doubt: bool,
}

impl<'a> Backoff<'a> {
    pub(super) fn new(store: &'a Store, patience: Duration) -> Self {
        Self { store, patience, first_failure: None, pause: Duration::from_millis(5), is_in_doubt: false }
    }

    /// Pauses before another try, or returns `error` if there should be none.
    pub(super) async fn back_off(
        &mut self,
        error: CommitError,
        is_worth_waiting: fn(&CommitError) -> bool,
    ) -> Result<(), CommitError> {
        self.is_in_doubt |= error.is_in_doubt;
        let now = self.store.now();
        let spent = now.monotonic - self.first_failure.get_or_insert(now).monotonic;
        if !is_worth_waiting(&error) || spent + self.pause >= self.patience {
            return Err(error);
        }
        let _clock = ClockHold::new(self.store.background());
        self.store.sleep(self.pause).await;
        self.pause = Duration::from_secs(1).min(self.pause * 2);
        Ok(())
    }
}

/// What has become of a write about an attempt.
pub(super) enum WriteResult {
    Written(Option<Lease>),
    /// The record is someone else's now.
    Refused,
}

impl Store {
    /// Applies a transition for a caller who has nothing to lose yet. It tries again only after brief
    /// trouble.
    pub(super) async fn apply_with_retries(
        &self,
        id: &Arc<Id>,
        transition: &Transition,
    ) -> Result<Applied, DurableError> {
        self.apply_sized_with_retries(id, transition, 0).await
    }

    async fn apply_sized_with_retries(
        &self,
        id: &Arc<Id>,
        transition: &Transition,
        reply_size: usize,
    ) -> Result<Applied, DurableError> {
        let mut backoff = Backoff::new(self, self.time_limit());
        loop {
            match self.apply_and(id, transition, reply_size, |answer| answer).await {
                Ok(answer) if !answer.matched() && backoff.is_in_doubt => {
                    return Box::pin(self.find_own_write(id, transition, answer)).await;
                }
                Ok(answer) => return Ok(answer),
                Err(error) if error.is_in_doubt && !transition.is_safe_to_repeat() => {
                    return Err(DurableError::InDoubt(error.cause));
                }
                Err(error) => backoff.back_off(error, CommitError::is_brief).await?,
            }
        }
    }

    /// Handles a repeat that matched nothing, after a try whose reply was lost. If that try began an attempt,
    /// renewing its lease shows that.
    async fn find_own_write(
        &self,
        id: &Arc<Id>,
        repeated: &Transition,
        answer: Applied,
    ) -> Result<Applied, DurableError> {
        let (Transition::Begin { .. } | Transition::Claim { .. }, Some(grant)) = (repeated, repeated.grant())
        else {
            return Ok(answer);
        };
        let answer = self.apply_with_retries(id, &grant.renewal(None)).await?;
        Ok(Applied { lease: answer.matched().then(|| Lease::start(self, id, grant, answer.sent)), ..answer })
    }

    /// Reads a record. Its input is left out, unless there is an `input_like` to compare it with.
    pub(super) async fn peek(
        &self,
        id: &Arc<Id>,
        input_like: Option<&str>,
    ) -> Result<Option<Row>, DurableError> {
        let peek = Transition::Peek { with_input: input_like.is_some() };
        let answer = self.apply_sized_with_retries(id, &peek, input_like.map_or(0, str::len)).await?;
        answer.rows.first().map(|row| Row::read(row)).transpose()
    }

    /// Writes the result of an attempt. It tries again through any trouble that may pass, for up to one
    /// lease.
    pub(super) async fn write_result(
        &self,
        id: &Arc<Id>,
        mut transition: Transition,
    ) -> Result<WriteResult, DurableError> {
        let mut backoff = Backoff::new(self, self.lease);
        loop {
            match self.apply(id, &transition).await {
                Ok(answer) if answer.matched() => return Ok(WriteResult::Written(answer.lease)),
                Ok(_) => break,
                Err(error) if error.is_untranslatable() && transition.make_ascii() => {}
                Err(error) => backoff.back_off(error, CommitError::may_pass).await?,
            }
        }
        if let Some(token) = transition.ended_attempt() {
            Box::pin(self.vacate(id, token)).await;
        }
        Ok(WriteResult::Refused)
    }

    /// Lets new work start after the work that `token` held has been replaced or removed. If this fails, the
    /// lease runs out by itself.
    pub(super) async fn vacate(&self, id: &Arc<Id>, token: i64) {
        if self
            .apply_with_retries(id, &Transition::Vacate { token })
            .await
            .is_ok_and(|answer| answer.matched())
        {
            let _ = self.apply_with_retries(id, &Transition::Sweep).await;
        }
    }

    /// Removes a record's work, and says whether there was such work.
    pub(super) async fn remove(&self, id: &Arc<Id>, removal: Removal) -> Result<bool, DurableError> {
        let is_removed = self.apply_with_retries(id, &Transition::Remove(removal)).await?.matched();
        if is_removed {
            // If this fails, the row stays hidden until the key is used again or `prune` deletes it.
            let _ = self.apply_with_retries(id, &Transition::Sweep).await;
        }
        Ok(is_removed)
    }
}
