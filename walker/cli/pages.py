"""The ``walker pages`` command."""

from __future__ import annotations

import shutil
import sys
from collections.abc import Iterator, Sequence

from walker._util.files import isPrivate
from walker._util.status import DONE
from walker.cli.console import say
from walker.cli.reporting import checkOutput, emit, emitCSV, emitLines, formatFor, positive, showingProgress, widthOf
from walker.config.arguments import Parser
from walker.exporting.pages import render
from walker.formats.listing import counted
from walker.model import urls
from walker.outputs.text import forTerminal, jsonLine
from walker.site.folders import shown
from walker.site.model import PageLink, Site
from walker.site.rows import COLUMNS, PageRow, Selection, columnNamed
from walker.store.sqlite.reader import StoredCrawl

_FORMATS = ("text", "csv", "json")
_ON_A_TERMINAL = ("url", "status", "depth", "inlinks", "words", "title")
_OF_TARGETS = ("url", "status", "hops", "final_status", "final")
_WIDEST = 60  # a longer cell is written whole, and does not widen its column


def main(arguments: Sequence[str]) -> int:
    given = _parser().parse(_withSortJoined(arguments))
    checkOutput(given.output, given.store)
    format = formatFor(given, _FORMATS)
    private = isPrivate(given.store)
    columns = [columnNamed(name) for name in (given.columns or "").replace(",", " ").split()]
    selection = Selection(given.search, given.sort, [*given.where, *(["target=true"] if given.targets else [])])
    with StoredCrawl(given.store) as stored:
        with showingProgress() as progress:
            site = Site(stored, progress)
            site.update()
        if given.url:
            _showPage(site, site.find(given.url), format, given.output)
        elif format == "text":
            rows, usual = site.rows(selection, limit=given.limit), _OF_TARGETS if given.targets else _ON_A_TERMINAL
            used = [columnNamed(name.lstrip("-")) for name in given.sort.replace(",", " ").split()]
            columns = columns or list(dict.fromkeys([*usual[:-1], *used, usual[-1]]))
            emitLines(
                _asTable(rows, columns, isCut=sys.stdout.isatty() and not given.output), given.output, private=private
            )
            say(f"{len(rows):,} of {counted(site.kinds().total(), 'URL')}.")
        else:
            rows, unvisited = site.rows(selection, limit=given.limit), site.coverage().unvisited
            pieces = render(rows, format, columns or tuple(COLUMNS), unvisited)
            emit(
                pieces if given.output else (piece.removeprefix("\ufeff") for piece in pieces),
                given.output,
                private=private,
            )
        for note in site.notes:
            say(note)
    return DONE


def _parser() -> Parser:
    parser = Parser("walker pages", "List a crawl file's URLs, one a row, or show the links to and from one of them.")
    parser.add_argument("store", metavar="STORE")
    parser.add_argument("url", metavar="URL", nargs="?", help="show this page with its inlinks and outlinks")
    where = "only rows that meet this, such as status>=400, title= or url~/blog/; may be repeated"
    parser.add_argument("--where", metavar="CONDITION", action="append", default=[], help=where)
    parser.add_argument(
        "--search", metavar="WORDS", default="", help="only rows with these in URL, title, description or h1"
    )
    parser.add_argument(
        "--targets", action="store_true", help="only the URLs that the crawl was given, and where each ends"
    )
    parser.add_argument("--sort", metavar="COLUMNS", default="", help="such as depth,-inlinks; - is for descending")
    parser.add_argument("--columns", metavar="LIST", help=f"any of {', '.join(COLUMNS)}")
    parser.add_argument("--limit", metavar="N", type=positive, help="only the first rows")
    parser.add_argument("--format", choices=_FORMATS, help="by default that of the output's ending, or else text")
    parser.add_argument("--output", metavar="FILE", help="write to this file")
    return parser


def _withSortJoined(arguments: Sequence[str]) -> list[str]:
    """argparse would take the ``-inlinks`` of ``--sort -inlinks`` for an option."""
    remaining = iter(arguments)
    return [f"--sort={next(remaining, '')}" if each == "--sort" else each for each in remaining]


def _asTable(rows: Sequence[PageRow], columns: Sequence[str], *, isCut: bool) -> Iterator[str]:
    lines = [list(columns), *([_cellOf(column, getattr(row, column)) for column in columns] for row in rows)]
    widths = [min(_WIDEST, max(map(widthOf, cells))) for cells in zip(*lines, strict=True)]
    room = max(20, shutil.get_terminal_size().columns - sum(widths[:-1]) - 2 * len(widths))
    for cells in lines:
        if isCut and columns[-1] in ("title", "description", "h1") and len(cells[-1]) > room:
            cells[-1] = cells[-1][: room - 1] + "…"
        paddings = (" " * (width - widthOf(cell)) for cell, width in zip(cells, widths, strict=True))
        aligned = zip(cells, paddings, columns, strict=True)
        yield "  ".join(
            pad + cell if COLUMNS[name] in (int, float) else cell + pad for cell, pad, name in aligned
        ).rstrip()


def _cellOf(column: str, value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if column in ("url", "final", "canonical") and value:
        value = urls.readable(shown(str(value)))
    return "-" if value is None else forTerminal(str(value))


def _showPage(site: Site, row: PageRow, format: str, output: str | None) -> None:
    private = isPrivate(site.stored.path)
    links = {"inlinks": site.inlinksOf(row.url), "outlinks": site.outlinksOf(row.url)}
    if format == "json":
        listed = {name: [link._asdict() for link in each] for name, each in links.items()}
        emit([jsonLine({"page": row.asJSON(), **listed})], output, private=private)
    elif format == "csv":
        rows = ((name[:-5], *link) for name, each in links.items() for link in each)
        emitCSV(("direction", *PageLink._fields), rows, output, private=private)
    else:
        emitLines(_describe(row, links["inlinks"], links["outlinks"]), output, private=private)


def _describe(row: PageRow, inlinks: list[PageLink], outlinks: list[PageLink]) -> Iterator[str]:
    yield from (f"{name:<14}{_cellOf(name, value)}" for name, value in row.asJSON().items() if value is not None)
    yield from ("", f"{counted(len(inlinks), 'reference')} to it{':' if inlinks else ''}")
    for link in inlinks:
        way = "" if link.url == row.url else f"  through {shown(link.url)}"
        yield f"  {shown(link.page)}{f':{link.line}' if link.line else ''}  {_labelOf(link)}{way}".rstrip()
    yield from ("", f"{counted(len(outlinks), 'reference')} on it{':' if outlinks else ''}")
    yield from (f"  {link.status or '-':>3}  {shown(link.url)}  {_labelOf(link)}".rstrip() for link in outlinks)


def _labelOf(link: PageLink) -> str:
    purpose = link.rel if link.kind == "link" else link.kind
    return " ".join(filter(None, [link.text and f'"{link.text}"', purpose and f"({purpose})"]))
