-- The links that failed in each run that was checked, as a JSON list. A check makes it in an older file too.
CREATE TABLE IF NOT EXISTS check_history (run INTEGER PRIMARY KEY, faults TEXT NOT NULL);
