"""The state folder, which is in `state`."""

from walker.daemon.state import FORMAT_VERSION, StateFolder

__all__ = ["FORMAT_VERSION", "StateFolder"]
