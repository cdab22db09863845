//! Creates and upgrades the schema.

use std::ops::Deref;

use sqlx::migrate::{Migrate, MigrateError, Migration, MigrationType, Migrator};
use sqlx::{Acquire, SqlSafeStr};

use super::DurableError;
use super::database::Database;

pub(super) const FORMAT_VERSION: i64 = 1;

/// Brings the schema up to date in one transaction, which also keeps other openers out until it is done.
/// A store that is refused is rolled back, and so unchanged.
pub(super) async fn migrate(database: &Database) -> Result<(), DurableError> {
    match *database {
        #[cfg(feature = "sqlite")]
        Database::Sqlite(ref pool) => {
            let mut transaction = pool.begin_with("BEGIN IMMEDIATE").await.map_err(DurableError::Database)?;
            apply(&mut transaction, include_str!("../../migrations/sqlite/1.sql")).await?;
            // A write that changes nothing, so that a read-only file is refused now and not in the first call.
            let probe = sqlx::query("DELETE FROM retry_schedules WHERE 0").execute(&mut *transaction).await;
            probe.map_err(DurableError::Database)?;
            transaction.commit().await.map_err(DurableError::Database)
        }
        #[cfg(feature = "postgres")]
        Database::Postgres(ref pool) => {
            // Read committed, so that an opener that waited for the lock sees what the one before it made.
            let begin = "BEGIN ISOLATION LEVEL READ COMMITTED";
            let mut transaction = pool.begin_with(begin).await.map_err(DurableError::Database)?;
            // sqlx's own lock outlives a failed migration. This one, "retry" in ASCII, ends with the transaction.
            let lock =
                sqlx::query("SELECT pg_advisory_xact_lock(491328401017)").execute(&mut *transaction).await;
            lock.map_err(DurableError::Database)?;
            apply(&mut transaction, include_str!("../../migrations/postgres/1.sql")).await?;
            transaction.commit().await.map_err(DurableError::Database)
        }
    }
}

#[expect(clippy::manual_async_fn, reason = "as an `async fn`, the compiler cannot prove it `Send`")]
fn apply<'a, A>(
    connection: A,
    version_1: &'static str,
) -> impl Future<Output = Result<(), DurableError>> + Send + 'a
where
    A: Acquire<'a> + Send + 'a,
    <A::Connection as Deref>::Target: Migrate + Send,
{
    async move {
        let first =
            Migration::new(1, "retry store".into(), MigrationType::Simple, version_1.into_sql_str(), false);
        let mut migrator = Migrator::with_migrations(vec![first]);
        // Not `_sqlx_migrations`, which belongs to the application.
        migrator.dangerous_set_table_name("retry_migrations");
        migrator.set_locking(false);
        migrator.run(connection).await.map_err(|error| match error {
            MigrateError::VersionMissing(version) => DurableError::NewerFormat { version },
            MigrateError::Execute(error) | MigrateError::ExecuteMigration(error, _) => {
                DurableError::Database(error)
            }
            other => DurableError::Unreadable(format!("the retry store's schema is damaged: {other}")),
        })
    }
}
