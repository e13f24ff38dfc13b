"""The rows of the page table as CSV or JSON."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

from walker._util.jsontext import JSON
from walker.errors import UsageError
from walker.outputs.text import csvLine, jsonLine
from walker.site.rows import COLUMNS, PageRow


def render(
    rows: Iterable[PageRow], format: str, columns: Sequence[str] = tuple(COLUMNS), unvisited: Sequence[JSON] = ()
) -> Iterator[str]:
    """The pieces of a ``csv`` or ``json`` file. The CSV starts with the mark that tells a spreadsheet it is UTF-8."""
    if format == "csv":
        yield "\ufeff" + ",".join(columns) + "\r\n"
        yield from (csvLine(_forSpreadsheet(getattr(row, column)) for column in columns) for row in rows)
    elif format == "json":
        yield '{"pages": ['
        yield from (("," if n else "") + "\n" + jsonLine(row.asJSON(columns))[:-1] for n, row in enumerate(rows))
        yield f'\n], "unvisited": {jsonLine(unvisited)[:-1]}}}\n'
    else:
        raise UsageError(f"there is no format {format!r}")


def _forSpreadsheet(value: object) -> object:
    return str(value).lower() if isinstance(value, bool) else value
