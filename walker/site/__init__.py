"""The one model of a stored crawl, which every report reads."""
