"""A site map for a terminal, and for Graphviz."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence

from walker.exporting.sitemap.pages import MappedPage
from walker.exporting.sitemap.tree import Branch
from walker.model import urls
from walker.outputs.text import forTerminal

_LONGEST_LABEL = 60
_LONGEST_URL = 4000  # Graphviz cannot read a string of 16 KB


def treeLines(branch: Branch, twig: str = "", indent: str = "") -> Iterator[str]:
    count = f" ({branch.count:,})" if branch.children else ""
    yield f"{twig}{branch.name}{count}{f'  {branch.title}' if branch.title else ''}"
    for child in branch.children:
        fork, trunk = ("└── ", "    ") if child is branch.children[-1] else ("├── ", "│   ")
        yield from treeLines(child, indent + fork, indent + trunk)


def dotLines(pages: Sequence[MappedPage], orphans: Collection[str], *, allLinks: bool) -> Iterator[str]:
    numbers = {page.url: number for number, page in enumerate(pages)}
    yield "digraph site {"
    yield '  graph [rankdir=LR]; node [shape=box, fontname="sans-serif", fontsize=10]; edge [color=gray50];'
    for number, page in enumerate(pages):
        path = urls.readable(urls.pathAndQueryOf(page.url)) if urls.isWeb(page.url) else page.url
        label = "\\n".join(_escaped(_shortened(text)) for text in (page.title, path) if text)
        link = f', URL="{_escaped(page.url)}"' if urls.isWeb(page.url) and len(page.url) < _LONGEST_URL else ""
        style = ", style=dashed, color=red" if page.url in orphans else ""
        yield f'  p{number} [label="{label}"{link}{style}];'
    for number, page in enumerate(pages):
        if allLinks:
            yield from (f"  p{number} -> p{numbers[url]};" for url in page.links)
        elif page.parent:
            yield f"  p{numbers[page.parent]} -> p{number};"
    yield "}"


def _shortened(text: str) -> str:
    return text if len(text) <= _LONGEST_LABEL else text[: _LONGEST_LABEL - 1] + "…"


def _escaped(text: str) -> str:
    """Graphviz reads both backslash escapes and HTML entities in a string."""
    return forTerminal(text).replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;")
