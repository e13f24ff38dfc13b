"""Changing the references in HTML and CSS, and leaving every other byte as it is."""

from __future__ import annotations

import html
import re
from collections.abc import Callable, Iterator
from typing import TypeAlias

from walker.document.attributes import refreshURL, srcsetURLs
from walker.document.references import IS_ADDRESS, LAZY_ATTRIBUTES
from walker.document.tags import attributesIn, endOfTag, startTags
from walker.model import urls

#: From a reference as written to the one that replaces it.
Relink: TypeAlias = Callable[[str], str]

_ADDRESSES = frozenset({"href", "xlink:href", "src", "poster", "background", "action", "formaction"})
_SETS = frozenset({"srcset", "imagesrcset"})
# A file has no origin, so a browser would refuse whatever is loaded with these.
_DROPPED = frozenset({"integrity", "crossorigin"})
_DEEPEST_SRCDOC = 3
_ATTRIBUTE = re.compile(r"""([^\s/>][^\s/>=]*+)(?:\s*+=\s*+(?:"([^"]*+)"|'([^']*+)'|([^\s>]*+)))?""")
# In an attribute, &copy=1 is no entity.
_ENTITY = re.compile(r"&(?:#\w+;?|\w+;|amp(?![\w=]))")
_END_OF_STYLE = re.compile(rb"</style[\s/>]|\Z", re.IGNORECASE)
_END_OF_SCRIPT = re.compile(rb"</script[\s/>]|\Z", re.IGNORECASE)
# A whole string that is the absolute URL of a script or a stylesheet. JSON may escape its slashes.
_IN_A_SCRIPT = re.compile(r"""(?<=["'])https?:(?:[\w.:~%@+-]|\\?/){1,500}?\.(?:js|css)(?:\?[\w.=&-]{,200})?(?=["'])""")
_STRING = r""" "(?:[^"\\\n]++|\\.)*+"? | '(?:[^'\\\n]++|\\.)*+'? """
_CSS_TOKEN = re.compile(
    rf"""/\*.*?(?:\*/|\Z) | @namespace[^;]*+ | (?P<string>{_STRING})
       | \burl\(\s*+ (?P<bare>(?:[^"'()\\\s]++|\\[0-9a-f]{{1,6}}\s?|\\.)++) \s*+\)
       | (?P<opens>\b(?:url|src|image-set)\( | @import) | [();]""",
    re.DOTALL | re.IGNORECASE | re.VERBOSE,
)
_CSS_ESCAPE = re.compile(r"\\(?:([0-9a-fA-F]{1,6})\s?|\n|(.))")
_NOT_FOR_CSS = re.compile(r"""["'\\<\n]""")


def relinkedHTML(source: bytes, relink: Relink, depth: int = 0) -> bytes:
    """`source` is UTF-8. Its ``base`` loses its address, since each reference is then complete in itself."""
    return b"".join(_piecesOf(source, relink, depth))


def withoutScripts(source: bytes) -> bytes:
    """`source` is what the renderer wrote. Its scripts that are data, such as JSON-LD, stay."""
    pieces, done = [], 0
    for name, attributes, offset in startTags(source):
        if offset < done:
            continue
        values, start = attributesIn(attributes), offset + 1 + len(name)
        if name == b"script" and b"json" not in values.get(b"type", b""):
            pieces.append(source[done:offset])
            done = end.end() if (end := _END_OF_SCRIPT.search(source, start)) else len(source)
        elif any(each.startswith(b"on") for each in values):
            kept = _ATTRIBUTE.sub(lambda each: "" if each[1].startswith("on") else each[0], attributes.decode())
            pieces += (source[done:start], kept.encode())
            done = start + len(attributes)
    return b"".join([*pieces, source[done:]])


def loadedByScriptsIn(source: bytes) -> Iterator[str]:
    """The scripts and stylesheets that a page's inline scripts name in full."""
    for name, attributes, offset in startTags(source):
        isOpen = name == b"script" and not attributes.endswith(b"/")
        if isOpen and (end := _END_OF_SCRIPT.search(source, start := endOfTag(source, offset))):
            yield from (url.replace("\\/", "/") for url in _IN_A_SCRIPT.findall(source[start : end.start()].decode()))


def _relinkedScript(script: str, relink: Relink) -> str:
    def replaced(written: re.Match[str]) -> str:
        new = relink(written[0].replace("\\/", "/"))
        return written[0] if urls.isWeb(new) else new

    return _IN_A_SCRIPT.sub(replaced, script)


def relinkedCSS(css: str, relink: Relink) -> str:
    takesStrings = [False]  # for each bracket that is open

    def replaced(token: re.Match[str]) -> str:
        text = token[0]
        if token["bare"]:
            return f"url({_cssString(token['bare'], relink)})"
        if token["string"] and takesStrings[-1] and len(text) > 1 and text[0] == text[-1]:
            return _cssString(text[1:-1], relink)
        if text.lower() == "@import":
            takesStrings[-1] = True
        elif token["opens"] or text == "(":
            takesStrings.append(text != "(")
        elif text == ")" and len(takesStrings) > 1:
            takesStrings.pop()
        elif text == ";":
            takesStrings[:] = [False]
        return text

    return _CSS_TOKEN.sub(replaced, css)


def _cssString(written: str, relink: Relink) -> str:
    reference = _CSS_ESCAPE.sub(lambda found: _character(found[1]) if found[1] else found[2] or "", written)
    return '"' + _NOT_FOR_CSS.sub(lambda char: f"\\{ord(char[0]):x} ", relink(reference)) + '"'


def _character(hexadecimal: str) -> str:
    code = int(hexadecimal, 16)
    return chr(code) if 0 < code < 0xD800 or 0xE000 <= code <= 0x10FFFF else "\ufffd"


def _piecesOf(source: bytes, relink: Relink, depth: int) -> Iterator[bytes]:
    done = 0
    for name, attributes, offset in startTags(source):
        if offset < done:
            continue
        start = offset + 1 + len(name)
        yield source[done:start]
        yield _relinkedAttributes(name.decode(), attributes, relink, depth).encode()
        done = start + len(attributes)
        if name == b"style" and (end := _END_OF_STYLE.search(source, done)):
            yield relinkedCSS(source[done : end.start()].decode(), relink).encode()
            done = end.start()
        elif name == b"script" and not attributes.endswith(b"/") and (end := _END_OF_SCRIPT.search(source, done)):
            yield _relinkedScript(source[done : end.start()].decode(), relink).encode()
            done = end.start()
    yield source[done:]


def _relinkedAttributes(tag: str, attributes: bytes, relink: Relink, depth: int) -> str:
    pragma = attributesIn(attributes).get(b"http-equiv", b"").strip().lower() if tag == "meta" else b""
    if pragma == b"content-security-policy":
        return ""

    def replaced(attribute: re.Match[str]) -> str:
        name = attribute[1].lower()
        value = _ENTITY.sub(lambda entity: html.unescape(entity[0]), "".join(attribute.groups("")[1:]))
        if name in _DROPPED or (tag, name) == ("base", "href"):
            return ""
        # Scripts keep templates in the lazy attributes too.
        isLazy = name in LAZY_ATTRIBUTES and IS_ADDRESS.fullmatch(value.strip())
        if name in _SETS or (isLazy and name.endswith("srcset")):
            new = _relinkedSet(value, relink)
        elif name in _ADDRESSES or isLazy or (tag, name) == ("object", "data"):
            new = relink(value)
        elif (tag, name) == ("iframe", "srcdoc") and depth < _DEEPEST_SRCDOC:
            new = relinkedHTML(value.encode(), relink, depth + 1).decode()
        elif name == "style":
            new = relinkedCSS(value, relink)
        elif name == "content" and pragma == b"refresh" and (url := refreshURL(value)):
            new = relink(url).join(value.rsplit(url, 1))
        else:
            new = value
        return attribute[0] if new == value else f'{attribute[1]}="{html.escape(new)}"'

    return _ATTRIBUTE.sub(replaced, attributes.decode())


def _relinkedSet(srcset: str, relink: Relink) -> str:
    pieces: list[str] = []
    done = 0
    for url in srcsetURLs(srcset):
        start = srcset.index(url, done)
        pieces += (srcset[done:start], relink(url))
        done = start + len(url)
    return "".join(pieces) + srcset[done:]
