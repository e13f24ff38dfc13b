"""The index of a crawl's text, on which search and the concordance stand."""
