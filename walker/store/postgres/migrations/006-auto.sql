-- Under --per-host auto, per_host is the ceiling over all workers, and each finds its own limit below that.
ALTER TABLE walker.crawls ADD is_auto boolean NOT NULL DEFAULT false;
