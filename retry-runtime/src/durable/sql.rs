//! Every statement, written once for both databases.
//!
//! A statement's one parameter is a JSON array of objects, which it reads as the table `b`. Users' text reaches
//! SQL in no other way. Each object has `name`, `key`, and the fields that the statement lists.
//!
//! `docs/durable.md` describes the columns.

/// One statement in each dialect.
pub(super) struct Statement {
    pub(super) name: &'static str,
    pub(super) role: Role,
    #[cfg(feature = "sqlite")]
    pub(super) sqlite: &'static str,
    #[cfg(feature = "postgres")]
    pub(super) postgres: &'static str,
}

#[derive(Clone, Copy)]
pub(super) struct Role {
    #[cfg_attr(not(feature = "sqlite"), allow(dead_code))]
    pub(super) writes: bool,
    /// It takes any number of objects, and each row that it returns has the `name` and `key` of one.
    pub(super) is_batched: bool,
}

const READ: Role = Role { writes: false, is_batched: false };
const READ_EACH: Role = Role { writes: false, is_batched: true };
const WRITE: Role = Role { writes: true, is_batched: false };
const WRITE_EACH: Role = Role { writes: true, is_batched: true };

/// The words that differ between the databases, and the pieces that statements share.
#[rustfmt::skip]
macro_rules! word {
    (sqlite NOW) => { "CAST(round(unixepoch('subsec') * 1000) AS INTEGER)" };
    // As a subquery, it is worked out once and not for each row.
    (postgres NOW) => { "(SELECT (extract(epoch FROM statement_timestamp()) * 1000)::bigint)" };
    (sqlite GREATEST) => { "max" };
    (postgres GREATEST) => { "greatest" };
    (sqlite ARRAY) => { "json_array" };
    (postgres ARRAY) => { "json_build_array" };
    (sqlite LENGTH) => { "json_array_length" };
    (postgres LENGTH) => { "jsonb_array_length" };
    // SQLite has one writer at a time. In Postgres, the array makes the subquery run exactly once.
    (sqlite AMONG) => { " WHERE rowid IN (SELECT rowid FROM retry_records WHERE " };
    (postgres AMONG) => { " WHERE ctid = ANY (ARRAY(SELECT ctid FROM retry_records WHERE " };
    (sqlite UNLOCKED) => { ")" };
    (postgres UNLOCKED) => { " FOR UPDATE SKIP LOCKED))" };
    (sqlite CHANGED) => { " RETURNING name, key" };
    (postgres CHANGED) => { " RETURNING r.name, r.key" };
    // Tells workers of work that has not begun and that nobody holds. Postgres folds equal notices into one.
    (sqlite ANNOUNCED) => { "" };
    (postgres ANNOUNCED) => {
        ", CASE WHEN r.policy = '' AND r.kept = 0 AND r.leased = 0 AND r.state = 'waiting' \
         THEN pg_notify('retry_records', r.name)::text END"
    };
    (sqlite WITH_FAILURE) => {
        concat!(
            "json_insert(CASE WHEN json_array_length(r.history) < 30 THEN r.history ELSE json_remove(r.history, '$[0]') \
             END, '$[#]', json_array(b.failed, ", word!(sqlite NOW), ", b.error))"
        )
    };
    (postgres WITH_FAILURE) => {
        concat!(
            "CASE WHEN jsonb_array_length(r.history) < 30 THEN r.history ELSE r.history - 0 END \
             || jsonb_build_array(jsonb_build_array(b.failed, ", word!(postgres NOW), ", b.error))"
        )
    };
    // SQLite keeps the order of a cross join, whatever its statistics say.
    ($dialect:ident FROM_EACH) => { " FROM b CROSS JOIN retry_records AS r WHERE r.name = b.name AND r.key = b.key" };
    ($dialect:ident FOR_EACH) => { " FROM b WHERE r.name = b.name AND r.key = b.key" };
    ($dialect:ident NAMED) => { "name = (SELECT name FROM b)" };
    // Exactly the condition of the index `retry_records_due`.
    ($dialect:ident UNFINISHED) => { " AND state <> 'exhausted' AND unreadable = 0" };
    ($dialect:ident REMOVED) => { "(state = 'exhausted' AND coalesce(reason, '') = 'removed')" };
    // How far the clock has jumped back since the last write. Each write moves the record's times with it.
    ($dialect:ident JUMP) => { concat!(word!($dialect GREATEST), "(r.written_at - ", word!($dialect NOW), ", 0)") };
    // When the last attempt that may be running loses its lease.
    ($dialect:ident HELD_UNTIL) => {
        "CASE WHEN r.ousted <> 0 THEN r.written_at + r.kept WHEN r.leased = 1 THEN r.due_at ELSE 0 END"
    };
    (sqlite RETURNED_ROW) => { word!(sqlite ROW_OF "") };
    (postgres RETURNED_ROW) => { word!(postgres ROW) };
    ($dialect:ident ROW) => { word!($dialect ROW_OF "r.") };
    // Each column of each row costs sqlx an allocation, so the numbers come as one, in the order of `Row::read`.
    ($dialect:ident ROW_OF $table:literal) => {
        concat!(
            $table, "name, ", $table, "key, state, policy, idempotency_key, reason, last_error, CAST(", word!($dialect ARRAY),
            "(attempts, leased, unreadable, token, started_at, written_at, due_at, previous_wait, kept, ousted, ran, cases, \
             misses, ", word!($dialect LENGTH), "(history), ", word!($dialect NOW), ") AS TEXT) AS numbers"
        )
    };
    ($dialect:ident [$field:ident]) => { concat!("(SELECT ", stringify!($field), " FROM b)") };
    ($dialect:ident $text:literal) => { $text };
}

macro_rules! statements {
    ($($(#[$doc:meta])* $name:ident($($field:ident: $type:ident),*) $role:ident: $($piece:tt),+;)*) => {$(
        $(#[$doc])*
        pub(super) const $name: &Statement = &Statement {
            name: stringify!($name),
            role: $role,
            #[cfg(feature = "sqlite")]
            sqlite: concat!(
                "WITH b AS (SELECT value ->> 'name' AS name, value ->> 'key' AS key",
                $(", value ->> '", stringify!($field), "' AS ", stringify!($field),)*
                // The offsets keep SQLite from working an object or a field out anew wherever it is used.
                " FROM (SELECT jsonb(value) AS value FROM json_each(?) LIMIT -1 OFFSET 0) LIMIT -1 OFFSET 0) ",
                $(word!(sqlite $piece)),+
            ),
            // A pooler may bind parameters to the wrong prepared statement. `$2` makes that an error.
            #[cfg(feature = "postgres")]
            postgres: concat!(
                "WITH b AS (SELECT * FROM json_to_recordset(CASE WHEN $2 = '", stringify!($name),
                "' THEN $1::json ELSE '0' END) AS b (name text, key text",
                $(", ", stringify!($field), " ", stringify!($type),)* ")) ",
                $(word!(postgres $piece)),+
            ),
        };
    )*};
}

statements! {
    INSERT(token: bigint, attempts: bigint, due_in: bigint, kept: bigint, policy: text, idempotency_key: text, input: text)
    WRITE_EACH:
        "INSERT INTO retry_records AS r (name, key, token, state, attempts, leased, kept, started_at, written_at, due_at, \
        policy, idempotency_key, input) SELECT name, key, token, CASE WHEN attempts = 0 THEN 'waiting' ELSE 'running' END, \
        attempts, attempts, kept, ", NOW, ", ", NOW, ", ", NOW, " + due_in, policy, idempotency_key, input FROM b WHERE true \
        ON CONFLICT (name, key) DO NOTHING", CHANGED, ANNOUNCED;

    /// Sets the columns whose fields are not null. `held`, `seen` and `next` are a `Fence`.
    UPDATE(
        held: bigint, seen: bigint, next: bigint, state: text, attempts: bigint, leased: bigint, unreadable: bigint,
        due_in: bigint, kept: bigint, ran: bigint, previous_wait: bigint, cases: bigint, misses: bigint, policy: text,
        input: text, reason: text, failed: bigint, error: text
    ) WRITE_EACH:
        "UPDATE retry_records AS r SET token = b.next, state = coalesce(b.state, r.state), \
        attempts = coalesce(b.attempts, r.attempts), leased = coalesce(b.leased, r.leased), \
        unreadable = coalesce(b.unreadable, r.unreadable), kept = coalesce(b.kept, r.kept), ran = coalesce(b.ran, r.ran), \
        previous_wait = coalesce(b.previous_wait, r.previous_wait), cases = coalesce(b.cases, r.cases), \
        misses = coalesce(b.misses, r.misses), policy = coalesce(b.policy, r.policy), input = coalesce(b.input, r.input), \
        reason = CASE WHEN b.state IS NULL THEN r.reason ELSE b.reason END, \
        ousted = CASE WHEN r.token = b.next THEN r.ousted ELSE 0 END, \
        last_error = CASE WHEN b.failed IS NULL THEN coalesce(b.error, r.last_error) ELSE b.error END, \
        history = CASE WHEN b.failed IS NULL OR r.token = b.next THEN r.history ELSE ", WITH_FAILURE, " END, \
        started_at = CASE WHEN b.policy IS NULL THEN r.started_at - ", JUMP, " ELSE ", NOW, " END, \
        due_at = coalesce(", NOW, " + b.due_in, r.due_at - ", JUMP, "), written_at = ", NOW, FOR_EACH,
        " AND (r.token = b.held OR r.token = b.next OR r.token = b.seen AND ", HELD_UNTIL, " <= ", NOW, ")",
        CHANGED, ANNOUNCED;

    DELETE(token: bigint) WRITE_EACH:
        "DELETE FROM retry_records AS r WHERE (name, key, token) IN (SELECT name, key, token FROM b)", CHANGED;

    /// Puts other work, or none, in a record's place. An attempt that is running moves its lease to `ousted` and `kept`.
    OVERWRITE(seen: bigint, next: bigint, state: text, reason: text, due_in: bigint, idempotency_key: text, input: text)
    WRITE_EACH:
        "UPDATE retry_records AS r SET token = b.next, state = b.state, reason = b.reason, input = b.input, \
        idempotency_key = b.idempotency_key, policy = '', attempts = 0, leased = 0, unreadable = 0, ran = 0, cases = 0, \
        misses = 0, previous_wait = 0, last_error = NULL, history = '[]', \
        ousted = CASE WHEN r.ousted = 0 AND r.leased = 1 THEN r.token ELSE r.ousted END, \
        kept = ", GREATEST, "(", HELD_UNTIL, " - ", JUMP, " - ", NOW, ", 0), started_at = ", NOW, ", written_at = ", NOW,
        ", due_at = ", NOW, " + b.due_in", FOR_EACH, " AND r.token = b.seen", CHANGED, ANNOUNCED;

    /// Renews an ousted lease, or with 0 ends it. One whose work was removed can only end.
    OUTLAST(token: bigint, lease: bigint) WRITE_EACH:
        "UPDATE retry_records AS r SET kept = b.lease, ousted = CASE WHEN b.lease = 0 THEN 0 ELSE r.ousted END, \
        due_at = r.due_at - ", JUMP, ", written_at = ", NOW, FOR_EACH, " AND r.ousted = b.token AND (b.lease = 0 OR NOT ",
        REMOVED, ")", CHANGED, ANNOUNCED;

    SWEEP() WRITE_EACH:
        "DELETE FROM retry_records AS r WHERE (name, key) IN (SELECT name, key FROM b) AND ", REMOVED, " AND ", HELD_UNTIL,
        " <= ", NOW, CHANGED;

    PEEK(with_input: bigint) READ_EACH:
        "SELECT ", ROW, ", CASE WHEN b.with_input = 1 THEN input END AS input", FROM_EACH;

    RESERVE(next: bigint, lease: bigint, slots: bigint) WRITE:
        "UPDATE retry_records AS r SET leased = 1, kept = 0, ousted = 0, token = ", [next], ", written_at = ", NOW,
        ", due_at = ", NOW, " + ", [lease], AMONG, NAMED, UNFINISHED, " AND due_at <= ", NOW,
        " AND (kept = 0 OR written_at + kept <= ", NOW, ") ORDER BY due_at LIMIT ", [slots], UNLOCKED,
        " RETURNING ", RETURNED_ROW, ", input";

    /// The time until a worker may take a record, and until it may take one that nobody holds or keeps.
    NEXT_DUE() READ:
        "SELECT min(", GREATEST, "(due_at, CASE WHEN kept = 0 THEN 0 ELSE written_at + kept END)) - ", NOW, " AS any_in, \
        min(CASE WHEN leased = 0 AND kept = 0 THEN due_at END) - ", NOW, " AS free_in FROM (SELECT due_at, written_at, kept, \
        leased FROM retry_records WHERE ", NAMED, UNFINISHED, " ORDER BY due_at LIMIT 64) AS soonest";

    BRING_BACK(page: bigint) WRITE:
        "UPDATE retry_records AS r SET unreadable = 0", AMONG, NAMED, " AND unreadable = 1 LIMIT ", [page], UNLOCKED, CHANGED;

    /// Moves records that were written in what is now the future back to the present.
    REBASE(page: bigint) WRITE:
        "UPDATE retry_records AS r SET due_at = due_at - ", JUMP, ", started_at = started_at - ", JUMP, ", written_at = ", NOW,
        AMONG, "state <> 'exhausted' AND written_at > ", NOW, " LIMIT ", [page], UNLOCKED, CHANGED;

    SKIP_AHEAD(skipped: bigint) WRITE:
        "UPDATE retry_records SET due_at = due_at - ", [skipped], ", started_at = started_at - ", [skipped], " WHERE ", NAMED,
        UNFINISHED, " AND leased = 0 AND kept = 0";

    PRUNE(age: bigint, page: bigint) WRITE:
        "DELETE FROM retry_records AS r", AMONG, NAMED, " AND state = 'exhausted' AND written_at <= ", NOW, " - ", [age],
        " AND (ousted = 0 OR written_at + kept <= ", NOW, ") LIMIT ", [page], UNLOCKED, " RETURNING reason";

    /// With `inclusive`, a page starts at `key`, and otherwise after it.
    LIST(inclusive: bigint, page: bigint) READ:
        "SELECT ", ROW, ", input FROM retry_records AS r WHERE ", NAMED, " AND key >= ", [key], " AND (key <> ", [key], " OR ",
        [inclusive], " = 1) AND NOT ", REMOVED, " ORDER BY key LIMIT ", [page];

    HISTORY() READ: "SELECT CAST(history AS TEXT) AS history", FROM_EACH;

    SUMMARY() READ:
        "SELECT r.name, count(*) AS records, count(*) FILTER (WHERE state = 'exhausted') AS exhausted, \
        count(*) FILTER (WHERE state <> 'exhausted' AND unreadable = 1) AS unreadable, \
        count(*) FILTER (WHERE leased = 1 AND due_at > ", NOW, UNFINISHED, ") AS running \
        FROM b CROSS JOIN retry_records AS r WHERE NOT ", REMOVED, " GROUP BY r.name ORDER BY r.name";

    /// Moves `cycle_at` to the latest grid point before the cycle runs.
    CLAIM_CYCLE(token: bigint, lease: bigint, step: bigint) WRITE:
        "INSERT INTO retry_schedules AS s (name, token, cycle_at, written_at, lease_until) SELECT name, token, ", NOW, ", ",
        NOW, ", ", NOW, " + lease FROM b WHERE true ON CONFLICT (name) DO UPDATE SET token = excluded.token, cycle_at = ", NOW,
        " - (", NOW, " - s.cycle_at) % ", [step], ", written_at = ", NOW, ", lease_until = excluded.lease_until \
        WHERE s.lease_until <= ", NOW, " AND s.cycle_at + ", [step], " <= ", NOW, " RETURNING name";

    RENEW_CYCLE(token: bigint, lease: bigint) WRITE:
        "UPDATE retry_schedules SET written_at = ", NOW, ", lease_until = ", NOW, " + ", [lease], " WHERE ", NAMED,
        " AND token = ", [token], " RETURNING name";

    /// Passes over the grid points that the cycle outlasted.
    FINISH_CYCLE(token: bigint, next: bigint, step: bigint) WRITE:
        "UPDATE retry_schedules SET token = ", [next], ", cycle_at = ", NOW, " - (", NOW, " - cycle_at) % ", [step],
        ", written_at = ", NOW, ", lease_until = ", NOW, " WHERE ", NAMED, " AND token = ", [token];

    REBASE_CYCLE() WRITE:
        "UPDATE retry_schedules SET cycle_at = cycle_at - written_at + ", NOW, ", lease_until = lease_until - written_at + ",
        NOW, ", written_at = ", NOW, " WHERE ", NAMED, " AND written_at > ", NOW;

    /// The time to the next grid point; while a cycle overruns that, a tenth of an interval.
    NEXT_CYCLE(step: bigint) READ:
        "SELECT ", GREATEST, "(cycle_at + ", [step], " - ", NOW, ", CASE WHEN lease_until > ", NOW, " THEN ", [step],
        " / 10 + 1 ELSE 0 END) AS due_in FROM retry_schedules WHERE ", NAMED;
}
