-- Format version 2. A released migration never changes: stores hold its checksum.
-- Each new column has a default, so that a process that writes format 1 can go on beside this one.
ALTER TABLE retry_records ADD COLUMN kept    INTEGER NOT NULL DEFAULT 0;
ALTER TABLE retry_records ADD COLUMN ousted  INTEGER NOT NULL DEFAULT 0;
ALTER TABLE retry_records ADD COLUMN ran     INTEGER NOT NULL DEFAULT 0;
ALTER TABLE retry_records ADD COLUMN cases   INTEGER NOT NULL DEFAULT 0;
ALTER TABLE retry_records ADD COLUMN misses  INTEGER NOT NULL DEFAULT 0;
ALTER TABLE retry_records ADD COLUMN history TEXT NOT NULL DEFAULT '[]';

CREATE INDEX retry_records_written ON retry_records (written_at) WHERE state <> 'exhausted';
CREATE INDEX retry_records_exhausted ON retry_records (name, written_at) WHERE state = 'exhausted';
CREATE INDEX retry_records_aside ON retry_records (name) WHERE unreadable = 1;
