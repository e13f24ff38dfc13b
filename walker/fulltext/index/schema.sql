-- The index holds nothing that cannot be made again from the crawl file.

-- `stamp` and `listing` say which state of the crawl it was made from. `warnings` is a JSON list.
CREATE TABLE state (stamp BLOB, listing BLOB, warnings TEXT, documents INTEGER, last INTEGER, length REAL);
INSERT INTO state VALUES (NULL, NULL, '[]', 0, 0, 0);

CREATE TABLE plans (id INTEGER PRIMARY KEY, url TEXT NOT NULL, digest BLOB NOT NULL, length INTEGER NOT NULL);
CREATE TABLE documents (id INTEGER PRIMARY KEY, packed BLOB NOT NULL);

-- A row for each document, and one for each of its names, so that a long page's heading is not lost in its length.
CREATE VIRTUAL TABLE pages USING fts5(head, body, content='', tokenize="ascii tokenchars '+#='");
CREATE VIRTUAL TABLE names USING fts5(terms, content='', tokenize="ascii tokenchars '+#='");
INSERT INTO pages (pages, rank) VALUES ('rank', 'bm25(8, 1)');
INSERT INTO pages (pages, rank) VALUES ('hashsize', 33554432);

-- For prefixes: "runn" begins "running", which is indexed as "run".
CREATE TABLE stems (word TEXT PRIMARY KEY, stem TEXT NOT NULL) WITHOUT ROWID;
