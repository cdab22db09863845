//! The methods with which an operator inspects and changes a store.

use std::time::Duration;

use super::backoff::Backoff;
use super::database::{CommitError, DbRow, ErrorScope, Limits, Step};
use super::row::{Row, RowState};
use super::transition::{Fence, Id, PAGE, Removal, Transition};
use super::{DurableError, Failure, Record, Store, Summary};

/// The time limit of `summary`, which reads every record.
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

    /// Every record of `name`, by key. For a large store, use [`next_page`](Self::next_page).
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
        while records.len() < limit {
            let after = records.last().map(|record| &*record.key).or(after);
            let page = self.page(name, after, PAGE.min(limit - records.len())).await?;
            if page.is_empty() {
                break;
            }
            records.extend(page);
        }
        Ok(records)
    }

    /// The next records of `name` after the key `after`: at most 500, with at most 3 MiB of inputs. The
    /// result is empty only when no records are left. So a loop over this reads a store of any size in little
    /// memory.
    ///
    /// # Errors
    ///
    /// If the database fails.
    pub async fn next_page(&self, name: &str, after: Option<&str>) -> Result<Vec<Record>, DurableError> {
        self.page(name, after, PAGE).await
    }

    /// The last 30 failures of a record, oldest first. They are deleted with it, and outlast a replay.
    ///
    /// # Errors
    ///
    /// If the database fails.
    pub async fn history(&self, name: &str, key: &str) -> Result<Vec<Failure>, DurableError> {
        let rows = self.read(&Id::new(name, key), &Transition::History, self.time_limit()).await?;
        rows.first().map_or(Ok(Vec::new()), Failure::read_all)
    }

    /// The number of records in each state, for each name that has any. It reads them all, but holds up no
    /// write.
    ///
    /// # Errors
    ///
    /// If the database fails.
    pub async fn summary(&self) -> Result<Vec<Summary>, DurableError> {
        self.read(&Id::new("", ""), &Transition::Summary, SUMMARY_LIMIT)
            .await?
            .iter()
            .map(Summary::read)
            .collect()
    }

    /// Makes an exhausted or unreadable record pending, from attempt 1, with its input and idempotency key.
    /// Returns whether there was one.
    ///
    /// The policy and deadline begin again with the next attempt.
    ///
    /// # Errors
    ///
    /// If the database fails.
    pub async fn replay(&self, name: &str, key: &str) -> Result<bool, DurableError> {
        let id = Id::new(name, key);
        let is_wanted = |row: &Row| matches!(row.state, RowState::Exhausted | RowState::Unreadable);
        while let Some(row) = self.peek(&id, None).await?.filter(is_wanted) {
            let replay = Transition::Replay { fence: Fence::seen(row.token, &row.idempotency_key) };
            match self.apply_with_retries(&id, &replay).await? {
                answer if answer.matched() => return Ok(true),
                // The stored key is not valid text, so no fence will ever match it. Report that instead of
                // looping.
                _ if row.idempotency_key.contains('\u{FFFD}') => return row.policy_and_key().map(|_| false),
                _ => {}
            }
        }
        Ok(false)
    }

    /// Deletes a pending or unreadable record. Returns whether there was one: a record that is running or
    /// exhausted stays.
    ///
    /// # Errors
    ///
    /// If the database fails.
    pub async fn cancel(&self, name: &str, key: &str) -> Result<bool, DurableError> {
        self.remove(&Id::new(name, key), Removal::Pending).await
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
        self.remove(&Id::new(name, key), Removal::Any).await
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
            let began = self.now();
            let rows = self.apply_with_retries(&id, &Transition::Prune { age }).await?.rows;
            pruned += rows.iter().filter(|row| RowState::of(row) == RowState::Exhausted).count() as u64;
            if rows.len() < PAGE {
                return Ok(pruned);
            }
            // Pause between batches. Other processes poll for SQLite's lock, and would otherwise seldom find
            // it free.
            self.sleep(self.now().monotonic - began.monotonic).await;
        }
    }

    async fn page(&self, name: &str, after: Option<&str>, most: usize) -> Result<Vec<Record>, DurableError> {
        let query = Transition::List { inclusive: after.is_none(), page: most };
        self.records(&Id::new(name, after.unwrap_or_default()), &query).await
    }

    async fn records(&self, id: &Id, query: &Transition) -> Result<Vec<Record>, DurableError> {
        let rows = self.read(id, query, self.time_limit()).await?;
        let rows = rows.iter().filter(|row| RowState::of(row) != RowState::Removed);
        rows.map(|row| Row::read(row).map(Record::from)).collect()
    }

    /// Runs a query on a connection of its own, so that it neither waits for writes nor holds them up.
    async fn read(&self, id: &Id, query: &Transition, limit: Duration) -> Result<Vec<DbRow>, DurableError> {
        let (store, (statement, fields)) = (self.clone(), query.statement(id, self.lease));
        let steps = [Step::new(statement, [&*fields.into_json()])];
        let is_worth_waiting =
            |error: &CommitError| error.is_brief() || error.scope() == ErrorScope::LockedDatabase;
        let read = async move {
            let (mut session, mut backoff) =
                (store.database().session(), Backoff::new(&store, store.time_limit()));
            while !store.is_closed() {
                match session.commit(&steps, Limits { total: limit, lock: limit }).await {
                    Ok(mut results) => return Ok(results.pop().unwrap_or_default()),
                    Err(error) => backoff.back_off(error, is_worth_waiting).await?,
                }
            }
            Err(DurableError::database(sqlx::Error::PoolClosed))
        };
        self.in_background(read)
            .await
            .unwrap_or_else(|| Err(DurableError::database(sqlx::Error::WorkerCrashed)))
    }
}
