"""A list of URLs, as an editor or a spreadsheet saves one."""

from __future__ import annotations

import re
import sys

from walker._util.textfiles import decodeText, readText
from walker.errors import UsageError
from walker.model.targets import parseTarget, redacted

_BLANKS = " \t\xa0\u200b\u2060\u3000\ufeff"
_QUOTED = re.compile(r"""(?:"((?:[^"]|"")*)"|'(.*)'|[“‘](.*)[”’]|<(.*)>)\s*(?:[,;\t#].*)?""")
_AFTER_THE_URL = re.compile(r"\t.*|\s+#.*|[,;\s]+$")
_HEADING = re.compile(r"urls?|links?|address(es)?|pages?|sep=.?", re.IGNORECASE)


def readURLs(path: str) -> list[str]:
    text = decodeText(sys.stdin.buffer.read()) if path == "-" else readText(path)
    targets: list[str] = []
    for number, line in enumerate(text.split("\n"), 1):
        entry = _entryIn(line)
        if not entry or entry.startswith("#") or (not targets and _HEADING.fullmatch(entry)):
            continue
        try:
            url = parseTarget(entry)
            # A stray word would otherwise be taken for a host.
            if not re.search(r"[.:]|^localhost", entry) or re.search(r"[\s,;]https?://", entry.partition("?")[0]):
                raise UsageError(f"{redacted(entry)!r} is not one URL")
        except UsageError as error:
            raise UsageError(f"{path}, line {number}: {error}") from None
        targets.append(url)
    return targets


def _entryIn(line: str) -> str:
    line = line.strip(_BLANKS).lstrip(",;" + _BLANKS)
    if quoted := _QUOTED.fullmatch(line):
        return "".join(quoted.groups("")).replace('""', '"').strip(_BLANKS)
    return _AFTER_THE_URL.sub("", line).strip(_BLANKS)
