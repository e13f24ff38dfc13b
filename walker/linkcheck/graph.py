"""Forwards to `walker.linkcheck`."""

from walker.linkcheck.site import NOT_REACHED

__all__ = ["NOT_REACHED"]
