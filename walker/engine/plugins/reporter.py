"""Reporting a result: the parser reads its page, the hooks are told, and the outputs write it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NoReturn

from twisted.python.failure import Failure

from walker._util.jsontext import JSON
from walker._util.waiting import AWAITABLE
from walker.engine.plugins.calls import atOnce
from walker.engine.plugins.dispatch import Dispatch
from walker.engine.plugins.postponement import NotTaken
from walker.engine.plugins.verification import nameOf
from walker.errors import UsageError
from walker.interfaces import ICheckpointed, IItemHook, ILinkParser, IOutput
from walker.model import urls
from walker.model.link import Link, Links, withRoutes
from walker.model.page import Page, outboxOf
from walker.model.result import Result
from walker.model.stats import Stats
from walker.model.steering import Item, itemAsJSON

_FACT = "written "


@dataclass(eq=False)
class Reporter:
    """
    The caller of the plugins that take a page. If an item hook or an output raises, the page is not finished.

    Outputs that have taken a result are not given it again when it is retried. Those that are `ICheckpointed` come
    last, since nothing may wait between them and the frontier. For them, `learn` makes that outlast the run.
    """

    _plugins: Sequence[object]
    _stats: Stats
    _parser: ILinkParser
    _dispatch: Dispatch
    _learn: Callable[[str, JSON], None]
    _hasRoutes: bool

    def __post_init__(self) -> None:
        self._itemHooks = self._dispatch.hooksOf(IItemHook)
        outputs = [IOutput(each) for each in self._plugins if IOutput.providedBy(each)]
        self._outputs: list[tuple[str, Callable[..., object], int | str]] = [
            (nameOf(each), self._dispatch.guarded(each, "write"), id(each))
            for each in outputs
            if not ICheckpointed.providedBy(each)
        ]
        self._outputs += [
            (nameOf(each), lambda result, each=each: atOnce(each.write(result)), ICheckpointed(each).name)
            for each in outputs
            if ICheckpointed.providedBy(each)
        ]
        #: By the key of a page that is unfinished, the outputs that have it.
        self._takenBy: defaultdict[str, set[int | str]] = defaultdict(set)
        self._dispatch.factListeners.append(self._noteFact)

    def _noteFact(self, key: str, value: JSON) -> None:
        if key.startswith(_FACT) and isinstance(value, list):
            self._takenBy[key.removeprefix(_FACT)].update(value)

    async def notifyEnd(self, result: Result, *, isRedirect: bool) -> bool:
        """Parse the page, and call its hooks and item hooks. Returns whether it has links to follow."""
        visit, page, error = result.visit, result.page, result.error
        if page is None or error:
            # A browser shows what has come of a page that is cut short, and its links work.
            hasLinks = bool(page and error and error.error == "truncated" and page.isHTML and page.status < 300)
            if page and hasLinks:
                await self._parse(page)
            await self._dispatch.notify(self._dispatch.onFailure, visit.url, visit, Failure(error))
        else:
            # A 304 has no body to parse, and a store has given it the links that it had.
            hasLinks = not isRedirect or len(page.links) > 1
            if not (isRedirect or page.links or page.status == 304):
                await self._parse(page)
            await self._dispatch.notify(self._dispatch.onEnd, visit.url, page)
        if page and ((outbox := outboxOf(page)).items or outbox.follows):
            result.items = await self._notifyItems(page, outbox.items)
        return hasLinks

    async def write(self, result: Result) -> None:
        """Give a result to the outputs, and count it if they all take it."""
        self._stats.count(result)
        taken = self._takenBy.pop(result.visit.key, ()) if self._takenBy else ()
        for name, write, identity in self._outputs:
            try:
                if identity not in taken and isinstance(outcome := write(result), AWAITABLE):
                    await outcome
            except Exception as error:
                self._stats.count(result, -1)
                identities = [each for _, _, each in self._outputs]
                self._remember(result.visit.key, {*taken, *identities[: identities.index(identity)]})
                self._refuse(name, result.visit.url, error)

    async def _parse(self, page: Page) -> None:
        try:
            parsed = self._parser.parse(page)
            links = asLinks(await parsed if isinstance(parsed, AWAITABLE) else parsed, page)  # type: ignore[arg-type]
        except Exception as error:
            page.missingLinks = f"the parser failed with {type(error).__name__}"
            self._dispatch.blame("the parser", page.url)
        else:
            links = self._dispatch.rewriteLinks(links)
            page.links = withRoutes(links) if self._hasRoutes else links

    async def _notifyItems(self, page: Page, items: list[Item]) -> list[dict[str, JSON]]:
        for name, hook in self._itemHooks:
            try:
                for item in items:
                    if isinstance(outcome := hook(item, page), AWAITABLE):
                        await outcome
            except Exception as error:
                self._refuse(name, page.url, error)
        try:
            return list(map(itemAsJSON, items))
        except UsageError as error:
            raise NotTaken("an item hook", error) from None

    def _remember(self, key: str, taken: set[int | str]) -> None:
        self._takenBy[key] = taken
        if names := [each for each in taken if isinstance(each, str)]:
            self._learn(_FACT + key, names)

    def _refuse(self, name: str, url: str, error: Exception) -> NoReturn:
        self._dispatch.blame(name, url)
        raise NotTaken(name, error) from error


def asLinks(links: Iterable[Link], page: Page) -> Links:
    """The links that a plugin made, with their URLs spelt as the engine spells them."""
    if isinstance(links, Links):
        return links
    resolved = [(link, urls.join(page.url, link.url)) for link in links]
    valid = [link if url == link.url else replace(link, url=url) for link, url in resolved if url]
    return Links.of(valid, [link for link, url in resolved if not url])
