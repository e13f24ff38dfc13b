-- A page's markup or data in UTF-8, compressed with Zstandard.
ALTER TABLE contents ADD source BLOB;
