//! An operator's view of a store.

use std::sync::Arc;
use std::time::Duration;

use super::record::{REMOVED, Row, State};
use super::transition::{Fence, Id, PAGE, Transition};
use super::{DurableError, Failure, Record, Store, Summary};

/// Counting reads every record.
const SUMMARY_LIMIT: Duration = Duration::from_secs(300);

impl Store {
    /// The record of one key, if it is unfinished or exhausted.
    ///
    /// # Errors
    ///
    /// If the database fails.
    pub async fn get(&self, name: &str, key: &str) -> Result<Option<Record>, DurableError> {
        Ok(self.records(&Id::new(name, key), &Transition::Peek { with_input: true }).await?.pop())
    }

    /// Every record of `name`, by key. For a large store, use [`list_page`](Self::list_page).
    ///
    /// # Errors
    ///
    /// If the database fails.
    pub async fn list(&self, name: &str) -> Result<Vec<Record>, DurableError> {
        self.list_page(name, None, usize::MAX).await
    }

    /// Up to `limit` records of `name`, by key, starting after the key `after`.
    ///
    /// # Errors
    ///
    /// If the database fails.
    pub async fn list_page(
        &self,
        name: &str,
        after: Option<&str>,
        limit: usize,
    ) -> Result<Vec<Record>, DurableError> {
        let mut records = Vec::<Record>::new();
        loop {
            let after = records.last().map(|record| &*record.key).or(after);
            let page = PAGE.min(limit - records.len());
            let query = Transition::List { inclusive: after.is_none(), page };
            let found = self.records(&Id::new(name, after.unwrap_or_default()), &query).await?;
            let is_last = found.len() < PAGE;
            records.extend(found);
            if is_last {
                return Ok(records);
            }
        }
    }

    /// The last 30 failures of a record, oldest first. They are deleted with it, and outlast a replay.
    ///
    /// # Errors
    ///
    /// If the database fails.
    pub async fn history(&self, name: &str, key: &str) -> Result<Vec<Failure>, DurableError> {
        let answer = self.read(&Id::new(name, key), &Transition::History, self.time_limit()).await?;
        answer.rows.first().map_or(Ok(Vec::new()), Failure::read_all)
    }

    /// The number of records in each state, for each name that has any. It reads them all, but holds up no write.
    ///
    /// # Errors
    ///
    /// If the database fails.
    pub async fn summary(&self) -> Result<Vec<Summary>, DurableError> {
        self.read(&Id::new("", ""), &Transition::Summary, SUMMARY_LIMIT)
            .await?
            .rows
            .iter()
            .map(Summary::read)
            .collect()
    }

    /// Makes an exhausted record pending, from attempt 1, with its input and idempotency key. Returns whether
    /// there was one.
    ///
    /// The policy and deadline begin again with the next attempt.
    ///
    /// # Errors
    ///
    /// If the database fails.
    pub async fn replay(&self, name: &str, key: &str) -> Result<bool, DurableError> {
        let replay = |row: &Row| {
            matches!(row.state, State::Exhausted(_))
                .then(|| Transition::Replay { fence: Fence::seen(row.token) })
        };
        self.change(&Id::new(name, key), false, replay).await
    }

    /// Deletes a pending or unreadable record. Returns whether there was one: a record that is running or
    /// exhausted stays.
    ///
    /// # Errors
    ///
    /// If the database fails.
    pub async fn cancel(&self, name: &str, key: &str) -> Result<bool, DurableError> {
        let is_pending = |row: &Row| !matches!(row.state, State::Exhausted(_)) && !row.is_leased();
        self.remove(&Id::new(name, key), false, is_pending).await
    }

    /// Deletes a record and its input, so that the next call starts afresh. Returns whether there was one.
    ///
    /// An attempt that is running loses its lease when it next renews it. New work under the key waits until
    /// that attempt has stopped.
    ///
    /// # Errors
    ///
    /// If the database fails.
    pub async fn reset(&self, name: &str, key: &str) -> Result<bool, DurableError> {
        self.remove(&Id::new(name, key), false, |_| true).await
    }

    /// Deletes the records of `name` that gave up at least `age` ago, and returns their number. It works in
    /// batches, between which other writes go on.
    ///
    /// # Errors
    ///
    /// If the database fails. Earlier batches stay deleted.
    pub async fn prune(&self, name: &str, age: Duration) -> Result<u64, DurableError> {
        let (id, mut pruned) = (Id::new(name, ""), 0);
        loop {
            let began = tokio::time::Instant::now();
            let rows = self.ask(&id, &Transition::Prune { age }).await?.rows;
            pruned += rows.iter().filter(|row| row.text("reason") != Some(REMOVED)).count() as u64;
            if rows.len() < PAGE {
                return Ok(pruned);
            }
            // Other processes poll for SQLite's lock, and would seldom find it free.
            tokio::time::sleep(began.elapsed()).await;
        }
    }

    /// Removes a record if it is `wanted`, and says whether it did.
    pub(super) async fn remove(
        &self,
        id: &Arc<Id>,
        with_input: bool,
        wanted: impl Fn(&Row) -> bool,
    ) -> Result<bool, DurableError> {
        let remove = |row: &Row| {
            (row.state != State::Removed && wanted(row)).then_some(Transition::Remove { seen: row.token })
        };
        let removed = self.change(id, with_input, remove).await?;
        if removed {
            // What this leaves is not seen, and goes with the next use of the key or with `prune`.
            let _ = self.ask(id, &Transition::Sweep).await;
        }
        Ok(removed)
    }

    /// Applies what `choose` makes of the record, and chooses again if that has changed meanwhile.
    async fn change(
        &self,
        id: &Arc<Id>,
        with_input: bool,
        choose: impl Fn(&Row) -> Option<Transition>,
    ) -> Result<bool, DurableError> {
        while let Some(transition) = self.peek(id, with_input).await?.as_ref().and_then(&choose) {
            // Only one try: after a lost reply, a second look could find later work, and remove that.
            if self.apply(id, &transition).await?.matched() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    async fn records(&self, id: &Arc<Id>, query: &Transition) -> Result<Vec<Record>, DurableError> {
        let answer = self.read(id, query, self.time_limit()).await?;
        let rows = answer.rows.iter().map(Row::read);
        let rows = rows.filter(|row| !row.as_ref().is_ok_and(|row| row.state == State::Removed));
        rows.map(|row| row.map(Record::from)).collect()
    }
}
