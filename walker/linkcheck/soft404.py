"""
Soft 404s: pages that say 200 and mean 404. They are found by comparing them with a probe, a URL that cannot exist.

A probe is requested beside each start page. Anywhere else, above all on other people's hosts, it is requested only
beside a page that already looks missing. Where the site names its pages in the query, as in ``/doku.php?id=start``,
the made-up name goes there. No probe is made from the URL of an action, since it could act on something else.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from urllib.parse import unquote

from walker._util.lazy import lazy
from walker.linkcheck.replies import CheckedSite, RedirectChain, Reply
from walker.model import urls
from walker.policy.actions import mayBeAction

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


def probesFor(checked: CheckedSite, allowedActions: Sequence[str], *, besideTargets: bool) -> list[str]:
    """The probes that are worth requesting."""
    starts = map(checked.chainOf, checked.run.targets if besideTargets else ())
    places = [(chain.url, ".") for chain in starts if chain.reply and chain.reply.isPage]
    for url in sorted(url for url in checked.targets if _looksMissing(url, checked.chainOf(url))):
        places.append((url, ".." if urls.pathOf(url).endswith("/") else "."))
    folders = (urls.join(url, up) for url, up in places if not mayBeAction(url, allowedActions))
    byHost: defaultdict[str, dict[str, None]] = defaultdict(dict)
    for folder in filter(None, folders):
        byHost[urls.hostOf(folder)][folder + _NO_SUCH_PAGE] = None
    inPaths = [probe for probes in byHost.values() for probe in list(probes)[:_MOST_PROBES_A_HOST]]
    families = {
        probe: pages
        for probe, pages in _familiesIn(checked).items()
        if not any(mayBeAction(page.url, allowedActions) for page in pages)
    }
    inQueries = sorted(families, key=lambda probe: ("&" in probe, -len(families[probe]), probe))[:_MOST_QUERY_PROBES]
    answered = (probe for probe in inQueries if (reply := checked.reply(probe)) and reply.isPage)
    probes = [*inPaths, *inQueries, *(probe.partition("?")[0] for probe in answered if "&" not in probe)]
    return [probe for probe in probes if not mayBeAction(probe, allowedActions)]


def _familiesIn(checked: CheckedSite) -> dict[str, list[Reply]]:
    """Map each probe that has a made-up value in its query to the site's pages that differ from it only there."""
    families: defaultdict[str, list[Reply]] = defaultdict(list)
    for url in (url for url, target in checked.targets.items() if "?" in url and "link" in target.kinds):
        if (reply := checked.reply(url)) and reply.isPage and checked.isOwn(url) and "#" not in url:
            path, _, query = url.partition("?")
            pairs = query.split("&")
            for index, pair in enumerate(pairs if len(pairs) <= 4 else ()):
                madeUp = pair.partition("=")[0] + "=" + _NO_SUCH_PAGE if "=" in pair else _NO_SUCH_PAGE
                families[f"{path}?{'&'.join([*pairs[:index], madeUp, *pairs[index + 1 :]])}"].append(reply)
    return {probe: pages for probe, pages in families.items() if len(pages) > 1 or "&" not in probe}


class Soft404s:
    """The soft 404 detector. It compares linked pages with the probes that were answered with a page."""

    def __init__(self, checked: CheckedSite, textOf: Callable[[Reply], str]) -> None:
        self._checked = checked
        self._textOf = textOf
        self._probes: defaultdict[str, list[RedirectChain]] = defaultdict(list)
        for url in sorted(url for url in checked.followedUp if url.endswith("/" + _NO_SUCH_PAGE)):
            if (chain := checked.chainOf(url)).reply and chain.reply.isPage:
                self._probes[urls.originOf(url)].append(chain)

    def toCompare(self) -> Iterator[Reply]:
        """Yield the replies whose text is needed to judge them."""
        for probe, pages in self._queryProbes():
            yield from (page for page in pages if _haveSameHeadings(page, probe))
            if (bare := self._checked.reply(probe.url.partition("?")[0])) and _haveSameHeadings(bare, probe):
                yield bare
        for url in self._checked.targets if self._probes else ():
            for page, probe in self._pairs(url):
                if page.digest != probe.digest and (not page.isRead or _haveSameTitle(page, probe)):
                    yield page

    def isSoft404(self, url: str) -> bool:
        chain = self._checked.chainOf(url)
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

    def _queryProbes(self) -> Iterator[tuple[Reply, list[Reply]]]:
        for url, pages in _familiesIn(self._checked).items():
            if (probe := self._checked.followedUp.get(url)) and probe.isPage:
                yield probe, pages

    def _saysMissing(self, probe: Reply) -> bool:
        text = self._textOf(probe)
        said = f"{probe.title} {text if len(text.split()) <= _MOST_WORDS_OF_AN_APOLOGY else ''}"
        return _SOUNDS_MISSING.search(said) is not None

    def _isNoDefault(self, probe: Reply) -> bool:
        """Whether the probe differs from the URL with no query. If not, the site just ignores unknown values."""
        bare = None if "&" in probe.url else self._checked.reply(probe.url.partition("?")[0])
        return bare is not None and not _areAlike(bare, probe, self._textOf)

    def _pairs(self, url: str) -> Iterator[tuple[Reply, Reply]]:
        chain = self._checked.chainOf(url)
        if chain.reply and chain.reply.isPage and self._mayBeMissing(chain.url):
            for probe in self._probes.get(urls.originOf(chain.url), ()):
                if probe.reply and not probe.hops:
                    yield chain.reply, probe.reply

    def _mayBeMissing(self, url: str) -> bool:
        """Some sites serve their front page for any wrong address. That does not make the front page a soft 404."""
        target = self._checked.targets.get(url)
        return not (target and "target" in target.kinds) and not _FRONT_DOOR.fullmatch(urls.pathOf(url))


def _looksMissing(url: str, chain: RedirectChain) -> bool:
    if not (chain.reply and chain.reply.isPage):
        return False
    end = urls.pathOf(chain.url)
    wasSentAway = (
        chain.hops
        and urls.hostOf(url) == urls.hostOf(chain.url)
        and not _isSamePlace(url, chain.url)
        and (_FRONT_DOOR.fullmatch(end) or _SOUNDS_MISSING.search(end.replace("-", " ")))
    )
    return bool(wasSentAway or _SOUNDS_MISSING.search(chain.reply.title or ""))


def _isSamePlace(url: str, other: str) -> bool:
    """Whether two URLs differ only as ``/docs``, ``/docs/`` and ``/docs/index.html`` do."""
    first, second = (re.sub(f"{_FRONT_DOOR.pattern}$", "", urls.pathOf(each)) for each in (url, other))
    return first == second


def _areAlike(page: Reply, probe: Reply, textOf: Callable[[Reply], str]) -> bool:
    if not (page.isRead and _haveSameTitle(page, probe)):
        return False
    if page.digest == probe.digest or _SOUNDS_MISSING.search(probe.title or ""):
        return True
    words = _wordsOf(textOf(page), page, probe)
    return bool(words) and words == _wordsOf(textOf(probe), page, probe)


def _haveSameTitle(page: Reply, probe: Reply) -> bool:
    return _wordsOf(page.title or "", page, probe) == _wordsOf(probe.title or "", page, probe)


def _haveSameHeadings(page: Reply, probe: Reply) -> bool:
    """A wiki's titles only echo the address, so this spares downloading all its pages again for their text."""
    ours, theirs = (_wordsOf(each.heading or "", page, probe) for each in (page, probe))
    return page.isPage and _haveSameTitle(page, probe) and (page.heading is None or ours == theirs)


def _wordsOf(text: str, page: Reply, probe: Reply) -> set[str]:
    """The words of `text`, less numbers and what an error page may echo of either address."""
    echoes = _WORD.findall(f"{page.url} {unquote(page.url)} {probe.url}".lower())
    return {word for word in _WORD.findall(text.lower()) if word.isalpha()}.difference(echoes)
