-- Format version 3. A released migration never changes: stores hold its checksum.
-- `state` alone says where a record stands. `token` is gone, so every write of an earlier release fails.
-- SQLite cannot change a column's constraints, so the table is made anew.
CREATE TABLE retry_records_3 (
    name            TEXT NOT NULL,
    key             TEXT NOT NULL,
    state           TEXT NOT NULL CHECK (
        state = 'waiting' OR state = 'held' OR state = 'kept' OR state = 'reserved' OR state = 'running'
        OR state = 'replaced' OR state = 'removed' OR state = 'exhausted' OR state = 'unreadable'
    ),
    fence           INTEGER NOT NULL DEFAULT 0,
    lease           INTEGER NOT NULL DEFAULT 0,
    started_at      INTEGER NOT NULL,
    written_at      INTEGER NOT NULL,
    due_at          INTEGER NOT NULL,
    attempts        INTEGER NOT NULL,
    cases           INTEGER NOT NULL DEFAULT 0,
    previous_wait   INTEGER NOT NULL DEFAULT 0,
    is_paid         INTEGER NOT NULL DEFAULT 0,
    ran             INTEGER,
    crashes         INTEGER NOT NULL DEFAULT 0,
    looks           INTEGER NOT NULL DEFAULT 0,
    misses          INTEGER NOT NULL DEFAULT 0,
    refused_by      TEXT NOT NULL DEFAULT '',
    policy          TEXT NOT NULL,
    idempotency_key TEXT NOT NULL,
    reason          TEXT,
    last_error      TEXT,
    history         TEXT NOT NULL DEFAULT '[]',
    input           TEXT,
    PRIMARY KEY (name, key)
) STRICT;

INSERT INTO retry_records_3 (
    name, key, started_at, written_at, attempts, cases, previous_wait, misses, policy, idempotency_key, last_error,
    history, input, state, lease, due_at, ran, reason
)
SELECT
    name, key, started_at, written_at, attempts, cases, previous_wait, misses, policy, idempotency_key, last_error,
    history, input,
    CASE
        WHEN state = 'exhausted' AND reason = 'removed' THEN 'removed'
        WHEN state = 'exhausted' THEN 'exhausted'
        WHEN unreadable = 1 THEN 'unreadable'
        WHEN ousted <> 0 THEN 'replaced'
        WHEN leased = 1 AND state = 'running' THEN 'running'
        WHEN leased = 1 THEN 'reserved'
        WHEN kept <> 0 THEN 'kept'
        ELSE 'waiting'
    END,
    CASE WHEN leased = 1 THEN max(due_at - written_at, 1) ELSE kept END,
    CASE WHEN leased = 1 THEN written_at ELSE due_at END,
    CASE WHEN state = 'running' THEN ran END,
    nullif(reason, 'removed')
FROM retry_records;

DROP TABLE retry_records;
ALTER TABLE retry_records_3 RENAME TO retry_records;

CREATE INDEX retry_records_due ON retry_records
    (name, (CASE WHEN lease = 0 OR due_at > written_at + lease THEN due_at ELSE written_at + lease END))
    WHERE state = 'waiting' OR state = 'kept' OR state = 'reserved' OR state = 'running' OR state = 'replaced';
CREATE INDEX retry_records_held ON retry_records (name, written_at) WHERE state = 'held';
CREATE INDEX retry_records_unreadable ON retry_records (name, written_at) WHERE state = 'unreadable';
CREATE INDEX retry_records_ended ON retry_records (name, written_at) WHERE state = 'exhausted' OR state = 'removed';
CREATE INDEX retry_records_written ON retry_records (written_at) WHERE state <> 'exhausted';
