"""The size above which a body waits on disk."""

from walker.http.body import IN_MEMORY

__all__ = ["IN_MEMORY"]
