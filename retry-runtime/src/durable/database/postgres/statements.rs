//! Sends a store's statements, under a name where that is safe.
//!
//! Postgres plans a named statement once, and an unnamed one each time. A pooler may mix names up.

use std::collections::{BTreeSet, HashMap};
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use sqlx::{AssertSqlSafe, Connection, PgConnection};

use crate::durable::database::{Fetched, Owner, Step};
use crate::durable::sql::{self, Statement};

/// What any store of this process has named on the connections of an application's pool.
static NAMED_BY_STORES: Mutex<BTreeSet<Arc<str>>> = Mutex::new(BTreeSet::new());

/// The statements of one store.
pub(super) struct Statements {
    /// The one that the store was opened in, quoted. A transaction may have any `search_path`.
    schema: String,
    pool_owner: Owner,
    texts: Mutex<HashMap<&'static str, Arc<str>>>,
    /// Until a pooler that does not track prepared statements shows itself.
    pub(super) names_work: AtomicBool,
}

impl Statements {
    pub(super) fn new(schema: String, pool_owner: Owner) -> Self {
        Self { schema, pool_owner, texts: Mutex::default(), names_work: AtomicBool::new(true) }
    }

    /// Runs `step` in a transaction of the store's own, which can be made again with no names.
    pub(super) async fn run(
        &self,
        connection: &mut PgConnection,
        step: &Step,
        is_named: bool,
    ) -> sqlx::Result<Vec<Fetched>> {
        if is_named && self.pool_owner == Owner::Application {
            lock(&NAMED_BY_STORES).insert(self.text(step.statement));
        }
        self.send(connection, step, is_named).await
    }

    /// Runs `step` in a transaction of the application's.
    ///
    /// An error would end that, so there is no trying whether names work. They do where the application uses them
    /// itself. Only the insert gets one, since the plans of the others depend on the size of the table.
    pub(super) async fn run_in(
        &self,
        connection: &mut PgConnection,
        step: &Step,
    ) -> sqlx::Result<Vec<Fetched>> {
        let is_named = step.statement.name == sql::INSERT.name
            && connection.cached_statements_size() > lock(&NAMED_BY_STORES).len();
        self.send(connection, step, is_named).await
    }

    async fn send(
        &self,
        connection: &mut PgConnection,
        step: &Step,
        is_named: bool,
    ) -> sqlx::Result<Vec<Fetched>> {
        let text = self.text(step.statement);
        let query = if is_named {
            sqlx::query(AssertSqlSafe(text))
        } else {
            // With the same text, sqlx would use the name that it has cached.
            sqlx::query(AssertSqlSafe(format!("{text} "))).persistent(false)
        };
        let rows = query.bind(&step.json).bind(step.statement.name).fetch_all(connection).await?;
        Ok(rows.into_iter().map(Fetched::Postgres).collect())
    }

    fn text(&self, statement: &Statement) -> Arc<str> {
        let in_schema = || statement.postgres.replace(" retry_", &format!(" {}.retry_", self.schema)).into();
        Arc::clone(lock(&self.texts).entry(statement.name).or_insert_with(in_schema))
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
