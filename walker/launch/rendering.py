"""``--render`` and its options to plugins."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from walker.errors import UsageError


def pluginsFor(options: Mapping[str, Any], reactor: Any) -> list[object]:
    if options.get("render") or options.get("render-if-needed"):
        raise UsageError("rendering is not available yet")
    return []
