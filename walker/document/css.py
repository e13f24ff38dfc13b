"""
The references in a stylesheet or a ``style`` attribute, by the tokens of CSS Syntax Level 3.

A parser would make an object of every token, at hundreds of bytes each. This keeps only the blocks that are open.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

_TAKE_STRINGS = frozenset({"url", "src", "image-set", "-webkit-image-set"})
# @namespace and @document name a URL and load nothing.
_KINDS = {"import": "stylesheet", "font-face": "media", "namespace": "", "document": "", "-moz-document": ""}
_DEEPEST = 1000

# Each repeat is possessive, or the matcher's stack would grow with the stylesheet.
_ESCAPED = r"\\(?:[0-9a-fA-F]{1,6}+[ \t\n]?+|[^\n]|\Z)"
# All that cannot be in a name, but for " # ' ( ) / ; @ \ { }. A class that lists what can is slow to compile.
_PLAIN = r"\x00-!$-&*-,.:<-?\[\]^`|~\x7f"
_NAME = rf"""(?:[^{_PLAIN}"\#'()/;@\\{{}}]++|{_ESCAPED})++"""
_STRING = rf""" "(?:[^"\\\n]++|{_ESCAPED}|\\\n)*+"?+ | '(?:[^'\\\n]++|{_ESCAPED}|\\\n)*+'?+ """
_COMMENT = r"/\*.*?(?:\*/|\Z)"
_TOKEN = rf"""(?: (?P<string>{_STRING}) | @(?P<rule>{_NAME}) | (?P<function>\#?{_NAME})?\( | (?P<mark>.) | \Z )"""
_FLAGS = re.ASCII | re.DOTALL | re.VERBOSE
_NEXT = re.compile(rf"""(?: [{_PLAIN}]++ | \#?{_NAME}(?!\() | {_COMMENT} )*+ {_TOKEN}""", _FLAGS)
_CALL = r""" (?<![uU][rR][lL]) \( (?: [^"'/()\\{{}}@]++ | /(?!\*) | {} )*+ \) """
# Among ordinary rules, only an at-rule or a function that may hold a reference matters. This runs over the rest.
_ORDINARY = re.compile(
    rf"""(?: [^"'/@()\\]*+ {_CALL.format(_CALL.format(_CALL.format("(?!)")))}
           | [^"'/@()\\]*[{_PLAIN}{{}};] | {_STRING} | {_COMMENT} | /
         )*+""",
    _FLAGS,
)
_URL = re.compile(rf"""[ \t\n]*+ (?!["']) (?: ((?:[^ \t\n"'()\\]++|{_ESCAPED})*+) [ \t\n]*+ (?:\)|\Z)
                                          | (?:[^)\\]++|\\.?)*+ \)? )""", _FLAGS)  # fmt: skip
_ESCAPE = re.compile(r"\\(?:([0-9a-fA-F]{1,6})[ \t\n]?|\n|(.)|\Z)")
_NEWLINE = re.compile(r"\r\n?|\f")


class _Block(NamedTuple):
    closer: str
    #: That of a URL in it, or nothing if a browser would not load one.
    kind: str
    takesStrings: bool = False


_TOP = _Block("", "image")


def mayHaveReferences(css: str) -> bool:
    css = css.lower()
    return "url(" in css or "@import" in css or "image-set(" in css or "src(" in css or "\\" in css


def cssReferences(css: str) -> Iterator[tuple[str, str, int]]:
    """Each reference, with its kind and its line, counted from 1."""
    if mayHaveReferences(css):
        css = _NEWLINE.sub("\n", css) if "\r" in css or "\f" in css else css
        line, counted = 1, 0
        for escaped, kind, offset in _scan(css):
            if kind and (raw := _unescaped(escaped)) and not raw.startswith("#"):
                line, counted = line + css.count("\n", counted, offset), offset
                yield raw, kind, line


def _scan(css: str) -> Iterator[tuple[str, str, int]]:
    blocks, atRule, position = [_TOP], "", 0
    while position < len(css):
        if len(blocks) == 1 and not atRule:
            position = _ORDINARY.match(css, position).end()  # type: ignore[union-attr]
        token = _NEXT.match(css, position)
        assert token is not None
        position, here = token.end(), blocks[-1]
        kind = here.kind and _KINDS.get(atRule, here.kind)
        if token.lastgroup == "string":
            if here.takesStrings or atRule == "import":
                yield _contentOf(token["string"], isLast=position == len(css)), kind, token.start("string")
        elif token.lastgroup == "rule":
            atRule = _unescaped(token["rule"]).lower()
        elif token.lastgroup == "mark":
            if token["mark"] == here.closer:
                blocks.pop()
            elif token["mark"] == "{" and (len(blocks) > 1 or kind not in ("", _TOP.kind)):
                blocks.append(_Block("}", kind or here.kind))
            atRule = "" if token["mark"] in "{};" else atRule
        elif token[0].endswith("("):
            name = _unescaped(token["function"] or "").lower()
            if name == "url" and (url := _URL.match(css, position)):
                yield url[1] or "", kind, position
                position = url.end()
            else:
                isRead = name == "url" or ((token["function"] or "#")[0] != "#" and atRule != "import")
                blocks.append(_Block(")", kind if isRead else "", name in _TAKE_STRINGS))
        del blocks[_DEEPEST:]


def _contentOf(string: str, *, isLast: bool) -> str:
    """Nothing, if the end of its line cuts it off."""
    content = string[1:-1]
    isClosed = len(string) > 1 and string[-1] == string[0] and (len(content) - len(content.rstrip("\\"))) % 2 == 0
    return content if isClosed else string[1:] if isLast else ""


def _unescaped(text: str) -> str:
    return (_ESCAPE.sub(_character, text) if "\\" in text else text).replace("\0", "\ufffd")


def _character(escape: re.Match[str]) -> str:
    if not escape[1]:
        return escape[2] or ""
    code = int(escape[1], 16)
    return "\ufffd" if code == 0 or 0xD800 <= code <= 0xDFFF or code > 0x10FFFF else chr(code)
