"""Moved to `walker.engine.plugins.dispatch`."""

from walker.engine.plugins.dispatch import Dispatch as Dispatch
