-- Why a page's links were not all read: '' if they were, and null in an earlier format. See reports/coverage.py.
ALTER TABLE contents ADD unread TEXT;
CREATE INDEX contents_unread ON contents (id) WHERE unread != '';
