-- A queued visit's priority, and as JSON the data and request that a plugin gave it. `url` now holds its key.
ALTER TABLE frontier ADD priority REAL NOT NULL DEFAULT 0;
ALTER TABLE frontier ADD steering TEXT;

-- A run with a depth limit puts another in its place.
DROP INDEX frontier_queue;
CREATE INDEX frontier_by_priority ON frontier (state, host, priority DESC, depth) WHERE state < 2;
