"""Forwards to `walker.formats.listing`."""

from walker.formats.listing import counted

__all__ = ["counted"]
