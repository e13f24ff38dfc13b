-- The targets that were added while a crawl ran. Those that it was started with are in walker.crawls.
CREATE TABLE walker.added_targets (
    key uuid PRIMARY KEY,
    crawl integer NOT NULL,
    place bigint GENERATED ALWAYS AS IDENTITY,
    url text NOT NULL
);
