"""JSON's types, and a fast encoder for stored pages. The standard one costs as much as parsing the page."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import orjson

JSON: TypeAlias = "bool | int | float | str | Sequence[JSON] | Mapping[str, JSON] | None"
#: A JSON object whose reader knows its shape.
JSONObject: TypeAlias = dict[str, Any]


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
