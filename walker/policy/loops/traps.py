"""
Traps: parts of a site that lead on without end.

In most, pages with nothing new lead to more such pages. In the rest every page has new filler, and only a made-up URL
can tell them from a large site.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

from walker._util.jsontext import JSON
from walker.model.page import Page
from walker.policy.loops.addresses import Address
from walker.policy.loops.novelty import Memory, Novelty
from walker.policy.loops.probing import IsAlike, Prober, identifiersIn, madeUp

FACT = "site trap "

#: How many pages in a row may bring nothing new, when each was found on another such page.
_PATIENCE = 300
_PATIENCE_IF_FINITE = 10_000
#: A calendar may be empty for a year. A URL that merely grows is soon plain to see.
_WEIGHTS = {"endless calendar": 0.75, "multiplying query": 1.5, "growing URL": 3.0}
_TRIES = 3
_FIRST_FILLER_TEST = 600
_MOST_TRAITS = 2000
_GROWS = "grows"


@dataclass
class _Site:
    """What one origin has shown."""

    streak: float = 0.0
    patience: float = _PATIENCE
    #: The traits of the URLs in the streak.
    tried: Counter[str] = field(default_factory=Counter)
    #: The traits of the URLs in its traps, and how the URLs of its generated parts begin.
    trapped: set[str] = field(default_factory=set)
    generated: dict[str, list[str]] = field(default_factory=dict)
    #: Whether it has a real series of pages that differ only in a few numbers.
    hasSeries: bool = False
    withFigures: int = 0
    pages: int = 0
    nextFillerTest: int = _FIRST_FILLER_TEST
    isProbing: bool = False


class Traps:
    """The traps of each origin."""

    def __init__(self, prober: Prober, memory: Memory, learn: Callable[[str, JSON], None]) -> None:
        self._prober = prober
        self._memory = memory
        self._learn = learn
        self._sites: dict[str, _Site] = {}
        self.hasVerdicts = False

    def restore(self, origin: str, value: JSON) -> None:
        if isinstance(value, list):
            site = self._sites.setdefault(origin, _Site())
            site.trapped.update(value[0])
            site.generated.update(value[1])
            self.hasVerdicts = True

    def ruleAgainst(self, address: Address, parent: str, isSuspect: bool) -> str | None:
        """
        The trap that a link leads further into. One that leads into it from outside, or out of it, is followed.

        A link `isSuspect` if its page had nothing new, or if it only combines parameters that have been tried.
        """
        if (site := self._sites.get(address.origin)) is None:
            return None
        for prefix, traits in site.generated.items():
            isInside = address.url.startswith(prefix) and parent.startswith(prefix)
            if isInside and (not traits or _traitsOf(address, parent).issubset(traits)):
                return f"generated pages: {prefix}*"
        if isSuspect and site.trapped and _traitsOf(address, parent) <= site.trapped:
            kind = _kindOf(address, parent)
            return f"{kind}: {_patternOf(address, kind)}"
        return None

    def isNew(self, address: Address, novelty: Novelty) -> bool:
        site = self._sites.get(address.origin)
        return bool(novelty.newPhrases or novelty.hasTable or (novelty.newFigures and site and site.hasSeries))

    def countContent(self, address: Address) -> None:
        """A page with nothing new has led to one with content, as a bare list does."""
        if site := self._sites.get(address.origin):
            site.streak, site.withFigures = 0.0, 0
            site.tried.clear()

    async def countEmpty(self, page: Page, address: Address, novelty: Novelty | None) -> None:
        """A page with nothing new has led to another, or to a redirect."""
        site, parent = self._sites.setdefault(address.origin, _Site()), page.parent or ""
        kind = _kindOf(address, parent)
        if len(site.tried) < _MOST_TRAITS:
            site.tried.update(_traitsOf(address, parent))
        site.streak += _WEIGHTS.get(kind, 1.0)
        site.withFigures += bool(novelty and novelty.newFigures)
        if site.streak < site.patience or site.isProbing:
            return
        common = {trait for trait, count in site.tried.items() if count >= _TRIES}
        if common <= site.trapped:
            return

        def isAlike(url: str, parent: str) -> bool:
            return _traitsOf(Address(url), parent) <= common

        if kind != "endless calendar" and not site.trapped and site.streak < _PATIENCE_IF_FINITE:
            if (pages := await self._probe(site, page, isAlike)) is None:
                return
            figures = [self._memory.read(each, Address(each.url)).newFigures for each in pages]
            if site.withFigures > site.streak / 2 and not any(figures[1:]):
                site.hasSeries = True
                self.countContent(address)
                return
            if not pages:
                site.patience *= 2
                return
        site.trapped |= common
        self._save(address.origin, site)

    async def countPage(self, page: Page, address: Address) -> None:
        """Ever more rarely while a site goes on growing, test whether it is making its pages up."""
        site = self._sites.setdefault(address.origin, _Site())
        site.pages += 1
        if site.pages < site.nextFillerTest or site.isProbing or page.depth < 3 or page.parent is None:
            return
        traits = _traitsOf(address, "") | {_GROWS}
        root = address.origin + "/"
        folder = f"{root}{address.segments[0]}/" if address.segments[1:] else root
        if not page.parent.startswith(folder) or address.template[0] == "*":
            folder = root

        def isAlike(url: str, parent: str) -> bool:
            return url.startswith(folder) and (folder != root or _traitsOf(Address(url), parent) <= traits)

        if self.ruleAgainst(address, page.parent, False) or (pages := await self._probe(site, page, isAlike)) is None:
            return
        site.nextFillerTest = site.pages * 2
        if not self._isFiller(pages):
            return
        # The generator's part of the site begins at the first word that can be made up.
        prefix = folder
        for token in [each for each in identifiersIn(page.url) if each.start() >= len(folder)][:3]:
            prefix = page.url[: token.start()]
            if self._isFiller(await self._prober.endlessFrom(madeUp(page.url, token), page, isAlike)):
                break
        site.generated[prefix] = sorted(traits) if prefix == root else []
        site.nextFillerTest = site.pages + _FIRST_FILLER_TEST
        self._save(address.origin, site)

    async def _probe(self, site: _Site, page: Page, isAlike: IsAlike) -> list[Page] | None:
        """The pages that lie beyond a made-up URL like that of `page`. None if `page` is no good as a model."""
        site.isProbing = True
        try:
            tokens = identifiersIn(page.url)
            if not tokens or not await self._prober.onwardLinks(page, isAlike):
                return None
            inherited = {each[0] for each in identifiersIn(page.parent or page.url)}
            token = next((each for each in reversed(tokens[1:]) if each[0] not in inherited), tokens[-1])
            return await self._prober.endlessFrom(madeUp(page.url, token), page, isAlike)
        finally:
            site.isProbing = False

    def _isFiller(self, pages: list[Page]) -> bool:
        addresses = [(page, Address(page.url)) for page in pages if not page.location]
        return len(addresses) > 1 and all(self.isNew(at, self._memory.read(page, at)) for page, at in addresses)

    def _save(self, origin: str, site: _Site) -> None:
        self.hasVerdicts = True
        self._learn(FACT + origin, [sorted(site.trapped), site.generated])


def _traitsOf(address: Address, parent: str) -> set[str]:
    """What a trap's URLs have in common: their first folder, the form of their path, and their parameters' names."""
    if _grows(address, parent):
        return {_GROWS}
    first, *rest = template = address.template
    forms = ("*" if each == "*" else "word" if each else "" for each in (rest or template))
    return {"/".join([first if rest else "", *forms]), *("?" + name for name, _ in address.parameters)}


def _grows(address: Address, parent: str) -> bool:
    """As a bad relative link makes a URL grow, or a filter that is added to the others."""
    isLonger = bool(parent) and address.url.startswith(parent) and not address.url[len(parent) :].isdigit()
    return isLonger and not address.isDated


def _kindOf(address: Address, parent: str) -> str:
    if address.isDated:
        return "endless calendar"
    if len(address.parameters) > 1:
        return "multiplying query"
    return "growing URL" if _grows(address, parent) else "endless chain"


def _patternOf(address: Address, kind: str) -> str:
    if kind == "growing URL":
        return address.origin + "/*"
    first, *rest = address.template
    return f"{address.origin}/{first}{'/*' if rest else ''}{'?*' if '?' in address.url else ''}"
