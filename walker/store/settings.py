"""Moved to `walker.store.runs`."""

from walker.store.runs import FIXED_SETTINGS, PACE_LIMITS

__all__ = ["FIXED_SETTINGS", "PACE_LIMITS"]
