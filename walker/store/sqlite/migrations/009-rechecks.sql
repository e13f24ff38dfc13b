-- How a changed page differed when it was fetched again at once, as JSON. That part of it is noise.
ALTER TABLE contents ADD rechecks TEXT;
