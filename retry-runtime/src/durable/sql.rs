//! Every statement, written once for both databases.
//!
//! `due_at` is the end of the lease while `leased` is 1, and otherwise the end of the wait. `token` is the
//! fence: it changes whenever a record changes hands, and every write names the one that it expects.

/// One statement in each dialect.
pub(super) struct Statement {
    #[cfg(feature = "sqlite")]
    pub(super) sqlite: &'static str,
    #[cfg(feature = "postgres")]
    pub(super) postgres: &'static str,
}

/// The words that differ between the databases, and the pieces that statements share.
#[rustfmt::skip]
macro_rules! word {
    (sqlite NOW) => { "CAST(round(unixepoch('subsec') * 1000) AS INTEGER)" };
    (postgres NOW) => { "(extract(epoch FROM statement_timestamp()) * 1000)::bigint" };
    (sqlite GREATEST) => { "max" };
    (postgres GREATEST) => { "greatest" };
    // SQLite has one writer at a time. In Postgres, the array makes the subquery run exactly once.
    (sqlite AMONG_UNLOCKED) => { "IN (" };
    (postgres AMONG_UNLOCKED) => { "= ANY (ARRAY(" };
    (sqlite END_UNLOCKED) => { ")" };
    (postgres END_UNLOCKED) => { " FOR UPDATE SKIP LOCKED))" };
    // Exactly the condition of the index `retry_records_due`.
    ($dialect:ident UNFINISHED) => { "state <> 'exhausted' AND unreadable = 0" };
    ($dialect:ident FENCED) => { " WHERE name = $1 AND key = $2 AND token = $3" };
    // $4 is 1 where the lease is the caller's own.
    ($dialect:ident FREE) => { concat!(" AND ($4 = 1 OR leased = 0 OR due_at <= ", word!($dialect NOW), ")") };
    ($dialect:ident ROW) => {
        concat!(
            "key, state, attempts, leased, unreadable, token, started_at, written_at, due_at, previous_wait, \
             policy, idempotency_key, reason, last_error, ",
            word!($dialect NOW), " AS now"
        )
    };
    // Moves a record that was written in what is now the future back to the present.
    ($dialect:ident REBASE) => {
        concat!(
            "UPDATE retry_records SET due_at = due_at - written_at + ", word!($dialect NOW),
            ", started_at = started_at - written_at + ", word!($dialect NOW),
            ", written_at = ", word!($dialect NOW), " WHERE name = $1 AND written_at > ", word!($dialect NOW)
        )
    };
    ($dialect:ident $text:literal) => { $text };
}

macro_rules! statements {
    ($($(#[$doc:meta])* $name:ident: $($piece:tt),+;)*) => {$(
        $(#[$doc])*
        pub(super) const $name: &Statement = &Statement {
            #[cfg(feature = "sqlite")]
            sqlite: concat!($(word!(sqlite $piece)),+),
            #[cfg(feature = "postgres")]
            postgres: concat!($(word!(postgres $piece)),+),
        };
    )*};
}

statements! {
    /// name, key, token, lease, policy, idempotency key, input. Counts the first attempt.
    BEGIN: "INSERT INTO retry_records (name, key, token, state, attempts, leased, started_at, written_at, due_at, \
        policy, idempotency_key, input) VALUES ($1, $2, $3, 'running', 1, 1, ", NOW, ", ", NOW, ", ", NOW,
        " + $4, $5, $6, $7) ON CONFLICT (name, key) DO NOTHING";
    /// name, key, token, own, new token, lease, newer input. Counts a later attempt.
    CLAIM: "UPDATE retry_records SET state = 'running', attempts = attempts + 1, leased = 1, unreadable = 0, \
        input = coalesce($7, input), token = $5, written_at = ", NOW, ", due_at = ", NOW, " + $6", FENCED, FREE;
    /// name, key, token, lease.
    RENEW: "UPDATE retry_records SET written_at = ", NOW, ", due_at = ", NOW, " + $4", FENCED, " AND leased = 1";
    /// name, key, token. The attempt stays `running`, which marks it as interrupted.
    RELEASE: "UPDATE retry_records SET leased = 0, written_at = ", NOW, ", due_at = ", NOW, FENCED, " AND leased = 1";
    /// name, key, token, attempts, wait, previous wait, error.
    PARK: "UPDATE retry_records SET state = 'waiting', leased = 0, attempts = $4, written_at = ", NOW,
        ", due_at = ", NOW, " + $5, previous_wait = $6, last_error = $7", FENCED;
    /// name, key, token, own, new token, reason, error.
    EXHAUST: "UPDATE retry_records SET state = 'exhausted', leased = 0, unreadable = 0, token = $5, reason = $6, \
        last_error = $7, written_at = ", NOW, ", due_at = ", NOW, FENCED, FREE;
    /// name, key, token.
    FINISH: "DELETE FROM retry_records", FENCED;
    /// name, key. Leaves out the input, which a caller has already.
    PEEK: "SELECT ", ROW, ", CAST(NULL AS TEXT) AS input FROM retry_records WHERE name = $1 AND key = $2";
    /// name, key.
    REBASE_ONE: REBASE, " AND key = $2";

    /// name, token, lease, grace, limit. Leases due records without counting an attempt.
    RESERVE: "UPDATE retry_records SET leased = 1, token = $2, written_at = ", NOW, ", due_at = ", NOW,
        " + $3 WHERE name = $1 AND key ", AMONG_UNLOCKED, "SELECT key FROM retry_records WHERE name = $1 AND ",
        UNFINISHED, " AND due_at <= ", NOW, " - $4 ORDER BY due_at LIMIT $5", END_UNLOCKED, " RETURNING ", ROW, ", input";
    /// name. The time until the next record is due, if any is unfinished.
    NEXT_DUE: "SELECT due_at - ", NOW, " FROM retry_records WHERE name = $1 AND ", UNFINISHED, " ORDER BY due_at LIMIT 1";
    /// name, key, token, error.
    SET_ASIDE: "UPDATE retry_records SET unreadable = 1, leased = 0, last_error = $4, written_at = ", NOW,
        ", due_at = ", NOW, FENCED;
    /// name.
    BRING_BACK: "UPDATE retry_records SET unreadable = 0 WHERE name = $1 AND unreadable = 1";
    /// name.
    REBASE_ALL: REBASE;
    CLOCK: "SELECT ", NOW;

    /// name, key.
    GET: "SELECT ", ROW, ", input FROM retry_records WHERE name = $1 AND key = $2";
    /// name, limit.
    LIST: "SELECT ", ROW, ", input FROM retry_records WHERE name = $1 ORDER BY key LIMIT $2";
    /// name, limit, the key to start after.
    LIST_AFTER: "SELECT ", ROW, ", input FROM retry_records WHERE name = $1 AND key > $3 ORDER BY key LIMIT $2";
    /// name, key.
    RESET: "DELETE FROM retry_records WHERE name = $1 AND key = $2";
    /// name, age.
    PRUNE: "DELETE FROM retry_records WHERE name = $1 AND state = 'exhausted' AND written_at <= ", NOW, " - $2";

    /// name, token, lease, interval. Moves `cycle_at` to the latest grid point before the cycle runs.
    CLAIM_CYCLE: "INSERT INTO retry_schedules AS s (name, token, cycle_at, written_at, lease_until) VALUES ($1, $2, ",
        NOW, ", ", NOW, ", ", NOW, " + $3) ON CONFLICT (name) DO UPDATE SET token = $2, cycle_at = ", NOW, " - (", NOW,
        " - s.cycle_at) % $4, written_at = ", NOW, ", lease_until = ", NOW, " + $3 WHERE s.lease_until <= ", NOW,
        " AND s.cycle_at + $4 <= ", NOW;
    /// name, token, lease.
    RENEW_CYCLE: "UPDATE retry_schedules SET written_at = ", NOW, ", lease_until = ", NOW,
        " + $3 WHERE name = $1 AND token = $2";
    /// name, token, interval, new token. Passes over the grid points that the cycle outlasted.
    FINISH_CYCLE: "UPDATE retry_schedules SET token = $4, cycle_at = ", NOW, " - (", NOW, " - cycle_at) % $3, written_at = ",
        NOW, ", lease_until = ", NOW, " WHERE name = $1 AND token = $2";
    /// name.
    REBASE_CYCLE: "UPDATE retry_schedules SET cycle_at = cycle_at - written_at + ", NOW,
        ", lease_until = lease_until - written_at + ", NOW, ", written_at = ", NOW, " WHERE name = $1 AND written_at > ", NOW;
    /// name, interval. The time to the next grid point; while a cycle overruns that, a tenth of an interval.
    NEXT_CYCLE: "SELECT ", GREATEST, "(cycle_at + $2 - ", NOW, ", CASE WHEN lease_until > ", NOW,
        " THEN $2 / 10 + 1 ELSE 0 END) FROM retry_schedules WHERE name = $1";
}
