"""The engine: the lease loop, the fetcher, and the dispatch to plugins."""
