-- Format version 3. A released migration never changes: stores hold its checksum.
-- `state` alone says where a record stands. `token` is gone, so every write of an earlier release fails.
-- The table is changed in place, so that its owner and its grants stay.
ALTER TABLE retry_records
    DROP CONSTRAINT retry_records_state_check,
    ALTER COLUMN ran DROP NOT NULL,
    ALTER COLUMN ran DROP DEFAULT,
    ADD COLUMN fence      BIGINT NOT NULL DEFAULT 0,
    ADD COLUMN lease      BIGINT NOT NULL DEFAULT 0,
    ADD COLUMN is_paid    BIGINT NOT NULL DEFAULT 0,
    ADD COLUMN crashes    BIGINT NOT NULL DEFAULT 0,
    ADD COLUMN looks      BIGINT NOT NULL DEFAULT 0,
    ADD COLUMN refused_by TEXT NOT NULL DEFAULT '';

DROP INDEX retry_records_due, retry_records_written, retry_records_exhausted, retry_records_aside;

UPDATE retry_records SET
    state = CASE
        WHEN state = 'exhausted' AND reason = 'removed' THEN 'removed'
        WHEN state = 'exhausted' THEN 'exhausted'
        WHEN unreadable = 1 THEN 'unreadable'
        WHEN ousted <> 0 THEN 'replaced'
        WHEN leased = 1 AND state = 'running' THEN 'running'
        WHEN leased = 1 THEN 'reserved'
        WHEN kept <> 0 THEN 'kept'
        ELSE 'waiting'
    END,
    lease = CASE WHEN leased = 1 THEN greatest(due_at - written_at, 1) ELSE kept END,
    due_at = CASE WHEN leased = 1 THEN written_at ELSE due_at END,
    ran = CASE WHEN state = 'running' THEN ran END,
    reason = nullif(reason, 'removed');

ALTER TABLE retry_records
    DROP COLUMN token,
    DROP COLUMN leased,
    DROP COLUMN unreadable,
    DROP COLUMN kept,
    DROP COLUMN ousted,
    ADD CONSTRAINT retry_records_state_check CHECK (
        state IN ('waiting', 'held', 'kept', 'reserved', 'running', 'replaced', 'removed', 'exhausted', 'unreadable')
    );

CREATE INDEX retry_records_due ON retry_records
    (name, (CASE WHEN lease = 0 OR due_at > written_at + lease THEN due_at ELSE written_at + lease END))
    WHERE state = 'waiting' OR state = 'kept' OR state = 'reserved' OR state = 'running' OR state = 'replaced';
CREATE INDEX retry_records_held ON retry_records (name, written_at) WHERE state = 'held';
CREATE INDEX retry_records_unreadable ON retry_records (name, written_at) WHERE state = 'unreadable';
CREATE INDEX retry_records_ended ON retry_records (name, written_at) WHERE state = 'exhausted' OR state = 'removed';
CREATE INDEX retry_records_written ON retry_records (written_at) WHERE state <> 'exhausted';
