"""Moved to `walker.engine.fetching.throttle`."""

from walker.engine.fetching.throttle import SharedHosts as SharedHosts
