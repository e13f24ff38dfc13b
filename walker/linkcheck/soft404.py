"""
Pages that say 200 and mean 404, found by comparing them with a URL that cannot exist.

That URL is asked for beside each target of a crawl. Anywhere else, on other people's hosts above all, it
is asked for only beside a page that already looks missing. Where the site names its pages in the query, as in
``/doku.php?id=start``, the made-up name goes there.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from urllib.parse import unquote

from walker._util.lazy import lazy
from walker.linkcheck.answers import Answer
from walker.linkcheck.graph import LinkGraph, RedirectChain
from walker.model import urls

_NO_SUCH_PAGE = "walker-no-such-page-5b1e7c90d4"
_MOST_PROBES_A_HOST = 20
_MOST_QUERY_PROBES = 10
_MOST_WORDS_OF_AN_APOLOGY = 80
_SOUNDS_MISSING = re.compile(
    r"\b404\b|not (?:be )?found|n.t (?:be found|find|exist)|not exist|no such|no longer|\boops\b|\bsorry\b"
    r"|nicht gefunden|introuvable|non trouv|no encontrad|não encontrad|не найден|見つかりません|找不到|不存在",
    re.IGNORECASE,
)
_FRONT_DOOR = re.compile(r"/(?:(?:index|default|home)(?:\.\w+)?/?)?", re.IGNORECASE)
_WORD = re.compile(r"[^\W_]+")


def probesFor(graph: LinkGraph, *, besideTargets: bool) -> list[str]:
    """The URLs that cannot exist and are worth asking for."""
    starts = map(graph.chainOf, graph.run.targets if besideTargets else ())
    folders = [urls.join(chain.url, ".") for chain in starts if chain.answer and chain.answer.isPage]
    for url in sorted(url for url in graph.inlinks if _looksMissing(url, graph.chainOf(url))):
        folders.append(urls.join(url, ".." if urls.pathOf(url).endswith("/") else "."))
    byHost: defaultdict[str, dict[str, None]] = defaultdict(dict)
    for folder in filter(None, folders):
        byHost[urls.hostOf(folder)][folder + _NO_SUCH_PAGE] = None
    inPaths = [probe for probes in byHost.values() for probe in list(probes)[:_MOST_PROBES_A_HOST]]
    families = _familiesIn(graph)
    inQueries = sorted(families, key=lambda probe: ("&" in probe, -len(families[probe]), probe))[:_MOST_QUERY_PROBES]
    answered = (probe for probe in inQueries if (answer := graph.answer(probe)) and answer.isPage)
    return [*inPaths, *inQueries, *(probe.partition("?")[0] for probe in answered if "&" not in probe)]


def _familiesIn(graph: LinkGraph) -> dict[str, list[Answer]]:
    """The site's pages that differ only in one parameter's value, by the URL that has a made-up value there."""
    families: defaultdict[str, list[Answer]] = defaultdict(list)
    for url in (url for url, inlinks in graph.inlinks.items() if "?" in url and "link" in inlinks.kinds):
        if (answer := graph.answer(url)) and answer.isPage and graph.isOwn(url) and "#" not in url:
            path, _, query = url.partition("?")
            pairs = query.split("&")
            for index, pair in enumerate(pairs if len(pairs) <= 4 else ()):
                madeUp = pair.partition("=")[0] + "=" + _NO_SUCH_PAGE if "=" in pair else _NO_SUCH_PAGE
                families[f"{path}?{'&'.join([*pairs[:index], madeUp, *pairs[index + 1 :]])}"].append(answer)
    return {probe: pages for probe, pages in families.items() if len(pages) > 1 or "&" not in probe}


def toCompare(graph: LinkGraph) -> Iterator[Answer]:
    """The answers of which only the text can tell whether they are soft 404s."""
    return Lookalikes(graph, lambda answer: "").toCompare()


class Lookalikes:
    """The soft 404 detector. Compares the links of a graph with those of its probes that were answered with a page."""

    def __init__(self, graph: LinkGraph, textOf: Callable[[Answer], str]) -> None:
        self._graph = graph
        self._textOf = textOf
        self._probes: defaultdict[str, list[RedirectChain]] = defaultdict(list)
        for url in sorted(url for url in graph.followedUp if url.endswith("/" + _NO_SUCH_PAGE)):
            if (chain := graph.chainOf(url)).answer and chain.answer.isPage:
                self._probes[urls.originOf(url)].append(chain)

    def toCompare(self) -> Iterator[Answer]:
        for probe, pages in self._queryProbes():
            yield from (page for page in pages if _haveSameHeadings(page, probe))
            if (bare := self._graph.answer(probe.url.partition("?")[0])) and _haveSameHeadings(bare, probe):
                yield bare
        for url in self._graph.inlinks if self._probes else ():
            for page, probe in self._pairs(url):
                if page.digest != probe.digest and (not page.isRead or _haveSameTitle(page, probe)):
                    yield page

    def isSoft404(self, url: str) -> bool:
        chain = self._graph.chainOf(url)
        if chain.url in self._missingByQuery:
            return True
        if chain.hops and not _isSamePlace(url, chain.url) and self._mayBeMissing(url):
            ends = (probe.url for probe in self._probes.get(urls.originOf(url), ()) if probe.hops)
            if chain.url in ends:
                return True
        return any(_areAlike(page, probe, self._textOf) for page, probe in self._pairs(url))

    @lazy
    def _missingByQuery(self) -> set[str]:
        missing: set[str] = set()
        for probe, pages in self._queryProbes():
            alike = [page for page in pages if _haveSameHeadings(page, probe) and _areAlike(page, probe, self._textOf)]
            if alike and (self._saysMissing(probe) or (2 * len(alike) < len(pages) and self._isNoDefault(probe))):
                missing.update(page.url for page in alike)
        return missing

    def _queryProbes(self) -> Iterator[tuple[Answer, list[Answer]]]:
        for url, pages in _familiesIn(self._graph).items():
            if (probe := self._graph.followedUp.get(url)) and probe.isPage:
                yield probe, pages

    def _saysMissing(self, probe: Answer) -> bool:
        text = self._textOf(probe)
        said = f"{probe.title} {text if len(text.split()) <= _MOST_WORDS_OF_AN_APOLOGY else ''}"
        return _SOUNDS_MISSING.search(said) is not None

    def _isNoDefault(self, probe: Answer) -> bool:
        """A site that ignores a value it does not know, as in ``?sort=``, answers as it does with no query."""
        bare = None if "&" in probe.url else self._graph.answer(probe.url.partition("?")[0])
        return bare is not None and not _areAlike(bare, probe, self._textOf)

    def _pairs(self, url: str) -> Iterator[tuple[Answer, Answer]]:
        chain = self._graph.chainOf(url)
        if chain.answer and chain.answer.isPage and self._mayBeMissing(chain.url):
            for probe in self._probes.get(urls.originOf(chain.url), ()):
                if probe.answer and not probe.hops:
                    yield chain.answer, probe.answer

    def _mayBeMissing(self, url: str) -> bool:
        """Some sites answer a wrong address with their front page, which is not missing for that."""
        inlinks = self._graph.inlinks.get(url)
        return not (inlinks and "target" in inlinks.kinds) and not _FRONT_DOOR.fullmatch(urls.pathOf(url))


def _looksMissing(url: str, chain: RedirectChain) -> bool:
    if not (chain.answer and chain.answer.isPage):
        return False
    end = urls.pathOf(chain.url)
    wasSentAway = (
        chain.hops
        and urls.hostOf(url) == urls.hostOf(chain.url)
        and not _isSamePlace(url, chain.url)
        and (_FRONT_DOOR.fullmatch(end) or _SOUNDS_MISSING.search(end.replace("-", " ")))
    )
    return bool(wasSentAway or _SOUNDS_MISSING.search(chain.answer.title or ""))


def _isSamePlace(url: str, other: str) -> bool:
    """As ``/docs``, ``/docs/`` and ``/docs/index.html`` are."""
    first, second = (re.sub(f"{_FRONT_DOOR.pattern}$", "", urls.pathOf(each)) for each in (url, other))
    return first == second


def _areAlike(page: Answer, probe: Answer, textOf: Callable[[Answer], str]) -> bool:
    if not (page.isRead and _haveSameTitle(page, probe)):
        return False
    if page.digest == probe.digest or _SOUNDS_MISSING.search(probe.title or ""):
        return True
    words = _wordsOf(textOf(page), page, probe)
    return bool(words) and words == _wordsOf(textOf(probe), page, probe)


def _haveSameTitle(page: Answer, probe: Answer) -> bool:
    return _wordsOf(page.title or "", page, probe) == _wordsOf(probe.title or "", page, probe)


def _haveSameHeadings(page: Answer, probe: Answer) -> bool:
    """A wiki's titles only echo the address, so this spares downloading all its pages again for their text."""
    ours, theirs = (_wordsOf(each.heading or "", page, probe) for each in (page, probe))
    return page.isPage and _haveSameTitle(page, probe) and (page.heading is None or ours == theirs)


def _wordsOf(text: str, page: Answer, probe: Answer) -> set[str]:
    """Without what such a page may echo of either address, and without times and serial numbers."""
    echoes = _WORD.findall(f"{page.url} {unquote(page.url)} {probe.url}".lower())
    return {word for word in _WORD.findall(text.lower()) if word.isalpha()}.difference(echoes)
