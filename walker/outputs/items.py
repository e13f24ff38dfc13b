"""Moved to `walker.outputs.tables`."""

from walker.outputs.tables import ItemsOutput

__all__ = ["ItemsOutput"]
