//! Every statement, written once for both databases.
//!
//! A statement's one parameter is a JSON array of objects, which it reads as the table `b`. Users' text
//! reaches SQL in no other way. Each object has `name`, `key`, and the fields that the statement lists. A
//! table's name always follows a space, where Postgres puts the store's schema.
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
    // The plus removes the cast's affinity. With an affinity, SQLite cannot use this as a bound in an index
    // on an expression, and reads all the records that are due later.
    (sqlite NOW) => { "+CAST(round(unixepoch('subsec') * 1000) AS INTEGER)" };
    // As a subquery, it is worked out once and not for each row.
    (postgres NOW) => { "(SELECT (extract(epoch FROM statement_timestamp()) * 1000)::bigint)" };
    (sqlite GREATEST) => { "max" };
    (postgres GREATEST) => { "greatest" };
    (sqlite ARRAY) => { "json_array" };
    (postgres ARRAY) => { "json_build_array" };
    (sqlite LENGTH) => { "json_array_length" };
    (postgres LENGTH) => { "jsonb_array_length" };
    (sqlite ROW_ID) => { "rowid" };
    (postgres ROW_ID) => { "ctid" };
    // SQLite has one writer at a time. In Postgres, the array makes the subquery run exactly once.
    (sqlite AMONG) => { " WHERE rowid IN (" };
    (postgres AMONG) => { " WHERE ctid = ANY (ARRAY(" };
    (sqlite UNLOCKED) => { "" };
    (postgres UNLOCKED) => { " FOR UPDATE SKIP LOCKED" };
    (sqlite CHANGED) => { " RETURNING name, key" };
    (postgres CHANGED) => { " RETURNING r.name, r.key" };
    // Tells other processes' workers about work that has not begun. Postgres merges equal notices into one.
    //
    // A transaction that sends a notice holds a server-wide lock while it commits. So writes in the
    // application's transactions have `is_quiet`, and send none.
    (sqlite ANNOUNCED) => { "" };
    (postgres ANNOUNCED) => {
        ", CASE WHEN r.state = 'waiting' AND r.policy = '' AND r.due_at <= r.written_at + 500 \
         AND NOT EXISTS (SELECT FROM b WHERE is_quiet = 1) THEN pg_notify('retry_records', r.name)::text END"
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
    // Finds each object's record by the primary key. With a plain `=`, Postgres may scan the whole index of a
    // table that was small when it was analyzed. `ANY` rules that scan out, because Postgres considers it
    // only where it could merge on the first column.
    (sqlite SAME_KEY) => { "r.name = b.name AND r.key = b.key" };
    (postgres SAME_KEY) => { "r.name = ANY (ARRAY[b.name]) AND r.key = b.key" };
    // The state, written so that the planner cannot prefer a partial index to the primary key.
    ($dialect:ident STATE) => { "(r.state || '')" };
    // SQLite keeps the order of a cross join, whatever its statistics say.
    ($dialect:ident FROM_EACH) => { concat!(" FROM b CROSS JOIN retry_records AS r WHERE ", word!($dialect SAME_KEY)) };
    ($dialect:ident FOR_EACH) => { concat!(" FROM b WHERE ", word!($dialect SAME_KEY)) };
    (sqlite DELETE_EACH) => { concat!("DELETE FROM retry_records WHERE rowid IN (SELECT r.rowid", word!(sqlite FROM_EACH)) };
    (postgres DELETE_EACH) => { concat!("DELETE FROM retry_records AS r USING b WHERE (", word!(postgres SAME_KEY)) };
    ($dialect:ident NAMED) => { "name = (SELECT name FROM b)" };
    // These two are exactly the expression and the condition of the index `retry_records_due`.
    ($dialect:ident FREE_AT) => {
        "(CASE WHEN lease = 0 OR due_at > written_at + lease THEN due_at ELSE written_at + lease END)"
    };
    ($dialect:ident IN_LINE) => {
        " AND (state = 'waiting' OR state = 'kept' OR state = 'reserved' OR state = 'running' OR state = 'replaced')"
    };
    // Matches the records that another worker than `worker_tag` has set aside within `age`.
    ($dialect:ident UNTRIED) => {
        concat!(
            " AND state = 'unreadable' AND written_at >= ", word!($dialect NOW), " - ", word!($dialect [age]),
            " AND refused_by NOT LIKE '%' || ", word!($dialect [worker_tag]), " || '%'"
        )
    };
    // How far the clock has jumped back since the last write. Each write moves the record's times with it.
    ($dialect:ident JUMP) => { concat!(word!($dialect GREATEST), "(r.written_at - ", word!($dialect NOW), ", 0)") };
    // Whether an attempt may be running under the key. That includes an attempt whose work has been replaced
    // or removed.
    ($dialect:ident HAS_ATTEMPT) => {
        concat!(
            "((", word!($dialect STATE), " = 'running' OR ", word!($dialect HAS_OLD_FENCE), ") AND r.written_at + r.lease > ",
            word!($dialect NOW), ")"
        )
    };
    // Whether the fence belongs to an attempt whose work has been replaced or removed.
    ($dialect:ident HAS_OLD_FENCE) => { concat!(word!($dialect STATE), " IN ('replaced', 'removed')") };
    ($dialect:ident IS_HOLDER) => { concat!("(r.fence = b.held OR r.fence = b.next) AND NOT ", word!($dialect HAS_OLD_FENCE)) };
    // Sets the policy, if one is given. That also starts the deadline.
    ($dialect:ident POLICY) => {
        concat!(
            "policy = coalesce(b.policy, r.policy), started_at = CASE WHEN b.policy IS NULL THEN r.started_at - ",
            word!($dialect JUMP), " ELSE ", word!($dialect NOW), " END"
        )
    };
    ($dialect:ident LEASE_LEFT) => { concat!("r.written_at + r.lease - ", word!($dialect JUMP), " - ", word!($dialect NOW)) };
    ($dialect:ident NEW_RECORDS) => {
        concat!(
            "INSERT INTO retry_records AS r (name, key, fence, state, lease, started_at, written_at, due_at, attempts, ran, \
             policy, idempotency_key, input) SELECT name, key, next, state, lease, ", word!($dialect NOW), ", ",
            word!($dialect NOW), ", ", word!($dialect NOW), " + due_in, attempts, ran, policy, work, input FROM b WHERE true \
             ON CONFLICT (name, key)"
        )
    };
    // Forgets all that earlier work has left in a record.
    ($dialect:ident AFRESH) => {
        concat!(
            "policy = '', attempts = 0, cases = 0, previous_wait = 0, is_paid = 0, ran = NULL, crashes = 0, looks = 0, \
             misses = 0, refused_by = '', reason = NULL, last_error = NULL, history = '[]', started_at = ",
            word!($dialect NOW), ", written_at = ", word!($dialect NOW)
        )
    };
    // `before` is the size of the inputs in the earlier rows. A reply stops growing at 2 MiB, so that a slow
    // link carries it in time.
    ($dialect:ident FITS) => { "before < 2097152" };
    ($dialect:ident SIZE) => { "coalesce(octet_length(input), 0) AS size" };
    // A statement that reserves records is `RESERVE_FROM`, a condition, an order, and `RESERVED`. A record
    // that is still running or reserved when it is taken has had a crash.
    ($dialect:ident RESERVE_FROM) => {
        concat!(
            "UPDATE retry_records AS r SET state = 'reserved', fence = ", word!($dialect [next]), ", lease = ",
            word!($dialect [lease]), ", written_at = ", word!($dialect NOW),
            ", crashes = crashes + CASE WHEN state IN ('running', 'reserved') THEN 1 ELSE 0 END", word!($dialect AMONG),
            "SELECT id FROM (SELECT id, sum(size) OVER (ROWS UNBOUNDED PRECEDING) - size AS before FROM (SELECT ",
            word!($dialect ROW_ID), " AS id, ", word!($dialect SIZE), " FROM retry_records WHERE ", word!($dialect NAMED)
        )
    };
    ($dialect:ident RESERVED) => {
        concat!(
            " LIMIT ", word!($dialect [slots]), word!($dialect UNLOCKED), ") AS first) AS summed WHERE ",
            word!($dialect FITS), word!($dialect END_AMONG), " RETURNING ", word!($dialect ROW_OF ""), ", input"
        )
    };
    ($dialect:ident PAGE_OF) => {
        concat!(word!($dialect AMONG), "SELECT ", word!($dialect ROW_ID), " FROM retry_records WHERE ")
    };
    ($dialect:ident END_PAGE) => {
        concat!(" LIMIT ", word!($dialect [page]), word!($dialect UNLOCKED), word!($dialect END_AMONG))
    };
    (sqlite END_AMONG) => { ")" };
    (postgres END_AMONG) => { "))" };
    ($dialect:ident ROW) => { word!($dialect ROW_OF "r.") };
    // Each column of each row costs sqlx an allocation. So the numbers come as one JSON array, in the order
    // that `Row::read` expects.
    ($dialect:ident ROW_OF $table:literal) => {
        concat!(
            $table, "name, ", $table, "key, state, policy, idempotency_key, reason, last_error, CAST(", word!($dialect ARRAY),
            "(fence, lease, started_at, written_at, due_at, attempts, cases, previous_wait, is_paid, coalesce(ran, -1), \
             crashes, looks, misses, ", word!($dialect LENGTH), "(history), ", word!($dialect NOW), ") AS TEXT) AS numbers"
        )
    };
    ($dialect:ident [$field:ident]) => { concat!("(SELECT ", stringify!($field), " FROM b)") };
    ($dialect:ident $text:literal) => { $text };
}

macro_rules! statements {
    ($($(#[$attribute:meta])* $name:ident($($field:ident: $type:ident),*) $role:ident: $($piece:tt),+;)*) => {$(
        $(#[$attribute])*
        pub(super) const $name: &Statement = &Statement {
            name: stringify!($name),
            role: $role,
            #[cfg(feature = "sqlite")]
            sqlite: concat!(
                "WITH b AS (SELECT value ->> 'name' AS name, value ->> 'key' AS key",
                $(", value ->> '", stringify!($field), "' AS ", stringify!($field),)*
                // The offsets stop SQLite from evaluating an object or a field again at each place that uses
                // it.
                " FROM (SELECT value FROM jsonb_each(?) LIMIT -1 OFFSET 0) LIMIT -1 OFFSET 0) ",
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
    INSERT(
        next: bigint, state: text, lease: bigint, due_in: bigint, attempts: bigint, ran: bigint, policy: text, work: text,
        input: text, is_quiet: bigint
    ) WRITE_EACH:
        NEW_RECORDS, " DO NOTHING", CHANGED, ", fence", ANNOUNCED;

    /// Like `INSERT`, but for a call. It also returns an existing row that has another input. A later read
    /// might find the record gone, and could then not tell whose work was done.
    BEGIN(
        next: bigint, state: text, lease: bigint, due_in: bigint, attempts: bigint, ran: bigint, policy: text, work: text,
        input: text, is_quiet: bigint
    ) WRITE_EACH:
        NEW_RECORDS, " DO UPDATE SET fence = r.fence WHERE coalesce(r.input, 'null') <> coalesce(excluded.input, 'null')",
        CHANGED, ", fence", ANNOUNCED;

    /// Moves a record to `state`, and sets the columns whose fields are not null. A `ran` of -1 sets it to
    /// null.
    ///
    /// `held`, `seen`, `work` and `next` are a `Fence`. A record whose fence is `next` has had this write
    /// already.
    UPDATE(
        held: bigint, seen: bigint, work: text, next: bigint, state: text, lease: bigint, due_in: bigint, attempts: bigint,
        cases: bigint, previous_wait: bigint, is_paid: bigint, ran: bigint, crashes: bigint, looks: bigint, misses: bigint,
        worker_tag: text, policy: text, reason: text, failed: bigint, error: text, is_quiet: bigint
    ) WRITE_EACH:
        "UPDATE retry_records AS r SET fence = b.next, state = b.state, lease = coalesce(b.lease, 0), reason = b.reason, \
        attempts = coalesce(b.attempts, r.attempts), cases = coalesce(b.cases, r.cases), \
        previous_wait = coalesce(b.previous_wait, r.previous_wait), is_paid = coalesce(b.is_paid, r.is_paid), \
        ran = nullif(coalesce(b.ran, r.ran), -1), looks = coalesce(b.looks, r.looks), misses = coalesce(b.misses, r.misses), \
        crashes = coalesce(b.crashes, r.crashes + CASE WHEN r.fence = b.seen AND r.state = 'running' THEN 1 ELSE 0 END), \
        refused_by = CASE WHEN b.worker_tag IS NULL THEN r.refused_by WHEN b.worker_tag = '' THEN '' \
        ELSE substr(b.worker_tag || r.refused_by, 1, 2048) END, ", POLICY, ", \
        last_error = CASE WHEN b.failed IS NULL THEN coalesce(b.error, r.last_error) ELSE b.error END, \
        history = CASE WHEN b.failed IS NULL OR r.fence = b.next THEN r.history ELSE ", WITH_FAILURE, " END, \
        due_at = coalesce(", NOW, " + b.due_in, r.due_at - ", JUMP, "), written_at = ", NOW, FOR_EACH,
        " AND (", IS_HOLDER, " OR r.fence = b.seen AND r.idempotency_key = b.work AND NOT ", HAS_ATTEMPT, ")", CHANGED, ANNOUNCED;

    /// A faster form of `UPDATE`, for a holder who begins an attempt. Every job runs it once.
    CLAIM(held: bigint, next: bigint, lease: bigint, attempts: bigint, policy: text) WRITE_EACH:
        "UPDATE retry_records AS r SET fence = b.next, state = 'running', lease = b.lease, attempts = b.attempts, is_paid = 0, \
        ran = 0, looks = 0, misses = 0, refused_by = '', ", POLICY, ", due_at = ", NOW, ", written_at = ", NOW, FOR_EACH,
        " AND ", IS_HOLDER, CHANGED;

    /// Extends a lease. With no `lease`, it only moves the record's times to follow a clock that has jumped
    /// back.
    RENEW(held: bigint, lease: bigint, ran: bigint) WRITE_EACH:
        "UPDATE retry_records AS r SET lease = coalesce(b.lease, r.lease), \
        ran = CASE WHEN r.state = 'running' THEN coalesce(b.ran, r.ran) ELSE r.ran END, started_at = r.started_at - ", JUMP,
        ", due_at = r.due_at - ", JUMP, ", written_at = ", NOW, FOR_EACH, " AND r.fence = b.held", CHANGED;

    DELETE(held: bigint) WRITE_EACH: DELETE_EACH, " AND r.fence = b.held AND NOT ", HAS_OLD_FENCE, ")", CHANGED;

    /// Replaces a record's work. An attempt that is running keeps its fence and its lease.
    REPLACE(
        next: bigint, state: text, lease: bigint, due_in: bigint, work: text, input: text, only_removed: bigint,
        is_quiet: bigint
    ) WRITE_EACH:
        "UPDATE retry_records AS r SET state = CASE WHEN ", HAS_ATTEMPT, " THEN 'replaced' ELSE b.state END, \
        fence = CASE WHEN ", HAS_ATTEMPT, " THEN r.fence ELSE b.next END, \
        lease = CASE WHEN ", HAS_ATTEMPT, " THEN ", LEASE_LEFT, " ELSE b.lease END, \
        idempotency_key = b.work, input = b.input, due_at = ", NOW, " + b.due_in, ", AFRESH, FOR_EACH,
        " AND (b.only_removed = 0 OR r.state = 'removed')", CHANGED, ANNOUNCED;

    /// Removes a record's work. Tokens are positive, so negating the fence stops renewals, while its holder
    /// can still vacate it.
    REMOVE(work: text, only_pending: bigint, revokes: bigint) WRITE_EACH:
        "UPDATE retry_records AS r SET state = 'removed', \
        fence = CASE WHEN b.revokes = 0 AND ", HAS_ATTEMPT, " THEN r.fence ELSE -abs(r.fence) END, \
        lease = CASE WHEN ", HAS_ATTEMPT, " THEN ", LEASE_LEFT, " ELSE 0 END, idempotency_key = '', input = NULL, ", AFRESH,
        FOR_EACH, " AND ", STATE, " <> 'removed' AND (b.work IS NULL OR r.idempotency_key = b.work) \
        AND (b.only_pending = 0 OR r.state <> 'exhausted' AND NOT (r.state = 'running' AND ", HAS_ATTEMPT, "))", CHANGED;

    VACATE(held: bigint, next: bigint, is_quiet: bigint) WRITE_EACH:
        "UPDATE retry_records AS r SET state = CASE WHEN r.state = 'replaced' THEN 'waiting' ELSE r.state END, \
        fence = b.next, lease = 0, due_at = r.due_at - ", JUMP, ", written_at = ", NOW, FOR_EACH,
        " AND abs(r.fence) = b.held AND ", HAS_OLD_FENCE, CHANGED, ANNOUNCED;

    SWEEP() WRITE_EACH: DELETE_EACH, " AND ", STATE, " = 'removed' AND NOT ", HAS_ATTEMPT, ")", CHANGED;

    /// Changes nothing, and so only locks the record until its transaction ends.
    LOCK(work: text) WRITE_EACH:
        "UPDATE retry_records AS r SET fence = r.fence", FOR_EACH, " AND r.idempotency_key = b.work AND ", STATE,
        " NOT IN ('running', 'exhausted')", CHANGED, ", ran";

    PEEK(with_input: bigint) READ_EACH:
        "SELECT ", ROW, ", CASE WHEN b.with_input = 1 THEN input END AS input", FROM_EACH;

    RESERVE_DUE(next: bigint, lease: bigint, slots: bigint) WRITE:
        RESERVE_FROM, IN_LINE, " AND ", FREE_AT, " <= ", NOW, " ORDER BY ", FREE_AT, RESERVED;

    RESERVE_HELD(next: bigint, lease: bigint, slots: bigint) WRITE:
        RESERVE_FROM, " AND state = 'held' ORDER BY written_at", RESERVED;

    RESERVE_UNREADABLE(next: bigint, lease: bigint, slots: bigint, worker_tag: text, age: bigint) WRITE:
        RESERVE_FROM, UNTRIED, " ORDER BY written_at", RESERVED;

    /// Returns the time until a worker may take any record, and until it may take one that nobody holds.
    /// `held` and `unreadable` are null unless there is such a record for this worker.
    SURVEY(worker_tag: text, age: bigint) READ:
        "SELECT min(free_at) - ", NOW, " AS any_in, min(CASE WHEN lease = 0 THEN free_at END) - ", NOW, " AS waiting_in, \
        (SELECT written_at FROM retry_records WHERE ", NAMED, " AND state = 'held' ORDER BY written_at LIMIT 1) AS held, \
        (SELECT written_at FROM retry_records WHERE ", NAMED, UNTRIED, " ORDER BY written_at LIMIT 1) AS unreadable \
        FROM (SELECT ", FREE_AT, " AS free_at, lease FROM retry_records WHERE ", NAMED, IN_LINE, " ORDER BY ", FREE_AT,
        " LIMIT 64) AS soonest";

    /// Moves records that were written in what is now the future back to the present.
    REBASE(page: bigint) WRITE:
        "UPDATE retry_records AS r SET due_at = due_at - ", JUMP, ", started_at = started_at - ", JUMP, ", written_at = ", NOW,
        PAGE_OF, "state <> 'exhausted' AND written_at > ", NOW, END_PAGE, CHANGED;

    #[cfg(feature = "testing")]
    SKIP_AHEAD(skipped: bigint) WRITE:
        "UPDATE retry_records SET due_at = due_at - ", [skipped], ", started_at = started_at - ", [skipped], " WHERE ", NAMED,
        " AND state = 'waiting'";

    PRUNE(age: bigint, page: bigint) WRITE:
        "DELETE FROM retry_records AS r", PAGE_OF, NAMED, " AND (state = 'exhausted' OR state = 'removed') AND written_at <= ",
        NOW, " - ", [age], " AND written_at + lease <= ", NOW, END_PAGE, " RETURNING state";

    /// Returns a page of records. With `inclusive` it starts at `key`, and otherwise after it.
    LIST(inclusive: bigint, page: bigint) READ:
        "SELECT ", ROW, ", input FROM (SELECT name, key, sum(size) OVER (ROWS UNBOUNDED PRECEDING) - size AS before, \
        row_number() OVER (ROWS UNBOUNDED PRECEDING) AS place FROM (SELECT name, key, ", SIZE, " FROM retry_records AS r WHERE ",
        NAMED, " AND key >= ", [key], " AND (key <> ", [key], " OR ", [inclusive], " = 1) AND ", STATE, " <> 'removed' \
        ORDER BY key LIMIT ", [page], ") AS first) AS b CROSS JOIN retry_records AS r WHERE ", SAME_KEY, " AND ", FITS,
        " ORDER BY place";

    HISTORY() READ: "SELECT CAST(history AS TEXT) AS history", FROM_EACH;

    SUMMARY() READ:
        "SELECT r.name, count(*) AS records, count(*) FILTER (WHERE state = 'exhausted') AS exhausted, \
        count(*) FILTER (WHERE state = 'unreadable') AS unreadable, \
        count(*) FILTER (WHERE state = 'running' AND ", HAS_ATTEMPT, ") AS running, ", NOW, " - min(due_at) FILTER (WHERE \
        due_at <= ", NOW, " AND state NOT IN ('exhausted', 'unreadable') AND NOT (state = 'running' AND ", HAS_ATTEMPT,
        ")) AS oldest_due FROM b CROSS JOIN retry_records AS r WHERE state <> 'removed' GROUP BY r.name ORDER BY r.name";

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

    UNCLAIM_CYCLE(token: bigint, next: bigint, step: bigint) WRITE:
        "UPDATE retry_schedules SET token = ", [next], ", cycle_at = cycle_at - ", [step], ", written_at = ", NOW,
        ", lease_until = ", NOW, " WHERE ", NAMED, " AND token = ", [token];

    REBASE_CYCLE() WRITE:
        "UPDATE retry_schedules SET cycle_at = cycle_at - written_at + ", NOW, ", lease_until = lease_until - written_at + ",
        NOW, ", written_at = ", NOW, " WHERE ", NAMED, " AND written_at > ", NOW;

    /// Returns the time to the next grid point. While a cycle runs it returns at most a second, because a
    /// shutdown may make that cycle due again.
    NEXT_CYCLE(step: bigint) READ:
        "SELECT CASE WHEN lease_until <= ", NOW, " THEN cycle_at + ", [step], " - ", NOW, " WHEN ", [step], " < 10000 THEN ",
        [step], " / 10 + 1 ELSE 1000 END AS due_in FROM retry_schedules WHERE ", NAMED;
}
