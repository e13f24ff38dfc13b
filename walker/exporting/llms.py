"""
``llms.txt``, the table of contents of a Markdown export, as https://llmstxt.org/ specifies it.

A site's own order is that of its links. Each page is listed after the page that leads to it, in the order of that
page's links. A section is a top folder of the site or, where pages share one folder, a page and those that it leads to.
"""

from __future__ import annotations

import posixpath
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from urllib.parse import quote

from walker.document.inline import escaped
from walker.exporting.folder import Exported
from walker.model import urls
from walker.outputs.mirrorfolder import INDEX
from walker.site.model import Site

#: The fewest pages under a page that make it a section.
_FEWEST_UNDER = 2


class Contents:
    """The exported `files` of a site by path, shallowest first. `paths` has the file that each URL leads to."""

    def __init__(self, site: Site, files: Mapping[str, Exported], paths: Mapping[str, str]) -> None:
        self._site, self._files, self._paths = site, files, paths
        self._graph = site.graph()

    def lines(self) -> Iterator[str]:
        home = self._files[next(iter(self._files))]
        yield from (f"# {escaped(home.title or urls.hostOf(home.url))}", "")
        if home.description:
            yield from (f"> {escaped(home.description)}", "")
        for name, paths in self._sections():
            yield from (f"## {escaped(name)}", "", *map(self._entryFor, paths), "")

    def _entryFor(self, path: str) -> str:
        file = self._files[path]
        link = f"- [{escaped(file.title or path)}]({quote(path, '/@=')})"
        return f"{link}: {escaped(file.description)}" if file.description else link

    def _sections(self) -> list[tuple[str, list[str]]]:
        """The start page and the pages that are in no section come first."""
        everything = self._treeOf(self._files)
        places = {path: place for place, path in enumerate(everything)}
        shared = len(posixpath.commonpath([posixpath.dirname(path) or "." for path in places]))
        folders: defaultdict[str, list[str]] = defaultdict(list)
        for path in everything:
            folder, slash, _ = path[shared + bool(shared) :].partition("/")
            folders[folder if slash else ""].append(path)
        # On many sites each page has a folder of its own.
        loose = [path for folder, paths in folders.items() if not folder or not paths[1:] for path in paths]
        sections = [self._ofFolder(folder, paths) for folder, paths in folders.items() if folder and paths[1:]]
        tree, others = self._treeOf(sorted(loose, key=places.__getitem__)), []
        for root in _rootsOf(tree):
            others.append(root)
            for child in tree[root]:
                if len(branch := _flattened(tree, [child])) > _FEWEST_UNDER:
                    sections.append((self._files[child].title or child, branch))
                else:
                    others += branch
        sections.sort(key=lambda section: min(map(places.__getitem__, section[1])))
        return [("Pages", others), *sections] if others else sections

    def _ofFolder(self, folder: str, paths: list[str]) -> tuple[str, list[str]]:
        """A folder is called what its own page is, if it has one."""
        own = min((path for path in paths if f"/{path}".endswith(f"/{folder}/{INDEX}.md")), key=len, default=None)
        tree = self._treeOf([own, *paths] if own else paths)
        return (own and self._files[own].title) or folder, _flattened(tree, _rootsOf(tree))

    def _treeOf(self, paths: Collection[str]) -> dict[str, list[str]]:
        """Map each to those that it is the first to link to, breadth first. What none reaches starts a new tree."""
        tree: dict[str, list[str]] = {}
        waiting = set(paths)
        for root in paths:
            queue = [root] if root in waiting else []
            waiting.discard(root)
            for path in queue:
                tree[path] = self._linkedFrom(self._files[path].url, waiting) if waiting else []
                waiting.difference_update(tree[path])
                queue += tree[path]
        return tree

    def _linkedFrom(self, url: str, among: set[str]) -> list[str]:
        """The graph has no order, so the page's links are read, but only if there are several to put in order."""
        found = among.intersection(map(self._paths.get, self._graph.get(url, ())))
        inOrder = map(self._paths.get, self._site.referencesOf(url).urls) if len(found) > 1 else ()
        return list(dict.fromkeys([*(path for path in inOrder if path in found), *sorted(found)]))


def _rootsOf(tree: Mapping[str, list[str]]) -> list[str]:
    children = {child for some in tree.values() for child in some}
    return [path for path in tree if path not in children]


def _flattened(tree: Mapping[str, list[str]], roots: list[str]) -> list[str]:
    """Depth first. It does not recurse, since a chain of "next" links is as deep as it is long."""
    paths, pending = [], roots[::-1]
    while pending:
        paths.append(pending.pop())
        pending += reversed(tree[paths[-1]])
    return paths
