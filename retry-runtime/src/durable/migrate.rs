//! Creates and upgrades the schema.

use std::ops::Deref;

use sqlx::migrate::{Migrate, MigrateError, Migration, MigrationType, Migrator};
use sqlx::{Acquire, SqlSafeStr};

use super::DurableError;
use super::database::Database;

pub(super) const FORMAT_VERSION: i64 = 1;

/// A write that changes nothing, so that a read-only store is refused now and not in the first call.
const PROBE: &str = "DELETE FROM retry_schedules WHERE 1 = 0";

/// Brings the schema up to date in one transaction, which also keeps other openers out until it is done.
/// A store that is refused is rolled back, and so unchanged.
pub(super) async fn migrate(database: &Database) -> Result<(), DurableError> {
    match *database {
        #[cfg(feature = "sqlite")]
        Database::Sqlite(ref pool) => {
            let mut transaction = pool.begin_with("BEGIN IMMEDIATE").await.map_err(DurableError::Database)?;
            apply(&mut transaction, migrator(include_str!("../../migrations/sqlite/1.sql"))).await?;
            sqlx::query(PROBE).execute(&mut *transaction).await.map_err(DurableError::Database)?;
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
            let migrator = migrator(include_str!("../../migrations/postgres/1.sql"));
            if !is_current(&mut transaction, &migrator).await.map_err(DurableError::Database)? {
                apply(&mut transaction, migrator).await?;
            }
            sqlx::query(PROBE).execute(&mut *transaction).await.map_err(DurableError::Database)?;
            transaction.commit().await.map_err(DurableError::Database)
        }
    }
}

fn migrator(version_1: &'static str) -> Migrator {
    let first =
        Migration::new(1, "retry store".into(), MigrationType::Simple, version_1.into_sql_str(), false);
    let mut migrator = Migrator::with_migrations(vec![first]);
    // Not `_sqlx_migrations`, which belongs to the application.
    migrator.dangerous_set_table_name("retry_migrations");
    migrator.set_locking(false);
    migrator
}

/// sqlx's migrator needs the right to create tables even when it has nothing to do.
#[cfg(feature = "postgres")]
async fn is_current(connection: &mut sqlx::PgConnection, migrator: &Migrator) -> sqlx::Result<bool> {
    let exists = sqlx::query_scalar::<_, bool>("SELECT to_regclass('retry_migrations') IS NOT NULL");
    if !exists.fetch_one(&mut *connection).await? {
        return Ok(false);
    }
    let applied = sqlx::query_as("SELECT checksum, success FROM retry_migrations ORDER BY version");
    let applied: Vec<(Vec<u8>, bool)> = applied.fetch_all(connection).await?;
    Ok(applied.into_iter().eq(migrator.iter().map(|migration| (migration.checksum.to_vec(), true))))
}

#[expect(clippy::manual_async_fn, reason = "as an `async fn`, the compiler cannot prove it `Send`")]
fn apply<'a, A>(
    connection: A,
    migrator: Migrator,
) -> impl Future<Output = Result<(), DurableError>> + Send + 'a
where
    A: Acquire<'a> + Send + 'a,
    <A::Connection as Deref>::Target: Migrate + Send,
{
    async move {
        migrator.run(connection).await.map_err(|error| match error {
            MigrateError::VersionMissing(version) => DurableError::NewerFormat { version },
            MigrateError::Execute(error) | MigrateError::ExecuteMigration(error, _) => {
                DurableError::Database(error)
            }
            other => DurableError::Unreadable(format!("the retry store's schema is damaged: {other}")),
        })
    }
}
