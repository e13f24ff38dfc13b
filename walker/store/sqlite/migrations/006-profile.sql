-- What a check and an audit need of an HTML page, as JSON. See parsing/profile.py.
ALTER TABLE contents ADD profile TEXT;
