"""The references in a stylesheet or a ``style`` attribute."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

_MAY_REFER = re.compile(r"url\(|@import|image-set\(|\\", re.IGNORECASE)
_TOO_MANY_DIGITS = re.compile(r"(?<!\d)\d{4000,}")  # more than int() takes, and tinycss2 would raise
_TAKE_STRINGS = frozenset({"url", "src", "image-set", "-webkit-image-set"})
# @namespace and @document name a URL and load nothing.
_KINDS = {"import": "stylesheet", "font-face": "media", "namespace": "", "document": "", "-moz-document": ""}


def cssReferences(css: str) -> Iterator[tuple[str, str, int]]:
    """Yield each reference with its kind and its line, counted from 1."""
    if not _MAY_REFER.search(css):
        return
    import tinycss2

    tokens = tinycss2.parse_component_value_list(_TOO_MANY_DIGITS.sub("0", css), skip_comments=True)
    # A stack in place of recursion, since nesting has no bound.
    # Each level has its tokens, the kind of a URL among them, and whether a string there is one.
    levels: list[tuple[Iterator[Any], str, bool]] = [(iter(tokens), "image", False)]
    atRule = ""
    while levels:
        remaining, kindHere, takesStrings = levels[-1]
        token = next(remaining, None)
        if token is None:
            levels.pop()
            continue
        kind = _KINDS.get(atRule, kindHere)
        if token.type == "at-keyword":
            atRule = token.lower_value
        elif token.type == "url" or (token.type == "string" and (takesStrings or atRule == "import")):
            if kind and token.value and not token.value.startswith("#"):
                yield token.value, kind, token.source_line
        elif token.type == "function":
            if atRule != "import" or token.lower_name == "url":
                levels.append((iter(token.arguments), kind, token.lower_name in _TAKE_STRINGS))
        elif token.type == "{} block":
            levels.append((iter(token.content), kind or kindHere, False))
            atRule = ""
        elif token == ";":
            atRule = ""
