"""Bytes to text and trees, as a browser reads them. Knows nothing of URLs or crawls."""
