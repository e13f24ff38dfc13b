"""One run of one of a daemon's crawls, and its figures."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from twisted.python.failure import Failure
from zope.interface import implementer

from walker.config.checking import makeCheckingSender
from walker.config.options import OptionValues
from walker.config.outcome import Outcome
from walker.config.plan import Plan
from walker.config.status import DONE, INTERRUPTED
from walker.daemon.context import Context
from walker.daemon.queries import statsAsJSON, storedStats
from walker.engine.sender import WalkerSender
from walker.interfaces import ILifecycle, ISender, IStore
from walker.model.stats import Stats


@implementer(ILifecycle)
class Run:
    """Making one checks its options, and raises `UsageError`. It is a plugin too, to hear that the store is open."""

    def __init__(self, context: Context, id: str, targets: Sequence[str], options: OptionValues) -> None:
        self._context = context
        self._store = options["store"]
        self._outcome = Outcome()
        self._earlier: Stats | None = None
        plan = Plan(targets, options)
        plugins = [*context.makePlugins(id), self._outcome, self]
        if options.get("check", "every" in options):
            self.sender: WalkerSender = makeCheckingSender(plan, context.reactor, plugins, hosts=context.hosts)
        else:
            self.sender = plan.makeSender(context.reactor, plugins, hosts=context.hosts)

    @property
    def stats(self) -> dict[str, Any] | None:
        """With what was done before the run was stopped and resumed. None until that is known."""
        return statsAsJSON(self.sender.stats, self._earlier) if self._earlier else None

    async def open(self, sender: ISender) -> None:
        isResumed = IStore.providedBy(sender.frontier) and IStore(sender.frontier).resumed
        self._earlier = await self._context.readers.run(storedStats, self._store) if isResumed else Stats()

    def close(self) -> None:
        """The figures stay."""

    async def toEnd(self) -> tuple[list[str], str | None]:
        """The lines that tell how it went, and the reason if it failed."""
        failure = None
        try:
            await self.sender.run()
        except Exception:
            failure = Failure()
        status, lines = self._outcome.conclude(self.sender, failure)
        return lines, None if status in (DONE, INTERRUPTED) else lines[-1].removeprefix("walker: ")
