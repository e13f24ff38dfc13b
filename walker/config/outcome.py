"""Moved to `walker.outputs.summary`."""

from walker.outputs.summary import Outcome, describe, summarize

__all__ = ["Outcome", "describe", "summarize"]
