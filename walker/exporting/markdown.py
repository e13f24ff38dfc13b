"""A stored crawl as a folder of Markdown files, which each export brings up to date."""

from __future__ import annotations

import json
import posixpath
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from urllib.parse import quote, unquote

from walker._util.files import isPrivate
from walker._util.processes import mapInProcesses
from walker._util.progress import countedUpTo
from walker._version import VERSION
from walker.document.markdown import markdownOf
from walker.errors import StoreError
from walker.exporting.folder import MANIFEST, Exported, ExportFolder
from walker.exporting.llms import Contents
from walker.model import urls
from walker.model.page import Page
from walker.model.result import Result
from walker.outputs.mirrorfolder import INDEX, namesFor
from walker.outputs.text import withoutControls
from walker.site.access import Access
from walker.site.boilerplate import Boilerplate
from walker.site.model import Site
from walker.site.rows import PageRow

_LIST = "llms.txt"
_METADATA = ("description", "headline", "published", "modified", "author")


@dataclass
class Outcome:
    """What an export did."""

    #: The paths of the pages' files under ``written``, ``unchanged`` and ``removed``. Those under ``edited`` were left
    #: as the user has them, and those under ``kept`` are of pages that the run could not see.
    files: dict[str, list[str]] = field(default_factory=dict)
    #: How many pages were left out for each reason.
    leftOut: Counter[str] = field(default_factory=Counter)

    def add(self, what: str, path: str) -> None:
        self.files.setdefault(what, []).append(path)


def writeMarkdown(site: Site, root: Path) -> Outcome:
    """Write the files that are new or differ, and remove those whose pages are gone."""
    folder, outcome = ExportFolder(root, private=isPrivate(site.stored.path)), Outcome()
    if not folder.files:
        _adoptListedFiles(folder)
    requested = site.requested()
    access = Access(site, requested, lambda url: False)
    rows = _pagesOf(site, access, outcome.leftOut)
    earlier = {path: file for path, file in folder.files.items() if path != _LIST}
    missing = {file.url for file in earlier.values()} - rows.keys()
    unseen = missing - _goneAmong(missing, site, requested, access)
    kept = {path: file for path, file in earlier.items() if file.url in unseen and folder.holdsOurs(path)}
    paths = _pathsFor(rows, kept, folder)
    for path, file in earlier.items():
        if paths.get(file.url) != path and (file.url not in unseen or path in kept):
            outcome.add(folder.remove(path), path)
        elif path in kept:
            outcome.add("kept", path)
    # A link to a redirect or to a copy leads to the file of the page that it shows.
    finals = {url: row.final for url, row in requested.items()} | {row.url: row.url for row in rows.values()}
    originals = {row.url: row.copyOf for row in requested.values() if row.copyOf}
    links = {url: paths[page] for url, end in finals.items() if (page := originals.get(end, end)) in paths} | paths
    files = _writePages(site, rows, links, folder, outcome) | kept
    text = withoutControls("\n".join(Contents(site, files, links).lines()))
    if folder.write(_LIST, text, Exported("", None, "", "")) == "edited":
        outcome.add("edited", _LIST)
    folder.finish({"version": VERSION, "links": links})
    return outcome


def withoutBoilerplate(site: Site, results: Iterable[Result]) -> Iterator[Result]:
    """The results, with the site's boilerplate taken out of each page's main content."""
    site.update()
    for result in results:
        if result.page and (row := site.row(result.visit.url)) and row.isDocument:
            result.page.parsed = site.boilerplate.strip(result.page)
        yield result


def _adoptListedFiles(folder: ExportFolder) -> None:
    """Without a manifest, the export's files are those that ``llms.txt`` lists and that are named after their URLs."""
    with suppress(OSError):
        listed = re.findall(r"(?<!\\)\]\(([^\s()]+\.md)\)", (folder.root / _LIST).read_text("utf-8", "replace"))
        for path in map(unquote, listed):
            with suppress(OSError, ValueError), (folder.root / path).open(encoding="utf-8") as file:
                fence, url = file.readline(), str(json.loads(file.readline().removeprefix("url:")))
                names = _namesFor(url) if fence == "---\n" and urls.isWeb(url) else []
                if path.split("/") in (names, names[1:]):
                    folder.adopt(path, url)
    if folder.files:
        folder.adopt(_LIST, "")


def _pagesOf(site: Site, access: Access, leftOut: Counter[str]) -> dict[str, PageRow]:
    """The pages that get a file, by URL, the shallowest first."""
    rows = {}
    for row in sorted(site.documents(), key=lambda row: (row.depth is None, row.depth, "?" in row.url, len(row.url))):
        if row.isNoindex or row.copyOf:
            leftOut["marked noindex" if row.isNoindex else "with the content of another"] += 1
        elif row.url in access.locked:
            leftOut["behind a sign-in"] += 1
        elif row.fingerprint or site.read(row.url).markdown:
            rows[row.url] = row
        else:
            leftOut["with no text"] += 1
    if not rows:
        reasons = ", ".join(f"{count:,} {reason}" for reason, count in leftOut.items())
        raise StoreError(f"{site.stored.path} has no page to write: {reasons}")
    return rows


def _goneAmong(missing: set[str], site: Site, requested: Mapping[str, PageRow], access: Access) -> set[str]:
    """
    Those of some pages that the run shows the site to have no longer.

    A page's own answer shows that. That nothing links to it shows it only if the run read every page that might.
    """
    if not (missing and site.run.finished) or access.obstacle:
        return set()
    coverage, hosts = site.coverage(), set(map(_hostNameOf, requested))
    hidden = access.locked | access.refused | {url for url, row in requested.items() if row.final in coverage.gaps}
    gone = (missing & requested.keys()) - hidden
    if coverage.isComplete and not coverage.isLimited and hidden.isdisjoint(missing):
        unlinked = (url for url in missing - requested.keys() if _hostNameOf(url) in hosts)
        gone.update(url for url in unlinked if not ((skip := site.stored.skip(url)) and skip.reason == "loop"))
    return gone


def _hostNameOf(url: str) -> str:
    return re.sub(r":\d+$", "", urls.hostOf(url))


def _pathsFor(pages: Iterable[str], kept: Mapping[str, Exported], folder: ExportFolder) -> dict[str, str]:
    """The path of each page's file, by URL. No two differ only in case, since many file systems ignore it."""
    paths, taken = {file.url: path for path, file in kept.items()}, set(map(str.casefold, kept))
    names = {url: _namesFor(url) for url in pages}
    hasOneHost = len({host for host, *_ in names.values()}) == 1
    for url, some in names.items():
        *folders, name = some[hasOneHost:]
        while (path := "/".join([*folders, name])).casefold() in taken or not folder.isFree(path):
            name = "@" + name
        taken.add(path.casefold())
        paths[url] = path
    return paths


def _namesFor(url: str) -> list[str]:
    """The host, the folders and the name of a page's file. No folder gets a file's name."""
    *folders, name = namesFor(url)
    return [
        *(each + "@" * (each.endswith(".md") or each in (_LIST, MANIFEST)) for each in folders),
        f"{name or INDEX}.md",
    ]


def _writePages(
    site: Site, rows: Mapping[str, PageRow], links: Mapping[str, str], folder: ExportFolder, outcome: Outcome
) -> dict[str, Exported]:
    """A page is read only if it changed, or a link of its leads elsewhere now, or its file is not as it was written."""
    boilerplate, before = site.boilerplate, folder.notes.get("links", {})
    if folder.notes.get("version") == VERSION:
        relinked = set(site.pagesLinkingTo({url for url, _ in before.items() ^ links.items()}))
    else:
        relinked = set(rows)
    files, stale = dict[str, Exported](), []
    for url, row in rows.items():
        path, title = links[url], boilerplate.ownTitle(row.title or "") if files else row.title or ""
        file = files[path] = Exported(url, boilerplate.stampOf(row), title, row.description or "")
        if url not in relinked and folder.holdsOurs(path) and folder.files[path][:2] == file[:2]:
            outcome.add("unchanged", path)
        else:
            stale.append(url)
    texts = mapInProcesses(_FileMaker(boilerplate, links), ((links[url], site.read(url)) for url in stale), len(stale))
    for path, text in countedUpTo(len(stale), texts, "writing", site.progress):
        outcome.add(folder.write(path, text, files[path]), path)
    return files


@dataclass
class _FileMaker:
    """Makes the text of a page's file, in any process. `links` has the path of the file that each URL leads to."""

    boilerplate: Boilerplate
    links: Mapping[str, str]

    def __call__(self, page: Page) -> str:
        here = posixpath.dirname("/" + self.links[page.url])

        def relink(url: str) -> str:
            address, mark, fragment = (url, "", "") if url in self.links else url.partition("#")
            path = self.links.get(address)
            return quote(posixpath.relpath("/" + path, here), "/@=") + mark + fragment if path else url

        document = self.boilerplate.strip(page)
        if document.layout and document.extraction:
            resolve = partial(urls.join, document.base if urls.isWeb(document.base) else page.url)
            markdown = markdownOf(document.layout, document.extraction, resolve, relink)
        else:
            markdown = document.markdown
        return withoutControls(_frontMatterOf(page) + markdown)


def _frontMatterOf(page: Page) -> str:
    """YAML, whose values stay text even for a reader that takes it for Markdown."""
    fields = {"url": page.url, "title": page.title, **{name: page.meta.get(name) for name in _METADATA}}
    quoted = {name: json.dumps(value, ensure_ascii=False) for name, value in fields.items() if value}
    lines = "".join(f"{name}: {value}\n" for name, value in quoted.items())
    return "---\n" + re.sub(r"[<\[\x7f-\x9f]", lambda char: f"\\u{ord(char[0]):04x}", lines) + "---\n\n"
