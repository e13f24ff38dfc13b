from __future__ import annotations

import re
from collections.abc import Sequence

from walker.policy.filters import firstMatch


class Override:
    """The URLs that the user has said are no trap."""

    def __init__(self, patterns: Sequence[str]) -> None:
        self._patterns = [re.compile(pattern) for pattern in patterns]

    def __contains__(self, url: str) -> bool:
        return firstMatch(self._patterns, url) is not None
