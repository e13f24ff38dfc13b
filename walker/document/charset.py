"""A body's character encoding and its text, by the WHATWG HTML and Encoding standards."""

from __future__ import annotations

import codecs
import re
from collections.abc import Iterable
from functools import cache, lru_cache

import webencodings

from walker.document.tags import attributesIn, startTags

UTF8 = "utf-8"
_FALLBACK = "windows-1252"
_BOMS = {UTF8: codecs.BOM_UTF8, "utf-16le": codecs.BOM_UTF16_LE, "utf-16be": codecs.BOM_UTF16_BE}
# A declaration that could be read as ASCII cannot be true of UTF-16.
_SELF_DECLARED = {"utf-16le": UTF8, "utf-16be": UTF8, "x-user-defined": _FALLBACK}
# The web's encodings are supersets of the Python codecs that bear their names.
_WIDER_CODECS = {"gbk": "gb18030", "euc-jp": "euc_jis_2004", "iso-2022-jp": "iso2022_jp_ext"}
_PRESCANNED = 1024

_CHARSET = re.compile(rb"""charset\s*=\s*(?:"([^"]*)"|'([^']*)'|([^\s;"'][^\s;]*))""", re.IGNORECASE)
_MAY_DECLARE = re.compile(rb"<meta[^<]*charset")
_XML_DECLARATION = re.compile(rb"""<\?xml[^>]*?encoding\s*=\s*["']([\w.:-]+)""")
_CSS_DECLARATION = re.compile(rb'@charset "([^"]*)";')


def detectEncoding(body: bytes, contentType: str, *, html: bool) -> str:
    """The encoding's WHATWG name. An undeclared body is UTF-8 if it is valid as that, else windows-1252."""
    for name, bom in _BOMS.items():
        if body.startswith(bom):
            return name
    if sent := _namedIn(contentType.encode("latin-1", "replace")):
        return sent
    if declared := (html and _fromMeta(body)) or _fromFirstLine(body):
        return _SELF_DECLARED.get(declared, declared)
    return UTF8 if _isUTF8(body) else _FALLBACK


def decode(body: bytes, encoding: str) -> str:
    """The text of `body`, with U+FFFD for what cannot be read."""
    body = body.removeprefix(_BOMS.get(encoding, b""))
    if encoding.startswith("windows-125"):
        return codecs.charmap_decode(body, "replace", _windowsTable(encoding))[0]
    return _codec(encoding).decode(body, "replace")[0]


def encode(text: str, encoding: str, errors: str = "strict") -> bytes:
    """By default, raises UnicodeError if `encoding` cannot spell `text`."""
    return _codec(encoding).encode(text, errors)[0]


def toUTF8(body: bytes, encoding: str) -> bytes:
    if encoding == UTF8 and _isUTF8(body):
        return body.removeprefix(codecs.BOM_UTF8)
    return decode(body, encoding).encode()


def _codec(encoding: str) -> codecs.CodecInfo:
    if encoding in _WIDER_CODECS:
        return codecs.lookup(_WIDER_CODECS[encoding])
    known = webencodings.lookup(encoding) or webencodings.lookup("iso-2022-kr")  # "replacement" is no label
    assert known
    return known.codec_info


@cache
def _windowsTable(encoding: str) -> str:
    """Python leaves holes in the Windows code pages where browsers read a C1 control."""
    table = _codec(encoding).decode(bytes(range(256)), "replace")[0]
    return "".join(chr(byte) if char == "\ufffd" and byte < 0xA0 else char for byte, char in enumerate(table))


def _isUTF8(body: bytes) -> bool:
    try:
        return body.isascii() or bool(body.decode())
    except UnicodeDecodeError:
        return False


def _lookUp(label: bytes) -> str | None:
    known = webencodings.lookup(label.decode("latin-1"))
    return known.name if known else None


def _namedIn(contentType: bytes) -> str | None:
    found = _CHARSET.search(contentType)
    return _lookUp(b"".join(found.groups(b""))) if found else None


def _fromFirstLine(body: bytes) -> str | None:
    found = _XML_DECLARATION.match(body) or _CSS_DECLARATION.match(body)
    return _lookUp(found[1]) if found else None


def _fromMeta(body: bytes) -> str | None:
    """Browsers scan the first kilobyte, scripts and all, and then honour the tag wherever the parser meets it."""
    upToFirst = body[: body.find(b">", body.find(b"charset", 0, _PRESCANNED), _PRESCANNED) + 1]
    return (
        _prescan(upToFirst)
        or _prescan(body[:_PRESCANNED])
        or (_declaredIn(startTags(body)) if _MAY_DECLARE.search(body.lower()) else None)
    )


@lru_cache(256)
def _prescan(start: bytes) -> str | None:
    """A site's pages start alike, up to their declaration."""
    return _declaredIn(startTags(start, inRawText=True))


def _declaredIn(tags: Iterable[tuple[bytes, bytes, int]]) -> str | None:
    for name, text, _ in tags:
        if name == b"meta" and b"charset" in text.lower() and (found := _declaredBy(text)):
            return found
    return None


@lru_cache(256)
def _declaredBy(attributeText: bytes) -> str | None:
    attributes = attributesIn(attributeText)
    if b"charset" in attributes:
        return _lookUp(attributes[b"charset"])
    if attributes.get(b"http-equiv", b"").lower() == b"content-type":
        return _namedIn(attributes.get(b"content", b""))
    return None
