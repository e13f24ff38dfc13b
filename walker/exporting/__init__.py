"""A stored crawl as other files: Markdown, site maps and the table of pages."""
