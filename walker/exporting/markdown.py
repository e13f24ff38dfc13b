"""A stored crawl as a folder of Markdown files, with an ``llms.txt`` that lists them."""

from __future__ import annotations

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import quote

from walker._util.progress import Progress, counted
from walker.document.inline import escaped
from walker.errors import StoreError
from walker.model import urls
from walker.model.page import Page
from walker.outputs.mirrorfolder import INDEX, MirrorFolder, namesFor
from walker.site.boilerplate import Boilerplate
from walker.site.model import Site

WRITTEN = "written"


def writeMarkdown(site: Site, root: Path, progress: Progress | None = None) -> Counter[str]:
    """Returns how many pages were `WRITTEN`, and how many were left out for each reason."""
    boilerplate, folder = Boilerplate(site, progress), MirrorFolder(root)
    order = sorted(site.pages, key=lambda url: (site.pages[url].depth, "?" in url, len(url), url))
    hasOneHost = len(set(map(urls.hostOf, order))) == 1
    outcomes: Counter[str] = Counter()
    sections: defaultdict[str, list[str]] = defaultdict(list)
    seen: set[tuple[str | None, str]] = set()
    taken: set[str] = set()
    for url in counted(order, "writing", progress):
        page = site.read(url)
        page.parsed = boilerplate.strip(page)
        outcome = _whyLeftOut(site, page, seen) or WRITTEN
        outcomes[outcome] += 1
        if outcome == WRITTEN:
            *folders, name = namesFor(url)[hasOneHost:]
            name = f"{name or INDEX}.md"
            while "/".join([*folders, name]) in taken:
                name = "@" + name
            # No folder may take a file's name.
            folders = [each + "@" * (each.endswith(".md") or each == "llms.txt") for each in folders]
            taken.add(path := "/".join([*folders, name]))
            folder.write([*folders, name], (_frontMatterOf(page) + page.markdown).encode(errors="replace"))
            sections[folders[0] if folders else ""].append(
                _entryFor(page, boilerplate.ownTitle(page.title or ""), path)
            )
    if not outcomes[WRITTEN]:
        reasons = ", ".join(f"{count:,} {reason}" for reason, count in outcomes.items())
        raise StoreError(f"{site.stored.path} has no page to write: {reasons}")
    folder.write(["llms.txt"], "\n".join(_indexOf(site.read(order[0]), sections)).encode(errors="replace"))
    return outcomes


def _whyLeftOut(site: Site, page: Page, seen: set[tuple[str | None, str]]) -> str | None:
    if not page.markdown:
        return "with no text"
    if not site.allowsIndexing(page):
        return "marked noindex"
    if (key := (page.title, page.content.digest)) in seen or site.canonicalOf(page):
        return "with the content of another"
    seen.add(key)
    return None


def _frontMatterOf(page: Page) -> str:
    """YAML, whose values stay text even for a reader that takes it for Markdown."""
    fields = {"url": page.url, "title": page.title, "description": page.meta["description"]}
    quoted = {name: json.dumps(value, ensure_ascii=False) for name, value in fields.items() if value}
    lines = "".join(f"{name}: {value}\n" for name, value in quoted.items())
    return "---\n" + re.sub(r"[<\[\x7f-\x9f]", lambda char: f"\\u{ord(char[0]):04x}", lines) + "---\n\n"


def _entryFor(page: Page, title: str, path: str) -> str:
    link, description = f"- [{escaped(title or path)}]({quote(path, '/@=')})", page.meta["description"]
    return f"{link}: {escaped(description)}" if description else link


def _indexOf(home: Page, sections: dict[str, list[str]]) -> Iterator[str]:
    yield from (f"# {escaped(home.title or urls.hostOf(home.url))}", "")
    if description := home.meta["description"]:
        yield from (f"> {escaped(description)}", "")
    # On many sites each page has a folder of its own.
    loose = [entry for name, entries in sections.items() if not name or len(entries) == 1 for entry in entries]
    named = [(name, entries) for name, entries in sections.items() if name and len(entries) > 1]
    for name, entries in [("Pages", loose), *named] if loose else named:
        yield from (f"## {escaped(name)}", "", *entries, "")
