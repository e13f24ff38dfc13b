"""
Pages that say 200 and mean 404, found by comparing them with a URL that cannot exist.

That URL is asked for beside each target of a crawl. Anywhere else, on other people's hosts above all, it
is asked for only beside a page that already looks missing.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from urllib.parse import unquote

from walker.linkcheck.answers import Answer
from walker.linkcheck.graph import Survey, Trail
from walker.model import urls

_NO_SUCH_PAGE = "walker-no-such-page-5b1e7c90d4"
_MOST_PROBES_A_HOST = 20
_SOUNDS_MISSING = re.compile(
    r"\b404\b|not (?:be )?found|n.t (?:be found|find|exist)|not exist|no such|no longer|\boops\b|\bsorry\b"
    r"|nicht gefunden|introuvable|non trouv|no encontrad|não encontrad|не найден|見つかりません|找不到|不存在",
    re.IGNORECASE,
)
_FRONT_DOOR = re.compile(r"/(?:(?:index|default|home)(?:\.\w+)?/?)?", re.IGNORECASE)
_WORD = re.compile(r"[^\W_]+")


def probesFor(survey: Survey, *, besideTargets: bool) -> list[str]:
    """The URLs that cannot exist and are worth asking for."""
    starts = map(survey.trail, survey.run.targets if besideTargets else ())
    folders = [urls.join(trail.url, ".") for trail in starts if trail.answer and trail.answer.isPage]
    for url in sorted(url for url in survey.wanted if _looksMissing(url, survey.trail(url))):
        folders.append(urls.join(url, ".." if urls.pathOf(url).endswith("/") else "."))
    byHost: defaultdict[str, dict[str, None]] = defaultdict(dict)
    for folder in filter(None, folders):
        byHost[urls.hostOf(folder)][folder + _NO_SUCH_PAGE] = None
    return [probe for probes in byHost.values() for probe in list(probes)[:_MOST_PROBES_A_HOST]]


class Lookalikes:
    """Compares the links of a survey with those of its probes that were answered with a page."""

    def __init__(self, survey: Survey) -> None:
        self._survey = survey
        self._probes: defaultdict[str, list[Trail]] = defaultdict(list)
        for url in sorted(url for url in survey.followedUp if url.endswith("/" + _NO_SUCH_PAGE)):
            if (trail := survey.trail(url)).answer and trail.answer.isPage:
                self._probes[urls.originOf(url)].append(trail)

    def toCompare(self) -> Iterator[Answer]:
        """The answers of which only the text can tell."""
        for url in self._survey.wanted if self._probes else ():
            for page, probe in self._pairs(url):
                if page.digest != probe.digest and (not page.isRead or _haveSameTitle(page, probe)):
                    yield page

    def isSoft404(self, url: str, textOf: Callable[[Answer], str]) -> bool:
        trail = self._survey.trail(url)
        if trail.hops and not _isSamePlace(url, trail.url) and self._mayBeMissing(url):
            ends = (probe.url for probe in self._probes.get(urls.originOf(url), ()) if probe.hops)
            if trail.url in ends:
                return True
        return any(_areAlike(page, probe, textOf) for page, probe in self._pairs(url))

    def _pairs(self, url: str) -> Iterator[tuple[Answer, Answer]]:
        trail = self._survey.trail(url)
        if trail.answer and trail.answer.isPage and self._mayBeMissing(trail.url):
            for probe in self._probes.get(urls.originOf(trail.url), ()):
                if probe.answer and not probe.hops:
                    yield trail.answer, probe.answer

    def _mayBeMissing(self, url: str) -> bool:
        """Some sites answer a wrong address with their front page, which is not missing for that."""
        wanted = self._survey.wanted.get(url)
        return not (wanted and "target" in wanted.kinds) and not _FRONT_DOOR.fullmatch(urls.pathOf(url))


def _looksMissing(url: str, trail: Trail) -> bool:
    if not (trail.answer and trail.answer.isPage):
        return False
    end = urls.pathOf(trail.url)
    wasSentAway = (
        trail.hops
        and urls.hostOf(url) == urls.hostOf(trail.url)
        and not _isSamePlace(url, trail.url)
        and (_FRONT_DOOR.fullmatch(end) or _SOUNDS_MISSING.search(end.replace("-", " ")))
    )
    return bool(wasSentAway or _SOUNDS_MISSING.search(trail.answer.title or ""))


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


def _wordsOf(text: str, page: Answer, probe: Answer) -> set[str]:
    """Without what such a page may echo of either address, and without times and serial numbers."""
    echoes = _WORD.findall(f"{page.url} {unquote(page.url)} {probe.url}".lower())
    return {word for word in _WORD.findall(text.lower()) if word.isalpha()}.difference(echoes)
