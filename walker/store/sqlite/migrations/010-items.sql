-- The visit's tag, which starts with its method, and as JSON what plugins emitted and what --extract found.
-- `items` is '[]' for a page that only followed, and null for one that did neither.
ALTER TABLE results ADD tag TEXT;
ALTER TABLE results ADD items TEXT;
ALTER TABLE results ADD extracted TEXT;

-- Reports expect one result for each URL, so `results` has the latest GET. Any other is here, with the same ids.
CREATE TABLE other_results (
    id INTEGER PRIMARY KEY, run INTEGER NOT NULL REFERENCES runs, url TEXT NOT NULL, depth INTEGER NOT NULL,
    parent TEXT, kind TEXT NOT NULL, status INTEGER, error TEXT, detail TEXT, location TEXT, content_type TEXT,
    size INTEGER, title TEXT, elapsed REAL NOT NULL, fetched_at TEXT NOT NULL, purpose TEXT NOT NULL, headers TEXT,
    content INTEGER REFERENCES contents, cause TEXT, tag TEXT, items TEXT, extracted TEXT
);

CREATE TRIGGER keep_earlier_result BEFORE INSERT ON results BEGIN
    INSERT INTO other_results
    SELECT id, run, url, depth, parent, kind, status, error, detail, location, content_type, size, title, elapsed, fetched_at,
       purpose, headers, content, cause, tag, items, extracted
    FROM results WHERE run = new.run AND url = new.url;
END;

CREATE VIEW all_results AS
SELECT id, run, url, depth, parent, kind, status, error, detail, location, content_type, size, title, elapsed, fetched_at,
       purpose, headers, content, cause, tag, items, extracted FROM results
UNION ALL
SELECT * FROM other_results;

CREATE VIEW items AS
SELECT url AS page, item.value AS item
FROM all_results, json_each(all_results.items) AS item
WHERE run = (SELECT max(id) FROM runs);
