"""
The title, text and links of a PDF, where the ``pdf`` extra is installed.

PDFium reads each file in a process of its own, which is this module run as a program. So a file that crashes it,
or takes too much time or memory, costs only its own text.
"""

from __future__ import annotations

import json
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

_MOST_SECONDS = 30
_MOST_MEMORY = 2**30
_MOST_CHARACTERS = 2**24
_LONG_LINE = 60


class PDF(NamedTuple):
    """What was read from a PDF."""

    title: str | None
    #: One paragraph a line.
    text: str
    #: Each address as written, and the number of its page.
    links: list[tuple[str, int]]
    #: The limit that it is past, if any. A file that is damaged or needs a password is merely empty.
    error: str | None = None


def readPDF(body: bytes) -> PDF:
    """It blocks."""
    import subprocess

    try:
        done = subprocess.run(
            [sys.executable, "-P", __file__], input=body, capture_output=True, timeout=_MOST_SECONDS, check=True
        )
        title, text, links, error = json.loads(done.stdout)
    except subprocess.TimeoutExpired:
        return PDF(None, "", [], f"reading the PDF took over {_MOST_SECONDS} s")
    except (subprocess.CalledProcessError, OSError, ValueError):
        return PDF(None, "", [], "the PDF reader crashed, or needed over 1 GiB")
    return PDF(title, text, list(map(tuple, links)), error)


def _read(body: bytes) -> PDF:
    import pypdfium2

    try:
        document = pypdfium2.PdfDocument(body)
    except pypdfium2.PdfiumError:
        return PDF(None, "", [])
    paragraphs: list[str] = []
    links: list[tuple[str, int]] = []
    length = 0
    for number, page in enumerate(document, 1):
        text = page.get_textpage().get_text_range()
        if (length := length + len(text)) > _MOST_CHARACTERS:
            return PDF(None, "", [], "the PDF has over 16 million characters")
        paragraphs += _paragraphsOf(text)
        links += ((address, number) for address in _addressesOn(page.raw, document.raw))
        page.close()
    return PDF(" ".join(document.get_metadata_value("Title").split()) or None, "\n".join(paragraphs), links)


def _paragraphsOf(text: str) -> list[str]:
    """A PDF has only lines. One runs on into the next unless it looks like the end of a paragraph."""
    paragraphs: list[list[str]] = []
    last = ""
    # PDFium marks the hyphen of a word that was split between lines.
    for line in filter(None, (" ".join(line.split()) for line in re.sub("[\0\2\ufffe]", "", text).splitlines())):
        if not (last and (line[0].islower() or (len(last) > _LONG_LINE and last[-1] not in ".!?:"))):
            paragraphs.append([])
        paragraphs[-1].append(last := line)
    return list(map(" ".join, paragraphs))


def _addressesOn(page: object, document: object) -> Iterator[str]:
    import ctypes

    from pypdfium2 import raw

    place, link = ctypes.c_int(0), raw.FPDF_LINK()
    while raw.FPDFLink_Enumerate(page, place, link):
        action = raw.FPDFLink_GetAction(link)
        if size := raw.FPDFAction_GetURIPath(document, action, None, 0):
            address = ctypes.create_string_buffer(size)
            raw.FPDFAction_GetURIPath(document, action, address, size)
            yield address.value.decode(errors="replace")


if __name__ == "__main__":
    with suppress(ImportError, ValueError):  # not every system has these limits
        import resource

        # The limit on time ends this process even if the crawl has been killed.
        resource.setrlimit(resource.RLIMIT_CPU, (_MOST_SECONDS + 1,) * 2)
        resource.setrlimit(resource.RLIMIT_DATA, (_MOST_MEMORY,) * 2)
    json.dump(_read(sys.stdin.buffer.read()), sys.stdout)
