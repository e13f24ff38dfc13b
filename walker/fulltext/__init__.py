"""The full-text index of a stored crawl, and the search and the concordance that read it."""
