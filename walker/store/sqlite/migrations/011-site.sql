-- The tables whose names start with site_ hold the model in walker/site. They are made from the others by whichever
-- report first needs them, so they may be emptied together at any time.

-- One row: the version of the code that made them, and the state of the crawl that they show.
CREATE TABLE site_state (id INTEGER PRIMARY KEY, version TEXT NOT NULL, stamp TEXT NOT NULL);

-- A PageRow for each URL. `details` is JSON, of the fields that few rows have.
CREATE TABLE site_pages (
    url TEXT PRIMARY KEY, status INTEGER, final TEXT, hops INTEGER, indexable INTEGER, canonical TEXT, title TEXT,
    description TEXT, h1 TEXT, words INTEGER, depth INTEGER, inlinks INTEGER, outlinks INTEGER, size INTEGER,
    elapsed REAL, final_status INTEGER, excluded TEXT, content_type TEXT, lang TEXT, in_sitemap INTEGER, target INTEGER,
    error TEXT, run INTEGER, fetchedAt TEXT, parent TEXT, purpose TEXT, location TEXT, lastModified TEXT, digest TEXT,
    fingerprint TEXT, version INTEGER, original TEXT, copyOf TEXT, aliasOf TEXT, isDocument INTEGER, isNoindex INTEGER,
    hasProfile INTEGER, hasViewport INTEGER, isSignIn INTEGER, isChallenge INTEGER, details TEXT
) WITHOUT ROWID;

-- Each distinct link of the site. `parent` is the nearest page of the latest run that has it.
CREATE TABLE site_links (
    id INTEGER PRIMARY KEY, url TEXT, fragment TEXT, kind TEXT, role TEXT, exempt INTEGER, parent TEXT, depth INTEGER
);

-- What was read from each URL's content. `links` packs ids of site_links, and `main` and `aside` hashes of blocks.
CREATE TABLE site_summaries (
    url TEXT PRIMARY KEY, content INTEGER, digest TEXT, version INTEGER, links BLOB, facts TEXT, main BLOB, aside BLOB
);

-- What reports have worked out from a version of a page, as JSON.
CREATE TABLE site_notes (name TEXT, url TEXT, version INTEGER, value TEXT, PRIMARY KEY (name, url));

-- The reports of recent runs' checks and audits. `stamp` stands for all that a report was made from.
CREATE TABLE check_reports (run INTEGER PRIMARY KEY, stamp TEXT NOT NULL, report BLOB NOT NULL);
CREATE TABLE audit_reports (run INTEGER PRIMARY KEY, stamp TEXT NOT NULL, report BLOB NOT NULL);

-- The past, in a compact form: see walker/store/sqlite/past.py.

-- Whether the run's results have moved from `results` to the next two tables, and if so how many were pages and failures.
ALTER TABLE runs ADD is_past INTEGER NOT NULL DEFAULT 0;
ALTER TABLE runs ADD pages INTEGER;
ALTER TABLE runs ADD failed INTEGER;
CREATE INDEX runs_by_age ON runs (is_past);
CREATE INDEX results_by_run ON results (run);

-- Each distinct answer that a URL has given.
CREATE TABLE past_answers (
    id INTEGER PRIMARY KEY, url TEXT NOT NULL, kind TEXT NOT NULL, error TEXT, detail TEXT, location TEXT,
    content_type TEXT, title TEXT, purpose TEXT NOT NULL, headers TEXT, cause TEXT, tag TEXT, items TEXT, extracted TEXT
);
CREATE INDEX past_answers_by_url ON past_answers (url);

-- What differs from run to run. `parent` is any answer of the parent's URL.
CREATE TABLE past_fetches (
    run INTEGER NOT NULL REFERENCES runs, answer INTEGER NOT NULL REFERENCES past_answers, depth INTEGER NOT NULL,
    parent INTEGER, status INTEGER, size INTEGER, milliseconds INTEGER NOT NULL, seconds INTEGER NOT NULL,
    content INTEGER, PRIMARY KEY (run, answer)
) WITHOUT ROWID;

-- A row that has left `contents`, as a patch to the next version of its page, whose id is `base`.
CREATE TABLE past_contents (id INTEGER PRIMARY KEY, base INTEGER NOT NULL, unread TEXT, patch BLOB NOT NULL);
CREATE INDEX past_contents_unread ON past_contents (id) WHERE unread != '';

-- The order of the joins lets SQLite find a URL's rows by the indexes, and a run's without reading every run's.
CREATE VIEW past_results AS
SELECT answers.id, runs.id AS run, url, depth, (SELECT url FROM past_answers WHERE id = parent) AS parent, kind, status,
       error, detail, location, content_type, size, title, milliseconds / 1000.0 AS elapsed,
       strftime('%Y-%m-%dT%H:%M:%SZ', seconds, 'unixepoch') AS fetched_at, purpose, headers, content, cause, tag, items,
       extracted
FROM past_answers AS answers CROSS JOIN runs CROSS JOIN past_fetches
WHERE is_past = 1 AND run = runs.id AND answer = answers.id;

-- The results of every run.
CREATE VIEW kept_results AS
SELECT id, run, url, depth, parent, kind, status, error, detail, location, content_type, size, title, elapsed,
       fetched_at, purpose, headers, content, cause, tag, items, extracted
FROM results WHERE run IN (SELECT id FROM runs WHERE is_past = 0)
UNION ALL
SELECT * FROM past_results;

-- What was seen when a changed page was fetched again at once: see walker/document/noise.py.
CREATE TABLE rechecks (content INTEGER PRIMARY KEY, run INTEGER NOT NULL, url TEXT NOT NULL, evidence TEXT NOT NULL);
CREATE INDEX rechecks_by_run ON rechecks (run);
INSERT INTO rechecks SELECT content, min(run), url, rechecks FROM results JOIN contents ON contents.id = content
WHERE rechecks NOT NULL GROUP BY content;
UPDATE contents SET rechecks = NULL WHERE rechecks NOT NULL;
