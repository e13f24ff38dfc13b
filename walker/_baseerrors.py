"""Moved to `walker.errors`."""

from walker.errors import UsageError as UsageError
