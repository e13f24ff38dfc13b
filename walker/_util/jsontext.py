"""JSON for what is kept of every page, where the standard library's would cost as much as parsing the page."""

from __future__ import annotations

import json
from typing import Any

import orjson


def pack(value: object) -> str:
    try:
        return orjson.dumps(value).decode()
    except TypeError:  # it refuses half of a surrogate pair, which a plugin's text may hold
        return json.dumps(value, separators=(",", ":"))


def unpack(text: str) -> Any:
    try:
        return orjson.loads(text)
    except ValueError:
        return json.loads(text)
