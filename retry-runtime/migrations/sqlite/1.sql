-- Format version 1. A released migration never changes: stores hold its checksum.
-- Times are milliseconds since 1970, and flags are 0 or 1.
CREATE TABLE retry_records (
    name            TEXT NOT NULL,
    key             TEXT NOT NULL,
    state           TEXT NOT NULL CHECK (state IN ('running', 'waiting', 'exhausted')),
    attempts        INTEGER NOT NULL,
    leased          INTEGER NOT NULL,
    unreadable      INTEGER NOT NULL DEFAULT 0,
    token           INTEGER NOT NULL,
    started_at      INTEGER NOT NULL,
    written_at      INTEGER NOT NULL,
    due_at          INTEGER NOT NULL,
    previous_wait   INTEGER NOT NULL DEFAULT 0,
    policy          TEXT NOT NULL,
    idempotency_key TEXT NOT NULL,
    reason          TEXT,
    last_error      TEXT,
    input           TEXT,
    PRIMARY KEY (name, key)
) STRICT;

CREATE INDEX retry_records_due ON retry_records (name, due_at) WHERE state <> 'exhausted' AND unreadable = 0;

CREATE TABLE retry_schedules (
    name        TEXT NOT NULL PRIMARY KEY,
    cycle_at    INTEGER NOT NULL,
    token       INTEGER NOT NULL,
    lease_until INTEGER NOT NULL,
    written_at  INTEGER NOT NULL
) STRICT;
