"""Forwards to `walker.store.sqlite.checks`."""

from walker.store.sqlite.checks import readFaultHistory

__all__ = ["readFaultHistory"]
