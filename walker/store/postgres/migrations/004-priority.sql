-- A host's fresh URLs go by level, priority and depth. The level is the depth under a depth limit, and else 0.
ALTER TABLE walker.queue
    ADD level integer NOT NULL DEFAULT 0,
    ADD priority float8 NOT NULL DEFAULT 0,
    ADD is_steered boolean NOT NULL DEFAULT false;
UPDATE walker.queue SET level = depth WHERE crawl IN (SELECT id FROM walker.crawls WHERE max_depth IS NOT NULL);
DROP INDEX walker.queue_host_depth_place_idx;
CREATE INDEX ON walker.queue (host, level, priority DESC, depth, place) WHERE worker IS NULL AND due IS NULL;

-- A host's depth and priority are those of the first of them.
ALTER TABLE walker.hosts ADD priority float8 NOT NULL DEFAULT 0;
DROP INDEX walker.hosts_crawl_open_depth_last_active_idx;
CREATE INDEX ON walker.hosts (crawl, open, priority DESC, depth, last_active)
    WHERE open < slots AND (depth IS NOT NULL OR due IS NOT NULL);
