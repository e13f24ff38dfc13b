"""A stored crawl as a folder of Markdown files, with an ``llms.txt`` that lists them."""

from __future__ import annotations

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from urllib.parse import quote

from walker._util.files import isPrivate
from walker._util.progress import counted
from walker.document.inline import escaped
from walker.errors import StoreError
from walker.model import urls
from walker.model.result import Result
from walker.outputs.mirrorfolder import INDEX, MirrorFolder, namesFor
from walker.outputs.text import withoutControls
from walker.site.model import Site
from walker.site.rows import PageRow

WRITTEN = "written"

_LIST = "llms.txt"


def writeMarkdown(site: Site, root: Path) -> Counter[str]:
    """Returns how many pages were `WRITTEN`, and how many were left out for each reason."""
    rows = sorted(site.documents(), key=lambda row: (row.depth is None, row.depth, "?" in row.url, len(row.url)))
    folder = MirrorFolder(root, private=isPrivate(site.stored.path))
    hasOneHost = len({urls.hostOf(row.url) for row in rows}) == 1
    outcomes: Counter[str] = Counter()
    sections: defaultdict[str, list[str]] = defaultdict(list)
    taken: set[str] = set()
    for row in counted(rows, "writing", site.progress):
        reason = "marked noindex" if row.isNoindex else "with the content of another" if row.copyOf else None
        markdown = "" if reason else site.boilerplate.strip(site.read(row.url)).markdown
        outcomes[WRITTEN if markdown else reason or "with no text"] += 1
        if markdown:
            names = _namesFor(namesFor(row.url)[hasOneHost:], taken)
            folder.write(names, withoutControls(_frontMatterOf(row) + markdown).encode())
            entry = _entryFor(row, site.boilerplate.ownTitle(row.title or ""), "/".join(names))
            sections[names[0] if names[1:] else ""].append(entry)
    if not outcomes[WRITTEN]:
        reasons = ", ".join(f"{count:,} {reason}" for reason, count in outcomes.items())
        raise StoreError(f"{site.stored.path} has no page to write: {reasons}")
    folder.write([_LIST], withoutControls("\n".join(_indexOf(rows[0], sections))).encode())
    return outcomes


def withoutBoilerplate(site: Site, results: Iterable[Result]) -> Iterator[Result]:
    """The results, with the site's boilerplate taken out of each page's main content."""
    site.update()
    for result in results:
        if result.page and (row := site.row(result.visit.url)) and row.isDocument:
            result.page.parsed = site.boilerplate.strip(result.page)
        yield result


def _namesFor(inMirror: list[str], taken: set[str]) -> list[str]:
    """The folders and the name of a page's file, which is added to `taken`. No folder gets a file's name."""
    folders = [each + "@" * (each.endswith(".md") or each == _LIST) for each in inMirror[:-1]]
    name = f"{inMirror[-1] or INDEX}.md"
    while (path := "/".join([*folders, name])) in taken:
        name = "@" + name
    taken.add(path)
    return [*folders, name]


def _frontMatterOf(page: PageRow) -> str:
    """YAML, whose values stay text even for a reader that takes it for Markdown."""
    fields = {"url": page.url, "title": page.title, "description": page.description}
    quoted = {name: json.dumps(value, ensure_ascii=False) for name, value in fields.items() if value}
    lines = "".join(f"{name}: {value}\n" for name, value in quoted.items())
    return "---\n" + re.sub(r"[<\[\x7f-\x9f]", lambda char: f"\\u{ord(char[0]):04x}", lines) + "---\n\n"


def _entryFor(page: PageRow, title: str, path: str) -> str:
    link, description = f"- [{escaped(title or path)}]({quote(path, '/@=')})", page.description
    return f"{link}: {escaped(description)}" if description else link


def _indexOf(home: PageRow, sections: dict[str, list[str]]) -> Iterator[str]:
    yield from (f"# {escaped(home.title or urls.hostOf(home.url))}", "")
    if description := home.description:
        yield from (f"> {escaped(description)}", "")
    # On many sites each page has a folder of its own.
    loose = [entry for name, entries in sections.items() if not name or len(entries) == 1 for entry in entries]
    named = [(name, entries) for name, entries in sections.items() if name and len(entries) > 1]
    for name, entries in [("Pages", loose), *named] if loose else named:
        yield from (f"## {escaped(name)}", "", *entries, "")
