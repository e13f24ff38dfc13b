"""Reports on a stored crawl."""
