//! Creates and upgrades the schema.
//!
//! `retry_migrations` has the layout and the checksums of sqlx's migrator, because earlier releases read it
//! with that. The migrator itself is not used. It always needs the right to create tables, and uses prepared
//! statements that a pooler may mix up.

use sqlx::migrate::{Migration, MigrationType};
use sqlx::{AssertSqlSafe, Executor, Row, SqlSafeStr};

use crate::durable::{DurableError, FORMAT_VERSION};

/// What opening a store may do to it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::durable) enum Access {
    CreateOrUpgrade,
    AsItIs,
}

/// A write that changes nothing, so that a read-only store is refused now and not in the first call.
const WRITE_CHECK: &str = "DELETE FROM retry_schedules WHERE 1 = 0;";
const APPLIED: &str = "SELECT version, checksum, success FROM retry_migrations ORDER BY version";

/// What differs between the databases.
struct Dialect {
    migrations: [&'static str; FORMAT_VERSION as usize],
    /// A query that gives a row if `retry_migrations` exists.
    has_table: &'static str,
    time_type: &'static str,
    bytes_type: &'static str,
    /// What stands before the hex digits of a literal.
    bytes_prefix: &'static str,
    bytes_suffix: &'static str,
}

#[cfg(feature = "sqlite")]
const SQLITE: Dialect = Dialect {
    migrations: [
        include_str!("../../../migrations/sqlite/1.sql"),
        include_str!("../../../migrations/sqlite/2.sql"),
        include_str!("../../../migrations/sqlite/3.sql"),
    ],
    has_table: "SELECT 1 FROM sqlite_master WHERE name = 'retry_migrations'",
    time_type: "TIMESTAMP",
    bytes_type: "BLOB",
    bytes_prefix: "x'",
    bytes_suffix: "'",
};

#[cfg(feature = "postgres")]
const POSTGRES: Dialect = Dialect {
    migrations: [
        include_str!("../../../migrations/postgres/1.sql"),
        include_str!("../../../migrations/postgres/2.sql"),
        include_str!("../../../migrations/postgres/3.sql"),
    ],
    has_table: "SELECT 1 WHERE to_regclass('retry_migrations') IS NOT NULL",
    time_type: "TIMESTAMPTZ",
    bytes_type: "BYTEA",
    bytes_prefix: "decode('",
    bytes_suffix: "', 'hex')",
};

/// Writes the body of the upgrade's transaction, for either database's types. A store that is refused is
/// rolled back.
macro_rules! upgrade {
    ($transaction:ident, $dialect:expr, $access:expr) => {{
        let mut applied = Vec::new();
        if !$transaction.fetch_all($dialect.has_table).await?.is_empty() {
            for row in $transaction.fetch_all(APPLIED).await? {
                applied.push((row.try_get(0)?, row.try_get(1)?, row.try_get(2)?));
            }
        }
        match $dialect.script(&applied, $access) {
            Ok(script) => $transaction.execute(AssertSqlSafe(script)).await?,
            Err(refusal) => return $transaction.rollback().await.map(|()| Err(refusal)),
        }
    }};
}

/// Brings the schema up to date in one transaction, which also keeps other openers out until it is done.
#[cfg(feature = "sqlite")]
pub(super) async fn sqlite(pool: &sqlx::SqlitePool, access: Access) -> Result<(), DurableError> {
    let upgraded = async {
        let begin = if access == Access::AsItIs { "BEGIN" } else { "BEGIN IMMEDIATE" };
        let mut transaction = pool.begin_with(begin).await?;
        upgrade!(transaction, SQLITE, access);
        transaction.commit().await.map(Ok)
    };
    upgraded.await.map_err(DurableError::database)?
}

/// Brings a Postgres schema up to date in the same way. Returns the name of the schema that holds the tables,
/// quoted for SQL.
#[cfg(feature = "postgres")]
pub(super) async fn postgres(
    connection: &mut sqlx::PgConnection,
    access: Access,
) -> Result<String, DurableError> {
    use sqlx::Connection;

    use super::postgres::{SYNCHRONOUS, within};

    /// The time limit, which is long enough to rewrite a large store.
    const LIMIT: std::time::Duration = std::time::Duration::from_secs(600);
    const SCHEMA: &str =
        "SELECT relnamespace::regnamespace::text FROM pg_class WHERE oid = 'retry_migrations'::regclass";
    // The transaction is read committed, so that an opener that waited for the lock sees what the one before
    // it made. The lock's number is "retry" in ASCII, and the lock ends with the transaction.
    let begin = format!(
        "BEGIN ISOLATION LEVEL READ COMMITTED; {SYNCHRONOUS}; SELECT pg_advisory_xact_lock(491328401017)"
    );
    let upgraded = async {
        let mut transaction = connection.begin_with(AssertSqlSafe(begin)).await?;
        upgrade!(transaction, POSTGRES, access);
        let schema = transaction.fetch_one(SCHEMA).await?.try_get(0)?;
        transaction.commit().await.map(|()| Ok(schema))
    };
    within(LIMIT, upgraded).await.map_err(DurableError::database)?
}

impl Dialect {
    /// Returns the SQL that is still to be run. `applied` has each version that has been run, with its
    /// checksum and whether it succeeded.
    fn script(&self, applied: &[(i64, Vec<u8>, bool)], access: Access) -> Result<String, DurableError> {
        if let Some(&(version, ..)) = applied.last().filter(|last| last.0 > FORMAT_VERSION) {
            return Err(DurableError::NewerFormat { version });
        }
        let Self { time_type, bytes_type, bytes_prefix, bytes_suffix, .. } = self;
        let mut script = String::new();
        if applied.is_empty() {
            script += &format!(
                "CREATE TABLE IF NOT EXISTS retry_migrations (version BIGINT PRIMARY KEY, description TEXT NOT NULL, \
                 installed_on {time_type} NOT NULL DEFAULT CURRENT_TIMESTAMP, success BOOLEAN NOT NULL, \
                 checksum {bytes_type} NOT NULL, execution_time BIGINT NOT NULL);"
            );
        }
        let mut found = applied.iter();
        for (version, sql) in (1..).zip(self.migrations) {
            let checksum =
                Migration::new(version, "".into(), MigrationType::Simple, sql.into_sql_str(), false).checksum;
            match found.next() {
                Some(found) if *found == (version, checksum.to_vec(), true) => {}
                Some(_) => {
                    return Err(DurableError::Unreadable(format!(
                        "the retry store's schema is damaged: migration {version} is missing, changed or unfinished"
                    )));
                }
                None if access == Access::AsItIs => return Err(not_current(version - 1)),
                None => {
                    let hex: String = checksum.iter().map(|byte| format!("{byte:02x}")).collect();
                    script += &format!(
                        "{sql}INSERT INTO retry_migrations (version, description, success, checksum, execution_time) \
                         VALUES ({version}, 'retry store', true, {bytes_prefix}{hex}{bytes_suffix}, 0);"
                    );
                }
            }
        }
        Ok(script + if access == Access::AsItIs { "SELECT 1" } else { WRITE_CHECK })
    }
}

fn not_current(version: i64) -> DurableError {
    DurableError::Invalid(match version {
        0 => "there is no retry store in this database".into(),
        _ => format!(
            "the retry store has format version {version}, and this release needs version {FORMAT_VERSION}; \
             `Store::open` in the application upgrades it"
        ),
    })
}
