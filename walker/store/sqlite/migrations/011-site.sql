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

-- The report of each run's check.
CREATE TABLE check_reports (run INTEGER PRIMARY KEY, stamp TEXT NOT NULL, report BLOB NOT NULL);
