-- The targets that were added while a crawl ran. Those that it was started with are in walker.crawls.
CREATE TABLE walker.added_targets (
    key uuid PRIMARY KEY,
    crawl integer NOT NULL,
    place bigint GENERATED ALWAYS AS IDENTITY,
    url text NOT NULL
);

ALTER TABLE walker.hosts RENAME strain_gap TO throttle_gap;
ALTER TABLE walker.hosts RENAME strain_slots TO throttle_slots;
ALTER TABLE walker.hosts RENAME strain_until TO throttle_until;
ALTER TABLE walker.workers RENAME term TO epoch;
ALTER TABLE walker.workers RENAME hungry_with TO leases_when_starved;
