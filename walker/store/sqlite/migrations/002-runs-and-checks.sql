-- The limits on a run's pace, and which of its targets were added while it ran. Both are JSON.
ALTER TABLE runs ADD limits TEXT NOT NULL DEFAULT '{}';
ALTER TABLE runs ADD added_targets TEXT NOT NULL DEFAULT '[]';

-- What `walker check` keeps. A file of format 1 has these if it was ever checked.
CREATE TABLE IF NOT EXISTS check_answers (
    url TEXT PRIMARY KEY, run INTEGER NOT NULL, with_crawl INTEGER NOT NULL, answer TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS check_skips (
    url TEXT PRIMARY KEY, run INTEGER NOT NULL, rule TEXT NOT NULL, reason TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS check_faults (url TEXT, fragment TEXT, since TEXT NOT NULL, PRIMARY KEY (url, fragment));
