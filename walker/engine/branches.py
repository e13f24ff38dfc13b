"""Which unfinished visits each watched target has led to."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

from twisted.internet.defer import Deferred
from twisted.python.failure import Failure

from walker.model.result import Result
from walker.model.stats import Stats
from walker.model.visit import Visit


@dataclass(eq=False)
class _Branch:
    done: Deferred[Stats] = field(default_factory=Deferred)
    stats: Stats = field(default_factory=Stats)


class Branches:
    """
    The parts of a crawl that someone is waiting for. A part is a target and all that is first found from it.

    It sees only this process's visits. A part that another worker had a share in ends when the whole crawl does.
    """

    def __init__(self) -> None:
        self._byKey: dict[str, list[_Branch]] = {}

    def __bool__(self) -> bool:
        return bool(self._byKey)

    def __contains__(self, visit: Visit) -> bool:
        return visit.key in self._byKey

    def watch(self, target: Visit) -> Deferred[Stats]:
        branch = _Branch()
        self._add(target.key, [branch])
        return branch.done

    def extend(self, visit: Visit, found: Sequence[Visit]) -> None:
        if branches := self._byKey.get(visit.key):
            for each in found:
                self._add(each.key, branches)

    def end(self, visit: Visit, result: Result | None = None) -> None:
        """`visit` has its result, or will not be requested."""
        for branch in self._byKey.pop(visit.key, ()):
            branch.stats.queued -= 1
            if result:
                branch.stats.count(result)
            if not branch.stats.queued:
                _fire(branch, "exhausted")

    def endAll(self, ending: str | Failure | None) -> None:
        byKey, self._byKey = self._byKey, {}
        for branch in dict.fromkeys(branch for branches in byKey.values() for branch in branches):
            _fire(branch, ending)

    def _add(self, key: str, branches: Sequence[_Branch]) -> None:
        present = self._byKey.setdefault(key, [])
        for branch in branches:
            if branch not in present:
                present.append(branch)
                branch.stats.queued += 1


def _fire(branch: _Branch, ending: str | Failure | None) -> None:
    if ending == "exhausted":
        branch.stats.queued = 0
    if branch.done.called:  # it was cancelled
        return
    if isinstance(ending, Failure):
        branch.done.errback(ending)
    else:
        branch.stats.ending = ending
        branch.done.callback(branch.stats)
