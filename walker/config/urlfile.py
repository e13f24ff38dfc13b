"""A list of URLs, as an editor, a spreadsheet or a search console saves one."""

from __future__ import annotations

import csv
import re
import sys
from collections.abc import Iterator
from io import BytesIO, StringIO

from walker._util.files import decodeText, readBytes
from walker.errors import UsageError
from walker.model import urls
from walker.model.urls import parseTarget

_BLANKS = " \t\xa0\u200b\u2060\u3000\ufeff"
_QUOTED = re.compile(r"""(?:"((?:[^"]|"")*)"|'(.*)'|[“‘](.*)[”’]|<(.*)>)\s*(?:[,;\t#].*)?""")
_AFTER_THE_URL = re.compile(r"\t.*|(?<!\s)\s+#.*|(?<![,;\s])[,;\s]+$")
_URL_HEADING = re.compile(r"(?:\w+ )?(?:urls?|links?|address(?:es)?|pages?|loc)", re.IGNORECASE)
_ANY_HEADING = re.compile(r"(?!localhost$)[^./:]+")
_URL = re.compile(r"https?://", re.IGNORECASE)
_FIGURE = re.compile(r"[-+]?[\d.,]+ ?%?")
_MOST_TITLES = 10


def readURLs(path: str) -> list[str]:
    data = sys.stdin.buffer.read() if path == "-" else readBytes(path)
    isArchive = data.startswith((b"PK\3\4", b"\xd0\xcf\x11\xe0"))
    text = decodeText(_tableInArchive(data, path) if isArchive else data)
    targets: list[str] = []
    for number, entry in _inTable(text, path) or _inLines(text):
        try:
            url = parseTarget(entry)
            # A stray word would otherwise be taken for a host.
            if not re.search(r"[.:]|^localhost", entry) or re.search(r"[\s,;]https?://", entry.partition("?")[0]):
                raise UsageError(f"{urls.withoutUserinfo(entry)!r} is not one URL")
        except UsageError as error:
            raise UsageError(f"{path}, line {number}: {error}") from None
        targets.append(url)
    return targets


def _tableInArchive(data: bytes, path: str) -> bytes:
    """The CSV file with most URLs in a ZIP file, such as a search console exports."""
    import zipfile
    import zlib

    try:
        with zipfile.ZipFile(BytesIO(data)) as archive:
            tables = [archive.read(name) for name in archive.namelist() if name.lower().endswith(".csv")]
    except (zipfile.BadZipFile, zlib.error, RuntimeError):
        tables = []
    if not tables:
        raise UsageError(f"{path} is a workbook or an archive, and has no CSV file in it: save the sheet as CSV")
    return max(tables, key=lambda table: table.count(b"://"))


def _inLines(text: str) -> Iterator[tuple[int, str]]:
    entries = [(number, _entryIn(line)) for number, line in enumerate(text.split("\n"), 1)]
    entries = [(number, entry) for number, entry in entries if entry and not entry.startswith(("#", "sep="))]
    hasHeading = entries and _ANY_HEADING.fullmatch(entries[0][1])
    yield from entries[1:] if hasHeading and (entries[1:] or _URL_HEADING.fullmatch(entries[0][1])) else entries


def _entryIn(line: str) -> str:
    line = line.strip(_BLANKS).lstrip(",;" + _BLANKS)
    if quoted := _QUOTED.fullmatch(line):
        return "".join(quoted.groups("")).replace('""', '"').strip(_BLANKS)
    return _AFTER_THE_URL.sub("", line).strip(_BLANKS)


def _inTable(text: str, path: str) -> list[tuple[int, str]]:
    """The column of URLs, if the text has several columns. A comma may also be a part of a URL."""
    for delimiter in "\t;,":
        rows = _rowsIn(text, delimiter)
        first = next((index for index, (_, row) in enumerate(rows[:_MOST_TITLES]) if any(map(_URL.match, row))), 1)
        heading, body = rows[first - 1][1] if first and rows else [], rows[first:]
        if (
            not body
            or re.match(r"[\w-]+\.\w", "".join(heading[:1]))
            or not all(heading[1:] or row[1:] for _, row in body)
        ):
            continue
        columns = [index for index, cell in enumerate(body[0][1]) if _URL.match(cell)]
        named = [index for index, cell in enumerate(heading) if _URL_HEADING.fullmatch(cell)]
        columns = [index for index in named if index in columns or not columns][:1] or columns
        if not columns or not (
            heading[1:] or columns[0] or (delimiter != "\t" and _hasMoreThanURLs(body, path, '"' in text))
        ):
            continue
        if columns[1:]:
            raise UsageError(f"{path} has URLs in several columns: give the one to crawl the heading URL")
        for number, row in body:
            if heading[1:] and any(row[len(heading) :]):
                raise UsageError(f"{path}, line {number}: it has more columns than the heading; quote the URL")
        cells = ((number, "".join(row[columns[0] : columns[0] + 1])) for number, row in body)
        return [(number, cell) for number, cell in cells if cell and not re.fullmatch("(?i)(grand )?totals?", cell)]
    return []


def _rowsIn(text: str, delimiter: str) -> list[tuple[int, list[str]]]:
    reader = csv.reader(StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        rows = [(reader.line_num, [cell.strip(_BLANKS) for cell in row]) for row in reader]
    except csv.Error:
        return []
    return [
        (number, row) for number, row in rows if any(row) and not (row[0].startswith(("# ", "sep=")) or row == ["#"])
    ]


def _hasMoreThanURLs(rows: list[tuple[int, list[str]]], path: str, isQuoted: bool) -> bool:
    """Whether what follows the first cell, in rows with no heading, cannot be the rest of a URL."""
    rest = [cell for _, row in rows for cell in row[1:]]
    if any(cell.endswith("%") or " " in cell.partition(" #")[0] for cell in rest):
        return not any(map(_URL.match, rest))
    isRegular = len(rows) > 1 and len({len(row) for _, row in rows}) == 1 and not any("?" in row[0] for _, row in rows)
    if isRegular and all(map(_FIGURE.fullmatch, rest)) and not isQuoted:
        raise UsageError(f"{path} may be a table, or URLs that end in figures: add a heading, or quote each URL")
    return False
