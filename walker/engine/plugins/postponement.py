"""`RetryLater`: when to try a page or a hook again, and when to give up."""

from __future__ import annotations

from collections.abc import Awaitable, Callable

from walker._util.reactor import IReactor
from walker._util.waiting import Timer, settled, sleep
from walker.errors import AbortCrawl, RetryLater
from walker.model.visit import Visit

#: The seconds before each further try. They add up to 45.
_DELAYS = (0.5, 1.0, 2.0, 4.0, 8.0, 15.0, 15.0)
_RETRIES_OF_A_FAULT = 2
_STREAK = 3


class NotTaken(RetryLater):
    """An exception other than `RetryLater` from an output or an item hook. It may be a bug, so it gets fewer tries."""

    def __init__(self, plugin: str, error: BaseException) -> None:
        super().__init__()
        self.complaint = f"{plugin} failed with {type(error).__name__}: {error}"


class Postponements:
    """
    The postponed pages.

    When several in a row are postponed, the whole crawl holds until it is worth another try. It gives up when a page
    is out of tries and no other has been finished since the last of them, so one bad page stops no good one.
    """

    def __init__(self, reactor: IReactor, wake: Callable[[], None]) -> None:
        self._hold = Timer(reactor, wake)
        #: By key, how often it has been postponed, and how many pages had been finished the last time.
        self._tries: dict[str, tuple[int, int]] = {}
        self._finished = self._streak = 0

    @property
    def isHolding(self) -> bool:
        return self._hold.isSet

    def postpone(self, visit: Visit, cause: RetryLater) -> float:
        """The seconds after which to try `visit` again. Raises `AbortCrawl` if it is time to give up."""
        tries, finished = self._tries.get(visit.key, (0, -1))
        self._tries[visit.key] = tries + 1, self._finished
        isOutOfTries = tries >= (_RETRIES_OF_A_FAULT if isinstance(cause, NotTaken) else len(_DELAYS))
        # Only a plugin can say that a POST is safe to send again.
        if (isOutOfTries and finished == self._finished) or (
            isinstance(cause, NotTaken) and not visit.request.mayBeRetried
        ):
            raise AbortCrawl(f"gave up on {visit.url}, which is left unfinished: {_complaintOf(cause)}") from cause
        delay = _DELAYS[min(tries, len(_DELAYS) - 1)]
        if not tries and cause.after is not None:
            delay = min(delay, cause.after)
        self._streak += 1
        if self._streak >= _STREAK:
            self._hold.set(delay)
        return max(delay, cause.after or 0.0)

    def noteFinished(self, visit: Visit) -> None:
        self._finished += 1
        if self._tries:
            self._tries.pop(visit.key, None)
            self._streak = 0
            self._hold.set(None)

    def reset(self) -> None:
        self._hold.set(None)
        self._tries, self._streak = {}, 0


def patiently(reactor: IReactor, name: str, hook: Callable[..., object]) -> Callable[..., Awaitable[object]]:
    """Wrap a hook that has no page, to call it again after `RetryLater` for as long as a page would be tried."""

    async def call(*arguments: object) -> object:
        delays = iter(_DELAYS)
        while True:
            try:
                return await settled(hook(*arguments))
            except RetryLater as cause:
                if (delay := next(delays, None)) is None:
                    raise AbortCrawl(f"gave up on {name}: {_complaintOf(cause)}") from cause
                await sleep(reactor, max(delay, cause.after or 0.0))

    return call


def _complaintOf(cause: RetryLater) -> str:
    if isinstance(cause, NotTaken):
        return cause.complaint
    reason = cause.__cause__ or cause.__context__
    return "a plugin kept raising RetryLater" + (f" after {type(reason).__name__}: {reason}" if reason else "")
