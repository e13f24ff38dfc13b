"""The references in a stylesheet or a ``style`` attribute."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache

_SIGNS_OF_A_REFERENCE = ("url(", "@import", "image-set(", "src(", "\\")
_LONGEST_REMEMBERED = 20_000
_TOO_MANY_DIGITS = re.compile(r"(?<!\d)\d{4000,}")  # more than int() takes, and tinycss2 would raise
_TAKE_STRINGS = frozenset({"url", "src", "image-set", "-webkit-image-set"})
# @namespace and @document name a URL and load nothing.
_KINDS = {"import": "stylesheet", "font-face": "media", "namespace": "", "document": "", "-moz-document": ""}

# Each repeat is possessive or bounded, or the matcher's stack would grow with the stylesheet.
_DOUBLE_QUOTED = r""" "(?:[^"\\\n\r\f]++|\\.)*+ """
_SINGLE_QUOTED = r""" '(?:[^'\\\n\r\f]++|\\.)*+ """
_PLAIN = r"""[^{}()"'\\/@]++ | /(?!\*)"""
_ARGUMENTS = rf"(?>(?<!url)\( (?:{_PLAIN} | (?<!url)\( (?:{_PLAIN}){{0,20}} \)){{0,100}} \))"
_IDLE = rf"""(?:{_PLAIN} | {_ARGUMENTS} | {_DOUBLE_QUOTED}" | {_SINGLE_QUOTED}'){{0,2000}}"""
# Either whole rules that plainly refer to nothing, or else all up to the next brace that is not part of a token.
_STRETCH = re.compile(
    rf"""(?P<idle> (?>{_IDLE} \{{ {_IDLE} \}}){{1,100}} )
       | (?: /\*.*?(?:\*/|\Z) | {_DOUBLE_QUOTED}"? | {_SINGLE_QUOTED}'? | url\((?!\s*+["'])(?:[^)\\]++|\\.)*+ | \\.
           | [^{{}}][^{{}}"'/\\u]*+
         )*+ [{{}}]?""",
    re.DOTALL | re.IGNORECASE | re.VERBOSE,
)


def cssReferences(css: str) -> Sequence[tuple[str, str, int]]:
    """Each reference, with its kind and its line, counted from 1."""
    if not any(map(css.lower().__contains__, _SIGNS_OF_A_REFERENCE)):
        return ()
    # Many sites repeat tens of kilobytes of CSS in each page, and tinycss2 reads about 1 MB a second.
    css = _STRETCH.sub(_onlyLinesIfIdle, css)
    return _remembered(css) if len(css) <= _LONGEST_REMEMBERED else list(_referencesIn(css))


def _onlyLinesIfIdle(stretch: re.Match[str]) -> str:
    text = stretch[0]
    if not stretch["idle"]:
        return text
    return "\n" * sum(map(text.replace("\r\n", "\n").count, "\n\r\f"))


@lru_cache(256)
def _remembered(css: str) -> Sequence[tuple[str, str, int]]:
    return tuple(_referencesIn(css))


def _referencesIn(css: str) -> Iterator[tuple[str, str, int]]:
    import tinycss2
    from tinycss2.ast import Node

    tokens = tinycss2.parse_component_value_list(_TOO_MANY_DIGITS.sub("0", css), skip_comments=True)
    # A stack in place of recursion, since nesting has no bound.
    # Each level has its tokens, the kind of a URL among them, and whether a string there is one.
    levels: list[tuple[Iterator[Node], str, bool]] = [(iter(tokens), "image", False)]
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
