-- The crawl file, format version 1. docs/crawl-file.rst describes it for those who query it.

CREATE TABLE runs (
    id INTEGER PRIMARY KEY,
    started_at TEXT NOT NULL,
    ended_at TEXT,
    ending TEXT,
    targets TEXT NOT NULL,
    settings TEXT NOT NULL
);

CREATE TABLE results (
    id INTEGER PRIMARY KEY,
    run INTEGER NOT NULL REFERENCES runs,
    url TEXT NOT NULL,
    depth INTEGER NOT NULL,
    parent TEXT,
    kind TEXT NOT NULL,
    status INTEGER,
    error TEXT,
    detail TEXT,
    location TEXT,
    content_type TEXT,
    size INTEGER,
    title TEXT,
    elapsed REAL NOT NULL,
    fetched_at TEXT NOT NULL,
    purpose TEXT NOT NULL,
    headers TEXT,
    content INTEGER REFERENCES contents,
    UNIQUE (run, url)
);

-- What a page held. A run that is answered 304 points at the row of an earlier one.
-- A page's links are one JSON value, since a row for each would cost more than the download.
CREATE TABLE contents (
    id INTEGER PRIMARY KEY,
    digest TEXT,
    robots TEXT NOT NULL,
    anchors TEXT NOT NULL,
    invalid_links TEXT NOT NULL,
    links TEXT NOT NULL,
    outline TEXT NOT NULL,
    text TEXT NOT NULL
);

CREATE TABLE skips (
    run INTEGER NOT NULL REFERENCES runs,
    url TEXT NOT NULL,
    parent TEXT,
    kind TEXT NOT NULL,
    reason TEXT NOT NULL,
    rule TEXT NOT NULL,
    PRIMARY KEY (run, url)
) WITHOUT ROWID;

-- These three belong to the latest run alone.

CREATE TABLE frontier (
    id INTEGER PRIMARY KEY,
    url TEXT NOT NULL UNIQUE,
    host TEXT NOT NULL,
    state INTEGER NOT NULL, -- 0 queued, 1 queued and in the writer's memory too, 2 done
    depth INTEGER NOT NULL,
    parent TEXT,
    kind TEXT NOT NULL,
    redirects TEXT,
    first_kind TEXT
);
CREATE INDEX frontier_queue ON frontier (state, host, depth) WHERE state < 2;

CREATE TABLE facts (key TEXT PRIMARY KEY, value TEXT NOT NULL);

CREATE TABLE checkpoints (name TEXT PRIMARY KEY, value TEXT NOT NULL);

-- The latest run, in the shapes that are easiest to ask.

CREATE VIEW records AS
SELECT url, depth, parent, kind, status, error, detail, location, content_type, size, title, elapsed, fetched_at
FROM results WHERE run = (SELECT max(id) FROM runs);

CREATE VIEW pages AS
SELECT url, title, content_type, text, content
FROM results JOIN contents ON contents.id = content
WHERE run = (SELECT max(id) FROM runs) AND error IS NULL AND (status < 300 OR status = 304);

CREATE VIEW links AS
SELECT results.url AS page,
       json_extract(link.value, '$[0]') AS url,
       json_extract(link.value, '$[1]') AS fragment,
       json_extract(link.value, '$[2]') AS kind,
       json_extract(link.value, '$[3]') AS raw,
       json_extract(link.value, '$[4]') AS text,
       json_extract(link.value, '$[5]') AS rel,
       json_extract(link.value, '$[6]') AS line
FROM results JOIN contents ON contents.id = content, json_each(contents.links) AS link
WHERE run = (SELECT max(id) FROM runs);

CREATE VIEW anchors AS
SELECT url AS page, anchor.value AS anchor
FROM results JOIN contents ON contents.id = content, json_each(contents.anchors) AS anchor
WHERE run = (SELECT max(id) FROM runs);

CREATE VIEW skipped AS
SELECT url, parent, kind, reason, rule FROM skips
WHERE run = (SELECT max(id) FROM runs)
  AND NOT EXISTS (SELECT 1 FROM results WHERE results.run = skips.run AND results.url = skips.url);
