"""A crawl kept outside the process: the crawl file, and PostgreSQL."""
