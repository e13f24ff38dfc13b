"""The last step of a page: its items go to the item hooks, and its result to the outputs."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import NoReturn

from walker._util.jsontext import JSON
from walker._util.waiting import AWAITABLE
from walker.engine.calls import atOnce
from walker.engine.dispatch import Dispatch
from walker.engine.postponement import NotTaken
from walker.engine.verification import nameOf
from walker.interfaces import ICheckpointed, IItemHook, IOutput
from walker.model.page import Page
from walker.model.result import Result

_FACT = "written "


class Delivery:
    """
    The plugins that must not miss a page. If one of them raises, the page is not finished.

    Outputs that have taken a result are not given it again when it is retried. Those that are `ICheckpointed` come
    last, since nothing may wait between them and the frontier. For them, `learn` makes that outlast the run.
    """

    def __init__(self, plugins: Sequence[object], dispatch: Dispatch, learn: Callable[[str, JSON], None]) -> None:
        self._dispatch = dispatch
        self._learn = learn
        self._itemHooks = dispatch.hooksOf(IItemHook)
        outputs = [IOutput(each) for each in plugins if IOutput.providedBy(each)]
        self._outputs: list[tuple[str, Callable[..., object], int | str]] = [
            (nameOf(each), dispatch.guarded(each, "write"), id(each))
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

    def notifyFact(self, key: str, value: JSON) -> None:
        if key.startswith(_FACT) and isinstance(value, list):
            self._takenBy[key.removeprefix(_FACT)].update(value)

    async def notifyItems(self, page: Page) -> None:
        for name, hook in self._itemHooks:
            try:
                for item in page.emitted:
                    if isinstance(outcome := hook(item, page), AWAITABLE):
                        await outcome
            except Exception as error:
                self._refuse(name, page.url, error)

    async def write(self, result: Result) -> None:
        taken = self._takenBy.pop(result.visit.key, ()) if self._takenBy else ()
        for name, write, identity in self._outputs:
            try:
                if identity not in taken and isinstance(outcome := write(result), AWAITABLE):
                    await outcome
            except Exception as error:
                identities = [each for _, _, each in self._outputs]
                self._remember(result.visit.key, {*taken, *identities[: identities.index(identity)]})
                self._refuse(name, result.visit.url, error)

    def _remember(self, key: str, taken: set[int | str]) -> None:
        self._takenBy[key] = taken
        if names := [each for each in taken if isinstance(each, str)]:
            self._learn(_FACT + key, names)

    def _refuse(self, name: str, url: str, error: Exception) -> NoReturn:
        self._dispatch.blame(name, url)
        raise NotTaken(name, error) from error
