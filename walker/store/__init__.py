"""Stored crawls. This package holds what the crawl file, in ``sqlite``, and ``postgres`` share."""
