"""A bounded set."""

from __future__ import annotations

from collections.abc import Hashable

_MOST = 100_000


class Recent:
    """A bounded set that tells a repeat from a first time. When it is full, it forgets everything."""

    def __init__(self) -> None:
        self._hashes: set[int] = set()

    def isNew(self, value: Hashable) -> bool:
        key = hash(value)
        if key in self._hashes:
            return False
        if len(self._hashes) >= _MOST:
            self._hashes.clear()
        self._hashes.add(key)
        return True
