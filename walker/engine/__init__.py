"""The lease loop, one URL's journey, and the dispatch to plugins."""
