"""Moved to `walker.config.arguments`."""

from walker.config.arguments import readMapping

__all__ = ["readMapping"]
