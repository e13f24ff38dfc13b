"""Plugins that write what was crawled: JSON Lines, CSV, WARC and a mirror."""
