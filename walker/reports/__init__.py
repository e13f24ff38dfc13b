"""Questions put to a stored crawl."""
