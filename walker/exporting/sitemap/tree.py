"""The former home of `Branch`."""

from walker.exporting.sitemap import Branch

__all__ = ["Branch"]
