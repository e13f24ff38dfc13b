"""The crawl file: one crawl, with its earlier runs, in SQLite."""
