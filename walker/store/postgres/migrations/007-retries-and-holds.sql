-- The URLs that failed with a temporary error, as offers to walker.enqueue. A resumed crawl tries them again.
CREATE TABLE walker.retries (crawl integer NOT NULL, result bigint NOT NULL, offer jsonb NOT NULL);
CREATE INDEX ON walker.retries (crawl);

-- A fresh URL that a worker holds back is passed over until that worker lets it go, or leaves.
ALTER TABLE walker.queue ADD held_by uuid;
DROP INDEX walker.queue_host_level_priority_depth_place_idx;
CREATE INDEX ON walker.queue (host, level, priority DESC, depth, place)
    WHERE worker IS NULL AND due IS NULL AND held_by IS NULL;
CREATE INDEX ON walker.queue (held_by) WHERE held_by IS NOT NULL;
ALTER TABLE walker.workers ADD told bigint NOT NULL DEFAULT 0; -- the latest fact that it has acted on
