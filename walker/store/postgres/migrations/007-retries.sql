-- The URLs that failed with a temporary error, as offers to walker.enqueue. A resumed crawl tries them again.
CREATE TABLE walker.retries (crawl integer NOT NULL, result bigint NOT NULL, offer jsonb NOT NULL);
CREATE INDEX ON walker.retries (crawl);
